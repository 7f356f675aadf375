use taskgrove_protocol::{Body, Call, Payload};

use super::*;

const NOW: Instant = Instant(Duration::ZERO);

fn worker() -> Worker {
    Worker::for_node(4, &Profile::new(Kind::Node, 4), Some(7))
}

/// Programs that are numbered from 1, and take these many cores.
fn rows(cores: &[u32]) -> Vec<Task> {
    let row = |(number, &cores)| Task {
        job: JobId(1),
        resources: Resources { cores, ..Resources::NONE },
        ..Task::new(AttemptId(number), Body::Program, Call::Compute(Payload::default()))
    };
    (1..).zip(cores).map(row).collect()
}

fn finish(worker: &mut Worker, number: u64) {
    finish_after(worker, number, Duration::from_secs(1));
}

fn finish_after(worker: &mut Worker, number: u64, took: Duration) {
    let output = Outcome::Output(Payload::default());
    worker.on_ran(NOW, Report::new(AttemptId(number), output, took));
}

fn started(worker: &mut Worker) -> Vec<u64> {
    worker.poll_tasks().into_iter().flatten().map(|task| task.attempt.0).collect()
}

fn listed(worker: &Worker) -> Vec<u64> {
    let FromWorker::Register(it) = worker.register(Profile::new(Kind::Node, 4)) else { panic!() };
    it.held.iter().map(|held| held.attempt.0).collect()
}

#[test]
fn tasks_start_in_order_and_only_as_they_fit() {
    let mut worker = worker();
    worker.on_grant(NOW, rows(&[2, 1, 3, 1, 1]), |_| true);
    assert_eq!(started(&mut worker), [1, 2]);
    finish(&mut worker, 1);
    assert_eq!(started(&mut worker), [3]);
    finish(&mut worker, 3);
    assert_eq!(started(&mut worker), [4, 5]);
}

/// A worker whose first row was quick, so that rows 6 to 8 wait with its driver.
fn behind_a_quick_row() -> Worker {
    let mut worker = worker();
    worker.on_grant(NOW, rows(&[1; 8]), |_| true);
    assert_eq!(started(&mut worker), [1, 2, 3, 4]);
    finish_after(&mut worker, 1, Duration::from_millis(1));
    assert_eq!(started(&mut worker), [5, 6, 7, 8]);
    worker
}

fn returned(worker: &mut Worker) -> Vec<u64> {
    let returned = worker.poll_messages(NOW).into_iter().flat_map(|message| match message {
        FromWorker::Returned(attempts) => attempts,
        _ => Vec::new(),
    });
    returned.map(|attempt| attempt.0).collect()
}

#[test]
fn programs_that_are_stuck_with_the_driver_are_given_back_unless_they_have_started() {
    let mut worker = behind_a_quick_row();
    worker.handle_timeout(NOW + RECALL);
    assert_eq!(worker.poll_recalls(), Some([6, 7, 8].map(AttemptId).into()));
    worker.on_recalled([7, 8].map(AttemptId).into());
    assert_eq!((started(&mut worker), returned(&mut worker)), (vec![], vec![]));
    worker.handle_timeout(NOW + QUEUED);
    assert_eq!(returned(&mut worker), [7, 8]);
}

#[test]
fn a_worker_that_drains_starts_no_program_that_waited_with_the_driver() {
    let mut worker = behind_a_quick_row();
    worker.resize(0, |_| false);
    let recalled = worker.poll_recalls().unwrap();
    worker.on_recalled(recalled);
    assert_eq!(returned(&mut worker), [6, 7, 8]);
    assert_eq!((started(&mut worker), listed(&worker)), (vec![], vec![2, 3, 4, 5, 1]));
}

#[test]
fn a_worker_that_drains_keeps_back_the_programs_that_were_about_to_wait_there() {
    let mut worker = worker();
    worker.on_grant(NOW, rows(&[1; 8]), |_| true);
    started(&mut worker);
    finish_after(&mut worker, 1, Duration::from_millis(1));
    worker.resize(0, |_| false);
    assert_eq!(worker.poll_recalls(), None);
    assert_eq!((started(&mut worker), returned(&mut worker)), (vec![5], vec![6, 7, 8]));
}

#[test]
fn a_new_master_hears_of_what_runs_and_of_what_the_old_one_had_not_secured() {
    let mut worker = worker();
    worker.on_grant(NOW, rows(&[1, 1, 1, 4]), |_| true);
    finish(&mut worker, 1);
    finish(&mut worker, 2);
    worker.poll_messages(NOW);
    worker.on_revoke(vec![AttemptId(1)]);
    worker.on_master_lost(NOW);
    assert_eq!(listed(&worker), [3, 2]);
    let [FromWorker::Reports(reports)] = &worker.poll_messages(NOW)[..] else { panic!() };
    assert_eq!(Vec::from_iter(reports.iter().map(|it| it.attempt.0)), [2]);
}

#[test]
fn a_worker_that_drains_keeps_every_running_task() {
    let (mut worker, body) = (worker(), Body::Prototype(BlobId([0; 32]).into()));
    let tasks = rows(&[1; 6]).into_iter().map(|task| Task { body: body.clone(), ..task });
    worker.on_grant(NOW, tasks.collect(), |_| true);
    worker.resize(0, |_| false);
    worker.handle_timeout(NOW + Duration::from_secs(9));
    assert_eq!(listed(&worker), [1, 2, 3, 4]);
}
