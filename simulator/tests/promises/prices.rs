//! Jobs pay for the time that they take, and keep to their budgets and deadlines.

use taskgrove_protocol::api::{Phase, Request};
use taskgrove_protocol::{Kind, Money, Profile, SchedulingOptions, Spec};
use taskgrove_simulator::{Activity, Behaviour, Lab, Setup, Toy, VolunteerSetup};

use crate::{computed_by, ends_right, secs, submit_on};

fn money(amount: f64) -> Money {
    amount.try_into().expect("it is small")
}

/// Each machine has two threads, and this slowness and price.
fn lab_of(machines: &[(u32, f64)]) -> Lab {
    let setup = |&(slowness, price)| Setup { slowness, price: money(price), ..Setup::default() };
    Lab::new(0, machines.iter().map(setup)).started()
}

#[test]
fn a_job_costs_what_its_nodes_earn() {
    // For 10 s both are busy, at 6 and at 60 a minute.
    let (mut lab, toy) = (lab_of(&[(1, 6.0), (1, 60.0)]), Toy::new(40, secs(1)));
    let job = lab.submit(&toy);
    assert!((lab.finish(job).summary.cost.amount() - 11.0).abs() < 0.02);
    let status = lab.status();
    for (peer, earned) in status.peers.iter().zip([1.0, 10.0]) {
        assert!((peer.earned.amount() - earned).abs() < 0.02, "{peer:?}");
        assert_eq!(peer.contributed, secs(20));
    }
}

#[test]
fn a_budget_outlives_the_master_and_a_retry_keeps_what_was_paid_for() {
    let (mut lab, toy) = (lab_of(&[(1, 60.0); 3]), Toy::new(300, secs(1)));
    let job = submit_on(
        &mut lab,
        &toy,
        SchedulingOptions { budget: Some(money(100.0)), ..SchedulingOptions::default() },
    );
    lab.run_for(secs(20));
    lab.kill(lab.master());
    let stopped = lab.finish(job).summary;
    assert!(stopped.phase == Phase::Cancelled && stopped.is_over_budget, "{stopped:?}");
    assert!((100.0..100.1).contains(&stopped.cost.amount()), "{stopped:?}");
    // Each task costs a half, and up to 5 s of the bill die with the master.
    assert!((190..=230).contains(&stopped.tasks()), "{stopped:?}");

    let ticket = lab.ticket();
    lab.ask(Request::Retry(ticket, job, None)).expect("it has ended");
    ends_right(&mut lab, ticket.id, &toy);
    assert!(lab.count(Activity::Computed(ticket.id)) as u64 <= 302 - stopped.tasks());
}

#[test]
fn a_volunteers_price_cannot_drain_a_budget() {
    for (is_invited, has_budget) in [(true, true), (false, true), (true, false), (false, false)] {
        // On the node alone the job costs 10.
        let (mut lab, toy) = (lab_of(&[(1, 6.0)]), Toy::new(200, secs(1)));
        let profile = Profile { price: money(1e9), ..Profile::new(Kind::Native, 1) };
        lab.add_volunteer(VolunteerSetup {
            profile,
            is_invited,
            slowness: 3,
            ..Behaviour::Honest.into()
        });
        let scheduling = SchedulingOptions {
            budget: has_budget.then(|| money(10.5)),
            ..SchedulingOptions::default()
        };
        let job = lab.submit_with(&toy, |spec| Spec { scheduling, is_open: true, ..spec });
        ends_right(&mut lab, job, &toy);
        let volunteer = &lab.status().peers[1];
        assert!(volunteer.tasks > 10);
        assert_eq!(volunteer.earned > Money::ZERO, is_invited && !has_budget);
    }
}

#[test]
fn a_budget_stops_a_task_that_is_still_running() {
    let (mut lab, toy) = (lab_of(&[(1, 120.0)]), Toy::new(1, secs(3600)));
    let job = submit_on(
        &mut lab,
        &toy,
        SchedulingOptions { budget: Some(money(7.0)), ..SchedulingOptions::default() },
    );
    assert!((7.0..7.1).contains(&lab.finish(job).summary.cost.amount()));
}

#[test]
fn the_later_the_deadline_the_less_the_dear_node_computes() {
    // The cheap one needs 100 s alone, and both together 33 s.
    let toy = Toy::new(100, secs(1));
    for (deadline, dear_tasks) in [(200, 0..=0), (80, 25..=40), (40, 60..=70)] {
        let mut lab = lab_of(&[(2, 1.0), (1, 50.0)]);
        let deadline = secs(deadline);
        let job = submit_on(
            &mut lab,
            &toy,
            SchedulingOptions { deadline: Some(deadline), ..SchedulingOptions::default() },
        );
        assert!(ends_right(&mut lab, job, &toy) <= deadline);
        let computed = computed_by(&lab, job, 1);
        assert!(dear_tasks.contains(&computed), "{computed} by {deadline:?}");
    }
}

#[test]
fn a_job_does_not_wait_for_a_cheap_node_past_its_start() {
    let mut lab = lab_of(&[(1, 1.0), (1, 50.0)]);
    let toy = Toy::new(1, secs(20));
    let scheduling = SchedulingOptions {
        deadline: Some(secs(200)),
        estimate: Some(secs(20)),
        ..SchedulingOptions::default()
    };
    let start_bys = [None, None, None, Some(secs(5))];
    let jobs = start_bys.map(|start_by| {
        submit_on(&mut lab, &toy, SchedulingOptions { start_by, ..scheduling.clone() })
    });
    jobs.into_iter().for_each(|job| _ = ends_right(&mut lab, job, &toy));
    assert_eq!(jobs.map(|job| computed_by(&lab, job, 1)), [0, 0, 0, 1]);
}
