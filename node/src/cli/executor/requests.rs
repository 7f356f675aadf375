//! Answers the Python package's requests, one at a time on each connection.

use std::fs;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, anyhow};
use bytes::Bytes;
use serde::Deserialize;
use serde_json::{Value, json};
use taskgrove_client::{Client, Session, Submission, ask};
use taskgrove_jobs::{FileSearch, JobOptions, JobRequest, PythonJob, Work};
use taskgrove_machine::platform::LocalStream;
use taskgrove_machine::python::PythonEnvironment;
use taskgrove_machine::{random, text};
use taskgrove_protocol::api::{CallNumber, Request};
use taskgrove_protocol::{BlobId, JobId, Resources};
use tokio::task::spawn_blocking;

use super::connection::{Reader, blob, names, reply};
use super::{Sessions, stream};
use crate::cli::units;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Question {
    /// Starts a job, whose archive is the message's tail. The connection then carries its calls.
    Open(Box<NewSession>),
    /// How many calls with these options run at once.
    Slots(CallOptions),
    /// Has the cluster keep these files, which are in our folder, under this number.
    Keep(JobId, CallNumber, Vec<PathBuf>),
    /// Answered by a file with this blob's bytes, which the package is to remove.
    Fetch(String),
    /// Answered by those of the calls that will never run.
    Withdraw(JobId, Vec<CallNumber>),
}

#[derive(Deserialize)]
struct NewSession {
    title: String,
    environment: PythonEnvironment,
    options: CallOptions,
}

/// The options of these names, as `taskgrove sweep` takes them.
#[derive(Deserialize)]
struct CallOptions {
    cores: u32,
    memory: Option<String>,
    gpus: u32,
    retries: u8,
    timeout: Option<String>,
    priority: i16,
}

pub async fn serve(mut socket: LocalStream, mut client: Client, sessions: &Sessions) {
    let (reader, mut writer) = socket.split();
    let mut reader = Reader::new(reader);
    while let Ok((question, tail)) = reader.next().await {
        let client = &mut client;
        let answer = match question {
            Question::Open(new) => match new.open(tail, client).await {
                Ok(session) => {
                    return stream::serve(session, (reader, writer), client, sessions).await;
                }
                Err(error) => Err(error),
            },
            Question::Slots(options) => slots(options, client).await,
            Question::Keep(job, number, files) => {
                keep(sessions.find(job), number, files, client).await
            }
            Question::Fetch(name) => fetch(&name, client).await,
            Question::Withdraw(job, calls) => match sessions.find(job) {
                Ok(session) => {
                    session.withdraw(calls, client).await.map(Value::from).map_err(Into::into)
                }
                Err(_) => Ok(json!([])),
            },
        };
        reply(&mut writer, answer, &[]).await.ok();
    }
}

impl NewSession {
    async fn open(self, archive: Bytes, client: &mut Client) -> Result<Session> {
        let title = text::excerpt(&self.title, 80);
        let work = Work::Python(PythonJob { title, environment: self.environment, archive });
        let spec = JobRequest::new(work, self.options.read()?)
            .spec(&FileSearch::default(), client)
            .await?;
        Ok(Session::open(&Submission::new(spec), client).await?)
    }
}

impl CallOptions {
    fn read(self) -> Result<JobOptions> {
        let Self { cores, memory, gpus, retries, timeout, priority } = self;
        Ok(JobOptions {
            cores: Some(cores),
            memory_bytes: memory
                .as_deref()
                .map(units::size)
                .transpose()
                .map_err(|it| anyhow!("memory: {it}"))?,
            gpus: Some(gpus),
            retries: Some(retries),
            time: timeout
                .as_deref()
                .map(units::seconds)
                .transpose()
                .map_err(|it| anyhow!("timeout: {it}"))?,
            priority: Some(priority),
            ..JobOptions::default()
        })
    }
}

async fn slots(options: CallOptions, client: &mut Client) -> Result<Value> {
    let (cores, gpus) = (options.cores, options.gpus);
    let each = Resources { cores, gpus, memory_bytes: options.read()?.memory_bytes.unwrap_or(0) };
    Ok(ask!(client, Request::Slots(each) => Slots)?.into())
}

async fn keep(
    session: Result<Rc<Session>>,
    number: CallNumber,
    files: Vec<PathBuf>,
    client: &mut Client,
) -> Result<Value> {
    let store = client.blobs().clone();
    let taken = spawn_blocking(move || {
        files.iter().map(|it| store.take_salted(it)).collect::<Result<Vec<_>, _>>()
    });
    let blobs = taken.await??;
    let kept = session?.keep(number, blobs.clone(), client).await;
    forget_copies(&blobs, client);
    Ok(kept.map(|()| names(&blobs).into())?)
}

async fn fetch(name: &str, client: &mut Client) -> Result<Value> {
    let blob = blob(name)?;
    client.locate(vec![blob]).await?;
    let folder = client.blobs().folder().context("values need a folder")?.clone();
    let link = folder.join(format!("fetched-{}", random::number()));
    loop {
        client.keep([blob]).await?;
        match fs::hard_link(folder.join(name), &link) {
            // Another connection has fetched the same blob meanwhile, and removed our copy with its own.
            Err(error) if error.kind() == ErrorKind::NotFound && client.is_remote() => {}
            linked => break linked?,
        }
    }
    forget_copies(&[blob], client);
    Ok(json!(link))
}

/// With no cluster, our blobs are the only copies.
fn forget_copies(blobs: &[BlobId], client: &Client) {
    blobs.iter().filter(|_| client.is_remote()).for_each(|&blob| client.blobs().remove(blob));
}
