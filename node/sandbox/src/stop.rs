//! Ends a call from another thread, by setting the flag that its code tests.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

use parking_lot::Mutex;

/// Ends the calls that are given it, now and until it is reset.
///
/// It cannot end a method of the host, so one that waits must also watch for the stop itself.
#[derive(Debug, Default)]
pub struct Stop {
    /// Changes only under the lock, so that a call that is just starting cannot miss it.
    stopped: AtomicBool,
    running: Mutex<Vec<Flag>>,
}

impl Stop {
    /// Asks for the end, and does not wait for it.
    pub fn stop(&self) {
        let running = self.running.lock();
        self.stopped.store(true, Relaxed);
        running.iter().for_each(Flag::raise);
    }

    /// Lets later calls run. One that has been stopped already still ends.
    pub fn reset(&self) {
        let _running = self.running.lock();
        self.stopped.store(false, Relaxed);
    }

    /// Whether [`stop`](Self::stop) has been called since the last reset.
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    /// Passes a stop on to an instance's flag, for as long as the result lives.
    ///
    /// # Safety
    ///
    /// The flag must stay valid until the result is dropped.
    #[expect(unsafe_code)]
    pub(crate) unsafe fn watch(&self, flag: NonNull<AtomicU32>) -> Watch<'_> {
        let flag = Flag(flag);
        let mut running = self.running.lock();
        if self.is_stopped() {
            flag.raise();
        }
        running.push(flag);
        Watch { stop: self, flag }
    }
}

/// Ties one instance to a [`Stop`].
pub(crate) struct Watch<'a> {
    stop: &'a Stop,
    flag: Flag,
}

impl Watch<'_> {
    /// Whether this instance was told to stop, even if there has been a reset since.
    pub(crate) fn has_fired(&self) -> bool {
        self.flag.get().load(Relaxed) != 0
    }
}

impl Drop for Watch<'_> {
    fn drop(&mut self) {
        self.stop.running.lock().retain(|flag| *flag != self.flag);
    }
}

/// The stop flag inside a live instance.
#[derive(Debug, Clone, Copy, PartialEq)]
struct Flag(NonNull<AtomicU32>);

#[expect(unsafe_code)]
// SAFETY: it points to an atomic, which any thread may use.
unsafe impl Send for Flag {}

impl Flag {
    fn raise(&self) {
        self.get().store(1, Relaxed);
    }

    #[expect(unsafe_code)]
    fn get(&self) -> &AtomicU32 {
        // SAFETY: a flag is valid while its `Watch` lives. The only other copy is used under the
        // lock, and the `Watch` takes that lock to remove it.
        unsafe { self.0.as_ref() }
    }
}
