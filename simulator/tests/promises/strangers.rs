//! Strangers see only open jobs, and are not believed.

use taskgrove_protocol::api::{Refusal, Request, RequirementsChange, Response, RulingChange};
use taskgrove_protocol::{JobId, Replicas, Spec};
use taskgrove_simulator::studies::{self, JobVerdict, LiarStrategy, VolunteerAccess};
use taskgrove_simulator::{Behaviour, INVITATION, Lab, Toy, VolunteerSetup, checks};

use crate::{ends_right, idle_lab, ms, rated, secs, waiting};

fn with_strangers(mut lab: Lab, behaviours: impl IntoIterator<Item = Behaviour>) -> Lab {
    for behaviour in behaviours {
        lab.add_volunteer(VolunteerSetup::stranger(behaviour));
    }
    lab.run_for(secs(1));
    lab
}

fn open(lab: &mut Lab, toy: &Toy) -> JobId {
    lab.submit_with(toy, |spec| Spec { is_open: true, ..spec })
}

fn rule(lab: &mut Lab, name: &str, ruling: RulingChange) -> Result<Response, Refusal> {
    lab.ask(Request::Rule(vec![name.into()], ruling))
}

fn tasks_of(lab: &mut Lab, job: JobId, name: &str) -> u64 {
    let shares = lab.finish(job).summary.shares;
    shares.iter().filter(|share| share.name == name).map(|share| share.tasks).sum()
}

#[test]
fn a_job_waits_for_a_stranger_to_be_admitted_and_says_so() {
    let mut lab = with_strangers(idle_lab(2), [Behaviour::Honest; 2]);
    let toy = Toy::new(50, ms(10));
    let job = lab.submit(&toy);
    assert_eq!(waiting(&mut lab, job), "it needs 1 peer and has 0; 2 more are not admitted");
    assert_eq!((lab.show(job).summary.strangers, lab.status().strangers().count()), (2, 2));
    checks::hides_from(&lab, &[0, 1], job);
    assert!(lab.view(0).is_some_and(|view| view.is_stranger && view.title.is_empty()));

    rule(&mut lab, "volunteer-0", RulingChange::Admit).unwrap();
    ends_right(&mut lab, job, &toy);
    assert_eq!([0, 1].map(|volunteer| lab.has_seen(volunteer, job)), [true, false]);
    assert!(lab.view(0).is_some_and(|view| !view.is_stranger));
}

#[test]
fn an_admission_outlives_the_master_and_can_be_taken_back() {
    let mut lab = with_strangers(Lab::with_nodes(3), [Behaviour::Honest]);
    rule(&mut lab, "volunteer-0", RulingChange::Admit).unwrap();
    lab.kill(lab.master());
    lab.run_for(secs(15));
    let toy = Toy::new(4000, ms(10));
    let job = lab.submit(&toy);
    lab.run_for(secs(1));
    assert!(lab.has_seen(0, job));

    rule(&mut lab, "volunteer-0", RulingChange::Unadmit).unwrap();
    lab.run_for(ms(100));
    let done = lab.view(0).unwrap().tasks_done;
    ends_right(&mut lab, job, &toy);
    assert_eq!(lab.view(0).unwrap().tasks_done, done);
    assert!(rated(&mut lab, "volunteer-0").is_stranger);
}

#[test]
fn revoking_an_invitation_ends_its_link_for_good_and_no_other() {
    let mut lab = with_strangers(Lab::with_nodes(3), [Behaviour::Honest]);
    let invited = lab.add_volunteer(Behaviour::Honest);
    lab.run_for(secs(1));
    assert!(!rated(&mut lab, "volunteer-1").is_stranger);
    let links = lab.ask(Request::Invitations);
    lab.ask(Request::Invite(INVITATION.into())).unwrap();
    assert_eq!(lab.ask(Request::Invitations), links);

    lab.ask(Request::RevokeInvitation(INVITATION.into())).unwrap();
    lab.ask(Request::Invite(INVITATION.into())).unwrap();
    assert_ne!(lab.ask(Request::Invitations), links);
    let (late, toy) = (lab.add_volunteer(Behaviour::Honest), Toy::new(500, ms(10)));
    let job = lab.submit(&toy);
    ends_right(&mut lab, job, &toy);
    checks::hides_from(&lab, &[invited, late], job);
    assert!(rated(&mut lab, "volunteer-1").is_stranger);
    let online: Vec<_> = lab.status().strangers().map(|peer| peer.name.clone()).collect();
    assert_eq!(online, ["volunteer-0"]);
}

#[test]
fn a_ruling_that_would_not_do_what_it_says_is_refused_whole() {
    let mut lab = with_strangers(Lab::with_nodes(1), [Behaviour::Honest; 2]);
    lab.add_volunteer(Behaviour::Honest);
    lab.run_for(secs(1));
    rule(&mut lab, "volunteer-1", RulingChange::Bar).unwrap();
    for other in ["volunteer-1", "node-0", "nobody"] {
        let names = vec!["volunteer-0".into(), other.into()];
        assert!(lab.ask(Request::Rule(names, RulingChange::Admit)).is_err());
    }
    assert!(rule(&mut lab, "volunteer-2", RulingChange::Unadmit).is_err());
    assert_eq!(lab.status().strangers().count(), 1);
}

#[test]
fn a_stranger_is_not_given_the_operators_reference_tasks_until_it_is_admitted() {
    let mut lab = with_strangers(Lab::with_nodes(1), [Behaviour::Replaying]);
    let Ok(Response::PeerRequirements(requirements)) = lab.ask(Request::PeerRequirements) else {
        panic!()
    };
    let built_in = requirements.references[0].clone();
    let (prototype, input) = (built_in.prototype, built_in.input);
    lab.ask(Request::ChangeRequirements(RequirementsChange::Add {
        name: "ours".into(),
        prototype,
        input,
    }))
    .unwrap();
    // One that replays its first answer passes an exam of one task, and no longer one.
    lab.add_volunteer(VolunteerSetup::stranger(Behaviour::Replaying));
    lab.add_volunteer(Behaviour::Replaying);
    lab.run_for(secs(1));
    let passed =
        ["volunteer-1", "volunteer-2"].map(|name| rated(&mut lab, name).rating.exams_passed);
    assert_eq!(passed, [1, 0]);
    rule(&mut lab, "volunteer-1", RulingChange::Admit).unwrap();
    lab.run_for(secs(1));
    assert_eq!(rated(&mut lab, "volunteer-1").rating.exams, 2);
}

#[test]
fn no_lie_of_a_stranger_passes_however_rare() {
    for (seed, share) in (0..).zip([0.002, 0.01, 0.02, 0.5, 1.0]) {
        let strategy =
            LiarStrategy { share, colludes: true, earns_trust: seed % 2 == 0, returns: true };
        for access in [VolunteerAccess::Strangers, VolunteerAccess::Public] {
            assert_eq!(
                studies::run_with_liars(seed, access, strategy, 2000, None),
                JobVerdict::Right
            );
        }
    }
}

#[test]
fn admitted_volunteers_confirm_strangers_and_a_strangers_bar_marks_no_job() {
    let mut lab = with_strangers(idle_lab(1), [Behaviour::Honest; 4]);
    for _ in 0..4 {
        lab.add_volunteer(Behaviour::Honest);
    }
    let toy = Toy::new(2000, ms(10));
    let job = open(&mut lab, &toy);
    ends_right(&mut lab, job, &toy);
    assert!(tasks_of(&mut lab, job, "volunteer-0") > 100);
    assert!(tasks_of(&mut lab, job, "node-0") < 700);
    rule(&mut lab, "volunteer-0", RulingChange::Bar).unwrap();
    assert_eq!(lab.show(job).summary.discredited, [""; 0]);
}

#[test]
fn strangers_who_never_answer_hold_up_no_open_job() {
    for tasks in [1, 3, 100] {
        let toy = Toy::new(tasks, secs(1));
        let [alone, hindered] = [0, 20].map(|strangers| {
            let mut lab = with_strangers(Lab::with_nodes(1), vec![Behaviour::Stalling; strangers]);
            let job = open(&mut lab, &toy);
            ends_right(&mut lab, job, &toy)
        });
        assert!(hindered <= alone.mul_f64(1.1), "{hindered:?} against {alone:?}");
    }
}

#[test]
fn results_that_wait_for_a_check_are_a_strangers_once_the_invitation_is_revoked() {
    let mut lab = idle_lab(1);
    for _ in 0..4 {
        lab.add_volunteer(Behaviour::Honest);
    }
    let toy = Toy::new(8, secs(1));
    let job = lab.submit(&toy);
    lab.run_until("all have been computed twice", |lab| lab.computations() >= 16);
    let accepted = lab.show(job).summary.tasks();
    lab.ask(Request::RevokeInvitation(INVITATION.into())).unwrap();
    lab.run_for(secs(60));
    let summary = lab.show(job).summary;
    let by_node = summary.shares.iter().find(|share| share.name == "node-0").unwrap().tasks;
    assert!(accepted < 8 && by_node >= summary.tasks() - accepted, "{accepted} {summary:?}");
}

#[test]
fn validate_lets_strangers_do_all_the_work() {
    let mut lab = with_strangers(idle_lab(1), [Behaviour::Honest]);
    let toy = Toy { validates: true, ..Toy::new(200, ms(10)) };
    let job = open(&mut lab, &toy);
    ends_right(&mut lab, job, &toy);
    assert_eq!((tasks_of(&mut lab, job, "volunteer-0"), lab.computations()), (200, 200));
}

#[test]
fn a_job_that_takes_strangers_word_counts_the_tasks_that_no_node_confirmed() {
    for (check_percent, replicas) in [(Some(5), None), (None, Some(Replicas::at_least(2)))] {
        let mut lab = with_strangers(idle_lab(2), [Behaviour::Honest; 4]);
        let toy = Toy { fan_out: 4, ..Toy::new(1000, ms(10)) };
        let job =
            lab.submit_with(&toy, |spec| Spec { is_open: true, check_percent, replicas, ..spec });
        lab.run_for(secs(1));
        lab.kill(lab.master());
        ends_right(&mut lab, job, &toy);
        let by_nodes = tasks_of(&mut lab, job, "node-0") + tasks_of(&mut lab, job, "node-1");
        assert_eq!(lab.show(job).summary.unconfirmed, 1000 - by_nodes);
        assert!(by_nodes < 500, "{by_nodes}");
    }
}
