//! The HTTP API's routes, each with its status codes.

use std::io::{Read, Write};
use std::net::TcpStream;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::{HTTP_CONNECTIONS, OPEN_FILES};

use crate::lab::{CRAWL, LONG, Lab, Reply, User, endless, eventually};

const PRIMES: &str = include_str!("../prototypes/starters/javascript/prototype.js");

fn names(reply: &Reply) -> Vec<String> {
    let prototypes = reply.json(200)["prototypes"].as_array().cloned().unwrap();
    prototypes.iter().map(|prototype| prototype["name"].as_str().unwrap().to_owned()).collect()
}

#[test]
#[ignore = "needs curl"]
fn prototypes_are_registered_listed_and_run_at_any_node() {
    let lab = Lab::with_nodes(2, "");
    let user = lab.user(1, "a");
    let first = user.post("/prototypes?name=primes", format!("\u{feff}{PRIMES}")).json(201);
    assert_eq!(first["hash"], BlobId::of(PRIMES.as_bytes()).to_string());
    let other = user.at(lab.url(2));
    assert_eq!(other.get("/prototypes/primes").json(200), first);
    assert_eq!(
        names(&other.get("/prototypes")),
        ["determinant", "integral", "pi", "primes", "wordcount"]
    );
    assert_eq!(names(&other.get("/prototypes?sort=-name&skip=2&limit=2")), ["pi", "integral"]);
    let job = other.start(
        "/jobs",
        json!({ "prototype": "primes", "input": { "from": 0, "to": 1000 }, "replicas": 2 }),
    );
    assert_eq!(user.await_result(&job).json(200), 168);
    assert_eq!(user.get(&job).json(200)["peers"].as_array().unwrap().len(), 2);
    assert_eq!(
        user.get(&format!("{job}/log")).json(200)["calls"][0]["log"],
        "168 primes from 0 to 1000\n"
    );

    let module = include_bytes!("../node/assets/determinant.wasm");
    assert_eq!(user.post("/prototypes?name=det", module).json(201)["kind"], "wasm");
    let validating = "export const compute = (x) => x, validate = () => { throw 1; };";
    user.post("/prototypes?name=validating", validating).json(201);
    user.post("/prototypes?name=bad", &module[..1000]).fails(400, "truncated");
    user.post("/prototypes?name=bad", "export function compute( {").fails(400, "SyntaxError");
    user.post("/prototypes?name=bad", "export const x = 1;").fails(400, "named compute");
    user.post("/prototypes?name=pi", PRIMES).fails(400, "built in");
    user.post("/prototypes", PRIMES).fails(400, "name");
    user.get("/prototypes?sort=colour").fails(400, "colour");
    user.get("/prototypes/bad").fails(404, "no prototype");
}

#[test]
#[ignore = "needs curl"]
fn checking_a_script_leaves_no_thread_behind() {
    let lab = Lab::with_nodes(1, "");
    let user = lab.user(1, "a");
    let threads = || std::fs::read_dir(format!("/proc/{}/task", lab.node(1).id())).unwrap().count();
    user.post("/prototypes?name=x", "for (;;);").fails(400, "time");
    let before = threads();
    (0..40).for_each(|_| _ = user.post("/prototypes?name=x", PRIMES).json(201));
    eventually("the threads to end", || (threads() < before + 20).then_some(()));
}

#[test]
#[ignore = "needs curl"]
fn more_clients_than_places_take_turns() {
    let lab = Lab::with_nodes(1, "");
    let token = lab.user(1, "a").token;
    let request = format!("GET /api/v1/jobs HTTP/1.1\r\nAuthorization: Bearer {token}\r\n\r\n");
    let ask = |_| {
        let (mut stream, mut head) = (TcpStream::connect(lab.address(1)).unwrap(), [0; 1024]);
        stream.write_all(request.as_bytes()).unwrap();
        let length = stream.read(&mut head).unwrap();
        (stream, String::from_utf8_lossy(&head[..length]).contains("connection: close"))
    };
    taskgrove_machine::platform::allow_open_files(OPEN_FILES);
    // Each stream is held, so that it keeps its place.
    let clients: Vec<_> = (0..HTTP_CONNECTIONS + 50).map(ask).collect();
    let kept = clients.iter().filter(|(_, is_closed)| !is_closed).count();
    assert!((1..HTTP_CONNECTIONS).contains(&kept), "{kept}");
}

#[test]
#[ignore = "needs curl"]
fn an_input_that_is_too_deep_to_show_is_left_out() {
    let lab = Lab::with_nodes(1, "");
    let (user, input) = (lab.user(1, "a"), "[".repeat(200) + &"]".repeat(200));
    user.post("/jobs", format!(r#"{{"prototype": "pi", "input": {input}}}"#)).json(201);
    assert!(lab.await_job("its failure", |job| job["state"] == "failed")["input"].is_null());
}

#[test]
#[ignore = "needs curl"]
fn a_job_runs_until_it_is_cancelled_and_stays_until_it_is_deleted() {
    let lab = Lab::with_nodes(1, CRAWL);
    let user = lab.user(1, "a --max-jobs 1");
    let job = user.start("/jobs", endless());
    assert_eq!(user.get(&format!("{job}/result")).text(204), "");
    user.delete(&job).fails(409, "still running");
    let over = user.post("/jobs", endless().to_string());
    over.fails(429, "may run 1 at once");
    assert!(over.head.contains("retry-after"));
    assert_eq!(user.get("/jobs").json(200)["jobs"][0]["owner"], "a");
    assert_eq!(user.post(&format!("{job}/cancel"), "").json(200)["state"], "cancelled");
    user.await_result(&job).fails(409, "cancelled");
    user.delete(&job).text(204);
    user.get(&job).fails(404, "no job");
    user.delete(&job).fails(404, "no job");

    let job = user.start("/jobs", json!({ "prototype": "determinant", "input": [[1, 2]] }));
    assert_eq!(user.await_result(&job).fails(409, "square")["failure"]["function"], "divide");
}

#[test]
#[ignore = "needs curl"]
fn a_bad_request_is_told_why() {
    let lab = Lab::with_nodes(1, "");
    let user = lab.user(1, "a");
    let scheduled = |how| json!({"prototype": "pi", "input": 1, "scheduling": how}).to_string();
    for (route, body, status, text) in [
        ("/jobs", "{", 400, "EOF"),
        ("/jobs", r#"{"prototype": "pi"}"#, 400, "missing field `input`"),
        ("/jobs", r#"{"prototype": "pi", "input": 1, "replica": 2}"#, 400, "`replica`"),
        ("/jobs", r#"{"prototype": "pi", "input": 1, "replicas": 0}"#, 400, "from 1 to 31"),
        ("/jobs", r#"{"prototype": "pi", "input": 1, "timeout": -1}"#, 400, "positive"),
        ("/jobs", &scheduled(json!({"policy": "best"})), 400, "round-robin"),
        ("/jobs", &scheduled(json!({"budget": -1})), 400, "budget: expected an amount"),
        ("/jobs", &scheduled(json!({"order": "newest"})), 400, "fair or oldest"),
        ("/jobs", r#"{"prototype": "/etc/passwd", "input": 1}"#, 404, "no prototype"),
        ("/jobs", &" ".repeat(17 << 20), 413, "16 MiB"),
        ("/integrals", r#"{"formula": "1/2x", "from": 0, "to": 1}"#, 400, "two ways"),
        ("/integrals", r#"{"formula": "x", "from": 0}"#, 400, "from and to"),
        ("/integrals", r#"{"formula": "x", "from": 0, "to": 1, "depth": 99}"#, 400, "depth"),
        ("/integrals", r#"{"formula": "x", "from": 0, "to": 1, "max_evaluations": 0}"#, 400, "1e3"),
        ("/integrals", &" ".repeat(70_000), 413, "64 KiB"),
        ("/prototypes?name=x", &" ".repeat(33 << 20), 413, "32 MiB"),
        ("/cluster", "", 405, "other methods"),
        ("/nowhere", "", 404, "no such route"),
    ] {
        user.post(route, body).fails(status, text);
    }
    user.get("/jobs/12").fails(404, "16 hexadecimal digits");
    user.with("-H", "Content-Length: 2000000000").post("/blobs", "").fails(413, "1024 MiB");
}

#[test]
#[ignore = "needs curl"]
fn an_idempotency_key_makes_one_job_even_under_a_new_master() {
    let mut lab = Lab::with_nodes(2, CRAWL);
    let (master, key) = (lab.master(), "Idempotency-Key: one");
    let [user, other] = ["a", "b"].map(|name| lab.user(3 - master, name).with("-H", key));
    let job = user.at(lab.url(master)).start("/jobs", endless());
    lab.kill(master);
    assert_eq!(user.start("/jobs", endless()), job);
    assert_eq!(user.get("/jobs").json(200)["jobs"].as_array().unwrap().len(), 1);
    user.post("/jobs", r#"{"prototype": "pi", "input": {"samples": 1}}"#).fails(422, "another job");
    assert_ne!(other.start("/jobs", endless()), job);
}

#[test]
#[ignore = "needs curl"]
fn an_integral_reports_its_progress_and_has_the_commands_bits() {
    let lab = Lab::with_nodes(1, "--cpu 30");
    let user = lab.user(1, "a");
    let formula = "sin(x)*exp(-x/50)+ln(x)/x";
    let integral = json!({
        "formula": formula, "from": 1, "to": "10^2", "depth": 27, "tasks": 4096, "plot": true,
    });
    let job = user.start("/integrals", integral);
    let events = user.get(&format!("{job}/events"));
    assert!(events.head.contains("text/event-stream"));
    let text = events.text(200);
    let mut names: Vec<_> = text.lines().filter_map(|line| line.strip_prefix("event: ")).collect();
    names.retain(|&name| name != "progress");
    assert!(names == ["done"] && text.contains(r#""tasks":4096"#), "{text}");
    assert_eq!(
        user.await_result(&job).json(200)["bits"],
        lab.json(&format!("{LONG} --local"))["bits"]
    );
    assert!(user.get(&format!("{job}/plot")).text(200).starts_with("<svg"));
}

#[test]
#[ignore = "needs curl"]
fn a_blob_is_for_whoever_uploaded_it_or_whose_job_made_it() {
    let lab = Lab::with_nodes(4, "");
    let [user, other] = ["a", "b"].map(|name| lab.user(1, name));
    let bytes: Vec<_> = (0..3_000_000u32).map(|n| (n % 251) as u8).collect();
    let name = user.post("/blobs", &bytes).json(201)["name"].as_str().unwrap().to_owned();
    assert_eq!(name, BlobId::of(&bytes).to_string());
    let reverse =
        "export const compute = (n) => taskgrove.writeBlob(taskgrove.readBlob(n).reverse());";
    user.post("/prototypes?name=reverse", reverse).json(201);
    let job = json!({ "prototype": "reverse", "input": name });
    let made = user.await_result(&user.start("/jobs", job.clone())).json(200);
    let reversed: Vec<_> = bytes.iter().rev().copied().collect();
    for (name, bytes) in [(&*name, bytes), (made.as_str().unwrap(), reversed)] {
        for node in (1..=4).map(|n| user.at(lab.url(n))) {
            assert!(node.get(&format!("/blobs/{name}")).body == bytes);
        }
        other.get(&format!("/blobs/{name}")).fails(404, "none of your");
    }
    other.await_result(&other.start("/jobs", job)).fails(409, "blob");
}

#[test]
#[ignore = "needs curl"]
fn monitors_and_the_document_need_no_token() {
    let lab = Lab::with_nodes(2, "--no-volunteers");
    lab.run("integrate x --from 0 --to 1 --depth 9 --tasks 7").success();
    let anyone = User { token: String::new(), ..lab.user(2, "a") };
    assert_eq!(anyone.get("/../../healthz").text(200), "ok\n");
    let metrics = eventually("the tasks to count", || {
        Some(anyone.get("/../../metrics").text(200))
            .filter(|text| text.contains("taskgrove_tasks_total 7\n"))
    });
    assert!(metrics.contains("taskgrove_peers{role=\"standby\"} 1\n") && !metrics.contains("lab-"));
    assert_eq!(anyone.get("/../../").status, 404, "there is no join page");
    let document = anyone.get("/openapi.json").text(200);
    let schemas = &serde_json::from_str::<Value>(&document).unwrap()["components"]["schemas"];
    for rest in document.split("#/components/schemas/").skip(1) {
        let name = rest.split('"').next().unwrap();
        assert!(schemas[name].is_object(), "{name} is not defined");
    }
}

#[test]
fn a_flood_of_bad_requests_costs_neither_the_master_nor_its_job() {
    const REQUESTS: [&[u8]; 4] = [
        b"POST /api/v1/jobs HTTP/1.1\r\nAuthorization: Bearer x\r\nContent-Length: 1\r\n\r\n{",
        b"POST /api/v1/sessions HTTP/1.1\r\nAuthorization: Bearer x\r\n\r\n",
        b"GET /metrics HTTP/1.1\r\n\r\n",
        b"\x16\x03\x01 not HTTP\r\n\r\n",
    ];
    let lab = Lab::with_nodes(2, "--cpu 20");
    let (before, mut command) = (lab.json("status"), lab.spawn(&format!("{LONG} --json")));
    let (master, sent) = (lab.address(lab.master()), AtomicUsize::new(0));
    let flood = || {
        while let turn @ ..8000 = sent.fetch_add(1, Ordering::Relaxed) {
            let (mut stream, mut answer) = (TcpStream::connect(master).unwrap(), Vec::new());
            stream.write_all(REQUESTS[turn % 4]).unwrap();
            stream.read_to_end(&mut answer).unwrap();
            assert_eq!(&answer[9..12], [b"401", b"401", b"200", b"400"][turn % 4]);
        }
    };
    std::thread::scope(|scope| (0..64).for_each(|_| _ = scope.spawn(flood)));
    lab.check_long(&command.finish().json());
    assert_eq!(lab.json("status")["term"], before["term"]);
}
