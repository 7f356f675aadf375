//! The reports that workers keep until their results would outlive this master.

use taskgrove_protocol::{AttemptId, JobId, Path, PeerId, Revision};

#[derive(Default)]
pub struct Receipts {
    /// Reports whose results have yet to reach the ledger, or to be thrown away.
    undecided: Vec<Receipt>,
    /// Reports that may go once this revision is safe, the oldest first.
    recorded: Vec<(Revision, Receipt)>,
}

pub struct Receipt {
    pub peer: PeerId,
    pub attempt: AttemptId,
    pub job: JobId,
    pub path: Path,
}

impl Receipts {
    pub fn insert(&mut self, receipt: Receipt) {
        self.undecided.push(receipt);
    }

    /// The ledger is at `head`, and has all that it ever will of the reports that are `decided`.
    pub fn on_recorded(&mut self, head: Revision, is_decided: impl Fn(&Receipt) -> bool) {
        self.recorded
            .extend(self.undecided.extract_if(.., |it| is_decided(it)).map(|it| (head, it)));
    }

    /// Takes the reports that need not be kept, now that the ledger is `safe` up to this revision.
    pub fn take_safe(&mut self, safe: Revision) -> impl Iterator<Item = Receipt> {
        let count = self.recorded.partition_point(|it| it.0 <= safe);
        self.recorded.drain(..count).map(|it| it.1)
    }

    /// A peer that comes back lists its reports again.
    pub fn on_left(&mut self, peer: PeerId) {
        self.undecided.retain(|it| it.peer != peer);
        self.recorded.retain(|it| it.1.peer != peer);
    }

    pub fn count(&self, peer: PeerId) -> usize {
        let all = self.undecided.iter().chain(self.recorded.iter().map(|it| &it.1));
        all.filter(|it| it.peer == peer).count()
    }
}
