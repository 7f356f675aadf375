//! Runs every case on every number of nodes: first alone, then with each crowd of volunteers.

use anyhow::{Context, Result, bail, ensure};
use taskgrove_client::Client;
use taskgrove_harness::Spread;
use taskgrove_machine::text;
use taskgrove_protocol::Spec;

use super::case::Size;
use super::reference::{Reference, SequentialRunner};
use super::spinners::Spinners;
use super::stopwatch::{Sample, Stopwatch};
use super::volunteers::{self, VolunteerSet, Volunteers};
use super::{Case, Crowd, Testbed, Workload};

/// What is to be measured, and on what.
pub struct BenchPlan {
    pub workload: Workload,
    pub testbed: Testbed,
    /// The numbers of nodes to run each case on, ascending.
    pub node_counts: Vec<usize>,
    pub crowds: Vec<Crowd>,
    pub warmups: u32,
    pub repeats: u32,
}

/// One cell of the grid.
pub struct Measurement {
    /// The case's place in the workload.
    pub(super) case: usize,
    pub(super) size: Size,
    pub(super) nodes: usize,
    pub(super) help: Option<VolunteerSet>,
    pub(super) reference: Reference,
    pub(super) samples: Vec<Sample>,
}

/// How the bench is getting on.
pub enum Step<'a> {
    /// The bench turns to what this text describes.
    Began(&'a str),
    /// One of [`BenchPlan::jobs`] is done.
    Ran,
    /// The cell that the bench last began took these seconds.
    Measured(f64),
}

/// A bench in progress. It keeps what it has measured, and what it must clear away, when
/// [`Self::run`] is cut short.
pub struct Bench<'a> {
    plan: &'a BenchPlan,
    on_step: &'a dyn Fn(Step),
    stopwatch: Stopwatch,
    sequential: SequentialRunner,
    /// The sequential reference of each case. They are made as the first pass comes to them.
    references: Vec<Reference>,
    volunteers: Option<Volunteers>,
    measured: Vec<Measurement>,
}

impl BenchPlan {
    pub fn cells(&self) -> u64 {
        (self.workload.cases.len() * self.node_counts.len() * (1 + self.crowds.len())) as u64
    }

    pub fn jobs(&self) -> u64 {
        self.cells() * u64::from(self.warmups + self.repeats)
    }
}

impl<'a> Bench<'a> {
    /// The client's blobs hold the workload's code and inputs.
    pub fn new(plan: &'a BenchPlan, client: Client, on_step: &'a dyn Fn(Step)) -> Self {
        let limits = plan.workload.cases.first().map(|case| case.spec.limits).unwrap_or_default();
        Self {
            plan,
            on_step,
            sequential: SequentialRunner::new(client.blobs().clone(), limits),
            stopwatch: Stopwatch::new(client),
            references: Vec::new(),
            volunteers: None,
            measured: Vec::new(),
        }
    }

    pub async fn run(&mut self) -> Result<()> {
        let testbed = &self.plan.testbed;
        let _spinners = testbed.shared_cores.filter(|_| testbed.is_capped()).map(Spinners::start);
        self.check_volunteers().await?;
        self.pass(None).await?;
        for &crowd in &self.plan.crowds {
            let help = self.gather(crowd).await?;
            self.pass(Some(help)).await?;
        }
        Ok(())
    }

    /// What was measured, and whether the cluster is as it was found.
    pub async fn finish(mut self) -> (Vec<Measurement>, Result<()>) {
        let cleared = self.stopwatch.clear().await;
        let dismissed = self.dismiss_volunteers().await;
        (self.measured, cleared.and(dismissed))
    }

    /// Fails now, and not after the first pass, if there will be no volunteers to measure.
    async fn check_volunteers(&mut self) -> Result<()> {
        let Some(crowd) = self.plan.crowds.first() else { return Ok(()) };
        let status = self.stopwatch.client.status().await?;
        ensure!(status.link.is_some(), "no online node takes volunteers; their logs say why");
        ensure!(
            crowd.count > 0 || volunteers::online(&status).next().is_some(),
            "no volunteer is online and admitted; share `taskgrove link --invite NAME`, or start some with --volunteers N"
        );
        Ok(())
    }

    async fn gather(&mut self, crowd: Crowd) -> Result<VolunteerSet> {
        (self.on_step)(Step::Began("waiting for volunteers"));
        self.dismiss_volunteers().await?;
        let client = &mut self.stopwatch.client;
        let volunteers = Volunteers::start(crowd, client).await?;
        self.volunteers.insert(volunteers).await_online(client).await
    }

    async fn dismiss_volunteers(&mut self) -> Result<()> {
        match self.volunteers.take() {
            Some(volunteers) => volunteers.dismiss(&mut self.stopwatch.client).await,
            None => Ok(()),
        }
    }

    async fn pass(&mut self, help: Option<VolunteerSet>) -> Result<()> {
        for (place, case) in self.plan.workload.cases.iter().enumerate() {
            let reference = self.reference(place, case).await?;
            for &nodes in &self.plan.node_counts {
                let cell = describe(case, nodes, help);
                (self.on_step)(Step::Began(&cell));
                let samples = self.sample(case, nodes, help.is_some(), &reference).await;
                let (size, reference, samples) =
                    (case.size.clone(), reference.clone(), samples.context(cell)?);
                let measured = Measurement { case: place, size, nodes, help, reference, samples };
                (self.on_step)(Step::Measured(measured.spread(|sample| sample.seconds).median));
                self.measured.push(measured);
            }
        }
        Ok(())
    }

    async fn reference(&mut self, place: usize, case: &Case) -> Result<Reference> {
        if place == self.references.len() {
            let what = format!("the sequential reference for {}", case.size);
            (self.on_step)(Step::Began(&what));
            let reference = match self.plan.workload.is_sweep() {
                true => self.sweep_reference(case).await,
                false => self.sequential.reference(case).await,
            };
            self.references.push(reference.context(what)?);
        }
        Ok(self.references[place].clone())
    }

    /// A program may run only on the nodes, so its sequential time is the sum of its rows' there.
    async fn sweep_reference(&mut self, case: &Case) -> Result<Reference> {
        let spec = self.on_first(case, self.plan.node_counts[0], false);
        let seconds = self.stopwatch.time(spec, None).await?.busy_seconds;
        Ok(Reference { result: None, seconds: seconds * self.plan.testbed.nodes[0].share() })
    }

    /// The job that runs `case` on this many nodes.
    fn on_first(&self, case: &Case, nodes: usize, has_volunteers: bool) -> Spec {
        let peers = self.plan.testbed.nodes[..nodes].iter().map(|node| node.id).collect();
        let nodes_only = !has_volunteers || case.spec.nodes_only;
        Spec { peers, nodes_only, ..case.spec.clone() }
    }

    async fn sample(
        &mut self,
        case: &Case,
        nodes: usize,
        has_volunteers: bool,
        reference: &Reference,
    ) -> Result<Vec<Sample>> {
        let spec = self.on_first(case, nodes, has_volunteers);
        let mut samples = Vec::new();
        self.check_peers(nodes).await?;
        for _ in 0..self.plan.warmups + self.plan.repeats {
            samples.push(self.stopwatch.time(spec.clone(), reference.result.as_deref()).await?);
            (self.on_step)(Step::Ran);
        }
        self.check_peers(nodes).await?;
        Ok(samples.split_off(self.plan.warmups as usize))
    }

    /// A job survives the loss of a peer, but is then not the one that its row would claim.
    async fn check_peers(&mut self, nodes: usize) -> Result<()> {
        let status = self.stopwatch.client.status().await?;
        let nodes = &self.plan.testbed.nodes[..nodes];
        if let Some(lost) = nodes.iter().find(|node| !node.is_online(&status)) {
            bail!("{} has gone offline", text::line(&lost.name));
        }
        self.volunteers.as_mut().map_or(Ok(()), Volunteers::check)
    }
}

impl Measurement {
    pub(super) fn spread(&self, of: impl Fn(&Sample) -> f64) -> Spread {
        Spread::of(self.samples.iter().map(of))
    }
}

fn describe(case: &Case, nodes: usize, help: Option<VolunteerSet>) -> String {
    let mut parts = vec![case.size.to_string()];
    parts.extend(case.integral.iter().map(|integral| text::count(integral.task_count(), "task")));
    parts.push(text::count(nodes as u64, "node"));
    parts.extend(help.map(|help| format!("volunteers ({})", help.describe())));
    parts.join(", ")
}
