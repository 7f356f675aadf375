//! Every checker holds, whatever faults a seed picks.

use taskgrove_simulator::{HistoryEntry, Violation, run_seed};

fn play(seed: u64) -> Vec<HistoryEntry> {
    run_seed(seed, |_, _| ()).unwrap_or_else(|violation| panic!("{violation}"))
}

#[test]
fn the_first_seeds_break_no_promise() {
    let activities: usize = (0..300).map(|seed| play(seed).len()).sum();
    assert!(activities > 100_000, "only {activities} things happened");
}

#[test]
fn a_seed_plays_out_the_same_every_time() {
    assert!((1000..1007).all(|seed| play(seed) == play(seed)));
}

#[test]
fn a_violation_says_how_to_replay_it() {
    let violation = Violation { seed: 42, message: "a job is lost".into() };
    let expected = "seed 42: a job is lost\nreplay it with: cargo xtask soak --seed 42";
    assert_eq!(violation.to_string(), expected);
}
