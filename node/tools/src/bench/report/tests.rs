//! Reports of made-up measurements, whose figures are easily worked out.

use std::time::Duration;

use taskgrove_protocol::PeerId;

use super::*;
use crate::bench::case::Size;
use crate::bench::reference::Reference;
use crate::bench::stopwatch::Sample;
use crate::bench::testbed::Node;
use crate::bench::volunteers::VolunteerSet;
use crate::bench::{Crowd, Testbed, Workload};

fn plan(shares: &[u8], node_counts: &[usize]) -> BenchPlan {
    let node = |&cpu| Node { id: PeerId([0; 32]), name: "n".into(), threads: 1, cpu: Some(cpu) };
    let nodes = shares.iter().map(node).collect();
    BenchPlan {
        workload: Workload { title: "Made up".into(), cases: Vec::new() },
        testbed: Testbed { nodes, master: "n".into(), shared_cores: Some(2), other_jobs: 0 },
        node_counts: node_counts.to_vec(),
        crowds: Vec::new(),
        warmups: 0,
        repeats: 1,
    }
}

/// A job that takes an uncapped thread 7 s.
fn cell(depth: u8, tasks: u64, nodes: usize, seconds: f64) -> Measurement {
    Measurement {
        case: usize::from(depth) * 1000 + tasks as usize,
        size: Size::Depth(depth),
        nodes,
        help: None,
        reference: Reference { result: None, seconds: 7.0 },
        samples: vec![Sample {
            seconds,
            client_seconds: seconds,
            busy_seconds: seconds * nodes as f64,
            planning_seconds: 0.0,
            tasks,
            attempts: tasks + 2,
            volunteer_share: 0.0,
        }],
    }
}

#[track_caller]
fn check(plan: &BenchPlan, cells: &[Measurement], expected: &[(&str, f64)]) {
    let json = Report::new(plan, cells).json();
    let last = &json["rows"][cells.len() - 1];
    for &(key, value) in expected {
        assert!((last[key].as_f64().unwrap() - value).abs() < 1e-9, "{key} in {last}");
    }
}

#[test]
fn unequal_nodes_are_judged_by_their_shares() {
    let cells = [cell(20, 8, 1, 84.0), cell(20, 8, 3, 15.0)];
    let expected = [
        ("speedup", 5.6),
        ("ideal_speedup", 7.0),
        ("efficiency", 0.8),
        ("sequential_seconds", 70.0),
        ("attempts_per_task", 1.25),
    ];
    check(&plan(&[10, 20, 40], &[1, 3]), &cells, &expected);
}

#[test]
fn without_a_row_of_one_node_the_reference_is_the_baseline() {
    check(
        &plan(&[50, 50], &[2]),
        &[cell(20, 8, 2, 10.0)],
        &[("speedup", 1.4), ("efficiency", 0.7)],
    );
}

#[test]
fn volunteers_count_towards_the_ideal() {
    let crowd = Crowd { count: 4, cpu_percent: 25, stay: Some(Duration::from_secs(3)) };
    let help = Some(VolunteerSet { crowd, others: 0, other_threads: 0 });
    let cells = [cell(20, 8, 1, 12.0), Measurement { help, ..cell(20, 8, 1, 5.0) }];
    check(&plan(&[50], &[1]), &cells, &[("speedup", 2.4), ("efficiency", 0.8)]);
}

#[test]
fn findings_take_each_size_at_its_best_task_count_and_skip_a_broken_series() {
    let series = [(10, 8, 1.0, 1.0), (11, 8, 2.0, 2.0), (11, 16, 2.0, 1.6), (12, 8, 4.0, 2.2)];
    let both = |(depth, tasks, one, two)| [cell(depth, tasks, 1, one), cell(depth, tasks, 2, two)];
    let cells: Vec<_> = series.into_iter().flat_map(both).chain([cell(13, 8, 1, 8.0)]).collect();
    let plan = plan(&[100, 100], &[1, 2]);
    let json = Report::new(&plan, &cells).json();
    assert_eq!(json["break_even"][0]["depth"], 11);
    // Of 4 s, 0.4 s stay and 3.6 s are halved.
    assert!((json["serial_fraction"].as_f64().unwrap() - 0.1).abs() < 1e-9);
}

/// The verdict on a job that takes 8 s on one node. On each number of nodes it takes the first
/// seconds, and keeps threads busy for the second.
fn verdict(tasks: u64, runs: &[(usize, f64, f64)]) -> String {
    let run = |&(nodes, seconds, busy_seconds)| {
        let mut cell = cell(20, tasks, nodes, seconds);
        (cell.samples[0].busy_seconds, cell.samples[0].attempts) = (busy_seconds, tasks);
        cell
    };
    let cells: Vec<_> = [(1, 8.0, 8.0)].iter().chain(runs).map(run).collect();
    let counts: Vec<_> = cells.iter().map(|cell| cell.nodes).collect();
    Report::new(&plan(&[25; 8], &counts), &cells).verdict().join("\n")
}

#[test]
fn the_verdict_gives_the_speed_up_and_what_limits_it() {
    for (tasks, run, expected) in [
        (256, (4, 2.0, 8.0), "The speed-up over one node is 4.00× on 4 nodes."),
        (256, (4, 2.0, 8.0), "100% of the ideal, so little"),
        (5, (4, 3.2, 8.0), "wait for 38% of the time: the job has only 5 tasks for 4"),
        (8000, (4, 4.0, 8.0), "tasks of 1.00 ms are too short"),
        (256, (4, 4.0, 8.0), "some tasks are much longer"),
        (256, (4, 3.0, 12.0), "The tasks take 50% longer there: the nodes slow each other"),
    ] {
        let verdict = verdict(tasks, &[run]);
        assert!(verdict.contains(expected), "{verdict}");
    }
}

#[test]
fn figures_that_contradict_each_other_are_said_to() {
    let verdict = verdict(256, &[(2, 2.74, 5.48), (8, 1.46, 8.0)]);
    assert!(verdict.contains("cannot reach 146% of the ideal, as 2 nodes did"), "{verdict}");
    assert!(verdict.contains("there is no serial fraction"), "{verdict}");
}

#[test]
fn noise_is_said_to_be_too_large() {
    let mut noisy = cell(20, 8, 1, 4.0);
    noisy.samples.extend([8.0, 12.0].into_iter().flat_map(|time| cell(20, 8, 1, time).samples));
    let verdict = Report::new(&plan(&[100], &[1]), &[noisy]).verdict().join("\n");
    assert!(verdict.contains("These figures are rough"), "{verdict}");
}

#[test]
fn times_have_three_digits() {
    let times = [0.000_012_34, 0.000_999_9, 0.045_67, 0.5, 9.999, 1234.0];
    assert_eq!(times.map(time), ["12.3 µs", "1.00 ms", "45.7 ms", "500 ms", "10.0 s", "1234 s"]);
}
