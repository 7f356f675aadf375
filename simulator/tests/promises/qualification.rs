//! Who is given work, how each is rated, and what it earns.

use taskgrove_protocol::api::{
    Exclusion, Refusal, Request, RequirementsChange, Response, RulingChange,
};
use taskgrove_protocol::{Choice, Criterion, JobId, Kind, Profile, Select, Spec};
use taskgrove_simulator::{Behaviour, Lab, Toy, VolunteerSetup};

use crate::{ends_right, ms, rated, run, secs, waiting, with_volunteers};

fn exclusion(lab: &mut Lab, volunteer: usize) -> Option<Exclusion> {
    lab.run_for(secs(2));
    lab.view(volunteer).expect("its page is open").score.exclusion
}

fn names(lab: &mut Lab, job: JobId) -> Vec<String> {
    lab.finish(job).summary.shares.into_iter().map(|share| share.name).collect()
}

fn add_reference(lab: &mut Lab, input: &str) -> Result<Response, Refusal> {
    let (name, prototype) = ("ours".to_owned(), Toy::modules()[1].into());
    lab.ask(Request::ChangeRequirements(RequirementsChange::Add {
        name,
        prototype,
        input: input.to_owned(),
    }))
}

#[test]
fn a_peer_that_fails_the_reference_task_is_given_no_other() {
    let mut lab = with_volunteers(1, [Behaviour::Faulty]);
    run(&mut lab, &Toy::new(100, ms(10)));
    assert_eq!((lab.computations(), exclusion(&mut lab, 0)), (100, Some(Exclusion::Unqualified)));
    assert_eq!(rated(&mut lab, "volunteer-0").reliability, 0.0);
    lab.set_behaviour(0, Behaviour::Honest);
    lab.run_for(secs(60));
    assert_eq!((exclusion(&mut lab, 0), rated(&mut lab, "volunteer-0").reliability), (None, 0.5));
}

#[test]
fn qualification_is_repeated_and_an_old_answer_does_not_pass_it() {
    let mut lab = with_volunteers(1, [Behaviour::Replaying]);
    assert_eq!(exclusion(&mut lab, 0), None);
    lab.run_for(secs(600));
    assert_eq!(exclusion(&mut lab, 0), Some(Exclusion::Unqualified));
}

#[test]
fn qualification_costs_a_newcomer_one_round_trip() {
    let mut lab = Lab::with_nodes(1);
    lab.submit(&Toy::new(10_000, ms(10)));
    lab.add_volunteer(Behaviour::Honest);
    let first_result = |lab: &Lab| lab.view(0).is_some_and(|view| view.tasks_done > 0);
    // Joining takes five crossings of 1 ms, registering one, the exam two and the task's grant one.
    assert!(lab.run_until("it has a result", first_result) < ms(20));
}

#[test]
fn a_new_reference_task_is_put_to_everyone() {
    let mut lab = with_volunteers(1, [Behaviour::Honest]);
    assert!(matches!(add_reference(&mut lab, "reference 1"), Err(Refusal::Invalid(_))));
    for (input, exams) in [("reference {seed}", 2), ("reference {seed}", 2), ("broken {seed}", 3)] {
        assert_eq!(add_reference(&mut lab, input), Ok(Response::Done));
        assert_eq!(exclusion(&mut lab, 0), None);
        assert_eq!(rated(&mut lab, "volunteer-0").rating.exams_passed, exams);
    }
    let Ok(Response::PeerRequirements(requirements)) = lab.ask(Request::PeerRequirements) else {
        panic!()
    };
    assert_eq!(requirements.references.iter().map(|task| task.version).collect::<Vec<_>>(), [1, 2]);
}

#[test]
fn a_job_that_waits_names_the_criterion_that_excludes_the_peers() {
    let (mut lab, toy) = (with_volunteers(1, [Behaviour::Honest; 2]), Toy::new(10, ms(10)));
    let require = vec![Criterion::Cores(8)];
    let job = lab.submit_with(&toy, |spec| Spec { require, ..spec });
    assert_eq!(
        waiting(&mut lab, job),
        "it needs 1 peer and has 0; 3 more are excluded by cores>=8"
    );
    lab.add_volunteer(VolunteerSetup {
        profile: Profile::new(Kind::Native, 8),
        ..Behaviour::Honest.into()
    });
    assert_eq!(names(&mut lab, job), ["node-0", "volunteer-2"]);
}

#[test]
fn the_clusters_criteria_hold_for_every_job() {
    let mut lab = with_volunteers(1, [Behaviour::Honest]);
    let criterion = Criterion::Kind(vec![Kind::Node]);
    lab.ask(Request::ChangeRequirements(RequirementsChange::Require(vec![criterion.clone()])))
        .expect("it is small");
    assert_eq!(exclusion(&mut lab, 0), Some(Exclusion::Unmet(criterion)));
    let job = lab.submit(&Toy::new(100, ms(10)));
    assert_eq!(names(&mut lab, job), ["node-0"]);
}

#[test]
fn a_job_runs_on_the_peers_that_its_rule_selects() {
    let (mut lab, toy) = (Lab::with_nodes(5), Toy::new(100, ms(10)));
    // Their mean is 0.54 and their deviation 0.287, so the band takes in three at k = 0.3.
    for (node, thousandths) in [100, 1000, 490, 600, 510].into_iter().enumerate() {
        let ruling = RulingChange::Reliability(Some(thousandths));
        lab.ask(Request::Rule(vec![format!("node-{node}")], ruling)).expect("it is known");
    }
    lab.run_for(secs(1));
    let mut using = |count, select| {
        lab.submit_with(&toy, |spec| Spec { choice: Some(Choice { count, select }), ..spec })
    };
    let jobs = [using(2, Select::Best), using(2, Select::Band), using(6, Select::Best)];
    assert_eq!(names(&mut lab, jobs[0]), ["node-1", "node-3"]);
    assert_eq!(names(&mut lab, jobs[1]), ["node-3", "node-4"]);
    assert!(waiting(&mut lab, jobs[2]).starts_with("it needs 6 peers and has 5"));
}

#[test]
fn abandoned_tasks_count_against_a_peer_and_cancelled_ones_do_not() {
    let mut lab = with_volunteers(1, [Behaviour::Honest; 2]);
    let job = lab.submit(&Toy::new(4, secs(100)));
    lab.run_for(secs(3));
    lab.leave(0);
    lab.run_for(secs(1));
    lab.ask(Request::Cancel(job)).expect("it is running");
    // One task of 3 s was assigned and none done: 1/4 × 1/2.
    assert!((rated(&mut lab, "volunteer-0").trust - 0.125).abs() < 0.001);
    assert_eq!(rated(&mut lab, "volunteer-1").trust, 1.0);
}

#[test]
fn the_last_task_goes_to_the_peer_with_the_better_rating() {
    for (favourite, other) in [("node-0", "node-1"), ("node-1", "node-0")] {
        let mut lab = Lab::with_nodes(2);
        run(&mut lab, &Toy::new(20, ms(10)));
        lab.ask(Request::Rule(vec![other.into()], RulingChange::Reliability(Some(700))))
            .expect("it is known");
        lab.run_for(secs(1));
        let job = lab.submit(&Toy::new(1, ms(10)));
        assert_eq!(names(&mut lab, job), [favourite]);
    }
}

#[test]
fn ratings_outlive_the_master_and_a_power_cut() {
    let (mut lab, toy) = (with_volunteers(3, [Behaviour::Honest]), Toy::new(700, ms(10)));
    let job = lab.submit(&toy);
    ends_right(&mut lab, job, &toy);
    lab.run_for(secs(1));
    let before = rated(&mut lab, "volunteer-0").rating;
    lab.leave(0);
    lab.machines().for_each(|machine| lab.kill(machine));
    (1..3).for_each(|machine| lab.start(machine));
    assert!(before.tasks_done > 0);
    assert_eq!(rated(&mut lab, "volunteer-0").rating, before);
}

#[test]
fn points_follow_a_tasks_cost_and_not_the_time_that_a_peer_takes() {
    let mut lab = with_volunteers(1, [Behaviour::Honest]);
    lab.add_volunteer(VolunteerSetup { slowness: 3, ..Behaviour::Honest.into() });
    let toy = Toy::new(500, ms(50));
    run(&mut lab, &toy);
    lab.run_for(secs(2));
    let [quick, slow] = [0, 1].map(|volunteer| lab.view(volunteer).expect("it is open").score);
    assert_eq!([quick.points, slow.points], [5 * quick.tasks, 5 * slow.tasks]);
    assert_eq!((slow.time, slow.rank, slow.ranked), (ms(150) * slow.tasks as u32, Some(2), 2));
    let board = [("volunteer-0".to_owned(), quick.points), ("volunteer-1".to_owned(), slow.points)];
    assert_eq!(slow.leaders, board);
    assert_eq!(slow.recent, [(toy.spec().title.clone(), slow.tasks, slow.points)]);
}
