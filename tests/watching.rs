//! A running sweep shows its rows, their output and its first failure.

use serde_json::json;

use crate::lab::{ALLOW, Lab, eventually};

#[test]
fn a_row_is_followed_from_before_its_start_to_its_end_through_a_change_of_master() {
    let lab = Lab::with_nodes(2, ALLOW);
    lab.write_row("echo begun $1; echo careful >&2");
    let mut sweep = lab.spawn_rows(3, "");
    lab.await_starts(2);
    let job = lab.await_job("two running rows", |job| job["rows"]["running"] == json!([1, 2]));
    assert_eq!((&job["rows"]["waiting"], &job["running"]), (&json!([3]), &json!(2)));
    assert!(lab.run("job show").stdout.contains("0 of 3 rows done, 0 failed, 2 running"));

    let [mut running, mut waiting] =
        [2, 3].map(|row| lab.spawn(&format!("job log --row {row} --follow")));
    running.await_log("careful");
    waiting.await_log("Row 3 is waiting");
    assert_eq!(lab.run("job log --row 1").success().stdout, "begun 1\n");
    lab.run(&format!("master lab-{}", 3 - lab.master())).success();
    lab.let_rows_end();
    assert_eq!(
        [running.finish(), waiting.finish()].map(|it| it.success().stdout),
        ["begun 2\n2\n", "begun 3\n3\n"]
    );
    sweep.finish().success();
    assert!(
        lab.run("job show")
            .stdout
            .lines()
            .any(|line| line.starts_with("rows done") && line.ends_with(" 1-3"))
    );
    lab.run("job log --row 4").fails(2, "has no row 4");
}

#[test]
fn the_first_failure_is_shown_while_the_next_row_runs() {
    let lab = Lab::with_nodes(2, ALLOW);
    lab.write_row("test $1 != 1 || { seq 5000 >&2; echo no licence >&2; exit 3; }");
    let mut sweep = lab.spawn_rows(4, "");
    sweep.await_log("    5000\n    no licence");
    assert!(
        sweep.log().contains("Row 1 (n=1) failed with exit 3 on lab-")
            && !sweep.log().contains(" 4000")
    );
    lab.await_job("the failed row", |job| job["rows"]["failed"] == json!([1]));
    eventually("its output", || {
        lab.run("job log --row 1").stderr.contains("\n4000\n").then_some(())
    });
    lab.let_rows_end();
    assert_eq!(sweep.finish().stderr.matches("no licence").count(), 1);
}
