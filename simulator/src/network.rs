//! Links as QUIC gives them: frames arrive in order or not at all, and loss shows as delay.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use fastrand::Rng;
use taskgrove_cluster::LinkId;

/// The pause before a lost packet is sent again. It doubles with each further loss.
const RETRANSMIT: Duration = Duration::from_millis(30);

/// A packet that has been lost this often gets through.
const MOST_LOSSES: u32 = 8;

/// The delay and loss of every link.
#[derive(Debug, Clone, Copy)]
pub struct LinkQuality {
    /// The least time that a frame takes.
    pub latency: Duration,
    /// The most that is added to the latency at random.
    pub jitter: Duration,
    /// The share of packets that are lost, from 0 to less than 1.
    pub loss: f64,
}

impl LinkQuality {
    /// A wired lab.
    pub const WIRED: Self =
        Self { latency: Duration::from_micros(200), jitter: Duration::from_micros(100), loss: 0.0 };

    pub(crate) fn delay(&self, rng: &mut Rng) -> Duration {
        let losses = (0..MOST_LOSSES).take_while(|_| rng.f64() < self.loss).count();
        self.latency + self.jitter.mul_f64(rng.f64()) + RETRANSMIT * ((1 << losses) - 1)
    }
}

/// Whoever holds one end of a link.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum End {
    Machine(usize),
    Command(usize),
}

pub(crate) enum Packet {
    Frame(Vec<u8>),
    Close,
}

/// An open end of a link, with the packets that are on their way there.
struct Inbox {
    from: End,
    packets: VecDeque<(Duration, Packet)>,
}

pub(crate) struct Network {
    pub quality: LinkQuality,
    /// The directions, from one machine to another, in which nothing passes.
    pub blocked: BTreeSet<(usize, usize)>,
    inboxes: BTreeMap<(End, LinkId), Inbox>,
    opened: u64,
}

impl Network {
    pub fn new() -> Self {
        Self {
            quality: LinkQuality::WIRED,
            blocked: BTreeSet::new(),
            inboxes: BTreeMap::new(),
            opened: 0,
        }
    }

    pub fn joins(&self, a: usize, b: usize) -> bool {
        !self.blocked.contains(&(a, b)) && !self.blocked.contains(&(b, a))
    }

    pub fn open(&mut self, a: End, b: End) -> LinkId {
        self.opened += 1;
        let link = LinkId(self.opened);
        for (end, from) in [(a, b), (b, a)] {
            self.inboxes.insert((end, link), Inbox { from, packets: VecDeque::new() });
        }
        link
    }

    /// Gives up one end, and does not tell the other.
    pub fn abandon(&mut self, end: End, link: LinkId) {
        self.inboxes.remove(&(end, link));
    }

    /// The links that `end` holds, each with who is at the other end.
    pub fn links(&self, end: End) -> Vec<(LinkId, End)> {
        let held = self.inboxes.range((end, LinkId(0))..=(end, LinkId(u64::MAX)));
        held.map(|(&(_, link), inbox)| (link, inbox.from)).collect()
    }

    /// Returns who gets the packet, if anyone does, and when: at `due`, or behind earlier ones.
    pub fn send(
        &mut self,
        from: End,
        link: LinkId,
        packet: Packet,
        due: Duration,
    ) -> Option<(End, Duration)> {
        let to = self.inboxes.get(&(from, link))?.from;
        let packets = &mut self.inboxes.get_mut(&(to, link))?.packets;
        let due = packets.back().map_or(due, |last| last.0.max(due));
        packets.push_back((due, packet));
        Some((to, due))
    }

    /// The next packet that has arrived by `now`.
    pub fn receive(&mut self, end: End, link: LinkId, now: Duration) -> Option<Packet> {
        let inbox = self.inboxes.get_mut(&(end, link))?;
        if let (End::Machine(from), End::Machine(to)) = (inbox.from, end)
            && self.blocked.contains(&(from, to))
        {
            return None;
        }
        Some(inbox.packets.pop_front_if(|(due, _)| *due <= now)?.1)
    }
}
