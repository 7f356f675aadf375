//! One checker for each promise of the cluster. Each panics when its promise is broken.

use std::collections::BTreeMap;
use std::time::Duration;

use taskgrove_protocol::api::{JobDetails, Phase, Request, Waiting};
use taskgrove_protocol::{JobId, JobState};

use crate::lab::{FOREVER, volunteer_name};
use crate::{Activity, Disk, Lab, Toy};

/// The master knows a job that was acknowledged.
pub(crate) fn is_not_lost(lab: &mut Lab, job: JobId) {
    let answer = lab.ask(Request::Show(job));
    assert!(answer.is_ok(), "job {job} was acknowledged, and is lost: {answer:?}");
}

/// A job ends as it would in sequence, and its tally counts each task once.
#[track_caller]
pub fn is_right(details: &JobDetails, toy: &Toy) {
    let job = details.summary.id;
    let failure = details.failure.as_ref().map(|(failure, _)| failure.message.clone());
    let outcome = details.output.clone().ok_or(failure.unwrap_or_default());
    assert_eq!(outcome, toy.in_sequence(), "job {job} differs from the sequential result");
    if outcome.is_ok() {
        assert_eq!(details.summary.tasks(), toy.tasks, "job {job} has a wrong tally");
        let is_confirmed = details.summary.unconfirmed == 0 || details.spec.believes_strangers();
        assert!(is_confirmed, "job {job} rests on strangers' word");
    }
}

/// A program is started again only if its node has died or is broken. That is promised for as long
/// as no node is silent for longer than the shortest grace.
#[track_caller]
pub fn starts_programs_once(lab: &Lab) {
    let mut latest = BTreeMap::new();
    for start in lab.starts() {
        let Some(earlier) = latest.insert((start.job, &start.path), start) else { continue };
        let mut deaths = lab.history().iter().filter(|it| it.activity == Activity::Died);
        let has_died = deaths
            .any(|it| it.machine == earlier.machine && (earlier.at..=start.at).contains(&it.at));
        assert!(
            has_died || lab.is_broken(earlier.machine),
            "{} began on healthy node {} at {:?}, and again on node {} at {:?}",
            start.path,
            earlier.machine,
            earlier.at,
            start.machine,
            start.at,
        );
    }
}

/// No volunteer is barred that has not lied, unless the operator has barred it.
#[track_caller]
pub fn blames_only_liars(lab: &mut Lab, barred: &[usize]) {
    let ratings = lab.ratings();
    let is_innocent = |volunteer: &usize| lab.lies(*volunteer) == 0 && !barred.contains(volunteer);
    for name in lab.volunteers().filter(is_innocent).map(volunteer_name) {
        let is_barred = ratings.iter().any(|peer| peer.is_barred && peer.name == name);
        assert!(!is_barred, "{name} is barred, and never lied");
    }
}

/// No stranger has been given a task of a job that is not open.
#[track_caller]
pub fn hides_from(lab: &Lab, strangers: &[usize], job: JobId) {
    for &stranger in strangers {
        assert!(!lab.has_seen(stranger, job), "{} has seen job {job}", volunteer_name(stranger));
    }
}

/// A healed cluster has one master, keeps it, and has every node working for it.
pub fn has_one_master(lab: &mut Lab) {
    let (master, claims) = (lab.master(), lab.count(Activity::Claimed));
    lab.run_for(Duration::from_secs(4));
    assert_eq!((lab.master(), lab.count(Activity::Claimed)), (master, claims), "elections go on");
    let status = lab.status();
    let online = status.peers.iter().filter(|peer| peer.load_percent.is_some());
    assert_eq!(online.count(), lab.running().count(), "the master does not count on every node");
}

/// A job ends, unless a blob that it needs was destroyed with every disk that had it.
pub(crate) fn ends(lab: &mut Lab, job: JobId) -> Option<JobDetails> {
    for _ in 0..FOREVER.as_secs() {
        let details = lab.show(job);
        match details.summary.phase {
            Phase::Running { waiting: Some(Waiting::Blob(blob)), .. }
                if lab.machines().all(|machine| !lab.disk(machine).has(blob)) =>
            {
                return None;
            }
            Phase::Running { .. } => lab.run_for(Duration::from_secs(1)),
            Phase::Failed | Phase::Cancelled | Phase::Done => return Some(details),
        }
    }
    panic!("job {job} never ends: {:?}", lab.show(job).summary.phase);
}

/// All disks come to hold the same jobs, and no result that a finished job has made needless.
#[track_caller]
pub fn has_one_job_list(lab: &mut Lab) {
    let is_tidy = |disk: &Disk| {
        disk.results() == 0 || disk.jobs().any(|job| !matches!(job.state, JobState::Done(_)))
    };
    lab.run_until("all disks hold the same jobs", |lab| {
        let mut disks = lab.machines().map(|machine| lab.disk(machine));
        disks.all(|disk| disk.jobs().eq(lab.disk(0).jobs()) && is_tidy(disk))
    });
}
