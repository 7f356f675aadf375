//! An experiment is public once it is published, runs anywhere, and cannot be changed unseen.

use std::process::Command;

use serde_json::{Value, json};

use crate::lab::Lab;

const LENGTHS: &str = "// <script>alert(1)</script>
export const map = (line, file, {times}) => [[file, line.length * times]]
export const reduce = (file, lengths) => lengths.reduce((a, b) => a + b)";

const RUN: &str = r#"run lengths.js --data texts --input {"times":2}"#;

fn lab_with_job() -> (Lab, String) {
    let lab = Lab::with_nodes(2, "");
    lab.write("lengths.js", LENGTHS);
    lab.write("texts/<b>.txt", "some words\nmore\n");
    let job = lab.json(RUN);
    assert_eq!(job["result"], json!({"texts/<b>.txt": 28}));
    (lab, job["job"].as_str().unwrap().to_owned())
}

fn publish(lab: &Lab, job: &str) -> String {
    lab.run(&format!("experiment publish {job}")).success().stdout.trim().to_owned()
}

/// A folder with no cluster, and the exported experiment as `e.tar`.
fn elsewhere(lab: &Lab, id: &str) -> Lab {
    let other = Lab::empty();
    lab.run(&format!("experiment export {id} -o {}", other.path("e.tar").display())).success();
    other
}

fn json_in(lab: &Lab, folder: &str, words: &str) -> Value {
    lab.run_in(folder, &format!("{words} --json --peers ../IP.txt")).json()
}

#[test]
fn visitors_see_what_is_published_and_nothing_before() {
    let (lab, job) = lab_with_job();
    assert!(lab.get(1, "/experiments").1.contains("Nothing has been published"));
    let id = lab.json(&format!("experiment publish {job} --title <i>Lengths"))["id"].clone();
    let id = id.as_str().unwrap();
    lab.run("job delete --all").success();

    assert!(lab.get(2, "/experiments").1.contains(&format!(r#"{id}">&lt;i&gt;Lengths</a>"#)));
    let (head, page) = lab.get(2, &format!("/experiments/{id}"));
    assert!(
        head.contains("default-src 'none'") && !page.contains("<script") && !page.contains("<b>")
    );
    for shown in ["&lt;script&gt;alert", "times: 2", "texts/&lt;b&gt;.txt: 28"] {
        assert!(page.contains(shown), "{shown} in {page}");
    }
    let other = elsewhere(&lab, &id[..6]);
    let url = format!("{}/experiments/{id}/download", lab.url(1));
    let download = Command::new("curl").args(["-sf", "--noproxy", "*", &url]).output().unwrap();
    assert!(download.stdout == std::fs::read(other.path("e.tar")).unwrap());

    assert_eq!(lab.json(&format!("experiment verify {id}"))["verified"], true);
    lab.run(&format!("experiment withdraw {id}")).success();
    assert_eq!(lab.json("experiment list")["experiments"], json!([]));
    for path in [id.to_owned(), format!("{id}/download")] {
        assert!(lab.get(1, &format!("/experiments/{path}")).0.contains(" 404 "));
    }
}

#[test]
fn a_tampered_experiment_is_refused() {
    let (lab, job) = lab_with_job();
    let published = lab.json(&format!("experiment publish {job}"));
    let other = elsewhere(&lab, published["id"].as_str().unwrap());
    let signer = published["signer"].as_str().unwrap();
    assert_eq!(other.json(&format!("experiment verify e.tar --signer {signer}"))["verified"], true);
    other.run("experiment verify e.tar --signer 00").fails(1, "it is signed by");

    let whole = std::fs::read(other.path("e.tar")).unwrap();
    for (text, forged) in [
        ("some words", "some wordz"),
        ("length * times", "length + times"),
        (".txt\":28}", ".txt\":29}"),
        ("\"title\": \"l", "\"title\": \"L"),
    ] {
        let at = whole.windows(text.len()).position(|bytes| bytes == text.as_bytes()).unwrap();
        other.write("f.tar", [&whole[..at], forged.as_bytes(), &whole[at + text.len()..]].concat());
        other.run("experiment verify f.tar").fails(1, "since it was signed");
        other.run("experiment clone f.tar").fails(1, "since it was signed");
    }
    other.write("f.tar", &whole[..whole.len() / 2]);
    other.run("experiment verify f.tar").fails(1, "f.tar is refused");
}

#[test]
fn a_false_result_with_a_good_signature_is_found_out() {
    let (lab, job) = lab_with_job();
    let other = elsewhere(&lab, &publish(&lab, &job));
    let tar = |words: &str| {
        let mut command = Command::new("tar");
        assert!(
            command.args(words.split(' ')).current_dir(other.path("")).status().unwrap().success()
        );
    };
    tar("xf e.tar");
    let (lie, key) = (r#"{"texts/<b>.txt":29}"#, ed25519_dalek::SigningKey::from_bytes(&[7; 32]));
    let hash = blake3::hash(lie.as_bytes()).to_string();
    let mut record: Value = serde_json::from_str(&other.read("experiment.json")).unwrap();
    record["result"] = json!({"hash": hash, "bytes": lie.len(), "pages": [hash], "names": []});
    record["signer"] = json!(hex::encode(key.verifying_key()));
    let signature = ed25519_dalek::Signer::sign(&key, record.to_string().as_bytes());
    other.write(&format!("blobs/{hash}"), lie);
    other.write("experiment.json", record.to_string());
    other.write("signature", hex::encode(signature.to_bytes()));
    tar("cf f.tar experiment.json signature blobs");
    other.run("experiment verify f.tar").fails(1, "the result differs");
}

#[test]
fn a_clone_is_changed_and_published_with_a_link_to_its_parent() {
    let (lab, job) = lab_with_job();
    let parent = publish(&lab, &job);
    let command = lab.json(&format!("experiment clone {parent} mine"))["command"].clone();
    let words = command.as_str().unwrap().strip_prefix("taskgrove ").unwrap();
    assert_eq!(lab.read("mine/lengths.js"), LENGTHS);
    assert_eq!(lab.read("mine/result.json"), r#"{"texts/<b>.txt":28}"#);
    lab.write("mine/input.json", r#"{"times": 3}"#);
    let job = json_in(&lab, "mine", words);
    assert_eq!(job["result"], json!({"texts/<b>.txt": 42}));
    let child =
        json_in(&lab, "mine", &format!("experiment publish {}", job["job"].as_str().unwrap()));
    assert_eq!(child["parent"], parent);
    let (_, page) = lab.get(1, &format!("/experiments/{}", child["id"].as_str().unwrap()));
    assert!(page.contains(&format!(r#"href="../experiments/{parent}""#)));
}

#[test]
fn every_kind_of_sandboxed_job_can_be_verified_and_cloned() {
    let (lab, _) = lab_with_job();
    let flow = "[[step]]\nname = 'a'\nrun = 'lengths.js'\ndata = 'texts'\ninput = {times = 1}
        [[step]]\nname = 'b'\nrun = 'echo.js'\ninput = ['$a', '$$a', 1.5]";
    lab.write("flow.toml", flow);
    lab.write("echo.js", "export const compute = input => input");
    lab.write("rows.csv", "a;b;c\n\" x \";1,5;1,5\nFalse;2;1,5\nTotal;15,000;3\n");
    let jobs = [
        "run flow.toml",
        "run lengths.js --data texts --vary times=1..3",
        r#"run lengths.js --data texts --input {"times":2} --vary flag=-O2,@a"#,
        "run echo.js --vary flag=-O2,@a,-1",
        "run echo.js --each rows.csv --every-row --decimal-commas --as-text b",
        "integrate x --from 0 --to 2",
    ];
    for (n, words) in jobs.into_iter().enumerate() {
        let job = lab.json(words)["job"].clone();
        let published = lab.json(&format!("experiment publish {}", job.as_str().unwrap()));
        let id = published["id"].as_str().unwrap();
        assert_eq!(elsewhere(&lab, id).json("experiment verify e.tar")["hash"], published["hash"]);
        assert!(lab.get(1, &format!("/experiments/{id}")).0.contains(" 200 "));

        let command = lab.json(&format!("experiment clone {id} {n}"))["command"].clone();
        let again = json_in(&lab, &n.to_string(), &command.as_str().unwrap()["taskgrove".len()..]);
        let again = lab.json(&format!("experiment publish {}", again["job"].as_str().unwrap()));
        assert_eq!(again["hash"], published["hash"], "{words}");
    }
}
