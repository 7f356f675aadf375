//! The links by which volunteers come: the plain one, and invitations.

use taskgrove_protocol::api::{Link, LinkChange, Refusal, Response};
use taskgrove_protocol::limits::{KNOWN_GATEWAYS, NAME_BYTES};
use taskgrove_protocol::{Invitation, LinkSettings, Member, Record};

use crate::host::Host;
use crate::master::Master;

impl Master {
    pub(super) fn change_link(host: &mut Host, change: LinkChange) -> Result<(), Refusal> {
        if change.host.as_ref().is_some_and(|host| host.len() > NAME_BYTES) {
            return Err(Refusal::Oversized(format!("a host's name may have {NAME_BYTES} bytes")));
        }
        let old = host.ledger.link_settings();
        host.record(Record::LinkSettings(LinkSettings {
            generation: old.generation.saturating_add(change.rotate.into()),
            version: old.version.saturating_add(1),
            host: change.host.unwrap_or(old.host),
            cores: change.cores.map_or(old.cores, |cores| Some(cores).filter(|&cores| cores > 0)),
            cpu_percent: change.cpu_percent.unwrap_or(old.cpu_percent).clamp(1, 100),
        }));
        Ok(())
    }

    /// The plain link. It leads to the node that most visitors can reach, and else to this one.
    pub(in crate::master) fn link(&self, host: &Host) -> Option<Link> {
        let mut nodes: Vec<_> = self.online_gateways(host).collect();
        nodes.sort_by_key(|node| {
            let mut addresses = node.gateway.iter().flat_map(|gateway| &gateway.addresses);
            (
                node.public_url.is_none(),
                addresses.all(|at| at.ip().is_loopback()),
                node.id != host.me,
            )
        });
        let mut pages = nodes.into_iter().filter_map(Member::page).take(KNOWN_GATEWAYS);
        let (page, other_pages) = (pages.next()?, pages.collect());
        let mut gateways = host.gateways();
        gateways.sort_by_key(|gateway| !gateway.pages.contains(&page));
        Some(Link {
            page,
            other_pages,
            token: host.token(),
            settings: host.ledger.link_settings(),
            gateways,
        })
    }

    /// The online nodes that take volunteers.
    pub(super) fn online_gateways<'a>(&self, host: &'a Host) -> impl Iterator<Item = &'a Member> {
        let online = host.ledger.members().filter(|member| self.workers.get(member.id).is_some());
        online.filter(|member| member.gateway.is_some())
    }

    /// A name whose invitation was revoked gets a new link.
    pub(super) fn invite(host: &mut Host, name: String) -> Result<(), Refusal> {
        if !(1..=NAME_BYTES).contains(&name.len()) {
            return Err(Refusal::Invalid(format!(
                "an invitation's name has 1 to {NAME_BYTES} bytes"
            )));
        }
        let generation = match host.ledger.invitation(&name) {
            Some(old) if !old.is_revoked => return Ok(()),
            Some(old) => old.generation.saturating_add(1),
            None => 0,
        };
        let invitation = Invitation { name, generation, is_revoked: false };
        host.record(Record::Invitation(invitation)).then_some(()).ok_or(Refusal::TooManyInvitations)
    }

    pub(super) fn revoke_invitation(
        &mut self,
        host: &mut Host,
        name: String,
    ) -> Result<(), Refusal> {
        let old = host.ledger.invitation(&name).cloned().ok_or(Refusal::NoSuchInvitation(name))?;
        self.record(host, Record::Invitation(Invitation { is_revoked: true, ..old }));
        Ok(())
    }

    pub(super) fn invitations(host: &Host) -> Response {
        let named = host.invitations().map(|(invitation, token)| (invitation.name.clone(), token));
        Response::Invitations(named.collect())
    }
}
