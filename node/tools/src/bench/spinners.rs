//! Keeps every core busy, so that capped nodes compute equally fast in every row.
//!
//! A core that has just been idle is slow for a while. Without this, a lone node that is capped at
//! 18% can take half as long again as it should, and the speed-ups over it are that much too high.

use std::sync::Arc;
use std::thread;

use taskgrove_machine::platform;

/// Threads that take only the time that nothing else wants. They end when this is dropped.
pub(super) struct Spinners {
    _alive: Arc<()>,
}

impl Spinners {
    pub fn start(cores: usize) -> Self {
        let alive = Arc::new(());
        for owner in std::iter::repeat_n(Arc::downgrade(&alive), cores) {
            thread::spawn(move || {
                let gives_way = platform::lower_thread_priority(platform::LOWEST_PRIORITY);
                while gives_way && owner.strong_count() > 0 {
                    thread::yield_now();
                }
            });
        }
        Self { _alive: alive }
    }
}
