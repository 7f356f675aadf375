//! A call can be stopped from another thread, whatever it is doing.

use std::sync::{Barrier, mpsc};
use std::{hint, thread};

use taskgrove_sandbox::{Call, Module, Stop, Trap};

use crate::fixture::*;

/// Tells the test that the module is under way.
pub const BEGIN: &str = "(call $progress (f64.const 0))";

/// Stops a call once it reports progress.
#[track_caller]
pub fn assert_stops(module: &Module, call: Call<'_>) {
    let (stop, (listener, begun)) = (Stop::default(), mpsc::channel());
    let host = Recorder { listener: Some(listener), ..Recorder::default() };
    let reply = thread::scope(|scope| {
        let running = scope.spawn(|| module.call(call, host, &stop).1);
        begun.recv().unwrap();
        // A loop that read the flag only once would pass if the stop came before that.
        (0..200_000).for_each(|_| hint::spin_loop());
        stop.stop();
        running.join().unwrap()
    });
    assert_eq!(reply, Err(Trap::Stopped));
}

#[track_caller]
fn check(items: &str, body: &str) {
    let module = load(&prototype(items, &format!("{BEGIN} {body}")));
    for function in FUNCTIONS {
        assert_stops(&module, Call { function, memory_bytes: 4096 * MIB, ..compute(b"spin") });
        assert_echoes(&module);
    }
}

/// These hang if the compiler finds a way to read the flag only once.
#[test]
fn an_endless_loop_is_stopped() {
    check("", "(loop (br 0))");
    check("", "(loop (loop (br 0)))");
    check("", "(loop (loop (br 1)))");
    check("", "(loop (br_if 0 (local.get $length)) (loop (br 1)))");
    check("", "(loop (br_table 0 0 (local.get $i)))");
    check("", "(i32.const 1) (loop (param i32) (i32.add (i32.const 1)) (br 0))");
    check("(func $leaf (loop (br 0)))", "(call $leaf)");
}

#[test]
fn a_recursion_without_loops_is_stopped() {
    let tree = |call: &str| {
        format!(
            "(table funcref (elem $tree))
            (func $tree (param $depth i32)
                (br_if 0 (i32.eqz (local.get $depth)))
                (i32.sub (local.get $depth) (i32.const 1)) {call}
                (i32.sub (local.get $depth) (i32.const 1)) {call})"
        )
    };
    check(&tree("(call $tree)"), "(call $tree (i32.const 100))");
    check(&tree("(call_indirect (param i32) (i32.const 0))"), "(call $tree (i32.const 100))");
}

#[test]
fn bulk_operations_are_stopped() {
    let grow = "(drop (memory.grow (i32.const 16384)))";
    for operation in ["memory.fill", "memory.copy"] {
        let gigabyte = format!("({operation} (i32.const 0) (i32.const 1) (i32.const 0x40000000))");
        check("", &format!("{grow} (loop {gigabyte} (br 0))"));
        check("", &format!("{grow} {}", gigabyte.repeat(200)));
    }
}

#[test]
fn every_step_before_the_function_can_be_stopped() {
    let spin = format!("{BEGIN} (loop (br 0))");
    let initialize = format!(r#"(func (export "_initialize") {spin})"#);
    assert_stops(&load(&prototype(&initialize, "")), compute(b""));
    let script = format!(r#"(func (export "taskgrove_v1_script") (param i32 i32) {spin})"#);
    assert_stops(&load(&prototype(&script, "")), Call { script: Some(b""), ..compute(b"") });
}

#[test]
fn a_stop_holds_until_it_is_reset() {
    let (module, stop) = (load(&prototype("", "")), Stop::default());
    let call = || module.call(compute(b"echo"), Recorder::default(), &stop).1;
    stop.stop();
    assert!(stop.is_stopped());
    assert_eq!([call(), call()], [Err(Trap::Stopped), Err(Trap::Stopped)]);
    stop.reset();
    assert!(!stop.is_stopped());
    assert_eq!(call().unwrap(), b"echo");
}

#[test]
fn a_stop_may_race_with_the_start_the_end_or_a_trap() {
    let races = [
        ("(loop (br 0))", Err(Trap::Stopped)),
        ("(call $log (i32.const 0) (i32.const 1)) (loop)", Ok(b"race".to_vec())),
        ("(drop (memory.grow (i32.const -1))) unreachable", Err(Trap::OutOfMemory)),
    ];
    thread::scope(|scope| {
        for (body, unstopped) in &races {
            scope.spawn(move || {
                let replies = race(&load(&prototype("", body)));
                let odd = |reply: &&_| *reply != unstopped && **reply != Err(Trap::Stopped);
                assert_eq!(replies.iter().find(odd), None);
            });
        }
    });
}

/// Calls the module many times, with the stop landing at another moment in each.
fn race(module: &Module) -> Vec<Result<Vec<u8>, Trap>> {
    const ROUNDS: usize = 2000;
    let (stop, barrier) = (Stop::default(), Barrier::new(2));
    thread::scope(|scope| {
        scope.spawn(|| {
            for round in 0..ROUNDS {
                barrier.wait();
                (0..round * 2).for_each(|_| hint::spin_loop());
                stop.stop();
                barrier.wait();
            }
        });
        let round = |_| {
            stop.reset();
            barrier.wait();
            let (_, reply) = module.call(compute(b"race"), Recorder::default(), &stop);
            barrier.wait();
            reply
        };
        (0..ROUNDS).map(round).collect()
    })
}
