//! A published sweep has its command, files, table and results, and nothing that was not meant for others.

use serde_json::json;

use crate::lab::{ALLOW, Lab, column};

/// Publishes a sweep that two jobs have filled. Returns its id, and a folder with no cluster that has it as `e.tar`.
fn published(lab: &Lab) -> (String, Lab) {
    lab.write("row.sh", "echo $1 | cat - base > out; echo private > scratch; echo $1; test $1 != 3 || echo $$ > out");
    lab.write("base", "b\n");
    let sweep = |rows| {
        format!(
            "TOKEN=hunter2 taskgrove sweep --json --vary n={rows} --into r --data base --env TOKEN --collect out 'x{{n}}' -- sh row.sh {{n}}"
        )
    };
    lab.shell(&sweep("1,-A"));
    let job = lab.shell(&sweep("1,-A,3")).json()["job"].as_str().unwrap().to_owned();
    let (id, other) = (
        lab.run(&format!("experiment publish {job}")).success().stdout.trim().to_owned(),
        Lab::empty(),
    );
    lab.run(&format!("experiment export {id} -o {}", other.path("e.tar").display())).success();
    (id, other)
}

#[test]
fn verifying_says_which_rows_differ_and_runs_no_strangers_program_unasked() {
    let lab = Lab::with_nodes(1, ALLOW);
    let (id, other) = published(&lab);
    let differing = json!([{"row": 3, "in": "out"}]);
    assert_eq!(
        lab.run(&format!("experiment verify {id} --json")).json_with(1)["differing"],
        differing
    );
    other.run("experiment verify e.tar").fails(2, "give --allow-programs");
    assert_eq!(
        other.run("experiment verify e.tar --allow-programs --json").json_with(1)["differing"],
        differing
    );

    let job =
        lab.run("sweep --json --vary n=1,2 -- echo {n}").json()["job"].as_str().unwrap().to_owned();
    let id = lab.run(&format!("experiment publish {job}")).success().stdout;
    assert!(
        lab.run(&format!("experiment verify {id}"))
            .success()
            .stdout
            .contains("its 2 rows came out the same")
    );
}

#[test]
fn rows_of_earlier_code_come_with_that_code_and_without_its_secrets() {
    let (lab, other) = (Lab::with_nodes(1, ALLOW), Lab::empty());
    lab.write("row.sh", "echo old");
    lab.shell("TOKEN=hunter2 taskgrove sweep --vary n=1 --into r --env TOKEN -- sh row.sh")
        .success();
    lab.write("row.sh", "echo new");
    let job = lab.run("sweep --json --vary n=1,2 --into r --keep-done -- sh row.sh").json()["job"]
        .clone();
    let published = lab.run(&format!("experiment publish {}", job.as_str().unwrap())).success();
    assert!(published.stderr.contains("Some rows ran with an earlier"), "{published:?}");
    lab.run(&format!(
        "experiment export {} -o {}",
        published.stdout,
        other.path("e.tar").display()
    ))
    .success();
    assert_eq!(other.shell("grep -c hunter2 e.tar").stdout, "0\n");
    other.run("experiment verify e.tar --allow-programs").success();
    other.run("experiment clone e.tar c").success();
    assert_eq!(
        [other.read("c/row.sh"), other.read("c/other-version/row.sh")],
        ["echo new", "echo old"]
    );
}

#[test]
fn a_clone_runs_the_same_rows_and_holds_no_secret() {
    let lab = Lab::with_nodes(1, ALLOW);
    let (id, other) = published(&lab);
    let archive =
        String::from_utf8_lossy(&std::fs::read(other.path("e.tar")).unwrap()).into_owned();
    assert!(
        !archive.contains("hunter2")
            && !archive.contains("lab-1")
            && !archive.contains("private\n")
    );
    let page = lab.get(1, &format!("/experiments/{id}")).1;
    assert!(
        ["sh row.sh", "Results of 3 rows", "2/out"].iter().all(|shown| page.contains(shown)),
        "{page}"
    );

    let command = other.json("experiment clone e.tar c")["command"]
        .as_str()
        .unwrap()
        .replace(" sweep ", " sweep --json ");
    assert_eq!(other.read("c/published/2/out"), "-A\nb\n");
    assert_eq!(
        column(&other.shell(&format!("cd c; TOKEN= {command}")).json_with(1), "stdout"),
        json!(["1\n", "-A\n", "3\n"])
    );
}
