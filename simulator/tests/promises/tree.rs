//! A job's tree gives the sequential result, in bounded memory.

use fastrand::Rng;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use taskgrove_protocol::limits::{FAN_OUT, PAYLOAD_BYTES, READY_TASKS};
use taskgrove_simulator::{Activity, Lab, LinkQuality, Setup, Toy};

use crate::{ends_right, ms, run, secs};

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn any_tree_on_any_peers_gives_the_sequential_result(
        seed: u64,
        peers in prop::collection::vec((1..5u16, 1..10u32), 1..5),
        jitter_ms in 0..50u64,
    ) {
        let setup = |(threads, slowness)| Setup { threads, slowness, ..Setup::default() };
        let mut lab = Lab::new(seed, peers.into_iter().map(setup)).started();
        lab.set_link_quality(LinkQuality { jitter: ms(jitter_ms), ..LinkQuality::WIRED });
        run(&mut lab, &Toy::random(&mut Rng::with_seed(seed)));
    }
}

#[test]
fn a_job_without_tasks_is_still_merged() {
    run(&mut Lab::with_nodes(2), &Toy::new(0, ms(1)));
}

#[test]
fn with_no_fault_each_task_is_computed_once() {
    let mut lab = Lab::with_nodes(3);
    let toy = Toy { uneven: true, ..Toy::new(2000, ms(2)) };
    let job = lab.submit(&toy);
    ends_right(&mut lab, job, &toy);
    assert_eq!(lab.count(Activity::Computed(job)), 2000);
}

#[test]
fn a_vast_tree_is_opened_only_as_fast_as_it_is_computed() {
    let mut lab = Lab::with_nodes(3);
    let job = lab.submit(&Toy::new(16u64.pow(10), secs(1)));
    lab.run_for(secs(10));
    assert!(lab.count(Activity::Computed(job)) > 50);
    assert!(lab.count(Activity::Planned(job)) < READY_TASKS / 8);
}

#[test]
fn finished_subtrees_collapse_on_every_disk() {
    let mut lab = Lab::with_nodes(3);
    let job = lab.submit(&Toy::new(16u64.pow(10), ms(2)));
    for _ in 0..20 {
        lab.run_for(ms(500));
        assert!(lab.machines().all(|machine| (1..200).contains(&lab.disk(machine).results())));
    }
    assert!(lab.count(Activity::Computed(job)) > 20_000);
}

#[test]
fn the_largest_outputs_fit_in_frames() {
    let toy = Toy { padding: PAYLOAD_BYTES - 8, fan_out: 100, ..Toy::new(100, ms(1)) };
    run(&mut Lab::with_nodes(3), &toy);
}

#[test]
fn a_failure_names_its_task_and_input() {
    let mut lab = Lab::with_nodes(2);
    let job = lab.submit(&Toy { failing: Some(37), ..Toy::new(256, ms(1)) });
    let (failure, peer) = lab.finish(job).failure.unwrap();
    assert_eq!((&*failure.message, &*failure.path.to_string()), ("task 37 fails", "/2/5"));
    assert!(failure.input.is_some() && peer.starts_with("node-"));
}

#[test]
fn a_tree_past_a_limit_fails_and_says_which() {
    let flat = |tasks| Toy { fan_out: tasks, ..Toy::new(tasks, ms(1)) };
    let mut lab = Lab::with_nodes(1);
    for (toy, words) in [
        (Toy { fan_out: 1, ..flat(2) }, "the tree is over 256 levels deep"),
        (flat(FAN_OUT as u64 + 1), "a split has more than 65536 children"),
        (
            Toy { blobs: true, seed: u64::MAX, first: 1 << 62, ..flat(FAN_OUT as u64) },
            "bytes, and the limit is 4194304",
        ),
        (Toy { padding: PAYLOAD_BYTES, ..flat(2) }, "524296 bytes are over the limit"),
        (Toy { padding: 250_000, ..flat(300) }, "the outputs for one merge are over 64 MiB"),
    ] {
        let job = lab.submit(&toy);
        let (failure, _) = lab.finish(job).failure.expect(words);
        assert!(failure.message.contains(words), "{}", failure.message);
    }
}
