//! What an experiment says of its job. Users keep these, so a field is only ever added.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use taskgrove_client::Client;
use taskgrove_machine::{blobs, builtin, text};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::limits::EXPERIMENT_BYTES;
use taskgrove_protocol::{BlobId, Body, JobKind, Limits, Payload, Prototype, Resources, Spec};
use taskgrove_rows::{Input, Rows};
use taskgrove_sdk::Blob;
use taskgrove_sdk::wire::Code;
use taskgrove_workflow::{Chain, Workflow};

use super::{SweepInput, SweepResult, sweep};
use crate::sweep::{program_spec, sandboxed};
use crate::{catalogue, input};

const FORMAT: u32 = 2;

/// The first format, whose jobs' seeds have no salt.
const UNSALTED_FORMAT: u32 = 1;

#[derive(Serialize, Deserialize)]
pub struct ExperimentRecord {
    format: u32,
    pub title: String,
    /// When the job was submitted.
    pub date: String,
    /// An ed25519 public key, in hexadecimal.
    pub signer: String,
    /// The experiment that this one was cloned from.
    pub parent: Option<Blob>,
    #[serde(rename = "command")]
    pub kind: JobKind,
    pub prototype: Code,
    stages: Vec<Code>,
    #[serde(default)]
    seed: u64,
    memory_bytes: u64,
    output_bytes: u64,
    /// What one call may take, if that is limited.
    seconds: Option<f64>,
    /// What each run of a sweep has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    resources: Option<Resources>,
    /// Whether the program of a sweep is a WASI module.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_wasi: bool,
    pub input: Document,
    pub result: Document,
}

pub enum Structure {
    /// One prototype, on the input as it is.
    Prototype,
    Steps(Chain),
    Rows(Rows),
}

/// An input or a result.
#[derive(Serialize, Deserialize)]
pub struct Document {
    pub hash: Blob,
    pub bytes: u64,
    /// The blobs that hold the document's bytes, in order.
    pages: Vec<Blob>,
    /// The blobs that the document names: for an input, the data.
    names: Vec<Blob>,
}

impl ExperimentRecord {
    /// The record of a finished job. What the cluster has no blob of goes in the client's.
    pub async fn of(job: &JobDetails, client: &mut Client) -> Result<Self> {
        let (spec, id) = (&job.spec, job.summary.id);
        let output = job.output.as_ref().with_context(|| format!("job {id} has no result"))?;
        let [input, output] = match spec.kind {
            JobKind::ProgramWorkflow => {
                bail!("a workflow that runs programs cannot be published; a sweep can")
            }
            JobKind::Python => {
                bail!("Python calls cannot be published, since the cluster keeps none")
            }
            JobKind::Sweep => sweep::documents(job, client).await?,
            _ => [spec.input.clone(), output.clone()],
        };
        Ok(Self {
            format: if spec.seed.is_some() { FORMAT } else { UNSALTED_FORMAT },
            title: spec.title.clone(),
            date: text::timestamp(job.summary.submitted_ms).to_string(),
            signer: String::new(),
            parent: None,
            kind: spec.kind,
            prototype: catalogue::to_code(&spec.prototype),
            stages: spec.stages.iter().map(catalogue::to_code).collect(),
            seed: spec.seed.unwrap_or(0),
            memory_bytes: spec.limits.memory_bytes,
            output_bytes: spec.limits.output_bytes,
            seconds: (spec.limits.time != Duration::MAX).then_some(spec.limits.time.as_secs_f64()),
            resources: (spec.kind == JobKind::Sweep).then_some(spec.resources),
            is_wasi: matches!(spec.leaf_body, Some(Body::Wasi(_))),
            input: Document::of(&input, client).await?,
            result: Document::of(&output, client).await?,
        })
    }

    pub(super) fn read(text: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Head {
            format: u32,
        }
        let most = EXPERIMENT_BYTES >> 20;
        ensure!(text.len() <= EXPERIMENT_BYTES, "its record is over {most} MiB");
        let Head { format } = serde_json::from_slice(text).context("its record is damaged")?;
        ensure!(format <= FORMAT, "it is of format {format}, and needs a newer Taskgrove");
        let record: Self = serde_json::from_slice(text).context("its record is damaged")?;
        // An input is read whole, and one page may be named any number of times.
        ensure!(record.input.pages.len() == 1, "its record is damaged");
        Ok(record)
    }

    /// What its job is made of, given the text of its `input`.
    pub fn structure(&self, input: &str) -> Structure {
        let chain =
            || serde_json::from_str(input).map(|Workflow { chain }| Structure::Steps(chain));
        let rows = || serde_json::from_str(input).map(|Input { rows }| Structure::Rows(rows));
        let staged = (!self.stages.is_empty()).then(|| chain().or_else(|_| rows()).ok());
        staged.flatten().unwrap_or(Structure::Prototype)
    }

    /// Its input and its result, if it is a sweep.
    pub async fn sweep(&self, client: &mut Client) -> Result<Option<(SweepInput, SweepResult)>> {
        if self.kind != JobKind::Sweep {
            return Ok(None);
        }
        ensure!(self.result.pages.len() == 1, "its record is damaged");
        let input = serde_json::from_slice(&client.read(&self.input.payload()).await?)?;
        Ok(Some((input, serde_json::from_slice(&client.read(&self.result.payload()).await?)?)))
    }

    /// The job's seed. A job of the first format has none, and its calls no salts.
    pub fn seed(&self) -> Option<u64> {
        (self.format > UNSALTED_FORMAT).then_some(self.seed)
    }

    /// All the blobs that the record names, each once.
    pub fn blobs(&self) -> Vec<BlobId> {
        let codes = self.stages.iter().chain([&self.prototype]).map(catalogue::from_code);
        let mut blobs: Vec<_> = codes.flat_map(|code| Vec::from_iter(code.blobs())).collect();
        for Document { pages, names, .. } in [&self.input, &self.result] {
            blobs.extend(pages.iter().chain(names).copied().map(blobs::to_id));
        }
        blobs.sort_unstable();
        blobs.dedup();
        blobs
    }

    /// The job that computes the result again. Its blobs must be the client's or the cluster's.
    /// That of a native sweep runs the publisher's programs, with no sandbox.
    pub async fn job(&self, client: &mut Client) -> Result<Spec> {
        let named = self.input.names.iter().copied().map(blobs::to_id).collect();
        let input = input::pack(client.read(&self.input.payload()).await?, named, client.blobs())?;
        let time = self.seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let limits = Limits {
            memory_bytes: self.memory_bytes,
            output_bytes: self.output_bytes,
            time: time.unwrap_or(Duration::MAX),
            ..Limits::default()
        };
        if self.kind == JobKind::Sweep {
            let spec = program_spec(self.title.clone(), builtin::ROWS.hash().into(), input);
            let spec =
                if self.is_wasi { Spec { nodes_only: false, ..sandboxed(spec) } } else { spec };
            return Ok(Spec {
                limits,
                resources: self.resources.unwrap_or(spec.resources),
                ..spec
            });
        }
        let stages: Vec<Prototype> = self.stages.iter().map(catalogue::from_code).collect();
        let spec = Spec::new(self.title.clone(), catalogue::from_code(&self.prototype), input);
        let (kind, seed) = (self.kind, self.seed());
        Ok(Spec { kind, limits, stages, seed, ..spec })
    }
}

impl Document {
    async fn of(payload: &Payload, client: &mut Client) -> Result<Self> {
        let (hash, bytes) = client.stream(payload, |_| Ok(())).await?;
        let (pages, names) = payload.blobs.split_at(payload.pages().len());
        let [mut pages, names] =
            [pages, names].map(|ids| ids.iter().map(|&id| blobs::to_name(id)).collect::<Vec<_>>());
        if !payload.is_paged() {
            pages.push(blobs::to_name(client.blobs().put(payload.bytes.clone())?));
        }
        Ok(Self { hash: blobs::to_name(hash), bytes, pages, names })
    }

    pub fn payload(&self) -> Payload {
        Payload::paged(self.pages.iter().copied().map(blobs::to_id).collect())
    }

    /// Whether its bytes are those of its hash.
    pub async fn is_whole(&self, client: &mut Client) -> Result<bool> {
        Ok(client.stream(&self.payload(), |_| Ok(())).await?
            == (blobs::to_id(self.hash), self.bytes))
    }
}
