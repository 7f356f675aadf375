//! MapReduce over the files of `--data`, as an ordinary task tree.
//!
//! ```
//! use taskgrove_sdk::Result;
//! use taskgrove_sdk::mapreduce::{Emitter, MapReduce};
//!
//! /// Counts the lines of each file that hold a text: `--input '{"text": "error"}'`.
//! #[derive(serde::Deserialize)]
//! struct Grep {
//!     text: String,
//! }
//!
//! impl MapReduce for Grep {
//!     type Record = String;
//!     type Value = u64;
//!
//!     fn map(&self, line: String, file: &str, out: &mut Emitter<u64>) -> Result<()> {
//!         if line.contains(&self.text) { out.emit(file, &1) } else { Ok(()) }
//!     }
//!
//!     fn reduce(&self, _: &str, counts: Vec<u64>) -> Result<impl serde::Serialize> {
//!         Ok(counts.iter().sum::<u64>())
//!     }
//! }
//!
//! taskgrove_sdk::export_map_reduce!(Grep);
//! ```

mod emitter;
mod mapper;
mod merge;
mod plan;
mod run;
mod tree;

use serde::{Serialize, de::DeserializeOwned};

pub use self::emitter::Emitter;
pub use self::plan::MAX_PARTITIONS;
pub use self::tree::serve_with;
use crate::{Context, File, Function, Host, Result, json::from_json};

/// A job that turns records into pairs of a key and a value, and each key's values into one.
///
/// It is made from the job's input, less `data`. The result is a JSON object, sorted by key.
pub trait MapReduce {
    /// What `map` is given: `String`, unless [`Self::read`] makes something else.
    type Record: From<String>;
    /// What it emits, as JSON.
    type Value: Serialize + DeserializeOwned;

    /// How files are cut into records.
    fn records(&self) -> Records {
        Records::Lines
    }

    /// The records of one file, for [`Records::Files`]. By default its whole text is one.
    fn read(&self, file: &File, context: &mut Context) -> Result<Vec<Self::Record>> {
        Ok(vec![file.read_text(context)?.into()])
    }

    /// Emits any number of pairs for a record of the file of this name.
    fn map(&self, record: Self::Record, file: &str, out: &mut Emitter<Self::Value>) -> Result<()>;

    /// Shrinks some of a key's values before they travel. It may be called any number of times.
    fn combine(&self, _key: &str, values: Vec<Self::Value>) -> Result<Vec<Self::Value>> {
        Ok(values)
    }

    /// The result for a key, whose values come in the order of their records.
    fn reduce(&self, _key: &str, values: Vec<Self::Value>) -> Result<impl Serialize> {
        Ok(values)
    }

    /// If so, the result is the array of every `[key, value]`, in the order of their records.
    fn is_map_only(&self) -> bool {
        false
    }
}

/// What a record is. None is ever cut where a chunk ends.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Records {
    /// A line, without its LF, CRLF or CR.
    Lines,
    /// About a megabyte of text that ends in white space, however long its lines are.
    Passages,
    /// What [`MapReduce::read`] makes of a whole file.
    Files,
}

/// Calls one of the ABI's functions for the job that `M` reads from the input.
pub fn serve<M: MapReduce + DeserializeOwned>(
    function: Function,
    request: &[u8],
    seed: u64,
    host: &mut dyn Host,
) -> Vec<u8> {
    let job = |input: &str| from_json::<M>(input.as_bytes(), "the input");
    serve_with(job, function, request, &mut Context::new(host, seed))
}

/// Makes a [`MapReduce`] the prototype that this crate's WebAssembly module runs.
#[macro_export]
macro_rules! export_map_reduce {
    ($job:ty) => {
        const _: fn($crate::Function, &[u8], u64, &mut dyn $crate::Host) -> ::std::vec::Vec<u8> =
            $crate::mapreduce::serve::<$job>;
        $crate::export!(@server $crate::mapreduce::serve::<$job>);
    };
}
