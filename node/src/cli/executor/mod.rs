//! `executor`: the process by which the Python package's `Executor` speaks to its cluster, or has one.
//!
//! It listens on a socket that only its user can reach, and ends when its standard input closes.

mod connection;
mod printing;
mod requests;
mod sessions;
mod stream;

use std::io;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use serde_json::json;
use taskgrove_client::Client;
use taskgrove_machine::platform::{self, LocalListener};
use taskgrove_machine::{Blobs, Durability};
use taskgrove_protocol::api::Request;
use tempfile::TempDir;
use tokio::sync::oneshot;

use self::sessions::Sessions;
use super::{ClusterArgs, Exit};

/// The version of the messages that the package and this process exchange.
const INTERFACE: u32 = 1;

/// How long the cluster has to hear that the caller has gone. Otherwise it finds that out by itself.
const LEAVING: Duration = Duration::from_secs(3);

#[derive(clap::Args)]
pub struct Args {
    /// The package's version of the messages
    #[arg(long)]
    interface: u32,
    /// The most calls that run at once
    #[arg(long)]
    most_at_once: Option<usize>,
}

pub async fn run(args: Args, cluster: &ClusterArgs) -> Result<(), Exit> {
    if args.interface != INTERFACE {
        return Err(Exit::usage(
            "the Python package and the `taskgrove` command are of different releases",
        ));
    }
    let mut private = tempfile::Builder::new();
    private.prefix("taskgrove-executor-").permissions(platform::permissions(0o700));
    // A socket's path may have only a hundred bytes, which `TMPDIR` alone can pass.
    let (values, near) =
        (private.tempdir()?, private.tempdir_in("/tmp").or_else(|_| private.tempdir())?);
    let mut client = connect(cluster, &values).await?;
    let socket = near.path().join("socket");
    let listener = LocalListener::bind(&socket)?;
    println!(
        "{}",
        json!({ "socket": socket, "folder": values.path(), "is_local": !client.is_remote() })
    );

    let (sessions, mut connections) = (Sessions::new(args.most_at_once), FuturesUnordered::new());
    let (mut orphaned, mut terminate) = (end_of_input(), platform::terminations()?);
    loop {
        tokio::select! {
            biased;
            _ = &mut orphaned => break,
            _ = terminate.recv() => break,
            Some(()) = connections.next() => {}
            accepted = listener.accept() => connections.push(requests::serve(accepted?.0, client.another(), &sessions)),
        }
    }
    drop(connections);
    for job in sessions.open.take().into_keys() {
        tokio::time::timeout(LEAVING, client.ask(Request::Cancel(job))).await.ok();
    }
    Ok(())
}

/// Large values pass through files in `folder`, which are a local node's blobs too.
async fn connect(cluster: &ClusterArgs, folder: &TempDir) -> Result<Client, Exit> {
    let blobs = Blobs::Folder(folder.path().into(), Durability::Scratch);
    let urls = std::env::var("TASKGROVE_URL").ok().filter(|it| !it.is_empty() && !cluster.local);
    Ok(match (cluster.find().await?, urls) {
        (Some(client), _) => client.bringing(blobs),
        (None, Some(urls)) => {
            cluster.relay(&Vec::from_iter(urls.split(',').map(String::from))).await?.bringing(blobs)
        }
        (None, None) => Client::alone_with(cluster.threads(), blobs),
    })
}

fn end_of_input() -> oneshot::Receiver<()> {
    let (sender, ended) = oneshot::channel();
    std::thread::spawn(move || {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        sender.send(())
    });
    ended
}
