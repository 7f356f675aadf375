//! Draws a running job's tree in a fixed number of columns.

use std::collections::BTreeMap;
use std::ops::Range;

use taskgrove_protocol::api::{Patch, Sketch};
use taskgrove_protocol::limits::{SKETCH_COLUMNS, SKETCH_LEVELS};
use taskgrove_protocol::{JobId, Path, PeerId, Tally, TaskProgress};

use crate::host::Host;
use crate::master::Master;

#[derive(Default)]
struct Canvas {
    patches: Vec<Patch>,
    places: BTreeMap<PeerId, u32>,
    peers: Vec<PeerId>,
}

impl Master {
    pub(in crate::master) fn sketch(&self, host: &Host, job: JobId) -> Sketch {
        let Some(tree) = self.jobs.get(job).map(|active| &active.tree) else {
            return Sketch::default();
        };
        let mut canvas = Canvas::default();
        for (path, _, is_branch) in tree.tasks() {
            let is_shown = !is_branch || path.edges().len() + 1 < SKETCH_LEVELS.into();
            let lease = (!is_branch).then(|| self.leases.on(job, path).next()).flatten();
            if let Some(extent) = tree.extent(path).filter(|_| is_shown) {
                canvas.paint(path, extent, lease.map(|lease| lease.peer), false);
            }
        }
        for result in host.ledger.results(job, &Path::root()) {
            if let (TaskProgress::Done(_), Some(extent)) =
                (&result.progress, tree.extent(&result.path))
            {
                canvas.paint_shares(&result.path, extent, &result.tally);
            }
        }
        let peers = canvas.peers.into_iter().map(|peer| self.workers.name(host, peer)).collect();
        Sketch { peers, patches: canvas.patches }
    }
}

impl Canvas {
    /// A finished subtree is known only by how many of its tasks each peer did.
    fn paint_shares(&mut self, path: &Path, Range { mut start, end }: Range<f64>, tally: &Tally) {
        let each = (end - start) / tally.iter().map(|(_, tasks)| tasks as f64).sum::<f64>();
        for (peer, tasks) in tally.iter() {
            let from = start;
            start += each * tasks as f64;
            self.paint(path, from..start, Some(peer), true);
        }
    }

    /// A patch gets the columns whose middles it covers, so a level never has more than those.
    fn paint(&mut self, path: &Path, extent: Range<f64>, peer: Option<PeerId>, is_done: bool) {
        let column = |share: f64| (share * f64::from(SKETCH_COLUMNS)).round() as u16;
        let columns = column(extent.start)..column(extent.end);
        if !columns.is_empty() {
            let level = path.edges().len().min(usize::from(SKETCH_LEVELS) - 1) as u8;
            let peer = peer.map(|peer| self.place(peer));
            self.patches.push(Patch { level, columns, peer, is_done });
        }
    }

    fn place(&mut self, peer: PeerId) -> u32 {
        *self.places.entry(peer).or_insert_with(|| {
            self.peers.push(peer);
            self.peers.len() as u32 - 1
        })
    }
}
