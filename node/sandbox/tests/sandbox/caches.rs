//! A module is compiled once, and the caches stay within their limits.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Barrier};
use std::time::SystemTime;
use std::{io, thread};

use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::{LOADED_MODULES, STORED_MODULE_BYTES};
use taskgrove_sandbox::{Invalid, LoadError, Module, Sandbox};

use crate::fixture::*;
use crate::stopping::{BEGIN, assert_stops};

fn numbered(number: usize) -> Vec<u8> {
    prototype(&format!("(global i32 (i32.const {number}))"), "")
}

/// The module, if it can be had without its bytes.
fn cached(sandbox: &Sandbox, wasm: &[u8]) -> Option<Arc<Module>> {
    sandbox.load::<&[u8]>(BlobId::of(wasm), || Err(io::ErrorKind::NotFound.into())).ok()
}

fn restart(folder: &Path) -> Sandbox {
    Sandbox::new(Some(folder.to_owned()))
}

fn only_file(folder: &Path) -> PathBuf {
    let mut paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let path = paths.next().unwrap();
    assert_eq!(paths.next(), None);
    path
}

#[test]
fn threads_that_ask_at_once_share_one_compilation() {
    let (sandbox, wasm) = (Sandbox::new(None), numbered(0));
    let (reads, barrier) = (AtomicUsize::new(0), Barrier::new(8));
    let read = || {
        reads.fetch_add(1, Ordering::Relaxed);
        Ok(&wasm)
    };
    thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                barrier.wait();
                assert_echoes(&sandbox.load(BlobId::of(&wasm), read).unwrap());
            });
        }
    });
    assert_eq!(reads.into_inner(), 1);
}

#[test]
fn one_load_does_not_hold_up_another() {
    let (sandbox, slow) = (Sandbox::new(None), numbered(0));
    let module = sandbox.load(BlobId::of(&slow), || {
        thread::scope(|scope| scope.spawn(|| load_in(&sandbox, &numbered(1))).join().unwrap());
        Ok(&slow)
    });
    assert_echoes(&module.unwrap());
}

#[test]
fn a_failed_load_says_why_and_is_not_remembered() {
    let (sandbox, wasm) = (Sandbox::new(None), numbered(0));
    let id = BlobId::of(&wasm);
    let unread = sandbox.load::<&[u8]>(id, || Err(io::Error::other("disk on fire")));
    assert_eq!(unread.unwrap_err().to_string(), "cannot read the module: disk on fire");
    assert!(matches!(sandbox.load(id, || Ok(numbered(1))), Err(LoadError::WrongHash(_))));
    let text = sandbox.load(BlobId::of(b"text"), || Ok(b"text"));
    assert!(matches!(text, Err(LoadError::Invalid(Invalid::NotWasm))));
    assert_echoes(&load_in(&sandbox, &wasm));
}

#[test]
fn memory_keeps_the_modules_used_last() {
    let sandbox = Sandbox::new(None);
    load_in(&sandbox, &numbered(0));
    let evicted = load_in(&sandbox, &numbered(1));
    for number in 2..=LOADED_MODULES {
        assert!(cached(&sandbox, &numbered(0)).is_some());
        load_in(&sandbox, &numbered(number));
    }
    assert!(cached(&sandbox, &numbered(1)).is_none());
    assert!(cached(&sandbox, &numbered(2)).is_some());
    assert_echoes(&evicted);
}

#[test]
fn a_module_from_disk_runs_and_can_be_stopped() {
    let home = tempfile::tempdir().unwrap();
    let folder = home.path().join("cache/modules");
    let wasm = prototype("", &format!("{BEGIN} (loop (br 0))"));
    load_in(&restart(&folder), &wasm);
    let module = cached(&restart(&folder), &wasm).unwrap();
    assert_stops(&module, compute(b"spin"));
    assert_echoes(&module);
}

#[test]
fn a_damaged_file_is_compiled_again() {
    let [folder, elsewhere] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let (folder, wasm) = (folder.path(), numbered(0));
    load_in(&restart(folder), &wasm);
    load_in(&restart(elsewhere.path()), &numbered(1));
    let whole = fs::read(only_file(folder)).unwrap();
    let mut flipped = whole.clone();
    flipped[whole.len() / 2] ^= 1;
    let another = fs::read(only_file(elsewhere.path())).unwrap();
    for damaged in [&[][..], &whole[..whole.len() / 2], &flipped, &another] {
        fs::write(only_file(folder), damaged).unwrap();
        assert!(cached(&restart(folder), &wasm).is_none());
        assert_echoes(&load_in(&restart(folder), &wasm));
        assert!(cached(&restart(folder), &wasm).is_some());
    }
}

#[test]
fn an_unwritable_folder_is_done_without() {
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_echoes(&load_in(&restart(&file.path().join("below a file")), &numbered(0)));
}

#[test]
fn a_full_folder_loses_its_oldest_modules_and_nothing_else() {
    let folder = tempfile::tempdir().unwrap();
    let [old, foreign] = ["old.compiled", "notes.txt"].map(|name| {
        let path = folder.path().join(name);
        let sparse = File::create(&path).unwrap();
        sparse.set_len(STORED_MODULE_BYTES as u64).unwrap();
        sparse.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        path
    });
    load_in(&restart(folder.path()), &numbered(0));
    assert!(!old.exists() && foreign.exists());
    assert!(cached(&restart(folder.path()), &numbered(0)).is_some());
}
