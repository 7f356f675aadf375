//! Decides what a token may ask for, and what it may see.

use std::collections::BTreeSet;

use taskgrove_protocol::api::{Caller, Refusal, Request, Ticket};
use taskgrove_protocol::{BlobId, Category, Job, JobId, Rights, Spec, Token, TokenLifetime};

use crate::ledger::Ledger;

/// Whoever makes a request: a holder of the key, or else of this token.
pub struct User(Option<Token>);

impl User {
    /// Refuses a request that is not the caller's to make.
    pub fn of(ledger: &Ledger, caller: Caller, request: &Request) -> Result<Self, Refusal> {
        let Caller::Token(hash) = caller else { return Ok(Self(None)) };
        let token = ledger.token(hash).filter(|token| is_good_for(ledger, token, request));
        let token = token.ok_or(Refusal::UnknownToken)?;
        let needed = rights_for(ledger, request).ok_or(Refusal::NeedsKey)?;
        if !token.rights.include(needed) {
            return Err(Refusal::NeedsRights(needed));
        }
        let user = Self(Some(token.clone()));
        match job_of(request).and_then(|id| ledger.job(id)) {
            Some(job) if job.spec.is_some() && !user.sees(job) => Err(Refusal::NotYours(job.id)),
            _ => Ok(user),
        }
    }

    pub fn name(&self) -> Option<&str> {
        self.0.as_ref().map(|token| token.name.as_str())
    }

    pub fn into_token(self) -> Result<Token, Refusal> {
        self.0.ok_or(Refusal::UnknownToken)
    }

    pub fn is_admin(&self) -> bool {
        self.0.as_ref().is_none_or(|token| token.rights == Rights::Admin)
    }

    pub fn sees(&self, job: &Job) -> bool {
        self.is_admin() || self.owns(job)
    }

    fn owns(&self, job: &Job) -> bool {
        job.spec.as_ref().is_some_and(|spec| spec.owner.as_deref() == self.name())
    }

    /// Knowing a blob's name grants nothing, but to one whose programs could read it anyway.
    pub fn readable(&self, ledger: &Ledger, blobs: &[BlobId]) -> Vec<BlobId> {
        let is_limited = |token: &&Token| matches!(token.rights, Rights::Submit | Rights::Register);
        let Some(Token { name, .. }) = self.0.as_ref().filter(is_limited) else {
            return blobs.to_vec();
        };
        let of_jobs = ledger.jobs(JobId::NONE).filter(|job| self.owns(job)).flat_map(Job::blobs);
        let own = ledger.uploads(name).map(|upload| upload.blob).chain(of_jobs);
        let wanted = BTreeSet::from_iter(blobs);
        own.filter(|blob| wanted.contains(blob)).collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// A token's ticket may come from an idempotency key, and so be used again by mistake.
    pub fn may_submit(&self, ledger: &Ledger, ticket: Ticket, spec: &Spec) -> Result<(), Refusal> {
        if let Some(job) = ledger.job(ticket.id).filter(|_| self.0.is_some()) {
            // A name may have come to mean a later version in between.
            let is_same = |old: &Spec| {
                let (prototype, seed) = (old.prototype.clone(), old.seed.and(spec.seed));
                Spec { prototype, seed, ..spec.clone() } == *old
            };
            let is_repeat = job.spec.as_deref().is_some_and(is_same);
            return is_repeat.then_some(()).ok_or(Refusal::TicketUsed);
        }
        self.may_start(ledger, ticket)
    }

    /// Refuses a new job of a token that runs as many as it may.
    pub fn may_start(&self, ledger: &Ledger, ticket: Ticket) -> Result<(), Refusal> {
        let Some(token) = self.0.as_ref().filter(|_| ledger.job(ticket.id).is_none()) else {
            return Ok(());
        };
        let running = ledger.totals().running_by_owner.get(&token.name).map_or(0, |&count| count);
        (running < token.most_jobs.into()).then_some(()).ok_or(Refusal::AtCap(token.most_jobs))
    }
}

/// A login that has been redeemed may ask for the same again, as any request may be repeated.
fn is_good_for(ledger: &Ledger, token: &Token, request: &Request) -> bool {
    match (token.life, request) {
        (TokenLifetime::Login, Request::Redeem(session)) => {
            !token.is_revoked || ledger.token(*session).is_some()
        }
        (TokenLifetime::Login, _) | (_, Request::Redeem(_)) => false,
        _ => !token.is_revoked,
    }
}

/// The rights that a request takes. There are none that do if it needs the key.
fn rights_for(ledger: &Ledger, request: &Request) -> Option<Rights> {
    use Request::*;
    let to_run = |spec: &Spec| match spec.needs().runs_programs || !spec.stages.is_empty() {
        true => Rights::Programs,
        false => Rights::Submit,
    };
    match request {
        Submit(_, spec) => Some(to_run(spec)),
        Retry(_, old, _) => {
            Some(ledger.job(*old).and_then(|it| it.spec.as_deref()).map_or(Rights::Submit, to_run))
        }
        Collect(kept) if kept.category == Category::Dataset => Some(Rights::Programs),
        Session(..)
        | Slots(_)
        | Missing(_)
        | Holders(_)
        | Collection(Category::Dataset, _)
        | Collections(Category::Dataset) => Some(Rights::Programs),
        Register { owner: Some(_), .. } | Issue(Token { rights: Rights::Programs, .. }) => None,
        Status
        | Identify
        | Redeem(_)
        | Versions
        | List(..)
        | Newest { .. }
        | Show(_)
        | Wait(_)
        | Cancel(_)
        | Delete(_)
        | History(..)
        | Outputs(..)
        | Attempts(_)
        | Timeline(..)
        | Sketch(_)
        | Keep(_)
        | Readable(_)
        | Fetch(_) => Some(Rights::Submit),
        Register { .. } => Some(Rights::Register),
        MakeMaster(_) | Resize(..) | Rule(..) | Ratings(_) | Sites | Tokens | Issue(_)
        | Revoke(_) | ChangeLink(_) | Invite(_) | RevokeInvitation(_) | Invitations => {
            Some(Rights::Admin)
        }
        PeerRequirements
        | ChangeRequirements(_)
        | Collect(_)
        | Collection(..)
        | Collections(_)
        | Place(..)
        | Gateways
        | Stop => None,
    }
}

fn job_of(request: &Request) -> Option<JobId> {
    use Request::*;
    match *request {
        Show(job)
        | Retry(_, job, _)
        | Wait(job)
        | Cancel(job)
        | Delete(job)
        | History(job, _)
        | Outputs(job, _)
        | Timeline(job, _)
        | Attempts(job)
        | Session(job, _)
        | Sketch(job) => Some(job),
        _ => None,
    }
}
