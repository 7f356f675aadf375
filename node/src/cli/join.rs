//! `join`: makes this machine a volunteer.

use anyhow::{Context, Result, anyhow, ensure};
use taskgrove_cluster::volunteer::{Config, State};
use taskgrove_daemon::volunteer::{Route, VolunteerDriver, VolunteerStatus};
use taskgrove_machine::{folder, identity, platform, profile, random, text};
use taskgrove_protocol::limits::{CONNECTIONS_PER_ADDRESS, GATEWAY_CONNECTIONS, VOLUNTEER_THREADS};
use taskgrove_protocol::volunteer::{Rejection, Transport};
use taskgrove_protocol::{DEFAULT_PORT, GATEWAY_PORT, Kind, Profile};

use super::machine::MachineArgs;
use super::page_url::PageUrl;
use super::{ClusterArgs, Exit, OrUsage, notice};

#[derive(clap::Args)]
pub struct Args {
    /// What `taskgrove link` printed
    link: String,
    #[command(flatten)]
    machine: MachineArgs,
}

pub async fn run(Args { link, machine }: Args, cluster: &ClusterArgs) -> Result<(), Exit> {
    let example =
        "a link looks like 'http://192.0.2.1:6788/#0123abcd…'; `taskgrove link` prints it";
    let (pages, token) = parse(&link).context(example).or_usage()?;
    let threads = threads(cluster).or_usage()?;
    let dialer = cluster.dialer().or_usage()?;
    let (page, gateways) = dialer.gateways(&pages).await.map_err(|error| {
        anyhow!("cannot reach {}: {}", text::some(pages.iter()), text::line(&error.to_string()))
    })?;
    if gateways.is_empty() {
        return Err(anyhow!("{page} takes no volunteers").into());
    }
    let route = Route { came_by: page.to_owned(), dialer };

    let name = machine.name.clone().unwrap_or_else(folder::host_name);
    let profile = Profile { price: machine.price, ..profile::of_this_machine(Kind::Native) };
    let secret = secret(&name, cluster).or_usage()?;
    let config = Config { secret, token, gateways, name, site: String::new(), threads, profile };
    let mut driver = VolunteerDriver::new(config, route, machine.cpu, machine.caps());
    let (mut terminate, mut said) = (platform::terminations()?, String::new());
    let show = |status: VolunteerStatus<'_>| {
        if let Some(line) = describe(&status).filter(|line| *line != said) {
            notice(&line);
            said = line;
        }
    };
    let ended = tokio::select! {
        rejection = driver.run(show) => match rejection {
            Rejection::WrongToken => Err(Exit::Usage(rejection.into())),
            _ => Err(rejection.into()),
        },
        _ = terminate.recv() => Ok(()),
        _ = tokio::signal::ctrl_c() => Err(Exit::Interrupted),
    };
    driver.leave().await;
    ended
}

/// A machine with no home folder to write in can still help, as a newcomer each time.
fn secret(name: &str, cluster: &ClusterArgs) -> Result<[u8; 32]> {
    match &cluster.data_dir {
        Some(folder) => identity::in_folder(folder),
        None => Ok(identity::of_name(name).unwrap_or_else(|error| {
            notice(format_args!("Joining under a new identity: {error:#}"));
            random::bytes()
        })),
    }
}

fn threads(cluster: &ClusterArgs) -> Result<u16> {
    let threads = cluster.threads.unwrap_or_else(|| cluster.threads().min(VOLUNTEER_THREADS));
    let allowed = 1..=VOLUNTEER_THREADS;
    ensure!(allowed.contains(&threads), "a volunteer has 1 to {VOLUNTEER_THREADS} --threads");
    Ok(threads)
}

/// Returns the link's pages and its token. `link --all` puts further pages after the token.
fn parse(link: &str) -> Option<(Vec<String>, String)> {
    let (first, rest) = link.trim().split_once('#').or_else(|| link.trim().split_once("%23"))?;
    let mut rest = rest.split(',');
    let token = rest.next().filter(|token| !token.is_empty())?.to_owned();
    let pages = [first]
        .into_iter()
        .chain(rest)
        .map(|page| Some(PageUrl::parse(page).ok()?.complete("http", DEFAULT_PORT).to_string()));
    Some((pages.collect::<Option<_>>()?, token))
}

/// A line for each change that matters. Going idle between two batches is none.
fn describe(&VolunteerStatus { view, is_crowded_out }: &VolunteerStatus<'_>) -> Option<String> {
    let host = view.settings.as_ref().map(|settings| text::line(&settings.host));
    let host =
        host.filter(|host| !host.is_empty()).map(|host| format!(" for {host}")).unwrap_or_default();
    let joined = match view.transport {
        Transport::WebRtc => "Joined",
        Transport::WebSocket => "Joined by WebSocket",
    };
    Some(match view.state {
        State::Connecting => "Connecting".to_owned(),
        State::Unreachable if is_crowded_out => format!(
            "No room; still trying. A node takes {GATEWAY_CONNECTIONS} volunteers, and {CONNECTIONS_PER_ADDRESS} \
             from one address"
        ),
        State::Unreachable => {
            format!(
                "No node answers; still trying. Is TCP port {DEFAULT_PORT} or UDP port {GATEWAY_PORT} open?"
            )
        }
        State::Idle if let Some(reason) = view.score.hindrance() => {
            format!("No tasks will come: {reason}")
        }
        State::Idle | State::Working if view.is_stranger && view.title.is_empty() => format!(
            "{joined}{host}, and waiting to be admitted: `taskgrove trust admit {}` on a node does \
             that. Until then only open jobs come",
            view.id
        ),
        State::Idle | State::Working if view.title.is_empty() => {
            format!("{joined}, and waiting for work{host}")
        }
        State::Idle | State::Working => format!("Computing{host}: {}", text::line(&view.title)),
        State::Refused(_) => return None,
    })
}
