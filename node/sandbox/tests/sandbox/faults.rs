//! A prototype that goes wrong ends in a clear error, and the next call runs normally.

use std::thread;

use taskgrove_sandbox::{Call, Trap};

use crate::fixture::*;

/// The trap of `body`, which is the same in all three functions and harms no later call.
#[track_caller]
fn trap_of(items: &str, body: &str) -> Trap {
    let module = load(&prototype(items, body));
    let [divide, compute, merge] = FUNCTIONS.map(|function| {
        let trap = run(&module, Call { function, ..compute(b"fail") }).unwrap_err();
        assert_echoes(&module);
        trap
    });
    assert_eq!((&divide, &merge), (&compute, &compute));
    compute
}

#[track_caller]
fn check_crash(body: &str, expected: &str) {
    let trap = trap_of("", body);
    assert!(matches!(&trap, Trap::Crashed(text) if text.contains(expected)), "{body}: {trap}");
}

#[test]
fn a_memory_bomb_runs_out_of_memory() {
    let bomb =
        "(loop (i32.store (i32.shl (memory.grow (i32.const 1)) (i32.const 16)) (i32.const 1))
        (br 0))";
    assert_eq!(trap_of("", bomb), Trap::OutOfMemory);
    assert_eq!(trap_of("", "(drop (memory.grow (i32.const -1))) unreachable"), Trap::OutOfMemory);
}

#[test]
fn a_module_or_request_that_does_not_fit_is_out_of_memory() {
    let module = load(&prototype("", ""));
    assert_eq!(run(&module, Call { memory_bytes: 1000, ..compute(b"") }), Err(Trap::OutOfMemory));
    assert_eq!(run(&module, compute(&vec![0; MIB as usize])), Err(Trap::OutOfMemory));
    assert_echoes(&module);
}

#[test]
fn a_failed_malloc_is_out_of_memory() {
    let alloc = r#"(func (export "taskgrove_v1_alloc") (param i32) (result i32)
        (drop (memory.grow (i32.const 1000))) (i32.const 0))"#;
    let module = load(&wasm(&format!("{MEMORY} {alloc} {COMPUTE}")));
    assert_eq!(run(&module, compute(b"request")), Err(Trap::OutOfMemory));
}

#[test]
fn deep_recursion_overflows_the_stack() {
    assert_eq!(trap_of("(func $f (call $f))", "(call $f)"), Trap::StackOverflow);
    let logging = "(func $f (call $log (i32.const 0) (i32.const 0)) (call $f))";
    assert_eq!(trap_of(logging, "(call $f)"), Trap::StackOverflow);
}

/// Wasmer needs some stack to report a trap, and must not overflow it while it holds a lock.
#[test]
fn a_crash_on_a_nearly_full_stack_hinders_no_other_thread() {
    // Many values that live across the call make the frames large, and so the backtraces short.
    let keep = (0..64).map(|at| format!("(v128.load (i32.const {at}))")).collect::<String>();
    let spend = "(i8x16.add)".repeat(64);
    let dive = format!(
        "(func $dive (param $depth i32) (result v128)
            (if (i32.eqz (local.get $depth)) (then unreachable))
            {keep} (call $dive (i32.sub (local.get $depth) (i32.const 1))) {spend})"
    );
    let module = load(&prototype(&dive, "(drop (call $dive (i32.load (local.get $at))))"));
    let overflows =
        |depth: &u32| run(&module, compute(&depth.to_le_bytes())) == Err(Trap::StackOverflow);
    let depths: Vec<u32> = (0..60_000).collect();
    let deepest = depths.partition_point(|depth| !overflows(depth)) as u32;
    assert!(!(deepest - 20..deepest).any(|depth| overflows(&depth)));
    assert!(!thread::scope(|scope| scope.spawn(|| overflows(&0)).join().unwrap()));
}

#[test]
fn a_huge_reply_is_refused_unread() {
    assert_eq!(trap_of("", "(return (i64.const 0xffffffff))"), Trap::ReplyTooLarge(0xffff_ffff));
    let module = load(&prototype("", ""));
    let limited = |reply_bytes| run(&module, Call { reply_bytes, ..compute(b"echo") });
    assert_eq!(limited(3), Err(Trap::ReplyTooLarge(4)));
    assert_eq!(limited(4).unwrap(), b"echo");
}

#[test]
fn a_crash_names_its_cause_and_its_functions() {
    assert_eq!(
        trap_of("(func $inner unreachable) (func $outer (call $inner))", "(call $outer)")
            .to_string(),
        "the prototype crashed: it reached `unreachable`, as a panic or an abort does\
         \n    in inner\n    in outer\n    in main"
    );
    check_crash("(drop (i32.div_u (i32.const 1) (local.get $i)))", "divide by zero");
}

#[test]
fn wild_pointers_crash_only_the_call() {
    check_crash("(i32.store (i32.const 65533) (i32.const 1))", "out of bounds");
    check_crash("(memory.fill (i32.const 9) (i32.const 0) (i32.const -1))", "out of bounds");
    check_crash("(memory.copy (i32.const -9) (i32.const 0) (i32.const 2000000))", "out of bounds");
    check_crash("(return (call $reply (i32.const -1) (i32.const 2)))", "the reply lies outside");
}

#[test]
fn wild_pointers_given_to_an_import_name_it() {
    for (at, length) in [(65_535, 2), (-1, 2), (0, -1)] {
        let wild = format!("(i32.const {at}) (i32.const {length})");
        check_crash(&format!("(call $log {wild})"), "text of `log`");
        check_crash(&format!("(call $save {wild})"), "data of `checkpoint_save`");
        check_crash(&format!("(drop (call $load {wild}))"), "buffer of `checkpoint_load`");
        check_crash(&format!("(call $write {wild} (i32.const 0))"), "data of `blob_write`");
        let read = format!("(drop (call $read (i32.const 0) (i64.const 0) {wild}))");
        check_crash(&read, "buffer of `blob_read`");
    }
    let (name, empty) = ("(i32.const 65500)", "(i32.const 0) (i32.const 0)");
    check_crash(&format!("(call $write {empty} {name})"), "name of `blob_write`");
    check_crash(
        &format!("(drop (call $read {name} (i64.const 0) {empty}))"),
        "name of `blob_read`",
    );
}

#[test]
fn the_host_may_halt_a_call() {
    let unknown = "(drop (call $read (i32.const 0) (i64.const 0) (i32.const 0) (i32.const 0)))";
    assert_eq!(trap_of("", unknown), Trap::Halted);
}

#[test]
fn data_outside_the_memory_crashes_the_start() {
    let trap = run(&load(&minimal(r#"(data (i32.const 65536) "x")"#)), compute(b"")).unwrap_err();
    assert!(trap.to_string().contains("could not start"), "{trap}");
}
