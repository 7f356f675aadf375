//! The calls of a Python `Executor`, as a job.

use std::time::Duration;

use anyhow::Result;
use taskgrove_machine::Blobs;
use taskgrove_machine::python::PythonEnvironment;
use taskgrove_protocol::{Body, JobKind, Limits, Payload, PythonCode, Spec};

use crate::usual_limits;

pub struct PythonJob {
    pub title: String,
    pub environment: PythonEnvironment,
    /// See [`PythonCode::archive`].
    pub archive: bytes::Bytes,
}

impl PythonJob {
    pub(crate) fn spec(self, blobs: &Blobs) -> Result<Spec> {
        let environment = blobs.put(serde_json::to_vec(&self.environment)?.into())?;
        let archive = blobs.put(self.archive)?;
        Ok(Spec {
            kind: JobKind::Python,
            leaf_body: Some(Body::Python(PythonCode { environment, archive }.into())),
            limits: Limits { time: Duration::MAX, ..usual_limits(true) },
            nodes_only: true,
            // A session has no root to divide or merge, so that code is never run.
            ..Spec::new(self.title, archive.into(), Payload::default())
        })
    }
}
