//! Jobs are things that can be submitted, asked about, cancelled, deleted and retried.

use std::sync::Arc;

use taskgrove_protocol::api::{Phase, Refusal, Request, Response, Role, Waiting};
use taskgrove_protocol::limits::PAYLOAD_BYTES;
use taskgrove_protocol::{JobId, JobState, Key, Record, Spec};
use taskgrove_simulator::{Activity, Lab, Setup, Toy, checks};

use crate::{all_but, begin, ends_right, ms, run, secs};

fn list(lab: &mut Lab) -> Vec<JobId> {
    match lab.ask(Request::List(JobId(0), JobId(u64::MAX))) {
        Ok(Response::Jobs(jobs)) => jobs.iter().map(|job| job.id).collect(),
        other => panic!("{other:?}"),
    }
}

fn waiting(lab: &mut Lab, job: JobId) -> Option<Waiting> {
    match lab.show(job).summary.phase {
        Phase::Running { waiting, .. } => waiting,
        other => panic!("{other:?}"),
    }
}

#[test]
fn submitting_again_after_a_lost_acknowledgement_makes_one_job() {
    let mut lab = Lab::with_nodes(3);
    let (ticket, toy) = (lab.ticket(), Toy::new(600, ms(50)));
    let command = lab.begin_submit(ticket, &toy);
    let standby = lab.in_role(Role::Standby)[0];
    lab.run_until("a standby has the job", |lab| lab.disk(standby).job(ticket.id).is_some());
    lab.kill(lab.master());
    assert_eq!(lab.answer(command), None);
    assert_eq!(lab.wait_for(command), Ok(Response::Done));
    ends_right(&mut lab, ticket.id, &toy);

    let computed = lab.count(Activity::Computed(ticket.id));
    assert_eq!(lab.ask(Request::Submit(ticket, toy.spec())), lab.ask(Request::Show(ticket.id)));
    lab.run_for(secs(1));
    assert_eq!(list(&mut lab), [ticket.id]);
    assert_eq!(lab.count(Activity::Computed(ticket.id)), computed);
}

#[test]
fn a_waiting_command_outlives_its_node() {
    let mut lab = Lab::with_nodes(3);
    let toy = Toy::new(600, ms(50));
    let job = lab.submit(&toy);
    let wait = lab.begin(Request::Wait(job));
    for machine in lab.machines() {
        lab.run_for(secs(1));
        lab.kill(machine);
        lab.start(machine);
    }
    let Ok(Response::Job(details)) = lab.wait_for(wait) else { panic!("no job") };
    checks::is_right(&details, &toy);
}

#[test]
fn a_cancel_stops_every_worker_at_once() {
    let mut lab = Lab::with_nodes(4);
    let job = begin(&mut lab, &Toy::new(100, secs(10)), 1);
    assert_eq!(lab.ask(Request::Cancel(job)), Ok(Response::Done));
    assert!(lab.machines().all(|machine| lab.held(machine) == 0));
    assert_eq!(lab.show(job).summary.phase, Phase::Cancelled);
}

#[test]
fn a_worker_that_missed_a_cancel_stops_on_reconnecting() {
    let mut lab = Lab::with_nodes(3);
    let job = begin(&mut lab, &Toy::new(1000, secs(10)), 1);
    let (master, away) = (lab.master(), lab.in_role(Role::Standby)[0]);
    lab.partition(&[away]);
    lab.set_contact(Some(master));
    assert_eq!(lab.ask(Request::Cancel(job)), Ok(Response::Done));
    lab.run_for(secs(5));
    assert!(lab.held(away) > 0);
    lab.heal();
    lab.run_for(secs(4));
    assert!(lab.machines().all(|machine| lab.held(machine) == 0));
}

#[test]
fn a_node_that_was_off_does_not_bring_back_a_deleted_job() {
    let mut lab = Lab::with_nodes(3);
    let job = begin(&mut lab, &Toy::new(1000, ms(100)), 100);
    assert_eq!(lab.ask(Request::Delete(job)), Err(Refusal::StillRunning(job)));
    let away = lab.master();
    lab.kill(away);
    assert_eq!(lab.ask(Request::Cancel(job)), Ok(Response::Done));
    assert_eq!(lab.ask(Request::Delete(job)), Ok(Response::Done));
    lab.setup(away).take_over = true;
    lab.start(away);
    lab.run_for(secs(3));
    assert_eq!((lab.master(), list(&mut lab)), (away, vec![]));
    assert_eq!(lab.disk(away).job(job).unwrap().state, JobState::Deleted);
    assert_eq!(lab.disk(away).results(), 0);
}

#[test]
fn a_retry_inherits_the_results_even_under_another_master() {
    let mut lab = Lab::with_nodes(4);
    let toy = Toy { uneven: true, ..Toy::new(1000, ms(20)) };
    let old = begin(&mut lab, &toy, 600);
    assert_eq!(lab.ask(Request::Cancel(old)), Ok(Response::Done));
    let inherited = lab.show(old).summary.tasks() as usize;
    lab.kill(lab.master());
    let ticket = lab.ticket();
    assert_eq!(lab.ask(Request::Retry(ticket, old, None)), Ok(Response::Done));
    ends_right(&mut lab, ticket.id, &toy);
    assert!(inherited > 580);
    assert_eq!(lab.count(Activity::Computed(ticket.id)), 1000 - inherited);
}

#[test]
fn a_jobs_history_has_each_task_once_after_a_failover() {
    let mut lab = Lab::with_nodes(3);
    let (ticket, toy) = (lab.ticket(), Toy::new(500, ms(20)));
    let spec = Arc::new(Spec { history: true, ..Spec::clone(&toy.spec()) });
    assert_eq!(lab.ask(Request::Submit(ticket, spec)), Ok(Response::Done));
    lab.run_for(secs(1));
    lab.kill(lab.master());
    ends_right(&mut lab, ticket.id, &toy);
    let answer = lab.ask(Request::History(ticket.id, None));
    assert!(matches!(answer, Ok(Response::History(rows)) if rows.len() == 500));
}

#[test]
fn a_job_says_that_it_waits_for_a_thread() {
    let mut lab = Lab::new(0, [0, 1].map(|threads| Setup { threads, ..Setup::default() }));
    lab.start(0);
    let toy = Toy::new(1, secs(10));
    let first = lab.submit(&toy);
    assert_eq!(waiting(&mut lab, first), Some(Waiting::NoThreads));
    lab.start(1);
    lab.run_for(secs(1));
    let second = lab.submit(&toy);
    assert_eq!(waiting(&mut lab, first), None);
    assert_eq!(waiting(&mut lab, second), Some(Waiting::Turn));
    ends_right(&mut lab, second, &toy);
}

#[test]
fn a_full_disk_refuses_a_job_naming_the_path_and_making_room_recovers() {
    for on_master in [true, false] {
        let mut lab = Lab::with_nodes(3);
        let master = lab.master();
        let full = if on_master { vec![master] } else { all_but(&lab, master) };
        full.iter().for_each(|&machine| lab.set_full(machine, true));
        let (ticket, toy) = (lab.ticket(), Toy::new(10, ms(10)));
        let refusal = lab.ask(Request::Submit(ticket, toy.spec())).unwrap_err();
        assert!(refusal.to_string().contains("cannot write /data/store"), "{refusal}");
        full.iter().for_each(|&machine| lab.set_full(machine, false));
        lab.run_for(secs(1));
        run(&mut lab, &toy);
    }
}

#[test]
fn one_workers_full_disk_holds_up_nothing() {
    let mut lab = Lab::with_nodes(3);
    lab.set_full(lab.in_role(Role::Standby)[0], true);
    run(&mut lab, &Toy { blobs: true, ..Toy::new(100, ms(10)) });
}

#[test]
fn a_running_job_ends_though_every_disk_is_full() {
    let mut lab = Lab::with_nodes(3);
    let toy = Toy::new(500, ms(10));
    let job = lab.submit(&toy);
    lab.machines().for_each(|machine| lab.set_full(machine, true));
    ends_right(&mut lab, job, &toy);
}

#[test]
fn a_finished_job_leaves_one_record_and_the_start_of_its_timeline() {
    let mut lab = Lab::with_nodes(3);
    run(&mut lab, &Toy { uneven: true, ..Toy::new(2000, ms(5)) });
    lab.run_for(secs(1));
    for machine in lab.machines() {
        let keys = lab.disk(machine).records().map(Record::key);
        let keys: Vec<_> = keys
            .filter(|key| !matches!(key, Key::ElectionCounters | Key::Member(_) | Key::Rating(_)))
            .collect();
        assert!(matches!(keys[..], [Key::Job(_), Key::Timeline(..)]), "{keys:?}");
    }
}

#[test]
fn an_oversized_specification_is_refused() {
    let mut lab = Lab::with_nodes(1);
    let spec = || Spec::clone(&Toy::new(1, ms(1)).spec());
    for spec in [
        Spec { input: vec![0; PAYLOAD_BYTES + 1].into(), ..spec() },
        Spec { title: "x".repeat(1000), ..spec() },
    ] {
        let request = Request::Submit(lab.ticket(), Arc::new(spec));
        assert!(matches!(lab.ask(request), Err(Refusal::Oversized(_))));
    }
}
