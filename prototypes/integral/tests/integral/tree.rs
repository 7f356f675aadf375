//! How an integral is checked, divided and sent.

use proptest::{prelude::*, sample::select};
use taskgrove_integral::{Error, Integral, Rule, Sum};

use crate::{RULES, integral, run, seeded};

fn line() -> Integral {
    integral("x", 0.0, 1.0)
}

#[test]
fn unsound_input_is_an_error_at_every_entrance() {
    let past_the_end = Error::PartOutOfRange { tasks: 7 };
    for (job, error) in [
        (Integral { to: f64::INFINITY, ..line() }, Error::BoundNotFinite(f64::INFINITY)),
        (Integral { from: -1e308, to: 1e308, ..line() }, Error::RangeTooWide),
        (Integral { depth: 255, ..line() }, Error::TooDeep(255)),
        (Integral { tasks: 0, ..line() }, Error::NoTasks),
        (Integral { part: Some(3..3), ..line() }, past_the_end.clone()),
        (Integral { part: Some(3..u64::MAX), ..line() }, past_the_end),
    ] {
        assert_eq!(job.check(), Err(error.clone()));
        assert_eq!(job.divide(), Err(error.clone()));
        assert_eq!(job.compute(&mut |_| true), Err(error));
    }
    assert!(matches!(integral("x +", 0.0, 1.0).check(), Err(Error::Formula(_))));
}

#[test]
fn a_task_has_at_least_one_panel() {
    let counts =
        |depth| RULES.map(|rule| Integral { rule, depth, tasks: u64::MAX, ..line() }.task_count());
    assert_eq!(counts(0), [1, 1, 1]);
    assert_eq!(counts(5), [32, 16, 4]);
}

#[test]
fn the_tree_is_low_and_full() {
    let children =
        |tasks| Integral { depth: 40, tasks, ..line() }.divide().unwrap().map(|all| all.len());
    assert_eq!([1, 2, 256, 257].map(children), [None, Some(2), Some(256), Some(2)]);
    assert_eq!([65_536, 1_000_000_000].map(children), [Some(256), Some(60)]);
}

#[test]
fn inputs_and_sums_survive_json() {
    let json = r#"{"formula":"1/x","from":0.1,"to":1.0,"rule":"gauss","depth":9,"tasks":3}"#;
    let job: Integral = serde_json::from_str(json).unwrap();
    assert_eq!(serde_json::to_string(&job).unwrap(), json);
    let sum = run(&job).unwrap();
    assert_eq!(serde_json::from_str::<Sum>(&serde_json::to_string(&sum).unwrap()).unwrap(), sum);
}

#[test]
fn rules_go_by_their_names() {
    assert_eq!(RULES.map(|rule| rule.to_string().parse()), RULES.map(Ok));
    assert!(
        "romberg".parse::<Rule>().unwrap_err().to_string().contains("midpoint, simpson or gauss")
    );
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn children_share_their_parent_evenly(
        rule in select(&RULES[..]),
        tasks in prop_oneof![1..1000u64, any::<u64>().prop_map(|n| n >> (n % 64) | 1)],
        turn in 0..256usize,
    ) {
        let mut vertex = Integral { rule, depth: 50, tasks, ..line() };
        while let Some(children) = vertex.divide().unwrap() {
            let whole = vertex.part.clone().unwrap_or(0..vertex.task_count());
            let even = (whole.end - whole.start) / children.len() as u64;
            let mut next = whole.start;
            for part in children.iter().map(|child| child.part.clone().unwrap()) {
                prop_assert!(part.start == next && (even..=even + 1).contains(&(part.end - next)));
                next = part.end;
            }
            prop_assert!(next == whole.end && (2..=256).contains(&children.len()));
            vertex = children[turn % children.len()].clone();
        }
        prop_assert!(vertex.is_leaf());
    }
}
