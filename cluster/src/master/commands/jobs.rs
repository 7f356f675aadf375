//! The changes that clients ask for. Each may be asked for twice, and is then made once.

use std::sync::Arc;

use taskgrove_protocol::api::{Refusal, RetryChanges, Ticket};
use taskgrove_protocol::limits::{
    JOB_RECORD_BYTES, NAME_BYTES, NODES, REPLICAS, RUNNING_JOBS, THREADS, TITLE_BYTES,
};
use taskgrove_protocol::{
    CallRecord, Job, JobId, JobState, Path, PeerId, Prototype, Provenance, Record, Replicas, Spec,
    TaskProgress, TaskResult,
};
use tracing::info;

use super::rulings::check_criteria;
use crate::host::Host;
use crate::master::Master;
use crate::policy_names;

impl Master {
    /// Makes a job, unless an earlier try of the same request has.
    pub(super) fn submit(
        &mut self,
        host: &mut Host,
        ticket: Ticket,
        spec: Arc<Spec>,
    ) -> Result<(), Refusal> {
        if host.ledger.job(ticket.id).is_none() {
            self.create(host, ticket, spec)?;
        }
        Ok(())
    }

    fn create(&mut self, host: &mut Host, ticket: Ticket, spec: Arc<Spec>) -> Result<(), Refusal> {
        check_size(&spec).map_err(Refusal::Oversized)?;
        check_sense(ticket, &spec).map_err(Refusal::Invalid)?;
        if self.cannot_run(host, &spec) {
            return Err(Refusal::NoProgramNode);
        }
        let totals = host.ledger.totals();
        if totals.running.len() >= RUNNING_JOBS {
            return Err(Refusal::TooManyJobs);
        }
        if totals.job_bytes >= JOB_RECORD_BYTES {
            return Err(Refusal::RecordsFull);
        }
        self.check_disks(host)?;
        let Ticket { id, submitted_ms } = ticket;
        info!("job {id} starts: {}", spec.title.escape_debug());
        self.record(host, Record::Job(Job::new(id, submitted_ms, Some(spec), JobState::Running)));
        Ok(())
    }

    pub(super) fn cannot_run(&self, host: &Host, spec: &Spec) -> bool {
        spec.needs().runs_programs
            && !self.workers.nodes().any(|node| host.ledger.allows_programs(node.id))
    }

    pub(super) fn retry(
        &mut self,
        host: &mut Host,
        ticket: Ticket,
        old: JobId,
        changes: Option<Box<RetryChanges>>,
    ) -> Result<(), Refusal> {
        if host.ledger.job(ticket.id).is_none() {
            let spec = Self::ended(host, old)?.spec.as_deref().ok_or(Refusal::NoSuchJob(old))?;
            if spec.is_session() {
                let advice = "only the program that made its calls has them; run that again";
                return Err(Refusal::Invalid(format!("job {old} cannot be retried: {advice}")));
            }
            let mended =
                changes.as_ref().filter(|it| it.input.is_some()).map(|it| it.mended.clone());
            let spec = Arc::new(changes.map_or_else(|| spec.clone(), |it| it.apply(spec)));
            self.create(host, ticket, spec)?;
            for record in self.inheritance(host, old, ticket.id, mended) {
                host.record(record);
            }
        }
        Ok(())
    }

    /// The results of job `old` whose blobs still exist, and their history, as records of `job`.
    /// If some children of the root are `mended`, those have none, and the other parts are among them.
    fn inheritance(
        &self,
        host: &Host,
        old: JobId,
        job: JobId,
        mended: Option<Vec<u32>>,
    ) -> Vec<Record> {
        let root = Path::root();
        let is_inherited = |place: &u32| mended.as_ref().is_some_and(|all| !all.contains(place));
        let parts = (0..).zip(host.ledger.parts(old)).filter(|(place, _)| is_inherited(place));
        let parts = parts.map(|(_, (path, part))| {
            let (progress, (tally, age)) =
                (TaskProgress::Done(part.output.clone()), Default::default());
            let provenance = Provenance { failed_rows: part.failed_rows, ..Provenance::default() };
            TaskResult { job, path, progress, tally, provenance, age }
        });
        let parts: Vec<_> = parts.collect();
        let is_whole =
            |result: &&TaskResult| result.blobs().iter().all(|&blob| self.blobs.copies(blob) > 0);
        let results = host.ledger.results(old, &root).chain(&parts).filter(is_whole);
        let is_mended = |path: &Path| {
            path.edges()
                .first()
                .zip(mended.as_ref())
                .is_some_and(|(it, all)| all.contains(&it.index))
        };
        let results = results
            .filter(|it| !matches!(it.progress, TaskProgress::Tried(_)) && !is_mended(&it.path));
        let results =
            results.map(|result| TaskResult { job, age: Default::default(), ..result.clone() });
        let mut records: Vec<_> = results.map(Record::Result).collect();
        if !records.is_empty() {
            // The log of a call that failed would stand in the way of its next.
            let history = host
                .ledger
                .history(old, None)
                .filter(|call| host.ledger.is_settled(call) && !is_mended(&call.path));
            let history = history.map(|call| CallRecord { job, ..call.clone() });
            records.extend(history.map(Record::Call));
        }
        records
    }

    pub(super) fn cancel(&mut self, host: &mut Host, id: JobId) -> Result<(), Refusal> {
        match host.ledger.job(id).map(|job| &job.state) {
            None | Some(JobState::Deleted) => return Err(Refusal::NoSuchJob(id)),
            Some(JobState::Running) => self.end(host, id, JobState::Cancelled),
            Some(_) => {}
        }
        Ok(())
    }

    pub(super) fn delete(&mut self, host: &mut Host, id: JobId) -> Result<(), Refusal> {
        let job = Self::ended(host, id)?;
        if job.state != JobState::Deleted {
            let blobs = host
                .ledger
                .results(id, &Path::root())
                .flat_map(TaskResult::blobs)
                .chain(job.blobs())
                .chain(self.blobs.named_by(id))
                .collect();
            self.end(host, id, JobState::Deleted);
            self.discard_blobs(host, blobs);
        }
        Ok(())
    }

    fn ended(host: &Host, id: JobId) -> Result<&Job, Refusal> {
        match host.ledger.job(id) {
            None => Err(Refusal::NoSuchJob(id)),
            Some(job) if job.state == JobState::Running => Err(Refusal::StillRunning(id)),
            Some(job) => Ok(job),
        }
    }

    /// The online node with this name, id or address.
    pub(super) fn node_called(&self, host: &Host, name: String) -> Result<PeerId, Refusal> {
        let online = host.ledger.members().filter(|member| self.workers.get(member.id).is_some());
        let mut called = online.filter(|member| {
            let mut spellings =
                member.addresses.iter().flat_map(|at| [at.to_string(), at.ip().to_string()]);
            member.name == name
                || member.id.is_spelt(&name)
                || spellings.any(|address| address == name)
        });
        match (called.next(), called.next()) {
            (Some(member), None) => Ok(member.id),
            (None, _) => Err(Refusal::NoSuchNode(name.clone())),
            (Some(_), Some(_)) => Err(Refusal::AmbiguousNode(name.clone())),
        }
    }
}

fn check_size(spec: &Spec) -> Result<(), String> {
    spec.prototypes().try_for_each(|prototype| check_names("", prototype))?;
    if spec.title.len() > TITLE_BYTES {
        return Err(format!("a title may have {TITLE_BYTES} bytes"));
    }
    if spec.login.as_ref().is_some_and(|login| login.len() > NAME_BYTES) {
        return Err(format!("a user's name may have {NAME_BYTES} bytes"));
    }
    if spec.peers.len() > NODES {
        return Err(format!("a job may name {NODES} nodes"));
    }
    check_criteria(&spec.require)?;
    spec.input.check().map_err(|oversized| oversized.to_string())
}

fn check_sense(ticket: Ticket, spec: &Spec) -> Result<(), String> {
    let Replicas { least, most } = spec.replicas.unwrap_or(Replicas { least: 1, most: 1 });
    if ticket.id == JobId::NONE {
        Err("a job's id may not be 0".to_owned())
    } else if spec
        .scheduling
        .policy
        .as_ref()
        .is_some_and(|name| policy_names().all(|ours| ours != name))
    {
        Err(format!("the policy must be one of {}", Vec::from_iter(policy_names()).join(", ")))
    } else if least == 0 || least > most || most > REPLICAS {
        Err(format!("--replicas must be from 1 to --max-replicas, and that at most {REPLICAS}"))
    } else if !(1..=THREADS.into()).contains(&spec.resources.cores) {
        Err(format!("--cores must be from 1 to {THREADS}"))
    } else if spec.is_open && spec.nodes_only {
        Err("a job cannot be both open to strangers and kept to nodes".to_owned())
    } else if !spec.is_pure() && spec.replicas.is_some() {
        Err("a program need not give the same output twice, so it cannot be voted on".to_owned())
    } else if spec.choice.is_some_and(|choice| choice.count < least.into()) {
        Err(format!("--use must be {least} or more, since each task needs that many peers"))
    } else {
        Ok(())
    }
}

pub(super) fn check_names(name: &str, prototype: &Prototype) -> Result<(), String> {
    match name.len() <= NAME_BYTES && prototype.is_within_limits() {
        true => Ok(()),
        false => Err(format!("the name of a prototype or its file may have {NAME_BYTES} bytes")),
    }
}
