//! Hands the one run of `exec` over: its output as it comes, and then its files and its exit code.

use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Write};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use serde_json::json;
use taskgrove_client::Client;
use taskgrove_jobs::sweep::{self, CodeVersion, RowOutput, SweepReader};
use taskgrove_machine::program::bundle::{Unpacker, Wanted};
use taskgrove_machine::program::{FinishedRun, ProgramResult};
use taskgrove_machine::{overwrite, text};
use taskgrove_protocol::JobId;
use taskgrove_protocol::api::{AttemptState, JobDetails};

use super::failure;
use crate::cli::{Exit, Printer, notice};

pub struct LoneRun {
    output: RowOutput,
    /// The folder that the command was given in.
    home: PathBuf,
    /// The files that were sent, which the run has therefore seen before it replaced them.
    sent: CodeVersion,
    out: Printer,
}

impl LoneRun {
    pub fn new(sent: &CodeVersion, home: PathBuf, out: Printer) -> Self {
        let sinks: [Box<dyn Write>; 2] = [Box::new(io::stdout()), Box::new(io::stderr())];
        let output = RowOutput::new(sinks, !io::stdout().is_terminal(), notice);
        Self { output, home, sent: sent.clone(), out }
    }

    pub async fn on_progress(&mut self, job: JobId, client: &mut Client) -> Result<()> {
        for attempt in client.attempts(job).await?.into_iter().filter(|_| !self.out.json).take(1) {
            if let AttemptState::Running(address) = attempt.state {
                self.output.poll((job, &attempt.path), address, client).await?;
            }
        }
        Ok(())
    }

    /// Its files go `into` a folder, or else where the command was given.
    pub async fn write(
        &mut self,
        job: &JobDetails,
        into: Option<&Path>,
        client: &mut Client,
    ) -> Result<(), Exit> {
        let part = SweepReader::new(job, client).await?.read(0, client).await?;
        let Some(result) = part.rows.first().and_then(|row| row.result.clone()) else {
            return match job.output {
                Some(_) => {
                    Err(Exit::Failed(anyhow::anyhow!("no online node has the run's result")))
                }
                None => Ok(()),
            };
        };
        part.locate(client).await?;
        let folder = into.unwrap_or(&self.home).to_owned();
        let wanted = if result.unmatched.is_empty() { Wanted::Collected } else { Wanted::Spare };
        let (unpacker, unpacked) =
            sweep::unpack(&result, self.unpacker(&folder), wanted, client).await?;
        // `make` goes by dates, and a file that came out the same has not been written.
        for name in &unpacker.files {
            File::open(folder.join(name))
                .and_then(|file| file.set_modified(SystemTime::now()))
                .ok();
        }
        let set_aside = text::some(unpacker.set_aside.iter().map(|path| path.to_string_lossy()));
        if self.out.json {
            let run =
                FinishedRun::new(result.clone(), (unpacker, Ok(())), |_| false).within(&folder);
            let mut json = json!(run);
            json["job"] = job.summary.id.to_string().into();
            self.out.print("", &json)?;
        } else {
            let is_closed = |error: &io::Error| error.kind() == ErrorKind::BrokenPipe;
            let passed = self.output.finish_with(&result, unpacker);
            passed.or_else(|error| {
                if error.downcast_ref().is_some_and(is_closed) { Ok(()) } else { Err(error) }
            })?;
        }
        if !set_aside.is_empty() {
            notice(format_args!(
                "taskgrove: the run replaced files that it had not seen, which are kept as {set_aside}"
            ));
        }
        unpacked.with_context(|| format!("job {} did not come back whole", job.summary.id))?;
        conclude(&result, client).await
    }

    /// A file here is replaced only if the run was sent it as it is now.
    fn unpacker(&self, folder: &Path) -> Unpacker {
        let (sent, here) = (self.sent.clone(), folder.to_owned());
        Unpacker::new(folder.into()).through_links().replacing(move |name| {
            let hash = name.to_str().and_then(|name| sent.hash(name));
            hash.is_some_and(|hash| {
                overwrite::hash(&here.join(name)).is_ok_and(|it| it.to_string() == *hash)
            })
        })
    }
}

async fn conclude(result: &ProgramResult, client: &mut Client) -> Result<(), Exit> {
    if result.exit == 0 {
        return Ok(());
    }
    let end = sweep::error_end(result, client).await.unwrap_or_default();
    failure::hint(result, &end).into_iter().for_each(notice);
    Err(Exit::Program(result.exit.try_into().unwrap_or(u8::MAX)))
}
