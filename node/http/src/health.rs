//! What monitors ask. It needs no token, so it gives counts and no names.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, header};
use axum::response::IntoResponse;
use axum::routing::get;
use prometheus_client::encoding::text::encode;
use prometheus_client::metrics::counter::ConstCounter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::{ConstGauge, Gauge};
use prometheus_client::registry::Registry;
use taskgrove_client::Client;
use taskgrove_daemon::Handle;
use taskgrove_jobs::describe;
use taskgrove_protocol::api::{Phase, Role, Status};
use tokio::sync::Mutex;
use tokio::time::Instant;

/// However many ask, the master is asked no more often than this.
const FRESH: Duration = Duration::from_secs(1);

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Clone)]
struct Monitor {
    node: Handle,
    last: Arc<Mutex<Option<(Instant, String)>>>,
}

pub(super) fn routes(node: Handle) -> Router {
    let monitor = Monitor { node, last: Arc::default() };
    Router::new().route("/healthz", get(health)).route("/metrics", get(metrics)).with_state(monitor)
}

async fn health(State(monitor): State<Monitor>) -> (StatusCode, &'static str) {
    match monitor.node.local_status().await.and_then(|local_status| local_status.master) {
        Some(_) => (StatusCode::OK, "ok\n"),
        None => (StatusCode::SERVICE_UNAVAILABLE, "this node hears no master\n"),
    }
}

async fn metrics(State(Monitor { node, last }): State<Monitor>) -> impl IntoResponse {
    let mut last = last.lock().await;
    let text = match &*last {
        Some((taken, text)) if taken.elapsed() < FRESH => text,
        _ => {
            let text = measure(node).await;
            &last.insert((Instant::now(), text)).1
        }
    };
    ([(header::CONTENT_TYPE, OPEN_METRICS)], text.clone())
}

async fn measure(node: Handle) -> String {
    let role = node.local_status().await.and_then(|local_status| local_status.role);
    let mut registry = Registry::with_prefix("taskgrove");
    gauge(&mut registry, "has_master", "Whether this node hears a master", role.is_some().into());
    let is_master = role == Some(Role::Master);
    gauge(&mut registry, "is_master", "Whether it is the master", is_master.into());
    if role.is_some()
        && let Ok(status) = Client::own(node).status().await
    {
        measure_cluster(&mut registry, &status);
    }
    let mut text = String::new();
    encode(&mut text, &registry).expect("writing to a string cannot fail");
    text
}

fn measure_cluster(registry: &mut Registry, status: &Status) {
    let [peers, threads] = [(); 2].map(|()| Family::<[(&str, &str); 1], Gauge>::default());
    for role in [Role::Master, Role::Standby, Role::Worker, Role::Volunteer, Role::Offline] {
        let (label, alike) = (
            [("role", describe::role(role))],
            status.peers.iter().filter(|peer| peer.role == role),
        );
        peers.get_or_create(&label).set(alike.clone().count() as i64);
        threads.get_or_create(&label).set(alike.map(|peer| i64::from(peer.threads)).sum());
    }
    registry.register("peers", "The cluster's peers", peers);
    registry.register("threads", "Their threads", threads);
    registry.register("tasks", "Accepted results", ConstCounter::new(status.tasks_done));
    let jobs = status.running.iter();
    let waiting = jobs.filter(|job| matches!(job.phase, Phase::Running { waiting: Some(_), .. }));
    gauge(registry, "jobs_running", "Jobs that have not ended, up to 256", status.running.len());
    gauge(registry, "jobs_waiting", "Those of them with no task being computed", waiting.count());
    gauge(registry, "term", "It grows with each change of master", status.term as usize);
}

fn gauge(registry: &mut Registry, name: &str, help: &str, value: usize) {
    registry.register(name, help, ConstGauge::new(value as i64));
}
