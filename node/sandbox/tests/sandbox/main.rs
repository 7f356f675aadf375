//! Tests the sandbox with small modules written as text.

#![allow(clippy::unwrap_used)]

mod caches;
mod calls;
mod faults;
mod fixture;
mod refusals;
mod stopping;
