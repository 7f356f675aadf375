//! A scenario's totals are right and repeatable, and tell the policies apart.

use serde_json::{Value, json};
use taskgrove_cluster::policy_names;
use taskgrove_protocol::SchedulingOptions;
use taskgrove_simulator::scenario::{Ranges, Scenario};
use taskgrove_simulator::{Totals, Trial};

fn trial(policy: &str) -> Trial {
    Trial {
        scheduling: SchedulingOptions {
            policy: Some(policy.to_owned()),
            ..SchedulingOptions::default()
        },
        ..Trial::default()
    }
}

fn play(trial: &Trial, scenario: &Scenario) -> (Totals, Vec<Value>) {
    scenario.check().expect("it has no mistake");
    let mut log = Vec::new();
    (trial.run(scenario, &mut |line| log.push(json!(line))), log)
}

/// The dataset is 7680 MB, and a run 7,680,000 MFLOP. So `near` needs 8 ticks to get it and 20 for a
/// run, and `far` 16 and 10. The keys of `changes` are JSON pointers.
fn tiny(changes: Value) -> Scenario {
    let run = |tick| json!({"tick": tick, "run": "p", "dataset": "d"});
    let mut scenario = json!({
        "segments": [
            {"name": "a", "inner_mbit": [128, 128], "outer_mbit": [999, 999],
             "workers": [{"name": "near", "mflops": 6400, "price": 0.5}]},
            {"name": "b", "inner_mbit": [999, 999], "outer_mbit": [64, 999],
             "workers": [{"name": "far", "mflops": 12800, "price": 2}]},
        ],
        "datasets": [{"name": "d", "gb": 7.5}],
        "prototypes": [{"name": "p", "mflop_per_mb": 1000}],
        "requests": [run(1), run(31), run(61)],
    });
    for (pointer, value) in changes.as_object().into_iter().flatten() {
        let (parent, key) = pointer.rsplit_once('/').expect("it is a pointer");
        scenario.pointer_mut(parent).expect("the parent is there")[key] = value.clone();
    }
    serde_json::from_value(scenario).expect("it is well formed")
}

/// `ticks` are those of uploading, building and calculating, and those that elapse.
#[track_caller]
fn check(trial: &Trial, changes: Value, ticks: [u64; 4], money: f64) {
    let (totals, _) = play(trial, &tiny(changes));
    let Totals { uploading_ticks, building_ticks, calculating_ticks, elapsed_ticks, .. } = totals;
    assert_eq!([uploading_ticks, building_ticks, calculating_ticks, elapsed_ticks], ticks);
    assert!((totals.money - money).abs() < 0.01, "{totals:?}");
}

#[test]
fn totals_match_sums_worked_on_paper() {
    // Near, far and near again, each idle when its run comes.
    check(&trial("round-robin"), json!({}), [8 + 16, 2, 20 + 10 + 20, 80], 49.0 * 0.5 + 27.0 * 2.0);
    // Far would end the first at 27, and near at 29, but no link has been timed.
    check(&trial("balanced"), json!({}), [16, 1, 30, 70], 47.0 * 2.0);
    check(
        &Trial { deadline: Some(200.0), ..trial("balanced") },
        json!({}),
        [8, 1, 60, 80],
        69.0 * 0.5,
    );
}

#[test]
fn a_crash_or_a_cut_link_loses_the_work_and_keeps_the_data() {
    // Far is gone from 3 ticks into its first run until 25. Near does that from 20 to 49, with the
    // 1.5 s that the master takes to notice.
    for (fault, name) in [("worker", "far"), ("segment", "b")] {
        let changes = json!({"/faults": [{"tick": 21, "ticks": 5, fault: name}]});
        check(&trial("balanced"), changes, [16 + 8, 2, 3 + 20 + 20, 70], 40.0 * 2.0 + 29.0 * 0.5);
    }
}

#[test]
fn a_small_disk_is_passed_over_and_a_hopeless_run_is_reported() {
    let (far, near) = ("/segments/1/workers/0/disk_gb", "/segments/0/workers/0/disk_gb");
    for policy in policy_names() {
        assert_eq!(play(&trial(policy), &tiny(json!({far: 7}))).0.done, 3, "{policy}");
    }
    assert_eq!(play(&trial("balanced"), &tiny(json!({far: 7, near: 7}))).0.unfinished, 3);
}

/// No volunteer stays for long enough to matter, and far needs 20 ticks.
#[test]
fn a_crowd_that_comes_and_goes_does_not_make_a_long_task_hopeless() {
    let scenario = tiny(json!({
        "/volunteers": [{"count": 2000, "admitted": true, "mflops": 1000, "stay_seconds": 10, "stay_shape": 1}],
        "/prototypes": [{"name": "p", "mflop": 12_800 * 20 * 60, "build_ticks": 0}],
        "/requests": [{"run": "p"}],
    }));
    let totals = trial("fastest").run(&scenario, &mut |_| {});
    assert_eq!((totals.done, totals.unfinished), (1, 0));
}

#[test]
fn a_run_stops_at_its_budget() {
    let (totals, _) = play(&trial("balanced"), &tiny(json!({"/requests/2/budget": 5})));
    assert_eq!((totals.done, totals.stopped, totals.calculating_ticks), (2, 1, 23));
}

#[test]
fn a_seed_gives_the_same_log_with_churn_liars_and_late_messages() {
    let scenario = tiny(json!({
        "/volunteers": [{"count": 30, "admitted": true, "mflops": 5000, "stay_seconds": 20, "stay_shape": 0.6, "liars": 0.2}],
        "/late": {"share": 0.05, "seconds": 0.5},
        "/prototypes": [{"name": "p", "mflop": 3e6, "build_ticks": 0}],
        "/requests": [{"run": "p", "tasks": 1500}],
    }));
    for policy in policy_names() {
        let [first, again, other] =
            [1, 1, 2].map(|seed| play(&Trial { seed, ..trial(policy) }, &scenario));
        assert!(first == again && first != other, "{policy}");
        assert_eq!((first.0.done, first.0.wrong), (1, 0), "{policy}");
    }
}

#[test]
fn strangers_in_a_scenario_compute_only_open_runs_and_are_believed_only_on_request() {
    let totals = |request| {
        let scenario = tiny(json!({
            "/volunteers": [{"count": 20, "mflops": 20_000}],
            "/prototypes": [{"name": "p", "mflop": 3e7, "build_ticks": 0}],
            "/requests": [request],
        }));
        let mut by_strangers = 0;
        let totals = trial("balanced").run(&scenario, &mut |line| {
            let is_theirs = line.worker.is_some_and(|name| name.starts_with("volunteer"));
            by_strangers += u64::from(is_theirs && line.request.is_some());
        });
        (totals.done, by_strangers > 0, totals.unconfirmed > 0)
    };
    assert_eq!(totals(json!({"run": "p", "tasks": 1500})), (1, false, false));
    assert_eq!(totals(json!({"run": "p", "tasks": 1500, "open": true})), (1, true, false));
    assert_eq!(
        totals(json!({"run": "p", "tasks": 1500, "open": true, "check": 5})),
        (1, true, true)
    );
}

#[test]
fn each_policy_wins_where_it_should() {
    let scenario = Ranges::USUAL.generate(5);
    let total = |trial: Trial| trial.run(&scenario, &mut |_| {});
    let [balanced, random, fastest, cheapest] =
        ["balanced", "random", "fastest", "cheapest"].map(|policy| total(trial(policy)));
    assert!(fastest.calculating_ticks < random.calculating_ticks.min(cheapest.calculating_ticks));
    assert!(cheapest.money < random.money.min(fastest.money));
    assert!(
        [random, fastest, cheapest]
            .iter()
            .all(|other| balanced.elapsed_ticks < other.elapsed_ticks)
    );
    let thrifty =
        total(Trial { deadline: Some(fastest.elapsed_ticks as f64), ..trial("balanced") });
    assert!(thrifty.money < fastest.money && thrifty.late == 0, "{thrifty:?} against {fastest:?}");
}
