//! A command replaces only a file that the user named, and never one that its job reads.

use crate::lab::Lab;

#[test]
fn a_second_bench_keeps_the_first_report() {
    let lab = Lab::empty();
    let bench = "bench --repeats 1 --warmups 0 --nodes 1 --tasks 1 --depths";
    let read = |names: [&str; 3]| names.map(|name| lab.read(&format!("bench-results/{name}")));
    let latest = ["report.html", "bench.csv", "bench.json"];
    lab.run(&format!("{bench} 2")).success();
    let first = read(latest);
    lab.run(&format!("{bench} 3")).success();
    assert_eq!(read(["report.1.html", "bench.1.csv", "bench.1.json"]), first);
    assert!(read(latest)[2].contains(r#""depth": 3"#));

    lab.write("site/report.html", "mine");
    lab.run(&format!("{bench} 2 --out site")).fails(2, "this command did not write it");
    assert_eq!(lab.read("site/report.html"), "mine");
}

#[test]
fn a_simulation_keeps_whatever_has_its_usual_name() {
    let lab = Lab::empty();
    lab.run("sim generate --segments 1 --workers 2 --datasets 1 --runs 2 -o s.yaml").success();
    for (words, flag, name, earlier) in [
        ("sim run s.yaml", "--log", "events.jsonl", "events.1.jsonl"),
        ("sim compare s.yaml --seeds 1", "--output", "compare.html", "compare.1.html"),
    ] {
        lab.write(name, "mine");
        lab.run(words).fails(2, flag);
        assert_eq!(lab.read(name), "mine");
        lab.run(&format!("{words} {flag} {name}")).success();
        let first = lab.read(name);
        lab.run(words).success();
        assert!(first != "mine" && lab.read(earlier) == first);
    }
}

#[test]
fn an_output_never_replaces_what_the_job_reads_or_another_output() {
    let lab = Lab::empty();
    lab.write("texts/a.txt", "word");
    std::fs::hard_link(lab.path("texts/a.txt"), lab.path("same.txt")).unwrap();
    for words in [
        "run wordcount --data texts --output texts/a.txt",
        "run wordcount --data . --trace texts/a.txt",
        "run wordcount --data texts/a.txt --output same.txt",
        "sweep --vary n=1 --data texts --output texts/a.txt -- true",
        "sweep --vary n=a --output texts/a.txt -- cat texts/{n}.txt",
    ] {
        lab.run(words).fails(2, "would replace a file that the job reads");
    }
    assert_eq!(lab.read("texts/a.txt"), "word");
    // The second time, it would count the words of its own result.
    let count = "run wordcount --data texts --output texts/counts.json";
    lab.run(count).success();
    lab.run(count).fails(2, "would replace a file that the job reads");
    lab.run("integrate x --from 0 --to 1 --output t --trace ./t").fails(2, "name one file");
}

#[test]
fn a_node_does_not_take_a_users_file_for_its_own() {
    let lab = Lab::listing(1);
    lab.write("lab-1/format", "#!/bin/sh");
    lab.run(&lab.node_words(1, "")).fails(1, "no node wrote it");
    assert_eq!(lab.read("lab-1/format"), "#!/bin/sh");
}

#[test]
fn no_output_replaces_the_cluster_key() {
    let lab = Lab::listing(1);
    let key = lab.read("cluster.key");
    lab.run("sweep --local --vary n=1 --output cluster.key -- echo {n}")
        .fails(2, "a cluster's key");
    assert_eq!(lab.read("cluster.key"), key);
}
