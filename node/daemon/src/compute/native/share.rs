//! The part of its machine that one run has, and the variables that tell it so.

use parking_lot::{Condvar, Mutex};
use taskgrove_protocol::Resources;

/// Numerical libraries start a thread for every core of the machine, unless these say otherwise.
const THREAD_VARIABLES: [&str; 9] = [
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
    "NUMBA_NUM_THREADS",
    "JULIA_NUM_THREADS",
    "RAYON_NUM_THREADS",
];

/// A node's GPUs, as `CUDA_VISIBLE_DEVICES` names them.
pub struct Gpus {
    count: usize,
    free: Mutex<Vec<String>>,
    freed: Condvar,
}

/// Its GPUs are free again once this is dropped.
pub struct Share<'a> {
    pub resources: Resources,
    pub gpus: Vec<String>,
    of: &'a Gpus,
}

impl Gpus {
    pub fn new(names: Vec<String>) -> Self {
        Self { count: names.len(), free: Mutex::new(names), freed: Condvar::new() }
    }

    /// The core starts only what fits, so this waits at most for a run that is being stopped.
    pub fn share(&self, resources: Resources) -> Option<Share<'_>> {
        let wanted = Some(resources.gpus as usize).filter(|&wanted| wanted <= self.count)?;
        let mut free = self.free.lock();
        self.freed.wait_while(&mut free, |free| free.len() < wanted);
        Some(Share { resources, gpus: free.drain(..wanted).collect(), of: self })
    }
}

impl Share<'_> {
    pub fn variables(&self) -> impl Iterator<Item = (&'static str, String)> {
        let Resources { cores, memory_bytes, .. } = self.resources;
        let cores = THREAD_VARIABLES
            .into_iter()
            .chain(["TASKGROVE_CORES"])
            .map(move |name| (name, cores.to_string()));
        let memory =
            (memory_bytes > 0).then(|| ("TASKGROVE_MEMORY_MB", (memory_bytes >> 20).to_string()));
        cores.chain(memory).chain([("CUDA_VISIBLE_DEVICES", self.gpus.join(","))])
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        let mut free = self.of.free.lock();
        free.append(&mut self.gpus);
        free.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
        self.of.freed.notify_all();
    }
}
