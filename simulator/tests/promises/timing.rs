//! A job's accounts and timeline tell where its time went, with no two clocks compared.

use std::time::Duration;

use taskgrove_protocol::api::{Exclusion, Phase, Request, Response, Shortfall, Waiting};
use taskgrove_protocol::limits::TIMELINE_SPANS;
use taskgrove_protocol::{CallKind, JobId, Span, Spec, TimeAccount};
use taskgrove_simulator::{Lab, LinkQuality, Setup, Toy};

use crate::{computed_by, ends_right, ms, secs};

/// A master that does not compute, and one thread that is 3 ms from it each way.
fn distant_worker() -> Lab {
    let master = Setup { threads: 0, take_over: true, ..Setup::default() };
    let mut lab = Lab::new(0, [master, Setup { threads: 1, ..Setup::default() }]).started();
    lab.set_link_quality(LinkQuality { latency: ms(3), jitter: Duration::ZERO, loss: 0.0 });
    lab
}

fn account(lab: &mut Lab, job: JobId, name: &str) -> TimeAccount {
    lab.finish(job).accounts.into_iter().find(|row| row.0 == name).expect("it took part").1
}

fn timeline(lab: &mut Lab, job: JobId) -> Vec<Span> {
    let (mut spans, mut last) = (Vec::new(), None);
    while let Ok(Response::Timeline(Some((stretch, _)))) = lab.ask(Request::Timeline(job, last)) {
        last = Some(stretch.until);
        spans.extend(stretch.spans.into_iter().flat_map(|(_, spans)| spans));
    }
    spans
}

#[test]
fn each_stage_is_charged_to_the_peer_where_it_passed() {
    let mut lab = distant_worker();
    let job = lab.submit(&Toy::new(10, ms(100)));
    let expected = TimeAccount {
        attempts: 10,
        transfer: ms(60),
        computing: secs(1),
        ..TimeAccount::default()
    };
    assert_eq!(account(&mut lab, job, "node-1"), expected);
    let planning = Duration::from_micros(50);
    let expected = TimeAccount { dividing: planning, merging: planning, ..TimeAccount::default() };
    assert_eq!(account(&mut lab, job, "node-0"), expected);
}

#[test]
fn waiting_behind_another_job_is_queueing() {
    let mut lab = distant_worker();
    lab.submit(&Toy::new(1, secs(5)));
    let job = lab.submit(&Toy::new(1, ms(100)));
    let queueing = account(&mut lab, job, "node-1").queueing;
    assert!((ms(4900)..secs(5)).contains(&queueing), "{queueing:?}");
}

#[test]
fn a_batch_counts_as_one_transfer() {
    let mut lab = distant_worker();
    let job = lab.submit(&Toy::new(5000, Duration::from_micros(100)));
    let transfer = account(&mut lab, job, "node-1").transfer;
    assert!(Some(transfer) < lab.show(job).summary.elapsed, "{transfer:?}");
}

#[test]
fn a_traced_job_keeps_every_call_and_another_keeps_its_first() {
    let (mut lab, toy) = (distant_worker(), Toy::new(2000, ms(1)));
    let traced = lab.submit_with(&toy, |spec| Spec { trace: true, ..spec });
    ends_right(&mut lab, traced, &toy);
    let mut tasks = timeline(&mut lab, traced);
    tasks.retain(|span| span.call == CallKind::Compute);
    assert_eq!(tasks.len(), 2000);
    assert!(tasks.is_sorted_by(|a, b| a.began + a.took <= b.began), "one thread ran two at once");

    let plain = lab.submit(&toy);
    ends_right(&mut lab, plain, &toy);
    assert_eq!(timeline(&mut lab, plain).len(), TIMELINE_SPANS);
    lab.ask(Request::Delete(plain)).expect("it has ended");
    assert_eq!(timeline(&mut lab, plain), []);
}

#[test]
fn a_job_runs_only_on_the_nodes_that_it_names() {
    let (mut lab, toy) = (Lab::with_nodes(4), Toy::new(100, ms(10)));
    let chosen = (lab.master() + 1) % 4;
    let peers = vec![lab.id(chosen)];
    lab.kill(chosen);
    let job = lab.submit_with(&toy, |spec| Spec { peers, ..spec });
    lab.run_for(secs(3));
    let waiting = Some(Waiting::TooFew(Shortfall {
        needed: 1,
        able: 0,
        excluded: vec![(Exclusion::NotNamed, 3)],
    }));
    assert_eq!(lab.show(job).summary.phase, Phase::Running { fraction: 0.0, waiting });
    lab.start(chosen);
    ends_right(&mut lab, job, &toy);
    assert_eq!(computed_by(&lab, job, chosen), 100);
}
