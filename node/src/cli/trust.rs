//! `trust`: peers' ratings, and the operator's word on who may compute.

use std::cmp::Reverse;

use serde_json::{Value, json};
use taskgrove_client::Client;
use taskgrove_daemon::dry_run::{DryRun, Subtree};
use taskgrove_jobs::{catalogue, describe};
use taskgrove_machine::text;
use taskgrove_protocol::api::{Rated, Request, RequirementsChange, RulingChange};
use taskgrove_protocol::{Criterion, PeerRequirements, Rating, Reference};

use super::{ClusterArgs, Exit, OrUsage, Printer, headed};

/// What a new reference task is tried with.
const TRIAL_SEED: &str = "123456789012345";

#[derive(clap::Subcommand)]
pub enum Command {
    /// List every known peer with its rating and points, the best first
    List,
    /// Let strangers see and compute every job that is not --nodes-only, and believe them
    Admit(Strangers),
    /// Make admitted volunteers strangers again. Their results so far stand
    Unadmit {
        /// Their names, or their ids from `taskgrove trust list`
        #[arg(value_name = "PEER", required = true)]
        names: Vec<String>,
    },
    /// Give a peer no more tasks, and compute again whatever rests on its word
    Bar {
        /// Its name, or its id from `taskgrove trust list`
        peer: String,
    },
    /// Let a barred peer compute again, as a newcomer
    Readmit {
        /// Its name or id
        peer: String,
    },
    /// Set the reliability of a peer's hardware, by which its rating is multiplied
    Rate {
        /// Its name or id
        peer: String,
        /// From 0 to 1 [default: the share of its qualifications that it passed]
        #[arg(value_parser = thousandths)]
        reliability: Option<u16>,
    },
    /// Show or replace what the cluster requires of every peer
    Require {
        /// Such as 'cores>=4', 'memory>=8G', kind=native, system=linux or feature=simd
        #[arg(value_name = "CRITERION", value_delimiter = ',')]
        criteria: Vec<Criterion>,
        /// Require nothing
        #[arg(long, conflicts_with = "criteria")]
        nothing: bool,
    },
    /// List, add or remove the tasks that a peer must get right before it is given others
    #[command(subcommand)]
    Reference(ReferenceCommand),
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
pub struct Strangers {
    /// Their names, or their ids from `taskgrove trust list`
    #[arg(value_name = "PEER")]
    names: Vec<String>,
    /// Every stranger that is online now, and not barred
    #[arg(long)]
    all: bool,
}

#[derive(clap::Subcommand)]
pub enum ReferenceCommand {
    /// List the reference tasks
    List,
    /// Add a reference task, or a new version of one. Every peer then qualifies again
    Add {
        /// What to call it
        name: String,
        /// A .js or .wasm file, or a name from `taskgrove prototype list`
        prototype: String,
        /// The input of its compute, in which {seed} stands for a new whole number each time
        #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
        input: String,
    },
    /// Remove a reference task
    Remove {
        /// Its name
        name: String,
    },
}

pub async fn run(command: Command, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let client = &mut cluster.connect().await?;
    let (peer, ruling, done) = match command {
        Command::List => return list(client, out).await,
        Command::Require { criteria, nothing } => {
            return require(client, criteria, nothing, out).await;
        }
        Command::Reference(command) => return reference(command, client, out).await,
        Command::Admit(strangers) => return admit(strangers, client, out).await,
        Command::Unadmit { names } => {
            client.ask(Request::Rule(names.clone(), RulingChange::Unadmit)).await?;
            let text = format!("No longer admitted: {}", text::some(names.iter()));
            return out.print(&text, &json!({ "unadmitted": names }));
        }
        Command::Bar { peer } => (peer, RulingChange::Bar, "Barred"),
        Command::Readmit { peer } => (peer, RulingChange::Readmit, "Readmitted"),
        Command::Rate { peer, reliability } => {
            (peer, RulingChange::Reliability(reliability), "Rated")
        }
    };
    client.ask(Request::Rule(vec![peer.clone()], ruling)).await?;
    out.print(&format!("{done} {}", text::line(&peer)), &json!({ done.to_lowercase(): peer }))
}

async fn admit(
    Strangers { mut names, all }: Strangers,
    client: &mut Client,
    out: Printer,
) -> Result<(), Exit> {
    if all {
        let status = client.status().await?;
        client.admit(status.strangers()).await?;
        names.extend(status.strangers().map(|peer| peer.name.clone()));
    } else {
        client.ask(Request::Rule(names.clone(), RulingChange::Admit)).await?;
    }
    let text = match names.is_empty() {
        true => "No stranger waits to be admitted".to_owned(),
        false => format!("Admitted {}", text::some(names.iter())),
    };
    out.print(&text, &json!({ "admitted": names }))
}

async fn list(client: &mut Client, out: Printer) -> Result<(), Exit> {
    let mut peers = client.ratings().await?;
    peers.sort_by_cached_key(|peer| (Reverse(peer.rating.worth), peer.name.clone()));
    let head = ["PEER", "ID", "KIND", "TRUST", "POINTS", "DONE", "CHECKED", "TIME", "QUALIFIED"];
    let text = headed(head, peers.iter().map(row));
    out.print(&text, &json!({ "peers": peers.iter().map(object).collect::<Value>() }))
}

fn row(peer: &Rated) -> [String; 9] {
    let Rating { tasks, tasks_done, checked, time_done, exams, exams_passed, .. } = peer.rating;
    [
        peer.name.clone(),
        peer.id.to_string(),
        if peer.is_stranger { "stranger" } else { describe::kind(peer.is_volunteer) }.to_owned(),
        if peer.is_barred { "barred".to_owned() } else { describe::trust(peer.trust) },
        peer.rating.points().to_string(),
        format!("{tasks_done} of {tasks}"),
        if peer.is_volunteer { checked.to_string() } else { "-".to_owned() },
        text::duration(time_done),
        format!("{exams_passed} of {exams}"),
    ]
}

fn object(peer: &Rated) -> Value {
    let rating = &peer.rating;
    json!({
        "name": peer.name, "id": hex::encode(peer.id.0), "kind": describe::kind(peer.is_volunteer),
        "admitted": !peer.is_stranger, "barred": peer.is_barred,
        "trust": peer.trust, "reliability": peer.reliability,
        "points": rating.points(), "tasks_checked": rating.checked,
        "tasks_assigned": rating.tasks, "tasks_done": rating.tasks_done,
        "seconds_assigned": rating.time.as_secs_f64(), "seconds_done": rating.time_done.as_secs_f64(),
        "qualifications": rating.exams, "qualifications_passed": rating.exams_passed,
    })
}

async fn require(
    client: &mut Client,
    criteria: Vec<Criterion>,
    nothing: bool,
    out: Printer,
) -> Result<(), Exit> {
    if nothing || !criteria.is_empty() {
        client.ask(Request::ChangeRequirements(RequirementsChange::Require(criteria))).await?;
    }
    let criteria: Vec<_> =
        client.requirements().await?.require.iter().map(Criterion::to_string).collect();
    let words = if criteria.is_empty() { "nothing".to_owned() } else { criteria.join(", ") };
    out.print(&format!("The cluster requires {words}"), &json!({ "require": criteria }))
}

async fn reference(
    command: ReferenceCommand,
    client: &mut Client,
    out: Printer,
) -> Result<(), Exit> {
    let PeerRequirements { references, .. } = client.requirements().await?;
    let place = |name: &str| references.iter().position(|reference| reference.name == name);
    let change = match command {
        ReferenceCommand::List => None,
        // The first is the one that is built in.
        ReferenceCommand::Add { name, .. } | ReferenceCommand::Remove { name }
            if place(&name) == Some(0) =>
        {
            return Err(Exit::usage(format!("the reference task {name:?} cannot be changed")));
        }
        ReferenceCommand::Remove { name } if place(&name).is_none() => {
            let advice = "`taskgrove trust reference list` shows them";
            return Err(Exit::usage(format!("there is no reference task {name:?}; {advice}")));
        }
        ReferenceCommand::Remove { name } => Some(RequirementsChange::Remove(name)),
        ReferenceCommand::Add { name, prototype, input } => {
            Some(tried_out(name, &prototype, input, client).await?)
        }
    };
    if let Some(change) = change {
        client.ask(Request::ChangeRequirements(change)).await?;
    }
    list_references(&client.requirements().await?.references, out)
}

/// The master would skip a reference task that fails, and only its log would say so.
async fn tried_out(
    name: String,
    prototype: &str,
    input: String,
    client: &mut Client,
) -> Result<RequirementsChange, Exit> {
    let prototype = catalogue::resolve(prototype, client).await.or_usage()?;
    client.keep(prototype.blobs()).await?;
    let sample = input.replace(Reference::SEED, TRIAL_SEED).into_bytes().into();
    let start = Subtree { is_leaf: true, ..Subtree::whole(prototype.clone(), sample) };
    let mut dry_run = DryRun::new(client.blobs().clone(), Reference::limits(), |_| {});
    dry_run.run(start).await.map_err(Exit::usage)?;
    Ok(RequirementsChange::Add { name, prototype, input })
}

fn list_references(references: &[Reference], out: Printer) -> Result<(), Exit> {
    let rows = references.iter().map(|Reference { name, version, prototype, input }| {
        let hash = format!("{:.12}", prototype.hash());
        [name.clone(), version.to_string(), hash, text::excerpt(input, 60)]
    });
    let objects = references.iter().map(|Reference { name, version, prototype, input }| {
        json!({ "name": name, "version": version, "prototype": prototype.hash().to_string(), "input": input })
    });
    let head = ["NAME", "VERSION", "PROTOTYPE", "INPUT"];
    out.print(&headed(head, rows), &json!({ "references": objects.collect::<Value>() }))
}

fn thousandths(text: &str) -> Result<u16, &'static str> {
    let share = text.parse().ok().filter(|share| (0.0..=1.0).contains(share));
    share.map(|share: f64| (share * 1000.0).round() as u16).ok_or("expected a number from 0 to 1")
}
