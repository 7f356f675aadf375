//! A wrong answer does not reach the user, nobody honest is blamed, and checking costs little.

use taskgrove_protocol::api::{Phase, Request, RequirementsChange, Response, RulingChange};
use taskgrove_protocol::{JobId, Replicas, Spec};
use taskgrove_simulator::studies::{self, JobVerdict, LiarStrategy, VolunteerAccess::Admitted};
use taskgrove_simulator::{Behaviour, Lab, Toy, VolunteerSetup, checks};

use crate::{ends_right, idle_lab, ms, rated, run, secs, waiting, with_volunteers};

const LIAR: Behaviour = Behaviour::Lying { share: 1.0, colludes: true };

fn vote(lab: &mut Lab, toy: &Toy, least: u8) -> JobId {
    lab.submit_with(toy, |spec| Spec { replicas: Some(Replicas { least, most: 7 }), ..spec })
}

fn rule(lab: &mut Lab, name: &str, ruling: RulingChange) {
    assert_eq!(lab.ask(Request::Rule(vec![name.into()], ruling)), Ok(Response::Done));
}

/// The results of each kind of peer that a job used: nodes', and volunteers'.
fn used(lab: &mut Lab, job: JobId) -> (u64, u64) {
    let shares = lab.finish(job).summary.shares;
    let of = |kind| shares.iter().filter(|s| s.is_volunteer == kind).map(|s| s.tasks).sum();
    (of(false), of(true))
}

#[test]
fn those_who_always_lie_never_reach_a_result() {
    for (seed, tasks) in (0..).zip([1, 8, 8, 8, 10_000].repeat(4)) {
        let (colludes, earns_trust) = (seed % 2 == 0, seed >= 15);
        let strategy = LiarStrategy { share: 1.0, colludes, earns_trust, returns: seed % 3 == 0 };
        assert_eq!(
            studies::run_with_liars(seed, Admitted, strategy, tasks, None),
            JobVerdict::Right,
            "seed {seed}"
        );
    }
}

#[test]
fn an_admitted_volunteers_rare_lie_can_pass_a_spot_check_and_never_a_full_one() {
    let strategy = LiarStrategy { share: 0.02, colludes: true, earns_trust: false, returns: false };
    assert_ne!(studies::run_with_liars(0, Admitted, strategy, 10_000, None), JobVerdict::Right);
    assert_eq!(
        studies::run_with_liars(0, Admitted, strategy, 10_000, Some(100)),
        JobVerdict::Right
    );
}

#[test]
fn checking_honest_volunteers_costs_less_as_their_record_grows() {
    let [first, second] = studies::cost(0, None);
    assert!(second < first && (1.03..1.15).contains(&second), "{first} and then {second}");
}

#[test]
fn slow_and_flaky_peers_do_not_set_the_pace() {
    assert!(studies::speedup(0) >= 1.5);
}

#[test]
fn a_liar_is_barred_on_every_node_until_it_is_readmitted() {
    let (mut lab, toy) = (with_volunteers(3, [LIAR, Behaviour::Honest]), Toy::new(300, ms(10)));
    run(&mut lab, &toy);
    lab.kill(lab.master());
    let [liar, honest] = ["volunteer-0", "volunteer-1"].map(|name| rated(&mut lab, name));
    assert_eq!((liar.is_barred, liar.rating.points(), honest.is_barred), (true, 0, false));
    lab.run_for(secs(10));
    let lies = lab.lies(0);
    run(&mut lab, &toy);
    assert_eq!(lab.lies(0), lies);

    lab.set_behaviour(0, Behaviour::Honest);
    rule(&mut lab, "volunteer-0", RulingChange::Readmit);
    run(&mut lab, &toy);
    assert!(rated(&mut lab, "volunteer-0").rating.points() > 0);
}

#[test]
fn what_rested_on_a_liar_is_computed_again() {
    for seed in 0..20 {
        let mut lab = with_volunteers(2, [Behaviour::Honest; 4]);
        let toy = Toy { seed, uneven: true, fan_out: 4, ..Toy::new(3000, ms(10)) };
        let job = lab.submit(&toy);
        lab.run_for(ms(1500));
        lab.set_behaviour(0, LIAR);
        lab.run_for(ms(200));
        lab.set_behaviour(0, Behaviour::Honest);
        rule(&mut lab, "volunteer-0", RulingChange::Bar);
        lab.kill(lab.master());
        ends_right(&mut lab, job, &toy);
    }
}

#[test]
fn a_finished_job_that_relied_on_a_liar_is_marked_and_a_retry_repairs_it() {
    let (mut lab, toy) = (with_volunteers(1, [Behaviour::Honest]), Toy::new(3000, ms(10)));
    let job = lab.submit(&toy);
    assert_eq!(lab.finish(job).summary.discredited, [""; 0]);
    rule(&mut lab, "volunteer-0", RulingChange::Bar);
    rule(&mut lab, "volunteer-0", RulingChange::Readmit);
    assert_eq!(lab.show(job).summary.discredited, ["volunteer-0"]);
    let ticket = lab.ticket();
    lab.ask(Request::Retry(ticket, job, None)).expect("it has ended");
    ends_right(&mut lab, ticket.id, &toy);
    assert_eq!(lab.show(ticket.id).summary.discredited, [""; 0]);
}

#[test]
fn newcomers_at_one_address_do_not_vouch_for_each_other() {
    let mut lab = idle_lab(1);
    for _ in 0..8 {
        lab.add_volunteer(VolunteerSetup {
            shares_address_with: Some(0),
            ..Behaviour::Honest.into()
        });
    }
    lab.run_for(secs(1));
    let job = lab.submit(&Toy::new(16, ms(100)));
    assert_eq!(used(&mut lab, job).0, 16);
}

#[test]
fn a_volunteers_trap_or_false_checkpoint_harms_no_job() {
    let mut lab = with_volunteers(1, [Behaviour::Trapping, Behaviour::Misleading]);
    let toy = Toy::new(20, secs(1));
    let job = lab.submit(&toy);
    lab.run_for(ms(600));
    lab.leave(1);
    ends_right(&mut lab, job, &toy);
    let trapper = rated(&mut lab, "volunteer-0");
    assert!(!trapper.is_barred && trapper.trust < 0.5, "{trapper:?}");
}

#[test]
fn validate_spares_the_nodes_and_still_catches_a_liar() {
    let mut lab = idle_lab(1);
    lab.add_volunteer(Behaviour::Honest);
    let toy = Toy { validates: true, ..Toy::new(200, ms(10)) };
    let job = lab.submit(&toy);
    assert_eq!((used(&mut lab, job), lab.computations()), ((0, 200), 200));
    lab.add_volunteer(Behaviour::Lying { share: 0.1, colludes: false });
    run(&mut lab, &toy);
    assert!(rated(&mut lab, "volunteer-1").is_barred);
}

#[test]
fn a_prototype_on_which_nodes_disagree_fails_and_nobody_is_blamed() {
    let mut lab = with_volunteers(3, [Behaviour::Honest; 4]);
    let toy = Toy { varies: true, ..Toy::new(200, ms(10)) };
    for job in [lab.submit(&toy), vote(&mut lab, &toy, 3)] {
        let (failure, _) = lab.finish(job).failure.expect("it has no one result");
        assert!(failure.message.contains("nondeterministic"), "{}", failure.message);
    }
    checks::blames_only_liars(&mut lab, &[]);
}

#[test]
fn a_vote_takes_as_many_different_peers_as_it_asks_for() {
    let (mut lab, toy) = (Lab::with_nodes(2), Toy::new(50, ms(10)));
    let job = vote(&mut lab, &toy, 3);
    assert_eq!(waiting(&mut lab, job), "it needs 3 peers and has 2; start more, or ask for fewer");
    lab.add_volunteer(Behaviour::Honest);
    ends_right(&mut lab, job, &toy);
    assert_eq!(used(&mut lab, job), (100, 50));
}

#[test]
fn a_vote_goes_on_without_the_liar_that_it_has_caught() {
    let (mut lab, toy) = (with_volunteers(2, [LIAR]), Toy::new(50, ms(10)));
    let job = vote(&mut lab, &toy, 3);
    ends_right(&mut lab, job, &toy);
    assert!(rated(&mut lab, "volunteer-0").is_barred);
}

#[test]
fn liars_who_outnumber_the_honest_win_no_vote() {
    let (mut lab, toy) = (with_volunteers(1, [LIAR; 9]), Toy::new(50, ms(10)));
    let job = vote(&mut lab, &toy, 3);
    ends_right(&mut lab, job, &toy);
    assert_eq!(lab.show(job).summary.phase, Phase::Done);
}

#[test]
fn garbage_that_no_check_met_fails_no_job() {
    for seed in 0..20 {
        let mut lab = with_volunteers(2, [Behaviour::Honest; 4]);
        let chained = seed % 4 > 1;
        let toy = Toy { seed, chained, uneven: true, fan_out: 4, ..Toy::new(2000, ms(10)) };
        let job = lab.submit(&toy);
        lab.run_for(ms(1500));
        lab.set_behaviour(0, Behaviour::Garbling);
        lab.run_for(ms(20 * seed));
        if seed % 2 == 0 {
            lab.kill(lab.master());
        }
        ends_right(&mut lab, job, &toy);
        assert_eq!(lab.lies(0), 1);
    }
}

#[test]
fn a_volunteer_that_never_answers_holds_up_no_job() {
    let mut lab = idle_lab(1);
    lab.add_volunteer(Behaviour::Honest);
    lab.add_volunteer(Behaviour::Stalling);
    lab.run_for(secs(1));
    let toy = Toy::new(12, ms(10));
    run(&mut lab, &toy);
    let job = vote(&mut lab, &toy, 2);
    ends_right(&mut lab, job, &toy);
}

#[test]
fn a_new_master_does_not_wait_for_a_voter_that_the_old_one_caught() {
    let mut lab = idle_lab(2);
    for behaviour in [LIAR, Behaviour::Honest, Behaviour::Honest] {
        lab.add_volunteer(behaviour);
    }
    let toy = Toy::new(500, ms(10));
    let job = vote(&mut lab, &toy, 3);
    lab.run_for(secs(2));
    assert!(rated(&mut lab, "volunteer-0").is_barred);
    lab.kill(lab.master());
    ends_right(&mut lab, job, &toy);
}

#[test]
fn a_voter_that_traps_is_replaced() {
    let (mut lab, toy) = (with_volunteers(3, [Behaviour::Trapping; 2]), Toy::new(20, ms(10)));
    let job = vote(&mut lab, &toy, 3);
    assert_eq!(used(&mut lab, job), (60, 0));
}

#[test]
fn nodes_check_though_the_clusters_criteria_exclude_them() {
    let mut lab = with_volunteers(1, [Behaviour::Honest]);
    let require = RequirementsChange::Require(vec!["kind=browser".parse().unwrap()]);
    lab.ask(Request::ChangeRequirements(require)).unwrap();
    run(&mut lab, &Toy::new(50, ms(10)));
}
