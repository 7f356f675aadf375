//! What the tests of the parts start from.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use taskgrove_protocol::{
    BlobId, Job, JobId, JobState, Kind, PeerId, Profile, Record, Registration, Spec,
};

use super::jobs::ActiveJob;
use super::rosters::RosterId;
use super::workers::{Speed, VolunteerState, Workers};
use crate::host::Host;
use crate::{Config, Instant, LinkId};

pub const JOB: JobId = JobId(1);

pub fn peer(number: u8) -> PeerId {
    PeerId([number; 32])
}

/// That of peer 0.
pub fn host() -> Host {
    Host::new(Instant::default(), Config::alone(peer(0), Profile::new(Kind::Node, 0)))
}

pub fn spec() -> Spec {
    Spec::new(String::new(), BlobId([0; 32]).into(), Vec::new().into())
}

/// Records [`JOB`], and starts it.
pub fn job(host: &mut Host, spec: Spec, roster: RosterId) -> ActiveJob {
    let record = Job::new(JOB, 0, Some(Arc::new(spec)), JobState::Running);
    host.record(Record::Job(record.clone()));
    ActiveJob::new(host.now, &record, roster, &host.ledger)
}

/// Qualified peers from 0 on: `N` is a node, `a` an admitted volunteer and `s` a stranger.
pub fn workers(host: &Host, kinds: &str) -> Workers {
    let mut workers = Workers::default();
    for (number, kind) in (0..).zip(kinds.chars()) {
        let volunteer = (kind != 'N').then(|| VolunteerState {
            name: String::new(),
            site: String::new(),
            address: SocketAddr::from(([number; 4], 1)),
            invitation: None,
            is_admitted: kind == 'a',
        });
        workers.insert(host.now, peer(number), LinkId::HERE, volunteer);
        let (profile, boot, held) = (Profile::new(Kind::Node, 0), None, Vec::new());
        workers.equip(peer(number), Registration { threads: 1, credit: 1, profile, boot, held });
        let speed = Speed { time: Duration::from_millis(1), slowness: 1.0 };
        workers.on_examined(host.now, peer(number), Some(speed));
    }
    workers
}
