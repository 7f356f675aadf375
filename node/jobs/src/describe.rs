//! Puts the state of jobs and peers into words, for the command line, the screen and HTTP alike.

use taskgrove_machine::text;
use taskgrove_protocol::api::{JobSummary, PeerStatus, Phase, Role};

/// A peer's speed, if it has been measured.
pub fn speed(tasks_per_second: Option<f64>) -> String {
    match tasks_per_second {
        None => "-".to_owned(),
        Some(speed @ ..0.1) => format!("{:.1} tasks/h", speed * 3600.0),
        Some(speed @ ..100.0) => format!("{speed:.1} tasks/s"),
        Some(speed) => format!("{speed:.0} tasks/s"),
    }
}

pub fn threads(peer: &PeerStatus) -> String {
    if peer.is_paused { "paused".to_owned() } else { peer.threads.to_string() }
}

/// A percentage, if it is known.
pub fn percent(percent: Option<u8>) -> String {
    percent.map_or("-".to_owned(), |percent| format!("{percent}%"))
}

/// A rating. It is rounded down, so that only a spotless record shows as 1.
pub fn trust(trust: f64) -> String {
    format!("{:.2}", (trust * 100.0 + 1e-9).floor() / 100.0)
}

/// The warning on a result that may be wrong.
pub fn doubt(job: &JobSummary) -> Option<String> {
    let (first, id) = (text::line(job.discredited.first()?), job.id);
    let whom = match job.discredited.len() as u64 - 1 {
        0 => format!("{first}, who has"),
        more => format!("{first} and {more} more, who have"),
    };
    Some(format!(
        "this result rests on the word of {whom} since been barred; `taskgrove job retry {id}` computes it again"
    ))
}

/// The warning on a result that no believed peer has borne out in full.
pub fn unconfirmed(job: &JobSummary) -> Option<String> {
    let tasks = text::count(job.tasks(), "task");
    (job.unconfirmed > 0)
        .then(|| format!("unconfirmed: only strangers computed {} of {tasks}", job.unconfirmed))
}

/// The warning for each node that a job keeps off.
pub fn avoided(job: &JobSummary) -> impl Iterator<Item = String> {
    job.avoided.iter().map(|(node, reason)| {
        text::line(&format!(
            "the job keeps off {node}, which failed rows that others completed ({reason})"
        ))
    })
}

/// How many strangers wait, if any do.
pub fn strangers(strangers: u64) -> Option<String> {
    let verb = if strangers == 1 { "waits" } else { "wait" };
    (strangers > 0).then(|| format!("{} {verb} to be admitted", text::count(strangers, "stranger")))
}

/// How many strangers wait, if any do, and the commands that admit them.
pub fn how_to_admit(count: u64) -> Option<String> {
    let advice = "admit those you know with `taskgrove trust admit PEER` or `--all`";
    Some(format!("{}; {advice}", strangers(count)?))
}

pub fn role(role: Role) -> &'static str {
    match role {
        Role::Master => "master",
        Role::Standby => "standby",
        Role::Worker => "worker",
        Role::Volunteer => "volunteer",
        Role::Offline => "offline",
    }
}

/// A peer's role, in a table that is to show strangers as such.
pub fn standing(peer: &PeerStatus) -> &'static str {
    if peer.is_stranger { "stranger" } else { role(peer.role) }
}

pub fn kind(is_volunteer: bool) -> &'static str {
    if is_volunteer { "volunteer" } else { "node" }
}

/// A sweep with a failed row has failed, though it has a result.
pub fn state(job: &JobSummary) -> &'static str {
    match job.phase {
        Phase::Done if job.failed_rows > 0 => "failed",
        Phase::Running { .. } => "running",
        Phase::Failed => "failed",
        Phase::Cancelled => "cancelled",
        Phase::Done => "done",
    }
}

/// How far a job has come, and how long it has left.
pub fn progress(job: &JobSummary) -> String {
    let tasks = text::count(job.tasks(), if job.rows.is_some() { "row" } else { "task" });
    let tasks = match job.failed_rows {
        0 => tasks,
        failed => format!("{tasks} ({failed} failed)"),
    };
    let Phase::Running { fraction, waiting } = &job.phase else {
        return job
            .elapsed
            .map_or(tasks.clone(), |took| format!("{tasks} in {}", text::duration(took)));
    };
    let done = match job.rows {
        Some(rows) => row_counts(job, rows),
        None => format!("{:.0}%, {tasks}", (fraction * 100.0).floor()),
    };
    match (waiting, job.time_left()) {
        (Some(_), _) => format!("{done}, waiting"),
        (None, Some(left)) => format!("{done}, {} left", text::duration(left)),
        (None, None) => done,
    }
}

fn row_counts(job: &JobSummary, rows: u64) -> String {
    let done = job.tasks().saturating_sub(job.failed_rows);
    format!(
        "{done} of {} done, {} failed, {} running",
        text::count(rows, "row"),
        job.failed_rows + job.held_failures,
        job.running
    )
}

/// Why none of a job's tasks is being computed.
pub fn waiting(job: &JobSummary) -> Option<String> {
    let Phase::Running { waiting, .. } = &job.phase else { return None };
    waiting.as_ref().map(ToString::to_string)
}

/// Who computed how many of a job's tasks.
pub fn shares(job: &JobSummary) -> String {
    const SHOWN: usize = 12;
    let mut shares: Vec<_> = job.shares.iter().collect();
    if shares.len() > SHOWN {
        shares.sort_by_key(|share| std::cmp::Reverse(share.tasks));
    }
    let named = shares
        .iter()
        .take(SHOWN)
        .map(|share| format!("{} {}", text::line(&share.name), share.tasks));
    let more = shares.get(SHOWN).map(|_| format!("and {} more", shares.len() - SHOWN));
    named.chain(more).collect::<Vec<_>>().join(", ")
}
