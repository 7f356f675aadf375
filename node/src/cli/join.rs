//! `join`: makes this machine a volunteer.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use axum::body::Body;
use axum::http::{Request, Uri, header};
use hyper_util::rt::TokioIo;
use taskgrove_cluster::volunteer::{Config, State};
use taskgrove_daemon::volunteer::{VolunteerDriver, VolunteerStatus};
use taskgrove_machine::{folder, identity, platform, profile, random, text};
use taskgrove_protocol::limits::{
    BATCH_BYTES, CONNECTIONS_PER_ADDRESS, GATEWAY_CONNECTIONS, VOLUNTEER_THREADS,
};
use taskgrove_protocol::volunteer::Rejection;
use taskgrove_protocol::{DEFAULT_PORT, GATEWAY_PORT, Gateway, Kind, Profile};
use tokio::net::TcpStream;

use super::machine::MachineArgs;
use super::{ClusterArgs, Exit, OrUsage, notice};

const FIRST_CONTACT: Duration = Duration::from_secs(5);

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
    let (page, token) = parse(&link).context(example).or_usage()?;
    let threads = threads(cluster).or_usage()?;
    let gateways = tokio::time::timeout(FIRST_CONTACT, gateways(&page)).await;
    let gateways = gateways.context("no answer").flatten();
    let gateways =
        gateways.with_context(|| format!("cannot reach {page}; is its TCP port open?"))?;

    let name = machine.name.clone().unwrap_or_else(folder::host_name);
    let profile = Profile { price: machine.price, ..profile::of_this_machine(Kind::Native) };
    let secret = secret(&name, cluster).or_usage()?;
    let config = Config { secret, token, gateways, name, site: String::new(), threads, profile };
    let mut driver = VolunteerDriver::new(config, machine.cpu, machine.caps());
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

fn parse(link: &str) -> Option<(Uri, String)> {
    let (page, token) = link.trim().split_once('#').filter(|(_, token)| !token.is_empty())?;
    let page = page.trim_start_matches("http://").trim_end_matches('/');
    Some((page.parse().ok().filter(|page: &Uri| page.scheme().is_none())?, token.to_owned()))
}

/// Asks the page's node where the nodes take WebRTC connections, as the page itself does.
async fn gateways(page: &Uri) -> Result<Vec<Gateway>> {
    let host = page.host().unwrap_or_default().trim_matches(['[', ']']);
    let stream = TcpStream::connect((host, page.port_u16().unwrap_or(DEFAULT_PORT))).await?;
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let request =
        Request::get(taskgrove_http::GATEWAYS_PATH).header(header::HOST, page.to_string());
    let response = sender.send_request(request.body(Body::empty())?).await?;
    let body = axum::body::to_bytes(Body::new(response.into_body()), BATCH_BYTES).await?;
    let gateways: Vec<Gateway> =
        serde_json::from_slice(&body).context("that is no Taskgrove node")?;
    ensure!(!gateways.is_empty(), "it takes no volunteers");
    Ok(gateways)
}

/// A line for each change that matters. Going idle between two batches is none.
fn describe(&VolunteerStatus { view, is_crowded_out }: &VolunteerStatus<'_>) -> Option<String> {
    let host = view.settings.as_ref().map(|settings| text::line(&settings.host));
    let host =
        host.filter(|host| !host.is_empty()).map(|host| format!(" for {host}")).unwrap_or_default();
    Some(match view.state {
        State::Connecting => "Connecting".to_owned(),
        State::Unreachable if is_crowded_out => format!(
            "No room; still trying. A node takes {GATEWAY_CONNECTIONS} volunteers, and {CONNECTIONS_PER_ADDRESS} \
             from one address"
        ),
        State::Unreachable => {
            format!("No node answers; still trying. Is UDP port {GATEWAY_PORT} open?")
        }
        State::Idle if let Some(reason) = view.score.hindrance() => {
            format!("No tasks will come: {reason}")
        }
        State::Idle | State::Working if view.is_stranger && view.title.is_empty() => format!(
            "Joined{host}, and waiting to be admitted: `taskgrove trust admit {}` on a node does \
             that. Until then only open jobs come",
            view.id
        ),
        State::Idle | State::Working if view.title.is_empty() => {
            format!("Joined, and waiting for work{host}")
        }
        State::Idle | State::Working => format!("Computing{host}: {}", text::line(&view.title)),
        State::Refused(_) => return None,
    })
}
