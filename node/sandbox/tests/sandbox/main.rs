//! Tests the sandbox with small modules written as text.

mod caches;
mod calls;
mod faults;
mod fixture;
mod refusals;
mod stopping;
