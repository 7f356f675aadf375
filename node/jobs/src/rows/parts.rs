//! Reads a job's rows and their results a part at a time. A small job has one part.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, anyhow};
use serde::de::DeserializeOwned;
use taskgrove_client::Client;
use taskgrove_machine::blobs;
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{BlobId, Path, Payload};
use taskgrove_rows::{Input, Part, Parts, Rows};

use super::Subtrees;

pub struct PartReader {
    /// There are none if the job's input is its only part.
    pub(crate) parts: Vec<Part>,
    input: Payload,
    /// The output of each finished subtree, under the places of the children that lead there.
    outputs: BTreeMap<Vec<u32>, Payload>,
    /// The blobs of outputs that no online node has. Their rows count as unfinished.
    pub lost: BTreeSet<BlobId>,
}

impl PartReader {
    pub async fn new(job: &JobDetails, client: &mut Client) -> Result<Self> {
        let (input, mut parts) = (job.spec.input.clone(), Vec::new());
        if job.spec.is_in_parts {
            Parts { parts } = serde_json::from_slice(&client.read(&input).await?)?;
        }
        let mut outputs = match job.output.clone().filter(|_| parts.is_empty()) {
            Some(whole) => [(Path::root(), whole)].into(),
            None => client.outputs(job.summary.id).await?,
        };
        // Rows and groups of rows are children of `divide`, so later rounds do not count.
        outputs.retain(|path, _| path.edges().iter().all(|edge| edge.round == 0));
        let lost =
            client.locate(outputs.values().flat_map(Payload::pages).copied().collect()).await?;
        outputs.retain(|_, output| !output.pages().iter().any(|page| lost.contains(page)));
        let places = |path: Path| path.edges().iter().map(|edge| edge.index).collect();
        let outputs = outputs.into_iter().map(|(path, output)| (places(path), output)).collect();
        Ok(Self { parts, input, outputs, lost })
    }

    pub fn count(&self) -> usize {
        self.parts.len().max(1)
    }

    /// The places of the children that lead from the root to the part at `place`.
    pub(crate) fn top(&self, place: usize) -> Vec<u32> {
        self.parts.get(place).map(|_| place as u32).into_iter().collect()
    }

    /// The finished subtrees of the part at `place`.
    pub(crate) fn finished(
        &self,
        place: usize,
    ) -> impl Iterator<Item = (&Vec<u32>, &Payload)> + Clone {
        let top = self.top(place);
        self.outputs.range(top.clone()..).take_while(move |it| it.0.starts_with(&top))
    }

    /// The rows of the part at `place`, and the result of each that has one.
    pub async fn read<T: DeserializeOwned>(
        &self,
        place: usize,
        client: &mut Client,
    ) -> Result<(Rows, Vec<Option<T>>)> {
        let input = match self.parts.get(place) {
            Some(part) => Payload::paged(vec![blobs::to_id(part.input)]),
            None => self.input.clone(),
        };
        let (top, below) = (self.top(place), self.finished(place));
        let payloads = below.clone().map(|it| it.1).chain([&input]);
        client.locate(payloads.flat_map(Payload::pages).copied().collect()).await?;
        let Input { rows } = serde_json::from_slice(&client.read(&input).await?)?;
        let mut outputs = Subtrees::new();
        for (path, payload) in below {
            // What lies within a row need not be JSON.
            if let Ok(output) = serde_json::from_slice(&client.read(payload).await?) {
                outputs.insert(path[top.len()..].to_vec(), output);
            }
        }
        let results = rows.clone().results(&outputs).map_err(|error| anyhow!("{error}"))?;
        let read = results
            .into_iter()
            .map(|it| it.map(|json| serde_json::from_str(json.get())).transpose());
        Ok((rows, read.collect::<Result<_, _>>()?))
    }
}
