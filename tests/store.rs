//! The data folder: damaged, full, from the future, and holding blobs.

use std::fs;
use std::io::Read;

use serde_json::json;
use taskgrove_protocol::api::{Request, Ticket};
use taskgrove_protocol::{BlobId, JobId, Payload, Spec};

use crate::lab::{Lab, RawConnection, User, eventually, isolated, sh};

#[test]
fn a_damaged_store_is_set_aside_and_recovered_from_a_peer() {
    let mut lab = Lab::with_nodes(2, "");
    let job = lab.json("integrate 2x --from 0 --to 3");
    let damages: [fn(&mut Vec<u8>); 3] = [
        |bytes| bytes.fill(0x5a),
        |bytes| bytes.truncate(5000),
        |bytes| bytes[4096..].iter_mut().step_by(7).for_each(|byte| *byte ^= 0xff),
    ];
    for damage in damages {
        lab.kill(2);
        let mut bytes = fs::read(lab.path("lab-2/records.redb")).unwrap();
        damage(&mut bytes);
        lab.write("lab-2/records.redb", &bytes);
        lab.await_online(1);
        lab.start(2, "");
        lab.node(2).await_log("the store is damaged");
        let mut files = lab.path("lab-2").read_dir().unwrap();
        assert!(files.any(|file| fs::read(file.unwrap().path()).is_ok_and(|kept| kept == bytes)));
        assert_eq!(lab.await_online(2)["peers"].as_array().unwrap().len(), 2);
    }
    // Acknowledging this puts all that came before it on both disks.
    lab.run("integrate x --from 0 --to 1").success();
    lab.kill(1);
    assert_eq!(
        lab.json(&format!("job wait {}", job["job"].as_str().unwrap()))["bits"],
        job["bits"]
    );
}

#[test]
fn every_acknowledged_change_outlives_a_kill_however_often_the_log_has_filled() {
    let mut lab = Lab::with_nodes(1, "--threads 0");
    let spec = Spec::new("t".repeat(100), BlobId::of(b"code").into(), vec![b'1'; 10_000].into());
    lab.write(&format!("lab-1/blobs/{}", BlobId::of(b"code")), "code");
    for ids in [1..=1, 2..=200] {
        lab.kill(1);
        lab.start(1, "--threads 0");
        lab.await_online(1);
        let mut client = RawConnection::client(&lab, 1);
        for id in ids.map(JobId) {
            client
                .ask(Request::Submit(Ticket { id, submitted_ms: 0 }, spec.clone().into()))
                .unwrap();
        }
    }
    lab.kill(1);
    lab.start(1, "--threads 0");
    lab.await_online(1);
    assert_eq!(lab.json("job list")["jobs"].as_array().unwrap().len(), 200);
}

#[test]
fn a_newer_store_is_refused_untouched() {
    let lab = Lab::listing(1);
    lab.write("lab-1/format", "3\n");
    lab.write("lab-1/records.redb", "unknown to this release");
    lab.run(&lab.node_words(1, "")).fails(1, "has format 3");
    assert_eq!(lab.path("lab-1").read_dir().unwrap().count(), 2);
    assert_eq!(
        [lab.read("lab-1/format"), lab.read("lab-1/records.redb")],
        ["3\n", "unknown to this release"]
    );
}

#[test]
#[ignore = "needs a mount namespace"]
fn a_full_disk_refuses_jobs_until_space_is_freed() {
    isolated(|| {
        let mut lab = Lab::listing(1);
        let folder = lab.path("lab-1").display().to_string();
        sh(&format!("mkdir {folder}; mount -t tmpfs -o size=8m none {folder}"));
        lab.start(1, "");
        lab.await_online(1);
        assert!(fs::write(lab.path("lab-1/ballast"), vec![1; 8 << 20]).is_err());
        let submit = "integrate 2x --from 0 --to 3 --detach";
        let mut acknowledged = Vec::new();
        let refused = eventually("the store's free pages to run out", || match lab.run(submit) {
            ended if ended.code == Some(0) => {
                acknowledged.push(ended.stdout);
                None
            }
            refused => Some(refused),
        });
        refused.fails(1, "lab-1 cannot write lab-1/records.redb");
        assert!(lab.run("status").success().stdout.contains("cannot write"));

        fs::remove_file(lab.path("lab-1/ballast")).unwrap();
        acknowledged.push(
            eventually("recovery", || Some(lab.run(submit)).filter(|e| e.code == Some(0))).stdout,
        );
        lab.kill(1);
        lab.start(1, "");
        lab.await_online(1);
        for id in acknowledged {
            assert_eq!(lab.run(&format!("job wait {id}")).success().stdout, "9\n");
        }
        lab.kill(1);
        sh(&format!("umount {folder}"));
    });
}

#[test]
#[ignore = "needs a mount namespace"]
fn an_upload_that_fills_the_disk_halfway_says_so() {
    isolated(|| {
        let mut lab = Lab::listing(1);
        let folder = lab.path("lab-1").display().to_string();
        sh(&format!("mkdir {folder}; mount -t tmpfs -o size=10m none {folder}"));
        lab.start(1, "");
        lab.await_online(1);
        lab.write("a.txt", "a line\n".repeat(1 << 20));
        lab.run("dataset add words a.txt").fails(1, "No space left on device");
        lab.kill(1);
        sh(&format!("umount {folder}"));
    });
}

#[test]
fn a_jobs_blob_is_kept_on_two_nodes() {
    let mut lab = Lab::listing(3);
    let contents: Vec<u8> = (0..1_000_000u32).flat_map(u32::to_le_bytes).collect();
    let blob = BlobId::of(&contents);
    lab.write(&format!("lab-1/blobs/{blob}"), &contents);
    (1..=3).for_each(|n| lab.start(n, ""));
    lab.await_online(3);
    let copies = |lab: &Lab| {
        let copy = |n| fs::read(lab.path(&format!("lab-{n}/blobs/{blob}"))).ok();
        [2, 3].into_iter().filter_map(copy).inspect(|copy| assert!(*copy == contents)).count()
    };

    let spec = Spec::new("a job with a blob".to_owned(), blob.into(), Payload::default());
    let submit = Request::Submit(Ticket { id: JobId(1), submitted_ms: 0 }, spec.into());
    RawConnection::client(&lab, 2).ask(submit).unwrap();
    assert!(copies(&lab) >= 1);
    lab.kill(1);
    eventually("the lost copy to be replaced", || (copies(&lab) == 2).then_some(()));
}

/// The fixture is a folder that format 1 wrote. It is never made again: every release must open it.
#[test]
fn a_folder_of_format_1_opens_whole() {
    let mut lab = Lab::listing(1);
    let module = unpack(include_bytes!("fixtures/format-1/primes.wasm.gz"));
    lab.write(&format!("lab-1/blobs/{}", BlobId::of(&module)), module);
    lab.write("lab-1/records.redb", unpack(include_bytes!("fixtures/format-1/records.redb.gz")));
    lab.write("lab-1/format", "1\n");
    lab.start(1, "");
    assert_eq!(lab.await_online(1)["peers"].as_array().unwrap().len(), 1);

    assert_eq!(lab.json("job wait f65a")["result"], 78_498, "it was running");
    let jobs = lab.json("job list");
    let states: Vec<_> = jobs["jobs"].as_array().unwrap().iter().map(|job| &job["state"]).collect();
    assert_eq!(states, ["done", "failed", "done", "cancelled", "done"]);
    assert_eq!(lab.json("job wait 1009")["result"], 168);
    assert_eq!(lab.run("job log 1009").success().stdout, "[compute /] 168 primes from 0 to 1000\n");
    lab.run("job wait 698f").fails(1, "the input must be like");
    assert_eq!(lab.json("job wait 7385 --output tasks.csv")["value"], 16.0);
    assert!(lab.read("tasks.csv").ends_with("3,3,4,7,lab-1\n"));
    assert_eq!(lab.json("job show 076e")["tasks"], 7);
    assert_eq!(lab.json(r#"run primes --input {"from":0,"to":100}"#)["result"], 25);
    assert_eq!(lab.json("link")["host"], "Physics");
}

/// In this folder of format 1, a token has registered `square`, two of a sweep's three rows have
/// failed, and a volunteer has computed an integral's 256 tasks, of which the node checked 55.
#[test]
#[ignore = "needs curl"]
fn a_folder_of_format_1_keeps_its_token_and_takes_its_volunteers_for_strangers() {
    let mut lab = Lab::listing(1);
    lab.write("lab-1/records.redb", unpack(include_bytes!("fixtures/format-1/volunteers.redb.gz")));
    lab.write("lab-1/format", "1\n");
    lab.start(1, "");
    lab.await_online(1);
    // What the conversion has done must be on the disk.
    lab.kill(1);
    assert_eq!(lab.read("lab-1/format"), "2\n");
    lab.start(1, "");
    lab.await_online(1);

    let [sweep, integral] = ["d3af", "7961"].map(|id| lab.json(&format!("job show {id}")));
    assert_eq!(json!([sweep["state"], sweep["failed_rows"]]), json!(["failed", 2]));
    assert_eq!(integral["value"], 9.0);
    assert!((256 - 55..=256).contains(&integral["unconfirmed"].as_u64().unwrap()));
    let peers = lab.json("trust list")["peers"].clone();
    let volunteer = peers.as_array().unwrap().iter().find(|peer| peer["kind"] == "volunteer");
    assert_eq!(volunteer.unwrap()["admitted"], false);

    let token = "tg_cb30dc8cc1f13c009130ac42604928be6eda6066".to_owned();
    let user = User { url: lab.url(1), token, options: Vec::new() };
    user.post("/prototypes?name=square", "export const compute = n => n * n;").json(201);
    user.post("/prototypes?name=square", "export const compute = n => n + 1;")
        .fails(403, "belongs");
    let job = user.start("/jobs", json!({ "prototype": "square", "input": 7 }));
    assert_eq!(user.await_result(&job).json(200), 49);
}

#[test]
fn an_experiment_of_format_1_is_verified_and_cloned() {
    let lab = Lab::empty();
    lab.write("e.tar", unpack(include_bytes!("fixtures/format-1/experiment.tar.gz")));
    let signer = "7cd8472a10ae557f57f8c6ec0e3ed7a60f794de15dfb4e8844c88c4acd780987";
    assert_eq!(lab.json(&format!("experiment verify e.tar --signer {signer}"))["verified"], true);
    lab.run("experiment clone e.tar copy").success();
    assert_eq!(lab.read("copy/data/texts/a.txt"), "to be or\nnot to be\n");
    assert_eq!(lab.read("copy/result.json").trim(), r#"{"be":2,"not":1,"or":1,"to":2}"#);
}

/// The fixture has a sweep that is done, and one whose second row waits unless `GO` is set.
#[test]
fn sweeps_of_format_1_give_their_files_and_go_on() {
    let mut lab = Lab::listing(1);
    let folder = unpack(include_bytes!("fixtures/format-1/sweeps.tar.gz"));
    tar::Archive::new(&folder[..]).unpack(lab.path("lab-1")).unwrap();
    lab.start_through("env GO=1", 1, "--allow-programs");
    lab.await_online(1);

    let row = &lab.json("job wait 007f")["rows"][1];
    assert_eq!(row["stdout"], (1..=500).map(|n| format!("{n}\n")).collect::<String>());
    assert_eq!(row["stderr"], "warning\n");
    assert_eq!(lab.read("sweep-007fd07b0502f985/2/out"), "2\n");
    assert_eq!(lab.json("job wait f8cb")["rows"][0]["stdout"], "1\n");
    assert_eq!(lab.read("sweep-f8cb6de72c6e80c0/2/out"), "2\n");
}

/// The fixture's C prototype has two equal children, and gives the seeds of all four calls.
#[test]
fn an_experiment_of_format_1_keeps_its_seeds() {
    let lab = Lab::with_nodes(1, "");
    lab.write("e.tar", unpack(include_bytes!("fixtures/format-1/seeds.tar.gz")));
    let job = lab.json("experiment verify e.tar")["job"].as_str().unwrap().to_owned();
    let id = lab.run(&format!("experiment publish {job}")).success().stdout;
    assert_eq!(lab.json(&format!("experiment verify {id}"))["verified"], true);

    lab.run("experiment clone e.tar copy").success();
    let old: Vec<String> = serde_json::from_str(&lab.read("copy/result.json")).unwrap();
    assert_eq!(lab.json(&format!("prototype test --job {job} --task /1"))["result"], old[2]);
    let new = &lab.json("run copy/prototype.wasm --input 1")["result"];
    assert!(old[1] == old[2] && new[1] != new[2]);
}

fn unpack(packed: &[u8]) -> Vec<u8> {
    let mut bytes = Vec::new();
    flate2::read::GzDecoder::new(packed).read_to_end(&mut bytes).unwrap();
    bytes
}
