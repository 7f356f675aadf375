//! A run whose lab, jobs and faults a seed picks, and which every checker then judges.

use std::panic::catch_unwind;
use std::time::Duration;

use fastrand::Rng;
use taskgrove_protocol::api::{Phase, Request, Response, Role, RulingChange};
use taskgrove_protocol::limits::ROW_DEATHS;
use taskgrove_protocol::{JobId, Replicas, Resources, Spec};

use crate::lab::volunteer_name;
use crate::{
    Activity, Behaviour, CommandId, HistoryEntry, Lab, LinkQuality, Setup, Toy, VolunteerSetup,
    checks, seeded_sweep,
};

/// Long enough for every dial that began before the healing to have failed and been made again.
const RECOVERY: Duration = Duration::from_secs(10);

/// A promise that was broken.
#[derive(Debug, thiserror::Error)]
#[error("seed {seed}: {message}\nreplay it with: cargo xtask soak --seed {seed}")]
pub struct Violation {
    /// The seed that breaks the promise.
    pub seed: u64,
    /// What the checker, or the node that panicked, had to say.
    pub message: String,
}

/// Runs one seed, and returns the lab's history. `report_action` is told of each action.
pub fn run_seed(
    seed: u64,
    report_action: fn(Duration, &str),
) -> Result<Vec<HistoryEntry>, Violation> {
    let run = || {
        seeded_sweep::run(seed, report_action);
        SeededRun::new(seed, report_action).run()
    };
    catch_unwind(run).map_err(|panic| {
        let literal = panic.downcast_ref::<&str>().map(|message| message.to_string());
        let message = literal.or_else(|| panic.downcast_ref().cloned()).unwrap_or_default();
        Violation { seed, message }
    })
}

struct SeededRun {
    lab: Lab,
    rng: Rng,
    report_action: fn(Duration, &str),
    jobs: Vec<Submission>,
    /// The volunteers that the operator has barred.
    barred: Vec<usize>,
    /// The volunteers that came by the plain link.
    strangers: Vec<usize>,
}

struct Submission {
    id: JobId,
    toy: Toy,
    command: CommandId,
    /// Commands that wait for its result through the faults.
    waits: Vec<CommandId>,
    is_open: bool,
    may_be_cancelled: bool,
    /// Whether the only disk that had it was wiped.
    may_be_lost: bool,
}

#[derive(Debug)]
enum Action {
    Submit(Toy),
    Wait(usize),
    Cancel(usize),
    Start(usize),
    Kill(usize),
    Restart(usize),
    PowerCut,
    Wipe(usize),
    Pause(usize),
    Resume(usize),
    PressM(usize),
    Block(usize, usize),
    Reset(usize, usize),
    Partition(Vec<usize>),
    Heal,
    LinkQuality(LinkQuality),
    Full(usize, bool),
    Slow(usize, u32),
    Invite(Behaviour),
    Stranger(Behaviour),
    Leave(usize),
    Rejoin(usize),
    Bar(usize),
}

impl SeededRun {
    fn new(seed: u64, report_action: fn(Duration, &str)) -> Self {
        let mut rng = Rng::with_seed(seed);
        let setup = |_| Setup {
            threads: rng.u16(1..4),
            allows_programs: true,
            write_time: Duration::from_millis(1 << rng.u32(..9)),
            ..Setup::default()
        };
        let setups: Vec<_> = (0..1 + seed % 7).map(setup).collect();
        Self {
            lab: Lab::new(rng.u64(..), setups).checking_every_step(),
            rng,
            report_action,
            jobs: Vec::new(),
            barred: Vec::new(),
            strangers: Vec::new(),
        }
    }

    fn run(mut self) -> Vec<HistoryEntry> {
        self.lab.machines().for_each(|machine| self.lab.start(machine));
        for _ in 0..self.rng.u32(10..60) {
            let action = self.pick();
            (self.report_action)(self.lab.now(), &format!("{action:?}"));
            self.perform(action);
            // Some faults come within one round trip, and others once the cluster has recovered.
            let scale = 1 << self.rng.u32(9..23);
            self.lab.run_for(Duration::from_micros(self.rng.u64(..scale)));
        }
        (self.report_action)(self.lab.now(), "everything is mended");
        self.repair();
        self.check();
        self.lab.history().to_vec()
    }

    /// An action is as likely as its range is wide. One in five concerns a volunteer.
    fn pick(&mut self) -> Action {
        let (rng, machines) = (&mut self.rng, self.lab.machines());
        let (any, other) = (rng.usize(machines.clone()), rng.usize(machines.clone()));
        // The master's faults matter most.
        let victim = rng.choice(self.lab.in_role(Role::Master)).filter(|_| rng.bool());
        let victim = victim.unwrap_or(any);
        if rng.u8(..5) == 0 {
            return match (rng.u8(..12), rng.choice(self.lab.volunteers())) {
                (0, Some(volunteer)) => Action::Leave(volunteer),
                (1, Some(volunteer)) => Action::Rejoin(volunteer),
                (2, Some(volunteer)) => Action::Bar(volunteer),
                (3 | 4, _) => Action::Invite(Behaviour::Lying { share: 1.0, colludes: rng.bool() }),
                (5, _) => Action::Invite(Behaviour::Trapping),
                (6 | 7, _) => {
                    Action::Stranger(Behaviour::Lying { share: rng.f64() / 4.0, colludes: true })
                }
                (8, _) => Action::Stranger(Behaviour::Honest),
                _ => Action::Invite(Behaviour::Honest),
            };
        }
        match (rng.u32(..36), rng.choice(0..self.jobs.len())) {
            (0..2, Some(job)) => Action::Wait(job),
            (2, Some(job)) => Action::Cancel(job),
            (7, _) => {
                Action::Submit(Toy { program: Some(Resources::one_core()), ..Toy::random(rng) })
            }
            (0..7, _) => Action::Submit(Toy::random(rng)),
            (8..13, _) => Action::Start(any),
            (13..15, _) => Action::Kill(victim),
            (15..17, _) => Action::Restart(victim),
            (17, _) if rng.bool() => Action::PowerCut,
            (17, _) => Action::Wipe(victim),
            (18, _) => Action::Pause(victim),
            (19..21, _) => Action::Resume(any),
            (21..24, _) => Action::PressM(any),
            (24, _) => Action::Block(victim, other),
            (25, _) => Action::Block(other, victim),
            (26..28, _) => Action::Reset(victim, other),
            (28..30, _) => Action::Partition(machines.filter(|_| rng.bool()).collect()),
            (30..32, _) => Action::Heal,
            (32..34, _) => Action::LinkQuality(LinkQuality {
                latency: Duration::from_micros(100 << rng.u32(..11)),
                jitter: Duration::from_micros(100 << rng.u32(..12)),
                loss: [0.0, 0.05, 0.3][rng.usize(..3)],
            }),
            (34, _) => Action::Full(victim, rng.bool()),
            _ => Action::Slow(any, 1 << rng.u32(..8)),
        }
    }

    fn perform(&mut self, action: Action) {
        let lab = &mut self.lab;
        match action {
            Action::Submit(toy) => self.submit(toy),
            Action::Wait(job) => {
                let wait = lab.begin(Request::Wait(self.jobs[job].id));
                self.jobs[job].waits.push(wait);
            }
            Action::Cancel(job) => {
                self.jobs[job].may_be_cancelled = true;
                lab.begin(Request::Cancel(self.jobs[job].id));
            }
            Action::Start(machine) => lab.start(machine),
            Action::Kill(machine) => lab.kill(machine),
            Action::Restart(machine) => restart(lab, machine),
            Action::PowerCut => lab.machines().for_each(|machine| restart(lab, machine)),
            Action::Wipe(machine) => self.wipe(machine),
            Action::Pause(machine) => lab.pause(machine),
            Action::Resume(machine) => lab.resume(machine),
            Action::PressM(machine) => lab.press_m(machine),
            Action::Block(from, to) => lab.block(from, to),
            Action::Reset(a, b) => lab.reset(a, b),
            Action::Partition(side) => lab.partition(&side),
            Action::Heal => lab.heal(),
            Action::LinkQuality(quality) => lab.set_link_quality(quality),
            Action::Full(machine, is_full) => lab.set_full(machine, is_full),
            Action::Slow(machine, slowness) => lab.setup(machine).slowness = slowness,
            Action::Invite(behaviour) => _ = lab.add_volunteer(behaviour),
            Action::Stranger(behaviour) => {
                self.strangers.push(lab.add_volunteer(VolunteerSetup::stranger(behaviour)))
            }
            Action::Leave(volunteer) => lab.leave(volunteer),
            Action::Rejoin(volunteer) => lab.rejoin(volunteer),
            Action::Bar(volunteer) => {
                self.barred.push(volunteer);
                lab.begin(Request::Rule(vec![volunteer_name(volunteer)], RulingChange::Bar));
            }
        }
    }

    fn submit(&mut self, toy: Toy) {
        let ticket = self.lab.ticket();
        let least = self.rng.u8(1..=3).min(self.lab.machines().len() as u8);
        let replicas =
            (toy.program.is_none() && self.rng.u8(..4) == 0).then_some(Replicas { least, most: 5 });
        // With a vote, an open job would take strangers' word.
        let is_open = replicas.is_none() && toy.program.is_none() && self.rng.bool();
        let spec = Spec { replicas, is_open, ..Spec::clone(&toy.spec()) };
        let command = self.lab.begin_with(Request::Submit(ticket, spec.into()), toy.files());
        self.jobs.push(Submission {
            id: ticket.id,
            toy,
            command,
            waits: Vec::new(),
            is_open,
            may_be_cancelled: false,
            may_be_lost: false,
        });
    }

    fn wipe(&mut self, machine: usize) {
        let lab = &mut self.lab;
        for job in &mut self.jobs {
            let holders = lab.machines().filter(|&holder| lab.disk(holder).job(job.id).is_some());
            job.may_be_lost |= holders.eq([machine]);
        }
        lab.wipe(machine);
    }

    fn repair(&mut self) {
        let lab = &mut self.lab;
        lab.heal();
        lab.set_link_quality(LinkQuality::WIRED);
        for machine in lab.machines() {
            lab.set_full(machine, false);
            lab.setup(machine).slowness = 1;
            lab.resume(machine);
            lab.start(machine);
        }
        lab.run_for(RECOVERY);
    }

    fn check(&mut self) {
        checks::has_one_master(&mut self.lab);
        self.jobs.iter().for_each(|job| job.check(&mut self.lab));
        for job in self.jobs.iter().filter(|job| !job.is_open) {
            checks::hides_from(&self.lab, &self.strangers, job.id);
        }
        checks::blames_only_liars(&mut self.lab, &self.barred);
        checks::has_one_job_list(&mut self.lab);
    }
}

impl Submission {
    fn check(&self, lab: &mut Lab) {
        if lab.wait_for(self.command).is_ok() && !self.may_be_lost {
            checks::is_not_lost(lab, self.id);
        } else if lab.ask(Request::Show(self.id)).is_err() {
            return;
        }
        let last = checks::ends(lab, self.id);
        let earlier = self.waits.iter().filter_map(|&wait| match lab.answer(wait)? {
            Ok(Response::Job(details)) => Some(&**details),
            _ => None,
        });
        for details in earlier.chain(&last) {
            // A program is given up if nodes have died under it three times, for whatever reason.
            let is_given_up =
                details.summary.failed_rows > 0 && lab.count(Activity::Died) >= ROW_DEATHS.into();
            if !(is_given_up || self.may_be_cancelled && details.summary.phase == Phase::Cancelled)
            {
                checks::is_right(details, &self.toy);
            }
        }
    }
}

fn restart(lab: &mut Lab, machine: usize) {
    lab.kill(machine);
    lab.start(machine);
}
