use std::time::Duration;

use taskgrove_protocol::{Call, Child, Path, Payload, Record, Split, TaskProgress};

use super::TaskState::{Leased, Ready, Waiting};
use super::*;
use crate::host::Host;
use crate::master::parts::rosters::RosterId;
use crate::master::parts::testing::{JOB, host, job, spec};

fn path(text: &str) -> Path {
    text.parse().unwrap()
}

/// A job whose root has a leaf for each empty list, and a child that waits for each other one.
fn divided(host: &mut Host, waits: &[&[u32]]) -> ActiveJob {
    let child = |after: &&[u32]| Child {
        input: Payload::default(),
        prototype: None,
        leaf: true,
        after: after.to_vec(),
    };
    let mut job = job(host, spec(), RosterId(0));
    let split = Split { state: Payload::default(), children: waits.iter().map(child).collect() };
    job.tree.on_divided(&Path::root(), Some(split), &host.ledger);
    assert!(job.tree.expand(&host.ledger).is_ok());
    job
}

/// Its output is its path.
fn finish(host: &mut Host, job: &mut ActiveJob, at: &str) {
    let done = TaskProgress::Done(at.as_bytes().to_vec().into());
    let result = job.result(host, path(at), done, Default::default());
    host.record(Record::Result(result.clone()));
    job.tree.on_accepted(&result);
    job.tree.check_consistency(&host.ledger);
}

#[test]
fn a_task_is_ready_once_it_has_counted_down_what_it_waits_for() {
    let host = &mut host();
    let job = &mut divided(host, &[&[], &[], &[], &[0, 2]]);
    let states = |job: &ActiveJob| ["/", "/3"].map(|at| job.tree.state(&path(at)).unwrap());
    assert_eq!(states(job), [Waiting { unmet: 4 }, Waiting { unmet: 2 }]);
    finish(host, job, "/2");
    assert_eq!(states(job), [Waiting { unmet: 3 }, Waiting { unmet: 1 }]);
    finish(host, job, "/0");
    assert_eq!(states(job), [Waiting { unmet: 2 }, Ready(Queue::Master)]);

    let outputs = vec![b"/0".to_vec().into(), b"/2".to_vec().into()];
    let merge = Call::Merge { state: Payload::default(), outputs };
    assert_eq!(job.tree.call(&path("/3"), None, &host.ledger).1, merge);
    assert_eq!(["/1", "/3"].map(|at| job.tree.with_sources(&path(at))), [path("/1"), path("/")]);
}

#[test]
fn a_new_master_waits_only_for_what_the_ledger_lacks() {
    let (host, waits) = (&mut host(), [&[][..], &[], &[0, 1]]);
    let first = &mut divided(host, &waits);
    finish(host, first, "/1");
    assert_eq!(divided(host, &waits).tree.state(&path("/2")), Some(Waiting { unmet: 1 }));
}

#[test]
fn a_task_is_in_the_one_queue_that_its_state_names() {
    let tree = &mut divided(&mut host(), &[&[], &[], &[0]]).tree;
    tree.set_state(&path("/0"), Leased);
    tree.set_state(&path("/1"), Ready(Queue::Check));
    tree.set_state(&path("/2"), Ready(Queue::Shared));
    let ready = tree.ready();
    assert_eq!((ready.shared.len(), ready.master.len()), (0, 0));
    assert_eq!(Vec::from_iter(&ready.checks), [&path("/1")]);
}

#[test]
fn a_job_is_dirty_after_a_change_and_at_its_alarm() {
    let host = &mut host();
    let (mut jobs, later) = (Jobs::new(&host.ledger), host.now + Duration::from_secs(1));
    jobs.insert(job(host, spec(), RosterId(0)));
    jobs.set_alarm(JOB, Some(later));
    jobs.mark_clean(JOB);
    assert_eq!(jobs.first_dirty(host.now), None);
    assert_eq!(jobs.first_dirty(later), Some(JOB));
    jobs.mark_clean(JOB);
    assert_eq!(jobs.first_dirty(later), None);
    jobs[JOB].has_started = true;
    assert_eq!(jobs.first_dirty(later), Some(JOB));
}
