//! A blob that matters is on two nodes, and one that does not is deleted.

use std::time::Duration;

use taskgrove_protocol::api::{Phase, Refusal, Request, Response, Waiting};
use taskgrove_protocol::{BlobId, Record};
use taskgrove_simulator::{Lab, Toy};

use crate::{all_but, ends_right, idle_lab, ms, run, secs};

fn with_blobs(tasks: u64) -> Toy {
    Toy { blobs: true, uneven: true, ..Toy::new(tasks, ms(20)) }
}

fn holders(lab: &Lab, blob: BlobId) -> Vec<usize> {
    lab.running().filter(|&machine| lab.disk(machine).has(blob)).collect()
}

#[test]
fn a_result_is_stored_only_when_its_blobs_are_on_two_nodes() {
    let mut lab = Lab::with_nodes(5);
    lab.submit(&with_blobs(1000));
    let mut checked = 0;
    for _ in 0..200 {
        lab.run_for(ms(10));
        let blobs = lab.disk(lab.master()).records().flat_map(Record::blobs);
        for blob in blobs.filter(|blob| !Toy::modules().contains(blob)) {
            assert!(holders(&lab, blob).len() >= 2);
            checked += 1;
        }
    }
    assert!(checked > 1000);
}

#[test]
fn an_upload_is_copied_while_the_rest_of_it_is_still_to_come() {
    let mut lab = idle_lab(3);
    let [first, second] = [b"first", b"later"].map(|bytes| BlobId::of(bytes));
    assert_eq!(
        lab.ask(Request::Missing(vec![first, second])),
        Ok(Response::Blobs(vec![first, second]))
    );
    lab.upload(0, b"first");
    lab.run_until("there is a second copy", |lab| holders(lab, first).len() == 2);
}

#[test]
fn an_upload_that_outruns_its_copies_has_them_all_made() {
    let mut lab = idle_lab(2);
    let chunks = Vec::from_iter((0..100u32).map(u32::to_le_bytes));
    let blobs = Vec::from_iter(chunks.iter().map(|chunk| BlobId::of(chunk)));
    lab.ask(Request::Missing(blobs.clone())).unwrap();
    chunks.iter().for_each(|chunk| lab.upload(0, chunk));
    lab.run_until("all are copied", |lab| blobs.iter().all(|&blob| holders(lab, blob).len() == 2));
}

#[test]
fn a_lost_copy_is_replaced() {
    let mut lab = idle_lab(7);
    let toy = with_blobs(10);
    lab.submit(&toy);
    let blob = toy.spec().input.blobs[0];
    while lab.running().count() > 2 {
        lab.wipe(holders(&lab, blob)[0]);
        lab.run_for(secs(3));
        assert!(holders(&lab, blob).len() >= 2);
    }
}

#[test]
fn a_node_that_cannot_fetch_a_copy_is_passed_over() {
    let mut lab = idle_lab(5);
    let master = lab.master();
    let others = all_but(&lab, master);
    others[1..].iter().for_each(|&machine| lab.set_full(machine, true));
    lab.set_contact(Some(master));
    for tasks in 1..5 {
        let toy = with_blobs(tasks);
        lab.submit(&toy);
        assert!(lab.disk(others[0]).has(toy.spec().input.blobs[0]));
    }
}

#[test]
fn a_job_whose_blob_cannot_be_copied_to_a_full_disk_is_refused() {
    let mut lab = Lab::with_nodes(2);
    let master = lab.master();
    lab.set_full(1 - master, true);
    lab.set_contact(Some(master));
    let ticket = lab.ticket();
    let command = lab.begin_submit(ticket, &with_blobs(10));
    assert!(matches!(lab.wait_for(command), Err(Refusal::NotSaved { .. })));
}

#[test]
fn a_task_whose_peer_cannot_fetch_its_blob_goes_to_another() {
    for full in 0..4 {
        let mut lab = Lab::with_nodes(4);
        if full != lab.master() {
            lab.set_full(full, true);
            lab.set_contact(Some(lab.master()));
        }
        assert!(run(&mut lab, &with_blobs(1)) < secs(10));
    }
}

#[test]
fn a_job_waits_for_a_blob_that_is_offline_and_says_so() {
    let mut lab = idle_lab(5);
    let toy = with_blobs(10);
    let job = lab.submit(&toy);
    let blob = toy.spec().input.blobs[0];
    let away = holders(&lab, blob);
    away.iter().for_each(|&holder| lab.kill(holder));
    lab.run_for(secs(10));
    let waiting = Some(Waiting::Blob(blob));
    assert_eq!(lab.show(job).summary.phase, Phase::Running { fraction: 0.0, waiting });
    lab.setup(away[0]).threads = 1;
    lab.start(away[0]);
    ends_right(&mut lab, job, &toy);
}

#[test]
fn a_job_whose_blob_was_never_uploaded_is_refused() {
    let mut lab = Lab::with_nodes(2);
    let (ticket, spec) = (lab.ticket(), with_blobs(10).spec());
    let blob = spec.input.blobs[0];
    assert_eq!(lab.ask(Request::Submit(ticket, spec)), Err(Refusal::MissingBlob(blob)));
}

#[test]
fn blobs_are_swept_once_no_job_speaks_of_them() {
    let mut lab = Lab::with_nodes(3);
    let toy = with_blobs(100);
    let job = lab.submit(&toy);
    let output = lab.finish(job).output.unwrap();
    let needed = [toy.spec().input.blobs.clone(), output.blobs].concat();
    let stored = |lab: &Lab| -> Vec<_> {
        lab.machines().flat_map(|machine| lab.disk(machine).blobs()).collect()
    };
    assert!(stored(&lab).len() > 50);

    lab.run_for(Duration::from_mins(11));
    assert!(stored(&lab).iter().all(|blob| needed.contains(blob)));
    assert!(needed.iter().all(|&blob| holders(&lab, blob).len() >= 2));

    assert_eq!(lab.ask(Request::Delete(job)), Ok(Response::Done));
    lab.run_for(Duration::from_mins(1));
    assert_eq!(stored(&lab), []);
}
