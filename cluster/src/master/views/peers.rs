//! Describes what each peer and each site has earned.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound::{Excluded, Unbounded};

use taskgrove_protocol::api::{Rated, Response, Site};
use taskgrove_protocol::limits::SITES;
use taskgrove_protocol::{PeerId, frame};

use crate::host::Host;
use crate::master::Master;

impl Master {
    pub(in crate::master) fn sites(host: &Host) -> Response {
        let mut sites = BTreeMap::new();
        for (peer, rating) in host.ledger.ratings() {
            let name = host.ledger.volunteer(peer).map(|volunteer| &volunteer.site);
            let Some(name) = name.filter(|name| !name.is_empty()) else { continue };
            let site =
                sites.entry(name).or_insert_with(|| Site { name: name.clone(), ..Site::default() });
            site.volunteers += 1;
            site.tasks = site.tasks.saturating_add(rating.tasks_done);
            site.points = site.points.saturating_add(rating.points());
        }
        let mut sites: Vec<_> = sites.into_values().collect();
        sites.sort_by_key(|site| Reverse((site.points, site.tasks)));
        sites.truncate(SITES);
        Response::Sites(sites)
    }

    /// The peers that are online, or that the cluster has a record of.
    pub(in crate::master) fn known_peers(&self, host: &Host) -> BTreeSet<PeerId> {
        let rated = host.ledger.ratings().map(|(peer, _)| peer);
        rated.chain(host.ledger.ruled()).chain(self.workers.ids()).collect()
    }

    pub(in crate::master) fn rated(&self, host: &Host, last: Option<PeerId>) -> Response {
        let (ledger, known) = (&host.ledger, self.known_peers(host));
        let mut page =
            known.range((last.map_or(Unbounded, Excluded), Unbounded)).map(|&id| Rated {
                id,
                name: self.workers.name(host, id),
                is_volunteer: ledger.member(id).is_none(),
                is_stranger: ledger.member(id).is_none() && !self.workers.is_admitted(host, id),
                is_barred: ledger.is_barred(id),
                rating: self.ratings.get(ledger, id),
                reliability: self.ratings.reliability(ledger, id),
                trust: self.ratings.trust(ledger, id),
            });
        Response::Ratings(frame::batch(&mut page))
    }
}
