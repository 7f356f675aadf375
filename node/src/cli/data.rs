//! The flags that give a job its files.

use std::path::{Path, PathBuf};

use anyhow::Result;
use taskgrove_client::Client;
use taskgrove_jobs::data::{self, FileSearch, SkipReason};
use taskgrove_jobs::input;
use taskgrove_machine::text;
use taskgrove_protocol::BlobId;
use taskgrove_sdk::File;
use taskgrove_sdk::mapreduce::MAX_PARTITIONS;

use super::ClusterArgs;
use super::output::notice;

#[derive(clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Data")]
pub struct DataArgs {
    /// Files, folders, or @NAME for a dataset. The input gets them as `data`
    #[arg(long, value_name = "PATH", num_args = 1..)]
    pub data: Vec<PathBuf>,
    /// Reduce in this many tasks, by hash of key [default: by the amount of data]
    #[arg(long, value_name = "N", requires = "data")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=MAX_PARTITIONS as u64))]
    partitions: Option<u64>,
    /// Have map tasks save their work after every N records
    #[arg(long, value_name = "N", requires = "data")]
    #[arg(value_parser = clap::value_parser!(u64).range(1..))]
    checkpoint: Option<u64>,
}

/// An input with its files.
pub struct InputWithData {
    pub json: String,
    /// The blobs that it names.
    pub blobs: Vec<BlobId>,
    /// For a job's title.
    pub summary: String,
}

impl DataArgs {
    pub fn is_empty(&self) -> bool {
        self.data.is_empty()
    }

    pub fn names_dataset(&self) -> bool {
        self.data.iter().any(|source| data::dataset_name(source).is_some())
    }

    pub async fn add_to(
        &self,
        mut json: String,
        cluster: &ClusterArgs,
        client: &mut Client,
    ) -> Result<InputWithData> {
        let summary = text::excerpt(&json, 60);
        if self.is_empty() {
            return Ok(InputWithData { json, blobs: Vec::new(), summary });
        }
        for (key, value) in [("partitions", self.partitions), ("checkpoint", self.checkpoint)] {
            if let Some(value) = value {
                json = input::with_member(&json, key, &value)?;
            }
        }
        let files = gather(&self.data, FileSearch::new(cluster.key()), client).await?;
        let summary = format!("{summary} on {}", data::describe(&files));
        Ok(InputWithData {
            json: input::with_member(&json, "data", &files)?,
            blobs: data::blobs(&files),
            summary: summary.trim_start_matches("{} ").to_owned(),
        })
    }
}

/// Reads the files that `sources` stand for, and says what they are.
pub async fn gather(
    sources: &[impl AsRef<Path>],
    mut search: FileSearch,
    client: &mut Client,
) -> Result<Vec<File>> {
    let files = data::gather(sources, &mut search, client).await?;
    for (skip_reason, paths) in &search.left_out {
        let reason = match skip_reason {
            SkipReason::Hidden => "hidden",
            SkipReason::Special => "neither files nor folders",
            SkipReason::Key => "copies of the cluster key",
        };
        let paths = paths.iter().map(|path| path.display().to_string());
        notice(format_args!("Left out as {reason}: {}", text::some(paths)));
    }
    notice(format_args!("Data: {}", data::describe(&files)));
    Ok(files)
}
