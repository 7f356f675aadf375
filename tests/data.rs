//! Files reach the nodes whole, once, and without the key; datasets keep them under a name.

use std::process::Command;

use serde_json::json;

use crate::lab::{Lab, count_words, eventually, isolated, prose, sh};

/// Gives the names of the files that it is given.
const NAMES: &str = "export function compute({data}) { return data.map(file => file.name) }";

const HOLDS_KEY: &str = "holds a cluster key, which is never sent";

#[test]
fn data_is_on_two_nodes_and_is_not_uploaded_twice() {
    let lab = Lab::with_nodes(3, "--threads 0");
    let text = prose(1, 60_000, 1000);
    lab.write("big.txt", &text);
    let first = lab.run("run wordcount --data big.txt --detach").success();
    assert!(first.stderr.contains("Uploading"), "{first:?}");
    let holders = (1..=3).filter(|&n| !lab.blobs_on(n, |blob| blob == text.as_bytes()).is_empty());
    assert!(holders.count() >= 2);
    lab.write("renamed.txt", &text);
    let second = lab.run("run wordcount --data renamed.txt --detach").success();
    assert!(!second.stderr.contains("Uploading"), "{second:?}");
}

#[test]
#[ignore = "needs a network namespace"]
fn text_is_compressed_on_ethernet_and_arrives_whole_in_packets_of_any_size() {
    isolated(|| {
        let text = "a line that repeats\n".repeat(200_000);
        let carried = || {
            let devices = std::fs::read_to_string("/proc/net/dev").unwrap();
            let counts = devices.split_once("lo:").unwrap().1;
            counts.split_whitespace().next().unwrap().parse::<usize>().unwrap()
        };
        for mtu in [1280, 1500, 4000, 65536] {
            sh(&format!("ip link set lo mtu {mtu}"));
            let lab = Lab::with_nodes(2, "--threads 0");
            lab.write("a.txt", &text);
            let before = carried();
            lab.run("dataset add words a.txt").success();
            assert!(mtu > 1500 || carried() - before < text.len(), "{mtu}");
            for n in [1, 2] {
                assert_eq!(lab.blobs_on(n, |blob| blob == text.as_bytes()).len(), 1, "{mtu}");
            }
        }
    });
}

#[test]
fn a_corrupt_chunk_is_fetched_again() {
    let lab = Lab::with_nodes(2, "");
    let text = prose(2, 20_000, 100);
    lab.write("a.txt", &text);
    lab.run("dataset add words a.txt").success();
    for n in [1, 2] {
        let [chunk] = &lab.blobs_on(n, |blob| blob == text.as_bytes())[..] else { panic!() };
        std::fs::write(chunk, text.replace("w7", "x7")).unwrap();
        eventually("the chunk to be mended", || {
            assert_eq!(lab.json("run wordcount --data @words")["result"], count_words([&*text]));
            (std::fs::read(chunk).ok()? == text.as_bytes()).then_some(())
        });
    }
}

#[test]
fn a_chunk_that_is_corrupt_everywhere_is_uploaded_again() {
    let lab = Lab::with_nodes(2, "");
    let text = prose(3, 100, 100);
    lab.write("a.txt", &text);
    lab.json("run wordcount --data a.txt");
    for chunk in [1, 2].iter().flat_map(|&n| lab.blobs_on(n, |blob| blob == text.as_bytes())) {
        std::fs::write(chunk, "rot").unwrap();
    }
    assert_eq!(lab.json("run wordcount --data a.txt")["result"], count_words([&*text]));
}

#[test]
fn the_key_is_never_uploaded() {
    let lab = Lab::with_nodes(1, "");
    let key = lab.read("cluster.key");
    lab.write("work/names.js", NAMES);
    lab.write("work/cluster.key", &key);
    lab.write("work/notes/backup.txt", format!("the key is {}", key.to_uppercase()));
    lab.write("work/.git/config", "hidden");
    let ended = lab.run_in("work", "run names.js --data . --peers ../IP.txt --json");
    assert!(ended.stderr.contains("cluster.key") && ended.stderr.contains("backup.txt"));
    assert_eq!(ended.json()["result"], json!(["names.js"]));
    let holds_key = |blob: &[u8]| String::from_utf8_lossy(blob).to_lowercase().contains(key.trim());
    assert_eq!(lab.blobs_on(1, holds_key), [] as [std::path::PathBuf; 0]);

    for words in [
        "run wordcount --data cluster.key",
        "dataset add secret work/notes/backup.txt",
        "sweep --vary n=1 -- cat cluster.key",
    ] {
        lab.run(words).fails(2, HOLDS_KEY);
    }
}

#[test]
fn a_large_file_or_an_archive_with_the_key_is_refused_by_name() {
    let lab = Lab::with_nodes(1, "--allow-programs");
    let key = lab.read("cluster.key");
    let filler = |bytes| "x".repeat(bytes);
    lab.write("in/a.txt", "a");
    lab.write("astride", filler((8 << 20) - 20) + &key.trim().to_uppercase());
    lab.write("raw", [filler(5000).into(), hex::decode(key.trim()).unwrap()].concat());
    for packer in ["tar cf a.tar", "tar czf a.tgz", "python3 -m zipfile -c a.zip"] {
        let mut words = packer.split(' ').chain(["IP.txt", "cluster.key"]);
        let mut command = Command::new(words.next().unwrap());
        assert!(command.args(words).current_dir(lab.path("")).status().unwrap().success());
    }
    for name in ["astride", "raw", "a.tar", "a.tgz", "a.zip"] {
        std::fs::copy(lab.path(name), lab.path("in/b")).unwrap();
        lab.run("run wordcount --data in").fails(2, &format!("in/b {HOLDS_KEY}"));
        lab.run("dataset add words in").fails(2, &format!("in/b {HOLDS_KEY}"));
        lab.run(&format!("sweep --vary n=1 -- wc {name}")).fails(2, &format!("{name} {HOLDS_KEY}"));
    }
    assert_eq!(lab.json("job list")["jobs"], json!([]));
    assert!(lab.blobs_on(1, |blob| blob.starts_with(b"xxxx") || blob.len() == 10240).is_empty());
}

#[test]
fn nor_does_the_key_leave_in_code_an_input_or_an_upload() {
    let lab = Lab::with_nodes(1, "--allow-programs");
    let key = lab.read("cluster.key").trim().to_owned();
    lab.write("names.js", NAMES);
    lab.write("told.js", format!("{NAMES} // {key}"));
    lab.write("large.json", json!(["x".repeat(100_000), key]).to_string());
    lab.write("rows.csv", format!("n,note\n1,{key}\n"));
    lab.write("flow.toml", format!("[[step]]\nname = 'a'\nrun = 'pi'\ninput = '{key}'"));
    for words in ["run told.js --input 0", "prototype add told.js"] {
        lab.run(words).fails(2, &format!("told.js {HOLDS_KEY}"));
    }
    for words in [
        &format!(r#"run names.js --input "{key}""#),
        "run names.js --input-file large.json",
        "run names.js --each rows.csv",
        "run flow.toml",
        "sweep --each rows.csv -- echo {n}",
        &format!("sweep --vary n=1 -- echo {key}"),
    ] {
        lab.run(words).fails(2, HOLDS_KEY);
    }
    let user = lab.user(1, "root --role admin");
    user.post("/blobs", lab.read("large.json")).fails(400, HOLDS_KEY);
    user.post("/prototypes?name=told", lab.read("told.js")).fails(400, HOLDS_KEY);
    user.post("/jobs", json!({"prototype": "pi", "input": key}).to_string()).fails(400, HOLDS_KEY);
    assert!(lab.blobs_on(1, |blob| String::from_utf8_lossy(blob).contains(&key)).is_empty());
}

#[test]
fn a_result_with_the_key_is_not_published() {
    let lab = Lab::with_nodes(1, "");
    lab.write("reverse.js", "export const compute = text => [...text].reverse().join('')");
    let reversed: String = lab.read("cluster.key").trim().chars().rev().collect();
    let job = lab.json(&format!(r#"run reverse.js --input "{reversed}""#))["job"].clone();
    lab.run(&format!("experiment publish {}", job.as_str().unwrap())).fails(2, HOLDS_KEY);
    assert_eq!(lab.json("experiment list")["experiments"], json!([]));
}

#[test]
fn files_are_named_by_their_paths() {
    let lab = Lab::empty();
    lab.write("names.js", NAMES);
    ["a/b/1.txt", "a/b/ü.txt", "c/1.txt"].iter().for_each(|name| lab.write(name, "x"));
    let names = |paths: &str| lab.json(&format!("run names.js --data {paths}"))["result"].clone();
    assert_eq!(names("./c a/b/ a/b/1.txt"), json!(["a/b/1.txt", "a/b/ü.txt", "c/1.txt"]));
    assert_eq!(names("a/. c/../c"), json!(["b/1.txt", "b/ü.txt", "c/1.txt"]));
    assert_eq!(names(&lab.path("a/b").display().to_string()), json!(["b/1.txt", "b/ü.txt"]));
    lab.run("run names.js --data a/b/. c/.").fails(2, r#"would both be "1.txt""#);
    lab.run("run names.js --data nothing").fails(2, "cannot read nothing");
    lab.run("run names.js --data /dev/null").fails(2, "neither a file nor a folder");
    lab.run("run names.js --data c --input [1]").fails(2, "the input must be an object");
    lab.run("run names.js --data c/1.txt --output c/1.txt").fails(2, "would replace");
    std::os::unix::fs::symlink("unmounted", lab.path("c/2.txt")).unwrap();
    lab.run("run names.js --data c").fails(2, "c/2.txt is a link to nothing");
}

#[test]
fn a_dataset_has_versions_and_a_job_keeps_the_one_it_began_with() {
    let mut lab = Lab::with_nodes(2, "--threads 0");
    lab.write("texts/a.txt", "old old");
    assert_eq!(lab.json("dataset add words texts")["version"], 1);
    assert_eq!(lab.json("dataset add words texts")["version"], 1);
    let job = lab.run("run wordcount --data @words --detach").success().stdout;

    lab.write("texts/a.txt", "new");
    lab.write("texts/deep/empty", "");
    assert_eq!(lab.json("dataset add words texts")["version"], 2);
    lab.run("dataset get words copy").success();
    assert_eq!(lab.read("copy/texts/a.txt"), "new");
    assert!(lab.path("copy/texts/deep/empty").is_file());
    lab.run("dataset get words copy").fails(2, "is there already");

    [1, 2].into_iter().for_each(|n| lab.kill(n));
    [1, 2].into_iter().for_each(|n| lab.start(n, ""));
    lab.await_online(2);
    let listed = &lab.json("dataset list")["datasets"][0];
    assert_eq!((&listed["name"], &listed["bytes"]), (&json!("words"), &json!(3)));
    lab.run("dataset delete words").success();
    assert_eq!(lab.json(&format!("job wait {job}"))["result"], json!({"old": 2}));
    assert_eq!(lab.json("dataset list")["datasets"], json!([]));
    for words in ["run wordcount --data @words", "dataset delete words", "dataset get words"] {
        lab.run(words).fails(2, r#"there is no dataset "words""#);
    }
}
