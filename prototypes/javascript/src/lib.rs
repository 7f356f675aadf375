//! Runs prototypes that are written in JavaScript, in QuickJS, as a WebAssembly module.
//!
//! Engines disagree on the last bits of `Math.sin` and the like, so every peer runs this one, even
//! a browser. On other targets the crate is empty.

#![cfg(target_arch = "wasm32")]

mod abi;
mod blobs;
mod call;
mod console;
mod failure;
mod globals;
mod json;
mod mapreduce;
mod random;
mod tag;
