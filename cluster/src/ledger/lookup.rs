//! Finds records in a ledger.

use std::ops::Bound::{Excluded, Included, Unbounded};
use std::ops::Range;
use std::time::Duration;

use taskgrove_protocol::{
    BlobId, CallKind, CallRecord, Category, Collection, ElectionCounters, Invitation, Job, JobId,
    JobState, Key, KnownVolunteer, LinkSettings, Member, Part, Path, PeerId, PeerRequirements,
    Provenance, Rating, Record, Ruling, TaskResult, Timeline, Token, TokenHash, Upload, Version,
};

use super::{Lane, Ledger};
use crate::Instant;

impl Ledger {
    pub fn election_counters(&self) -> ElectionCounters {
        match self.record(&Key::ElectionCounters) {
            Some(Record::ElectionCounters(election_counters)) => *election_counters,
            _ => ElectionCounters::default(),
        }
    }

    pub fn member(&self, id: PeerId) -> Option<&Member> {
        match self.record(&Key::Member(id))? {
            Record::Member(member) => Some(member),
            _ => None,
        }
    }

    pub fn members(&self) -> impl Iterator<Item = &Member> {
        self.onward(Key::Member(PeerId([0; 32]))).map_while(|record| match record {
            Record::Member(member) => Some(member),
            _ => None,
        })
    }

    pub fn allows_programs(&self, id: PeerId) -> bool {
        self.member(id).is_some_and(|member| member.allows_programs)
    }

    /// A peer's name, or its id while its record is on the way.
    pub fn name(&self, id: PeerId) -> String {
        let volunteer = || Some(&self.volunteer(id)?.name);
        self.member(id)
            .map(|member| &member.name)
            .or_else(volunteer)
            .map_or_else(|| id.to_string(), String::clone)
    }

    pub fn volunteer(&self, id: PeerId) -> Option<&KnownVolunteer> {
        match self.record(&Key::Volunteer(id))? {
            Record::Volunteer(volunteer) => Some(volunteer),
            _ => None,
        }
    }

    pub fn link_settings(&self) -> LinkSettings {
        match self.record(&Key::LinkSettings) {
            Some(Record::LinkSettings(settings)) => settings.clone(),
            _ => LinkSettings::default(),
        }
    }

    /// An invitation, revoked or not.
    pub fn invitation(&self, name: &str) -> Option<&Invitation> {
        match self.record(&Key::Invitation(name.to_owned()))? {
            Record::Invitation(invitation) => Some(invitation),
            _ => None,
        }
    }

    /// The invitations that are not revoked, by name.
    pub fn invitations(&self) -> impl Iterator<Item = &Invitation> {
        let all = self.onward(Key::Invitation(String::new())).map_while(|record| match record {
            Record::Invitation(invitation) => Some(invitation),
            _ => None,
        });
        all.filter(|invitation| !invitation.is_revoked)
    }

    /// Whether an invitation that a volunteer came by has not been revoked since.
    pub fn stands(&self, invitation: &Invitation) -> bool {
        self.invitation(&invitation.name) == Some(invitation)
    }

    pub fn requirements(&self) -> Option<&PeerRequirements> {
        match self.record(&Key::PeerRequirements)? {
            Record::PeerRequirements(requirements) => Some(requirements),
            _ => None,
        }
    }

    pub fn rating(&self, peer: PeerId) -> Rating {
        match self.record(&Key::Rating(peer)) {
            Some(Record::Rating(_, rating)) => *rating,
            _ => Rating::default(),
        }
    }

    pub fn ratings(&self) -> impl Iterator<Item = (PeerId, &Rating)> {
        self.onward(Key::Rating(PeerId([0; 32]))).map_while(|record| match record {
            Record::Rating(peer, rating) => Some((*peer, rating)),
            _ => None,
        })
    }

    pub fn ruling(&self, peer: PeerId) -> Ruling {
        match self.record(&Key::Ruling(peer)) {
            Some(Record::Ruling(_, ruling)) => *ruling,
            _ => Ruling::default(),
        }
    }

    /// The peers that have been ruled on.
    pub fn ruled(&self) -> impl Iterator<Item = PeerId> {
        self.onward(Key::Ruling(PeerId([0; 32]))).map_while(|record| match record {
            Record::Ruling(peer, _) => Some(*peer),
            _ => None,
        })
    }

    pub fn is_barred(&self, peer: PeerId) -> bool {
        self.ruling(peer).is_barred
    }

    /// The volunteers that have been barred since they gave these grounds.
    pub fn discredited(&self, provenance: &Provenance) -> impl Iterator<Item = PeerId> {
        let attestations = provenance.attestations.iter();
        attestations
            .filter(|attestation| attestation.bars < self.ruling(attestation.peer).bars)
            .map(|w| w.peer)
    }

    pub fn job(&self, id: JobId) -> Option<&Job> {
        match self.record(&Key::Job(id))? {
            Record::Job(job) => Some(job),
            _ => None,
        }
    }

    /// The jobs from `first` on, by id.
    pub fn jobs(&self, first: JobId) -> impl Iterator<Item = &Job> {
        self.onward(Key::Job(first)).map_while(|record| match record {
            Record::Job(job) => Some(job),
            _ => None,
        })
    }

    /// The jobs, the one that changed last first.
    pub fn latest_jobs(&self) -> impl Iterator<Item = &Job> {
        self.lanes[Lane::Jobs as usize].values().rev().filter_map(|key| match key {
            Key::Job(id) => self.job(*id),
            _ => None,
        })
    }

    pub fn result(&self, job: JobId, path: &Path) -> Option<&TaskResult> {
        match self.record(&Key::Result(job, path.clone()))? {
            Record::Result(result) => Some(result),
            _ => None,
        }
    }

    /// The steps at and below `top`, in the tree's order.
    pub fn results(&self, job: JobId, top: &Path) -> impl Iterator<Item = &TaskResult> {
        self.onward(Key::Result(job, top.clone())).map_while(move |record| match record {
            Record::Result(result) if result.job == job && top.contains(&result.path) => {
                Some(result)
            }
            _ => None,
        })
    }

    /// The results of a session's calls that have these numbers.
    pub fn call_results(
        &self,
        job: JobId,
        numbers: Range<u32>,
    ) -> impl Iterator<Item = &TaskResult> {
        let end = Path::below_root(numbers.end);
        self.onward(Key::Result(job, Path::below_root(numbers.start))).map_while(move |record| {
            match record {
                Record::Result(result) if result.job == job && result.path < end => Some(result),
                _ => None,
            }
        })
    }

    pub(super) fn all_results(&self) -> impl Iterator<Item = &TaskResult> {
        self.onward(Key::Result(JobId(0), Path::root())).map_while(|record| match record {
            Record::Result(result) => Some(result),
            _ => None,
        })
    }

    /// A job's history after `last`, in the tree's order.
    pub fn history(
        &self,
        job: JobId,
        last: Option<(Path, CallKind)>,
    ) -> impl Iterator<Item = &CallRecord> {
        let first = Included((Path::root(), CallKind::Divide));
        let start = last.map_or(first, Excluded).map(|(path, call)| Key::Call(job, path, call));
        self.entries.range((start, Unbounded)).map_while(move |(_, entry)| match &entry.record {
            Record::Call(row) if row.job == job => Some(row),
            _ => None,
        })
    }

    /// The stretches of a job's timeline that were closed after `last`.
    pub fn timeline(&self, job: JobId, last: Option<Duration>) -> impl Iterator<Item = &Timeline> {
        let start = last.map_or(Included(Duration::ZERO), Excluded);
        let entries = self.entries.range((start.map(|until| Key::Timeline(job, until)), Unbounded));
        entries.map_while(move |(_, entry)| match &entry.record {
            Record::Timeline(timeline) if timeline.job == job => Some(timeline),
            _ => None,
        })
    }

    /// Whether an accepted result stands for the call of this row.
    pub fn is_settled(&self, row: &CallRecord) -> bool {
        let round = if let CallKind::Merge(round) = row.call { round } else { 0 };
        self.is_past(row.job, &row.path, round) || self.is_superseded(row.job, &row.path)
    }

    /// The parts of a finished job's result, each with its vertex.
    pub fn parts(&self, job: JobId) -> impl Iterator<Item = (Path, &Part)> {
        let parts = match self.job(job).map(|job| &job.state) {
            Some(JobState::Done(finished)) => &finished.parts[..],
            _ => &[],
        };
        (0..).map(Path::below_root).zip(parts)
    }

    /// Whether a vertex above `path` has no more use for it.
    pub fn is_superseded(&self, job: JobId, path: &Path) -> bool {
        path.ancestors().any(|(above, edge)| {
            self.result(job, &above).is_some_and(|result| result.progress.supersedes(edge))
        })
    }

    fn is_past(&self, job: JobId, path: &Path, round: u32) -> bool {
        self.result(job, path).is_some_and(|result| result.progress.is_past(round))
    }

    /// The prototypes that are kept by name.
    pub fn versions(&self) -> impl Iterator<Item = &Version> {
        self.onward(Key::Version(String::new(), BlobId([0; 32]))).map_while(|record| match record {
            Record::Version(version) => Some(version),
            _ => None,
        })
    }

    /// A token, revoked or not.
    pub fn token(&self, hash: TokenHash) -> Option<&Token> {
        match self.record(&Key::Token(hash))? {
            Record::Token(token) => Some(token),
            _ => None,
        }
    }

    /// Those that are not revoked.
    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.totals.tokens.iter().filter_map(|&hash| self.token(hash))
    }

    pub fn uploads(&self, owner: &str) -> impl Iterator<Item = &Upload> {
        self.onward(Key::Upload(owner.to_owned(), BlobId([0; 32]))).map_while(move |record| {
            match record {
                Record::Upload(upload) if upload.owner == owner => Some(upload),
                _ => None,
            }
        })
    }

    /// A dataset or an experiment, deleted or not.
    pub fn collection(&self, category: Category, name: &str) -> Option<&Collection> {
        match self.record(&Key::Collection(category, name.to_owned()))? {
            Record::Collection(collection) => Some(collection),
            _ => None,
        }
    }

    /// Likewise all of one kind, by name.
    pub fn collections(&self, category: Category) -> impl Iterator<Item = &Collection> {
        self.onward(Key::Collection(category, String::new())).map_while(
            move |record| match record {
                Record::Collection(collection) if collection.category == category => {
                    Some(collection)
                }
                _ => None,
            },
        )
    }

    /// When this node first had a record of `key`.
    pub fn learned(&self, key: &Key) -> Option<Instant> {
        Some(self.entries.get(key)?.learned)
    }

    fn record(&self, key: &Key) -> Option<&Record> {
        Some(&self.entries.get(key)?.record)
    }

    fn onward(&self, key: Key) -> impl Iterator<Item = &Record> {
        self.entries.range(key..).map(|(_, entry)| &entry.record)
    }
}
