//! A sweep of any size comes back whole, and what is lost of one is named and made again.

use serde_json::{Value, json};

use crate::lab::{ALLOW, Lab, column, eventually};

/// More than fits in a row, since it cannot be compressed.
const NOISE: &str = "head -c 9000 /dev/urandom > $OLDPWD/noise";

fn blobs(lab: &Lab, n: u8) -> usize {
    lab.path(&format!("lab-{n}/blobs")).read_dir().unwrap().count()
}

#[test]
fn rows_in_several_parts_keep_their_order_and_only_failed_ones_are_retried() {
    let lab = Lab::with_nodes(2, &format!("{ALLOW} --threads 2"));
    lab.write_row("test $1 != 1500 -o -e mended || exit 9; echo $1 > $OLDPWD/out");
    lab.let_rows_end();
    let expected = |gap| {
        (1..=2100)
            .map(|n| if n == gap { String::new() } else { format!("{n}\n") })
            .collect::<Value>()
    };
    let ended = lab.spawn_rows(2100, "--into first").finish();
    assert!(ended.stderr.contains("1 of 2100 rows failed (row 1500)"), "{}", ended.stderr);
    assert_eq!(column(&ended.json_with(1), "stdout"), expected(1500));
    assert_eq!(lab.read("first/2049/out"), "2049\n");
    assert_eq!(lab.json("job show")["tasks"], 2100);

    lab.write("mended", "");
    lab.write("starts", "");
    assert_eq!(column(&lab.json("job retry"), "stdout"), expected(0));
    assert_eq!(lab.starts(), [1500]);
}

#[test]
fn a_cancelled_sweep_gives_the_finished_rows_of_every_part() {
    let lab = Lab::with_nodes(1, &format!("{ALLOW} --threads 3"));
    lab.write_row("test $1 = 7 -o $1 = 1090 || exec echo $1");
    lab.spawn_rows(1100, "--detach").finish().success();
    lab.await_job("all rows but two", |job| job["tasks"] == 1098);
    lab.run("job cancel").success();
    let sweep = lab.run("job wait --json").json_with(1);
    assert_eq!(
        column(&sweep, "row"),
        (1..=1100).filter(|n| ![7, 1090].contains(n)).collect::<Value>()
    );
    assert_eq!(sweep["rows"][1097]["input"], json!({"n": "1100"}));
}

/// Runs rows whose files only nodes 1 and 2 hold, and then leaves only node 3, which is new.
fn lose_the_holders(lab: &mut Lab, rows_done: u64) {
    lab.await_job("the rows", |job| job["tasks"] == rows_done);
    lab.start(3, ALLOW);
    lab.await_qualified(3);
    lab.run("master lab-3").success();
    // This gives node 3 the script, which the job cannot make again.
    lab.run("pause lab-1").success();
    lab.run("pause lab-2").success();
    lab.run("sweep --vary n=1 -- cat row.sh").success();
    for n in [1, 2] {
        lab.kill(n);
    }
    // A new master may copy a blob to itself before it has heard from the second holder.
    for blob in lab.path("lab-3/blobs").read_dir().unwrap().map(Result::unwrap) {
        if blob.metadata().unwrap().len() >= 9000 {
            std::fs::remove_file(blob.path()).unwrap();
        }
    }
}

fn two_of_three_nodes() -> Lab {
    let mut lab = Lab::listing(3);
    (1..=2).for_each(|n| lab.start(n, ALLOW));
    lab.await_qualified(2);
    lab
}

#[test]
fn lost_files_fail_only_their_rows_and_a_retry_makes_them_again() {
    let mut lab = two_of_three_nodes();
    lab.write_row(&format!("test $1 != 2 || {NOISE}"));
    lab.let_rows_end();
    let job = lab.spawn_rows(3, "").finish().json()["job"].as_str().unwrap().to_owned();
    lose_the_holders(&mut lab, 3);
    let ended = lab.run(&format!("job wait {job} --json"));
    assert!(ended.stderr.contains("row 2 did not come back whole"), "{ended:?}");
    assert_eq!(column(&ended.json_with(1), "exit"), json!([0, 125, 0]));
    assert_eq!(column(&lab.json(&format!("job retry {job}")), "exit"), json!([0, 0, 0]));
    assert_eq!(lab.starts(), [1, 2, 2, 3]);
}

#[test]
fn deleting_a_job_frees_its_disk_beside_an_older_one_and_a_full_node_takes_no_rows() {
    let mut lab = Lab::with_nodes(1, ALLOW);
    lab.run("integrate x --from 0 --to 1 --require cores>=60000 --detach").success();
    lab.write_row(NOISE);
    lab.let_rows_end();
    let before = blobs(&lab, 1);
    // With so long an argument, each row's input is a blob that no record speaks of.
    let sweep =
        lab.run(&format!("sweep --json --vary n=1..5 -- sh row.sh {{n}} {}", "x".repeat(70_000)));
    let job = sweep.json()["job"].as_str().unwrap().to_owned();
    assert!(blobs(&lab, 1) >= before + 10);
    lab.run(&format!("job delete {job}")).success();
    eventually("the files to go", || (blobs(&lab, 1) == before).then_some(()));

    lab.kill(1);
    lab.start(1, &format!("{ALLOW} --max-disk 1M"));
    lab.node(1).await_log("short of disk");
    lab.spawn_rows(1, "").await_log("is short of disk");
}
