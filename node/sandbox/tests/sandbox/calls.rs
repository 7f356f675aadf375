//! A call follows the ABI.

use taskgrove_protocol::limits::{WASM_LINE_BYTES, WASM_TABLE_ELEMENTS};
use taskgrove_sandbox::{Call, Stop, Trap};
use taskgrove_sdk::Function;

use crate::fixture::*;

fn run_on(host: Recorder, body: &str, request: &[u8]) -> (Recorder, Vec<u8>) {
    let (host, reply) = load(&prototype("", body)).call(compute(request), host, &Stop::default());
    (host, reply.unwrap())
}

#[test]
fn a_function_gets_its_request_and_seed() {
    let module = load(&prototype("", "(i64.store (local.get $at) (local.get $seed))"));
    for function in FUNCTIONS {
        let call = Call { function, seed: u64::MAX - 1, ..compute(b"12345678!") };
        assert_eq!(run(&module, call).unwrap(), b"\xfe\xff\xff\xff\xff\xff\xff\xff!");
    }
}

#[test]
fn nothing_is_left_of_an_earlier_call() {
    let module = load(&prototype(
        r#"(global $g (mut i32) (i32.const 0)) (data (i32.const 0) "a")"#,
        "(i32.store8 (i32.const 1024) (i32.load8_u (i32.const 0)))
        (i32.store8 (i32.const 1025) (global.get $g))
        (i32.store8 (i32.const 1026) (memory.grow (i32.const 1)))
        (i32.store8 (i32.const 1027) (i32.load8_u (i32.const 60000)))
        (i32.store8 (i32.const 1028) (i32.load8_u (i32.const 70000)))
        (global.set $g (i32.const 9))
        (memory.fill (i32.const 0) (i32.const 9) (i32.const 1024))
        (memory.fill (i32.const 2048) (i32.const 9) (i32.const 100000))",
    ));
    for _ in 0..3 {
        assert_eq!(run(&module, compute(b".....")).unwrap(), b"a\0\x01\0\0");
    }
}

#[test]
fn initializing_comes_before_the_script_and_the_script_before_the_function() {
    let module = load(&prototype(
        r#"(data (i32.const 0) "initialize")
        (func (export "_initialize") (call $log (i32.const 0) (i32.const 10)))
        (func (export "taskgrove_v1_script") (param i32 i32) (call $log (local.get 0) (local.get 1)))"#,
        "(call $log (local.get $at) (local.get $length))",
    ));
    let call = Call { script: Some(b"script"), ..compute(b"request") };
    let (host, _) = module.call(call, Recorder::default(), &Stop::default());
    assert_eq!(host.lines, ["initialize", "script", "request"]);
}

#[test]
fn only_divide_and_validate_may_be_left_out() {
    let module = load(&minimal(""));
    let call = |function| Call { function, ..compute(b"") };
    assert_eq!(run(&module, call(Function::Divide)), Ok(vec![0]));
    assert_eq!(run(&module, call(Function::Validate)), Ok(vec![0]));
    assert_eq!(run(&module, call(Function::Merge)), Err(Trap::MissingExport("taskgrove_v1_merge")));
    let scripted = Call { script: Some(b""), ..compute(b"") };
    assert_eq!(run(&module, scripted), Err(Trap::MissingExport("taskgrove_v1_script")));
}

#[test]
fn logs_and_progress_reach_the_host() {
    let body = "(call $log (local.get $at) (local.get $length)) (call $progress (f64.const 0.5))
        (drop (memory.grow (i32.const 15))) (call $log (i32.const 65536) (i32.const 900000))";
    let (host, _) = run_on(Recorder::default(), body, b"caf\xff");
    assert_eq!(host.lines[0], "caf\u{fffd}");
    assert_eq!(host.lines[1].len(), WASM_LINE_BYTES);
    assert_eq!(host.fractions, [0.5]);
}

#[test]
fn a_checkpoint_is_loaded_as_far_as_it_fits() {
    let save = "(call $save (local.get $at) (local.get $length))";
    let load = "(i32.store8 (local.get $at) (call $load (i32.const 1025) (i32.const 3)))";
    let (host, reply) = run_on(Recorder::default(), load, b".....");
    assert_eq!(reply, b"\xff....");
    let (host, _) = run_on(host, save, b"halfway");
    assert_eq!(run_on(host, load, b".....").1, b"\x07hal.");
}

#[test]
fn a_blob_is_read_by_the_name_that_writing_it_gave() {
    let body = "(call $write (local.get $at) (local.get $length) (i32.const 0))
        (i64.store8 (local.get $at)
            (call $read (i32.const 0) (i64.const 4) (i32.const 1025) (i32.const 2)))";
    let (host, reply) = run_on(Recorder::default(), body, b"abcdefg");
    assert_eq!(host.blobs, [b"abcdefg"]);
    assert_eq!(reply, b"\x07efdefg");
}

#[test]
fn a_refusal_of_memory_may_be_survived() {
    let body = "(i32.store8 (local.get $at) (memory.grow (i32.const 256)))
        (i32.store8 (i32.const 1025) (memory.grow (i32.const 255)))";
    assert_eq!(run_on(Recorder::default(), body, b"..").1, [0xff, 1]);
}

#[test]
fn a_table_grows_only_to_its_limit() {
    let grow = |by| format!("(table.grow (ref.null func) (i32.const {by}))");
    let (all, more) = (grow(WASM_TABLE_ELEMENTS), grow(1));
    let body = format!("(i32.store8 (i32.const 1024) {all}) (i32.store8 (i32.const 1025) {more})");
    let module = load(&prototype("(table 0 funcref)", &body));
    assert_eq!(run(&module, compute(b"..")).unwrap(), [0, 0xff]);
}

/// The sandbox cuts these into pieces, which must not show.
#[test]
fn long_fills_and_overlapping_copies_are_exact() {
    let data: Vec<u8> = (0..4 * MIB).map(|index| (index % 251) as u8).collect();
    let check = |operation, [target, source, length]: [usize; 3], expected: &[u8]| {
        let body = format!(
            "({operation} (i32.const {}) (i32.const {source}) (i32.const {length}))",
            target + 1024
        );
        let grow = r#"(func (export "_initialize") (drop (memory.grow (i32.const 64))))"#;
        let reply = run(&load(&prototype(grow, &body)), compute(&data)).unwrap();
        assert!(reply == expected, "{body}");
    };
    for length in [MIB as usize + 1, 2 * MIB as usize, 3_500_000] {
        for (target, source) in [(5, 300), (300, 5)] {
            let mut expected = data.clone();
            expected.copy_within(source..source + length, target);
            check("memory.copy", [target, source + 1024, length], &expected);
        }
        let mut expected = data.clone();
        expected[9..9 + length].fill(7);
        check("memory.fill", [9, 7, length], &expected);
    }
}

#[test]
fn a_long_data_segment_is_in_place_and_its_neighbours_are_zero() {
    let text = "x".repeat(20_000);
    let data = format!(r#"(data (i32.const 5000) "{text}")"#);
    let module =
        load(&prototype(&data, "(return (call $reply (i32.const 4999) (i32.const 20002)))"));
    assert_eq!(run(&module, compute(b"")).unwrap(), format!("\0{text}\0").as_bytes());
}
