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
    let output = Outcome::Output(Payload::default());
    worker.on_ran(NOW, Report::new(AttemptId(number), output, Duration::ZERO));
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
