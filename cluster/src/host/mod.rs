//! What a node has whatever its role: its records, its links and its way out.

mod address_book;
mod links;

use std::collections::VecDeque;
use std::net::SocketAddr;

use fastrand::Rng;
use taskgrove_protocol::api::Absent;
use taskgrove_protocol::limits::{ADDRESSES, KNOWN_GATEWAYS};
use taskgrove_protocol::volunteer::{ToVolunteer, framed};
use taskgrove_protocol::{
    Gateway, Invitation, Member, Message, PeerId, Profile, Record, Reference,
};

use self::address_book::AddressBook;
use self::links::Links;
pub(crate) use self::links::Reach;
use crate::ledger::{Journal, Ledger};
use crate::{Config, Instant, LinkId, Output, VolunteerAction, VolunteerLinkId};

pub(crate) struct Host {
    pub me: PeerId,
    pub now: Instant,
    pub rng: Rng,
    pub ledger: Ledger,
    pub journal: Journal,
    pub links: Links,
    pub address_book: AddressBook,
    pub load_percent: u8,
    pub profile: Profile,
    /// The built-in reference task.
    pub reference: Option<Reference>,
    /// What our own record should say.
    pub description: Member,
    join_secret: [u8; 32],
    pub outputs: VecDeque<Output>,
    /// Messages from this node to itself.
    pub local: VecDeque<Message>,
}

impl Host {
    pub fn new(now: Instant, config: Config) -> Self {
        let ledger = Ledger::load(now, config.records);
        let known = ledger.member(config.id).map(|member| member.addresses.clone());
        let description = Member {
            id: config.id,
            version: 0,
            name: config.name,
            threads: config.threads,
            addresses: known.unwrap_or_default(),
            gateway: config.gateway,
            page_port: config.page_port,
            exposure: config.exposure,
            allows_programs: config.allows_programs,
            is_paused: false,
            is_full: false,
            public_url: config.public_url,
        };
        let mut host = Self {
            me: config.id,
            now,
            rng: Rng::with_seed(config.seed),
            journal: Journal::new(now, &ledger),
            ledger,
            links: Links::default(),
            address_book: AddressBook::default(),
            load_percent: 0,
            profile: config.profile,
            reference: config.reference,
            description,
            join_secret: config.join_secret,
            outputs: VecDeque::new(),
            local: VecDeque::new(),
        };
        config.listed.into_iter().for_each(|entry| host.address_book.list(entry));
        if let Some(address) = config.address {
            host.on_seen_at(address);
        }
        host.describe_self();
        host
    }

    pub fn send(&mut self, link: LinkId, message: Message) {
        match link {
            LinkId::HERE => self.local.push_back(message),
            link => self.outputs.push_back(Output::Send(link, message)),
        }
    }

    pub fn broadcast(&mut self, message: &Message) {
        let sends = self.links.all().map(|link| Output::Send(link, message.clone()));
        self.outputs.extend(sends);
    }

    pub fn tell(&mut self, link: VolunteerLinkId, message: &ToVolunteer) {
        self.outputs.push_back(Output::Volunteer(link, VolunteerAction::Send(framed(message))));
    }

    /// The token of the plain link.
    pub fn token(&self) -> String {
        join_token(&self.join_secret, self.ledger.link_settings().generation)
    }

    /// The invitations that are not revoked, each with the token of its link.
    pub fn invitations(&self) -> impl Iterator<Item = (&Invitation, String)> {
        self.ledger.invitations().map(|it| (it, invitation_token(&self.join_secret, it)))
    }

    /// Something that nobody has signed before.
    pub fn challenge(&mut self, link: VolunteerLinkId) -> [u8; 32] {
        let unique = [self.rng.u64(..), link.0].map(u64::to_le_bytes);
        blake3::keyed_hash(&self.join_secret, unique.as_flattened()).into()
    }

    /// A number that volunteers cannot foretell, as they could the generator's from its outputs.
    pub fn secret_number(&mut self) -> u64 {
        let unique = [&b"secret"[..], &self.rng.u64(..).to_le_bytes()].concat();
        let hash = blake3::keyed_hash(&self.join_secret, &unique);
        u64::from_le_bytes(*hash.as_bytes().first_chunk().expect("a hash has 32 bytes"))
    }

    /// Where volunteers can join: here first. Nodes that we hear, and of those the public ones, come next.
    pub fn gateways(&self) -> Vec<Gateway> {
        let reach = self.links.reach(self.me);
        let mut members: Vec<_> = self.ledger.members().collect();
        members.sort_by_key(|member| {
            (member.id != self.me, !reach.peers.contains(&member.id), member.public_url.is_none())
        });
        members.iter().filter_map(|member| member.gateway.clone()).take(KNOWN_GATEWAYS).collect()
    }

    /// The node at the end of `link`.
    pub fn peer(&self, link: LinkId) -> Option<PeerId> {
        match link {
            LinkId::HERE => Some(self.me),
            link => Some(self.links.get(link)?.id),
        }
    }

    /// Merges a record of our own making. Returns whether it was news.
    pub fn record(&mut self, record: Record) -> bool {
        self.ledger.merge(self.now, record, LinkId::HERE)
    }

    /// Whether there is no other node to wait for.
    pub fn is_alone(&self) -> bool {
        self.address_book.listed().next().is_none()
            && self.links.neighbours().next().is_none()
            && self.ledger.members().all(|member| member.id == self.me)
    }

    /// The listed addresses that we have no link to.
    pub fn absent(&self) -> Vec<Absent> {
        self.address_book.absent(&self.links.reach(self.me), &self.description.addresses)
    }

    pub fn on_seen_at(&mut self, address: SocketAddr) {
        let addresses = &mut self.description.addresses;
        if !addresses.contains(&address) {
            addresses.insert(0, address);
            addresses.truncate(ADDRESSES);
        }
        // Where other machines reach this one, browsers are likely to.
        let is_proven = |at: &SocketAddr| {
            !at.ip().is_loopback() && addresses.iter().any(|seen| seen.ip() == at.ip())
        };
        if let Some(gateway) = &mut self.description.gateway {
            gateway.addresses.sort_by_key(|at| !is_proven(at));
        }
    }

    pub fn describe_size(&mut self, threads: u16, is_paused: bool) {
        (self.description.threads, self.description.is_paused) = (threads, is_paused);
        self.describe_self();
    }

    /// Only a node knows itself, so it overrules whatever else the cluster remembers of it.
    /// Returns whether its record has changed.
    pub fn describe_self(&mut self) -> bool {
        let known = self.ledger.member(self.me);
        if let Some(known) = known {
            self.description.version = known.version;
        }
        if known == Some(&self.description) {
            return false;
        }
        self.description.version = self.description.version.saturating_add(1);
        self.record(Record::Member(self.description.clone()))
    }
}

/// What lets a stranger in.
pub fn join_token(secret: &[u8; 32], generation: u64) -> String {
    token_of(secret, &generation.to_le_bytes())
}

/// What lets a volunteer in, and admits it.
pub fn invitation_token(secret: &[u8; 32], invitation: &Invitation) -> String {
    let Invitation { name, generation, .. } = invitation;
    token_of(secret, &[&b"invitation"[..], &generation.to_le_bytes(), name.as_bytes()].concat())
}

/// A token has 80 bits, few enough to type.
fn token_of(secret: &[u8; 32], link: &[u8]) -> String {
    blake3::keyed_hash(secret, link).to_hex()[..20].to_owned()
}
