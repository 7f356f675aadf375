//! The flags that give a job its input, its files and its rows.

use std::path::PathBuf;

use anyhow::{Result, bail};
use taskgrove_jobs::rows::{RowSource, Vary};
use taskgrove_jobs::{JobInput, data, input};
use taskgrove_sdk::mapreduce::MAX_PARTITIONS;

#[derive(clap::Args)]
#[group(multiple = false)]
pub struct InputArgs {
    /// The job's input
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    input: Option<String>,
    /// A file that holds the input as JSON, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub input_file: Option<PathBuf>,
}

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Data")]
pub struct DataArgs {
    /// Files, folders, or @NAME for a dataset. The input gets them as `data`
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub data: Vec<PathBuf>,
    /// Read text that has no byte order mark as this, such as latin1 or shift_jis [default: utf-8]
    #[arg(long, value_name = "NAME", requires = "data", value_parser = data::encoding)]
    encoding: Option<String>,
    /// Reduce in this many tasks, by hash of key [default: by the amount of data]
    #[arg(long, value_name = "N", requires = "data")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_PARTITIONS as u64))]
    partitions: Option<u64>,
    /// Have map tasks save their work after every N records
    #[arg(long, value_name = "N", requires = "data")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    checkpoint: Option<u64>,
}

#[derive(clap::Args)]
pub struct RowArgs {
    /// Run once for each row of a table: a file, or - for standard input
    #[arg(long, value_name = "FILE")]
    pub each: Option<PathBuf>,
    /// Run for each value, as in rate=0.1,0.2 or seed=1..100 or t=0..1..0.25. Several give every
    /// combination
    #[arg(long, value_name = "NAME=VALUES")]
    vary: Vec<Vary>,
    /// Run a row of the file even if it looks like units or a total
    #[arg(long, requires = "each")]
    every_row: bool,
    /// Read a cell such as 1,5 as the number 1.5
    #[arg(long, requires = "each")]
    decimal_commas: bool,
    /// Pass this column on as the text that it is, and never as a number
    #[arg(long, value_name = "COLUMN")]
    as_text: Vec<String>,
}

impl InputArgs {
    /// An input that has `data`, or that `is_optional`, is an empty object unless it is given.
    pub fn read(&self, data: &DataArgs, is_optional: bool) -> Result<JobInput> {
        let json = match (&self.input, &self.input_file) {
            (Some(json), _) => input::compact(json, "--input")?,
            (_, Some(path)) => input::read(path)?,
            _ if is_optional || !data.data.is_empty() => "{}".to_owned(),
            _ => bail!("give the input, as --input JSON, --input-file FILE or --data PATH"),
        };
        let DataArgs { partitions, checkpoint, .. } = *data;
        let (data, encoding) = (data.data.clone(), data.encoding.clone());
        Ok(JobInput {
            uploaded: Vec::new(),
            json,
            blobs: Vec::new(),
            data,
            encoding,
            partitions,
            checkpoint,
        })
    }
}

impl RowArgs {
    /// None if no flag gives any rows.
    pub fn source(self) -> Option<RowSource> {
        let Self { each, vary, every_row, decimal_commas, as_text } = self;
        let has_rows = each.is_some() || !vary.is_empty();
        has_rows.then_some(RowSource {
            each,
            vary,
            every_row,
            decimal_commas,
            as_text,
            is_piped: false,
        })
    }
}
