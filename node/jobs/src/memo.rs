//! What a command that starts programs leaves with its job, so that `job wait` and `job retry` can carry on for it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use taskgrove_client::Client;
use taskgrove_machine::{Blobs, folder, profile};
use taskgrove_protocol::api::JobDetails;
use taskgrove_protocol::{JobId, Payload};

use crate::rows::Grid;
use crate::sweep::{CodeVersion, Program};
use crate::{JobInput, input};

/// Clusters keep these, so a field is only ever added.
#[derive(Clone, Serialize, Deserialize)]
pub struct Memo {
    host: String,
    login: Option<String>,
    /// The command's own folder, from which all these paths lead.
    pub folder: PathBuf,
    pub outputs: Outputs,
    pub work: RememberedWork,
}

/// What the flags of these names gave.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outputs {
    pub into: Option<PathBuf>,
    pub output: Option<PathBuf>,
    pub columns: bool,
}

#[derive(Clone, Serialize, Deserialize)]
pub enum RememberedWork {
    Sweep(Box<RememberedSweep>),
    Workflow { name: String, input: JobInput },
}

#[derive(Clone, Serialize, Deserialize)]
pub struct RememberedSweep {
    pub program: Program,
    /// All the command's rows, of which its job may run only some.
    pub grid: Grid,
    pub code: CodeVersion,
    /// The jobs that had filled its result folder before, oldest first.
    pub earlier_jobs: Vec<JobId>,
}

impl Memo {
    /// The memo of a command whose `work` has paths that lead from `folder`.
    pub fn new(folder: &Path, outputs: Outputs, work: RememberedWork) -> Result<Self> {
        let here = std::env::current_dir()?;
        let from_here = |path: Option<PathBuf>| match folder == Path::new("") {
            true => path,
            false => path.map(|path| here.join(path)),
        };
        let outputs =
            Outputs { into: from_here(outputs.into), output: from_here(outputs.output), ..outputs };
        let folder = here.join(folder).components().collect();
        Ok(Self { host: folder::host_name(), login: profile::login(), folder, outputs, work })
    }

    pub async fn of(job: &JobDetails, client: &mut Client) -> Result<Option<Self>> {
        let Some(payload) = &job.spec.memo else { return Ok(None) };
        Ok(Some(serde_json::from_slice(&client.read(payload).await?)?))
    }

    pub(crate) fn pack(&self, blobs: &Blobs) -> Result<Payload> {
        input::pack(serde_json::to_vec(self)?.into(), Vec::new(), blobs)
    }

    /// The way from here to the command's folder. There is none for another user, or on another
    /// machine, where its paths would name other files.
    pub fn way_back(&self) -> Option<PathBuf> {
        let is_ours = self.host == folder::host_name() && self.login == profile::login();
        let is_here = std::env::current_dir().is_ok_and(|here| here == self.folder);
        (is_ours && self.folder.is_dir())
            .then(|| if is_here { PathBuf::new() } else { self.folder.clone() })
    }

    /// Where the command put its results, as seen from here, unless they are `given` another place.
    pub fn outputs(&self, given: Outputs) -> Outputs {
        let way = self.way_back();
        let remembered = |path: &Option<PathBuf>| Some(way.as_ref()?.join(path.as_ref()?));
        Outputs {
            into: given.into.or_else(|| remembered(&self.outputs.into)),
            output: given.output.or_else(|| remembered(&self.outputs.output)),
            columns: given.columns || self.outputs.columns,
        }
    }

    pub fn sweep(&self) -> Option<&RememberedSweep> {
        match &self.work {
            RememberedWork::Sweep(sweep) => Some(sweep),
            RememberedWork::Workflow { .. } => None,
        }
    }
}
