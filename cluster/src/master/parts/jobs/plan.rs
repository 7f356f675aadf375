//! What one job's policy has decided about the tasks that it has not booked.

use std::collections::BTreeSet;

use taskgrove_protocol::{PeerId, Spec};

use crate::Instant;
use crate::master::parts::placements::Dataset;
use crate::policy::{self, Policy};

pub struct Plan {
    pub name: &'static str,
    pub policy: &'static dyn Policy,
    pub dataset: Option<Dataset>,
    /// Who may take the shared tasks, unless anyone may.
    hired: Option<BTreeSet<PeerId>>,
    /// When the policy is to be asked again, if ever.
    due: Option<Instant>,
}

impl Plan {
    pub(super) fn new(spec: &Spec) -> Self {
        let (name, policy) = policy::find(spec.scheduling.policy.as_deref());
        let dataset = Dataset::new(name, spec.input.named_blobs().to_vec());
        Self { name, policy, dataset, hired: Some(BTreeSet::new()), due: Some(Instant::default()) }
    }

    /// Whether every peer may take a shared task.
    pub fn is_open(&self) -> bool {
        self.hired.is_none()
    }

    /// Whether some peer may take a shared task.
    pub fn is_shared(&self) -> bool {
        self.hired.as_ref().is_none_or(|hired| !hired.is_empty())
    }

    /// Whether `peer` may take a shared task.
    pub fn hires(&self, peer: PeerId) -> bool {
        self.hired.as_ref().is_none_or(|hired| hired.contains(&peer))
    }

    /// Lets these peers, or all, take the shared tasks until `due`. Returns whether they are others
    /// than before.
    pub fn hire(&mut self, peers: Option<BTreeSet<PeerId>>, due: Option<Instant>) -> bool {
        self.due = due;
        std::mem::replace(&mut self.hired, peers) != self.hired
    }

    /// When the policy is to be asked again, if ever.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    /// Something has changed that the policy should hear of at once.
    pub fn reconsider(&mut self) {
        self.due = self.due.map(|_| Instant::default());
    }
}
