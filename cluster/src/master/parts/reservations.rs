//! The large tasks for which nodes are making room. Each task has at most one such node.

use std::collections::{BTreeMap, BTreeSet};

use taskgrove_protocol::{JobId, Path, PeerId};

#[derive(Default)]
pub struct Reservations {
    by_node: BTreeMap<PeerId, (JobId, Path)>,
    by_job: BTreeMap<JobId, BTreeSet<Path>>,
}

impl Reservations {
    pub fn insert(&mut self, node: PeerId, job: JobId, path: Path) {
        self.by_job.entry(job).or_default().insert(path.clone());
        self.by_node.insert(node, (job, path));
    }

    pub fn remove(&mut self, node: PeerId) {
        let Some((job, path)) = self.by_node.remove(&node) else { return };
        self.by_job.entry(job).and_modify(|paths| _ = paths.remove(&path));
        self.by_job.extract_if(job..=job, |_, paths| paths.is_empty()).next();
    }

    pub fn contains(&self, job: JobId, path: &Path) -> bool {
        self.by_job.get(&job).is_some_and(|paths| paths.contains(path))
    }
}
