//! Past each limit there is a clear refusal, which needs far less memory than the input would.

use std::fs::File;
use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use crate::lab::{Lab, Process};

use taskgrove_protocol::limits::{HTTP_CONNECTIONS, OPEN_FILES};

/// The allocator and each thread reserve address space that they never touch.
const CAPPED: &str = "prlimit --data=3000000000";

#[track_caller]
fn check(lab: &Lab, words: &str, code: i32, text: &str) {
    Process::spawn(lab.command(CAPPED, &format!("{words} --threads 2"))).finish().fails(code, text);
}

#[test]
fn a_vast_file_is_refused_unread() {
    let lab = Lab::empty();
    for (words, name, text) in [
        ("peers", "IP.list", "up to 4096 machines"),
        ("integrate k --from 0 --to 1 --each", "a.csv", "limit of 3 MiB"),
        ("run pi --input-file", "a.json", "limit of 1024 MiB"),
        ("run --input 0", "a.wasm", "limit of 32 MiB"),
        ("run --input 0", "a.js", "limit of 32 MiB"),
        ("run", "a.toml", "limit of 1 MiB"),
        ("sim run", "a.yaml", "limit of 8 MiB"),
        ("run wordcount --data", "a.txt", "more than 16000 chunks"),
    ] {
        File::create(lab.path(name)).unwrap().set_len(200 << 30).unwrap();
        check(&lab, &format!("{words} {name}"), 2, text);
    }
}

#[test]
fn one_too_many_is_refused() {
    let lab = Lab::empty();
    let many = |count, each: fn(usize) -> String| (0..count).map(each).collect::<String>();
    lab.write("many.txt", many(4097, |n| format!("host-{n}\n")));
    lab.write("rows.csv", format!("k\n{}", "1\n".repeat(10_001)));
    lab.write("steps.toml", many(257, |n| format!("[[step]]\nname = 's{n}'\nrun = 'pi'\n")));
    let integrate = |words: &str| format!("integrate {words} --from 0 --to 1");
    for (words, text) in [
        ("peers many.txt".to_owned(), "up to 4096 machines"),
        (integrate(&format!("{}x", "x+".repeat(2048))), "4096 characters"),
        (integrate(&format!("{}x{}", "(".repeat(65), ")".repeat(65))), "64 levels"),
        (integrate("x --depth 51"), "0 to 50"),
        (
            integrate(&format!("x --breaks 0.5{}", many(128, |n| format!(",0.1{n:03}")))),
            "128 breaks",
        ),
        (integrate("x --depth 30 --tasks 100001 --output o"), "at most 100000 tasks"),
        (integrate("k*x --each rows.csv"), "more than 10000 rows"),
        (integrate("x --replicas 32"), "1 to 31"),
        (format!("integrate 1 {}", many(17, |n| format!("--over a{n}=0..1 "))), "16 variables"),
        ("run steps.toml".to_owned(), "1 to 256 steps"),
        ("run wordcount --data rows.csv --partitions 1025".to_owned(), "1..=1024"),
        ("run pi --vary a=1..99999999999".to_owned(), "more than 1000000 values"),
        ("run pi --vary a=1..9999 --vary b=1..9999 --vary c=1..9999".to_owned(), "10000 rows"),
        ("sim generate --workers 99999999".to_owned(), "the limit is 4094"),
    ] {
        check(&lab, &words, 2, text);
    }
}

#[test]
fn a_tree_that_outgrows_its_limits_fails_its_job() {
    let lab = Lab::empty();
    for (divide, text) in [
        ("n ? null : Array(65537).fill(1)", "more than 65536 children"),
        ("n ? null : Array(100).fill('x'.repeat(60000))", "the limit is 4194304"),
        ("[n + 1]", "over 256 levels"),
    ] {
        lab.write("tree.js", format!("export const divide = (n) => {divide}, compute = () => 1"));
        check(&lab, "run tree.js --input 0", 1, text);
    }
}

#[test]
fn idle_and_stalled_connections_lock_no_client_out() {
    let lab = Lab::with_nodes(1, "");
    taskgrove_machine::platform::allow_open_files(OPEN_FILES);
    let connect = |request: &str| {
        let mut connection = TcpStream::connect(lab.address(1)).unwrap();
        connection.write_all(request.as_bytes()).unwrap();
        connection
    };
    let stalled = (0..HTTP_CONNECTIONS + 50).map(|n| connect(["", "GET / HT"][n % 2]));
    let mut stalled: Vec<_> = stalled.collect();
    let mut answer = String::new();
    connect("GET / HTTP/1.1\r\nHost: lab\r\n\r\n").read_to_string(&mut answer).unwrap();
    assert!(answer.starts_with("HTTP/1.1 200"), "{answer}");

    // The answer did not have to wait for the others to time out.
    let latest = stalled.last_mut().unwrap();
    latest.set_nonblocking(true).unwrap();
    assert_eq!(latest.read(&mut [0]).unwrap_err().kind(), ErrorKind::WouldBlock);
}

#[test]
fn a_limit_on_address_space_is_named() {
    let lab = Lab::empty();
    let command = lab.command("prlimit --as=4000000000", r#"run pi --local --input {"samples":9}"#);
    Process::spawn(command).finish().fails(1, "without `ulimit -v`");
}
