//! Write a Taskgrove prototype in Rust: implement [`Prototype`], and [`export!`] it.
//!
//! ```
//! use taskgrove_sdk::{Context, Local, Merged, Prototype, Result, Split};
//!
//! struct SumOfSquares;
//!
//! impl Prototype for SumOfSquares {
//!     type Input = Vec<u64>;
//!     type Output = u64;
//!     type State = ();
//!
//!     fn divide(numbers: Vec<u64>, _: &mut Context) -> Result<Option<Split<Self>>> {
//!         Ok(Some(Split::leaves(numbers.chunks(2).map(Vec::from), ())))
//!     }
//!
//!     fn compute(numbers: Vec<u64>, _: &mut Context) -> Result<u64> {
//!         Ok(numbers.iter().map(|number| number * number).sum())
//!     }
//!
//!     fn merge(sums: Vec<u64>, (): (), _: &mut Context) -> Result<Merged<Self>> {
//!         Ok(Merged::Done(sums.iter().sum()))
//!     }
//! }
//!
//! taskgrove_sdk::export!(SumOfSquares);
//!
//! assert_eq!(Local::default().run::<SumOfSquares>(vec![1, 2, 3]), Ok(14));
//! ```

mod context;
mod data;
mod error;
mod finite;
mod host;
mod json;
mod local;
pub mod mapreduce;
mod prototype;
mod serve;
mod text;
#[cfg(target_arch = "wasm32")]
pub mod wasm;
pub mod wire;
#[doc(hidden)]
pub mod zstd;

pub use context::{Blob, Context};
pub use data::{File, Part};
pub use error::{Error, Result};
pub use host::{BlobName, Function, Halt, Host};
pub use local::Local;
pub use prototype::{Child, Merged, Prototype, Split};
pub use serve::serve;

/// Makes a [`Prototype`] the one that this crate's WebAssembly module runs.
///
/// On any other target it adds nothing, so the crate can still be tested natively.
#[macro_export]
macro_rules! export {
    ($prototype:ty) => {
        const _: fn($crate::Function, &[u8], u64, &mut dyn $crate::Host) -> ::std::vec::Vec<u8> =
            $crate::serve::<$prototype>;
        $crate::export!(@server $crate::serve::<$prototype>);
    };
    // For an interpreter, which passes anything with the signature of `serve`.
    (@server $serve:expr) => {
        $crate::export!(@function taskgrove_v1_divide, Divide, $serve);
        $crate::export!(@function taskgrove_v1_compute, Compute, $serve);
        $crate::export!(@function taskgrove_v1_merge, Merge, $serve);
        $crate::export!(@function taskgrove_v1_validate, Validate, $serve);
    };
    (@function $name:ident, $function:ident, $serve:expr) => {
        #[cfg(target_arch = "wasm32")]
        #[unsafe(no_mangle)]
        extern "C" fn $name(address: *const u8, length: usize, seed: u64) -> u64 {
            // SAFETY: the host passes a request that it wrote where `taskgrove_v1_alloc` told it to.
            let request = unsafe { ::std::slice::from_raw_parts(address, length) };
            $crate::wasm::answer(|host| $serve($crate::Function::$function, request, seed, host))
        }
    };
}
