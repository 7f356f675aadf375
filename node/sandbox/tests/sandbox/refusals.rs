//! A module that is no prototype is refused, with its fault named.

use taskgrove_protocol::limits::{WASM_BYTES, WASM_TABLE_ELEMENTS, WASM_TABLES};
use taskgrove_sandbox::{Invalid, custom_section, validate};

use crate::fixture::*;

#[track_caller]
fn check(wasm: &[u8], expected: &str) {
    let message = validate(wasm).unwrap_err().to_string();
    assert!(message.contains(expected), "{expected:?} is not in {message:?}");
}

#[test]
fn what_compilers_emit_is_accepted() {
    let module = load(&prototype(
        r#"(table 2 funcref) (table 1 externref) (elem (i32.const 0) $pair) (data $bytes "abc")
        (global (export "counter") (mut i32) (i32.const 0))
        (func $pair (result i32 i32) (i32.const 1) (i32.const 2))"#,
        "(drop (i32.extend8_s (i32.trunc_sat_f64_s (f64.const 1e99))))
        (drop (f64x2.sqrt (v128.const f64x2 1 2)))
        (memory.init $bytes (i32.const 0) (i32.const 0) (i32.const 3))
        (table.set 0 (i32.const 1) (ref.func $pair))
        (call_indirect (result i32 i32) (i32.const 1)) drop drop",
    ));
    assert_eq!(run(&module, compute(b"fine")).unwrap(), b"fine");
}

#[test]
fn other_files_are_refused() {
    check(b"", "not a WebAssembly module");
    check(b"\x7fELF\x02\x01\x01\0", "not a WebAssembly module");
    check(b"\0asm\x0d\0\x01\0", "the component model");
    check(&minimal("(func (result i32) i64.const 0)"), "not valid WebAssembly: type mismatch");
}

#[test]
fn a_module_cut_anywhere_is_refused() {
    let wasm = minimal("");
    let types_end = 10 + usize::from(wasm[9]);
    for length in (4..wasm.len()).filter(|length| ![8, types_end].contains(length)) {
        assert_eq!(validate(&wasm[..length]), Err(Invalid::Truncated), "cut at {length}");
    }
    // What is left of these two is a whole module.
    check(&wasm[..8], "does not export");
    check(&wasm[..types_end], "does not export");
}

#[test]
fn a_large_module_is_refused() {
    let mut wasm = minimal("");
    wasm.resize(WASM_BYTES + 1, 0);
    check(&wasm, &format!("has {} bytes, and the limit is {WASM_BYTES}", WASM_BYTES + 1));
}

#[test]
fn large_tables_are_refused() {
    check(&minimal(&format!("(table {} funcref)", WASM_TABLE_ELEMENTS + 1)), "tables");
    check(&minimal(&"(table 1 funcref)".repeat(WASM_TABLES as usize + 1)), "tables");
}

#[test]
fn a_forbidden_feature_is_named() {
    let zero = "(v128.const i64x2 0 0)";
    check(&minimal("(func (drop (i32.atomic.load (i32.const 0))))"), "uses threads");
    check(&wasm("(memory 1 1 shared)"), "uses threads");
    check(&minimal(&format!("(func (drop (f32x4.relaxed_min {zero} {zero})))")), "relaxed SIMD");
    check(&minimal("(tag $t) (func (throw $t))"), "uses exceptions");
    check(&minimal("(func try catch_all end)"), "uses exceptions");
    check(&minimal("(func $f (return_call $f))"), "uses tail calls");
    check(&minimal("(type (struct (field i32)))"), "uses garbage collection");
    check(&minimal("(type $t (func)) (func (param (ref $t)))"), "typed function references");
    check(&wasm("(memory i64 1)"), "uses 64-bit memory");
    check(&minimal("(memory 1)"), "uses several memories");
    check(&minimal("(global i32 (i32.add (i32.const 1) (i32.const 2)))"), "extended constant");
    check(&minimal("(func $f) (start $f)"), "start section");
}

#[test]
fn a_forbidden_import_is_named() {
    let import = |text: &str| minimal(&format!("(import {text})"));
    check(
        &import(r#""wasi_snapshot_preview1" "fd_write" (func)"#),
        "`wasi_snapshot_preview1.fd_write`, but a prototype has no WASI",
    );
    check(&import(r#""env" "log" (func (param i32 i32))"#), "imports `env.log`");
    check(&import(r#""taskgrove_v1" "clock" (func)"#), "imports `taskgrove_v1.clock`");
    check(&import(r#""env" "\1b[2J" (func)"#), "imports `env.[2J`");
    check(&wasm(r#"(import "env" "memory" (memory 1))"#), "imports `env.memory`");
}

#[test]
fn a_missing_export_is_named() {
    check(&wasm(&format!("{ALLOC} {COMPUTE}")), "does not export `memory`");
    check(&wasm(&format!("{MEMORY} {COMPUTE}")), "does not export `taskgrove_v1_alloc`");
    check(&wasm(&format!("{MEMORY} {ALLOC}")), "does not export `taskgrove_v1_compute`");
}

#[test]
fn a_wrong_type_is_shown_beside_the_right_one() {
    check(
        &minimal(r#"(func (export "taskgrove_v1_merge") (param i32))"#),
        "`taskgrove_v1_merge` is (func (param i32)); \
         make it (func (param i32 i32 i64) (result i64))",
    );
    check(
        &minimal(r#"(import "taskgrove_v1" "progress" (func (param f32)))"#),
        "`taskgrove_v1.progress` is (func (param f32)); make it (func (param f64))",
    );
    check(&minimal(r#"(global (export "_initialize") i32 (i32.const 0))"#), "is a global");
    check(&wasm(r#"(func (export "memory"))"#), "`memory` is (func); make it a memory");
}

#[test]
fn another_version_of_the_abi_is_refused_with_both_named() {
    let versions = "version 2 of the prototype ABI, and this Taskgrove has version 1";
    check(&wasm(r#"(func (export "taskgrove_v2_compute"))"#), versions);
    check(&minimal(r#"(import "taskgrove_v2" "log" (func))"#), versions);
}

#[test]
fn a_custom_section_is_found_by_name() {
    let wasm = minimal(r#"(@custom "first" "1") (@custom "kernel" "abc")"#);
    assert_eq!(custom_section(&wasm, "kernel"), Some(&b"abc"[..]));
    assert_eq!(custom_section(&wasm, "other"), None);
    assert_eq!(custom_section(b"not a module", "kernel"), None);
}
