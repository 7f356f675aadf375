//! Runs prototypes that are written in JavaScript, in QuickJS, as a WebAssembly module.
//!
//! Engines disagree on the last bits of `Math.sin` and the like, so every peer runs this one, even
//! a browser. On other targets the crate has only [`numbers`].

#[cfg(target_arch = "wasm32")]
mod abi;
#[cfg(target_arch = "wasm32")]
mod blobs;
#[cfg(target_arch = "wasm32")]
mod call;
#[cfg(target_arch = "wasm32")]
mod console;
#[cfg(target_arch = "wasm32")]
mod exports;
#[cfg(target_arch = "wasm32")]
mod failure;
#[cfg(target_arch = "wasm32")]
mod globals;
#[cfg(target_arch = "wasm32")]
mod json;
#[cfg(target_arch = "wasm32")]
mod mapreduce;
pub mod numbers;
#[cfg(target_arch = "wasm32")]
mod random;
#[cfg(target_arch = "wasm32")]
mod tag;
