//! Makes a scenario from a seed.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use fastrand::Rng;

use super::{Dataset, Prototype, Request, Scenario, Segment, Worker};

/// The least and the most of a number, written `5..10`, or as one number for both.
#[derive(Debug, Clone, Copy)]
pub struct NumberRange(pub f64, pub f64);

impl NumberRange {
    /// Draws a number, rounded to two decimals so that the file is easy to edit.
    fn draw(self, rng: &mut Rng) -> f64 {
        (((self.0 + (self.1 - self.0) * rng.f64()) * 100.0).round() / 100.0).clamp(self.0, self.1)
    }

    /// Draws a whole number if both ends are whole, and any number if not.
    fn draw_whole(self, rng: &mut Rng) -> f64 {
        match self.0.fract() == 0.0 && self.1.fract() == 0.0 {
            true => rng.u64(self.0 as u64..=self.1 as u64) as f64,
            false => self.draw(rng),
        }
    }
}

impl FromStr for NumberRange {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (least, most) = text.split_once("..").unwrap_or((text, text));
        match (least.parse(), most.parse()) {
            (Ok(least), Ok(most)) if 0.0 <= least && least <= most && most <= 1e9 => {
                Ok(Self(least, most))
            }
            _ => Err("expected a number from 0 to a billion, or a range such as 5..10"),
        }
    }
}

impl fmt::Display for NumberRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0 == self.1 { self.0.fmt(f) } else { write!(f, "{}..{}", self.0, self.1) }
    }
}

/// What a scenario's numbers are drawn from, each evenly and by itself.
#[derive(Debug, Clone, Copy)]
#[expect(missing_docs, reason = "each is named after the field that it fills")]
pub struct Ranges {
    pub segments: u16,
    pub inner_mbit: NumberRange,
    pub outer_mbit: NumberRange,
    /// The number of workers in each segment.
    pub workers: NumberRange,
    pub mflops: NumberRange,
    pub disk_gb: NumberRange,
    pub price: NumberRange,
    pub datasets: u16,
    pub gb: NumberRange,
    pub prototypes: u16,
    pub mflop_per_mb: NumberRange,
    pub runs: u16,
    /// The ticks from one run to the next.
    pub gap: NumberRange,
}

impl Ranges {
    /// A rented grid, with links and machines like those of evergrid-go's sample.
    pub const USUAL: Self = Self {
        segments: 10,
        inner_mbit: NumberRange(100.0, 100.0),
        outer_mbit: NumberRange(50.0, 50.0),
        workers: NumberRange(5.0, 10.0),
        mflops: NumberRange(5000.0, 20_000.0),
        disk_gb: NumberRange(400.0, 2000.0),
        price: NumberRange(0.1, 1.5),
        datasets: 20,
        gb: NumberRange(1.0, 20.0),
        prototypes: 5,
        mflop_per_mb: NumberRange(5000.0, 15_000.0),
        runs: 100,
        gap: NumberRange(1.0, 3.0),
    };

    /// The scenario of this seed. It has yet to be checked.
    pub fn generate(&self, seed: u64) -> Scenario {
        let rng = &mut Rng::with_seed(seed);
        let mut scenario = Scenario {
            name: format!("generated from seed {seed}"),
            segments: (1..=self.segments).map(|number| self.segment(number, rng)).collect(),
            datasets: (1..=self.datasets).map(|number| self.dataset(number, rng)).collect(),
            prototypes: (1..=self.prototypes).map(|number| self.prototype(number, rng)).collect(),
            ..Scenario::default()
        };
        scenario.requests = self.requests(&scenario, rng);
        scenario
    }

    fn segment(&self, number: u16, rng: &mut Rng) -> Segment {
        let count = self.workers.draw_whole(rng) as u16;
        let [inner_mbit, outer_mbit] =
            [self.inner_mbit, self.outer_mbit].map(|range| [range.draw_whole(rng); 2]);
        let worker = |place| Worker {
            name: format!("worker-{number}-{place}"),
            mflops: self.mflops.draw_whole(rng),
            threads: 1,
            disk_gb: Some(self.disk_gb.draw_whole(rng)),
            price: self.price.draw(rng),
        };
        let workers = (1..=count).map(worker).collect();
        Segment { name: format!("segment-{number}"), inner_mbit, outer_mbit, workers }
    }

    fn dataset(&self, number: u16, rng: &mut Rng) -> Dataset {
        Dataset { name: format!("dataset-{number}"), gb: self.gb.draw_whole(rng), chunks: None }
    }

    fn prototype(&self, number: u16, rng: &mut Rng) -> Prototype {
        let (name, mflop_per_mb) =
            (format!("prototype-{number}"), self.mflop_per_mb.draw_whole(rng));
        Prototype { name, mflop_per_mb, mflop: 0.0, build_ticks: 1.0 }
    }

    /// A dataset is uploaded with its first run.
    fn requests(&self, scenario: &Scenario, rng: &mut Rng) -> Vec<Request> {
        let (mut requests, mut uploaded, mut tick) = (Vec::new(), BTreeSet::new(), 1.0);
        for _ in 0..self.runs {
            let dataset = rng.choice(&scenario.datasets).map(|dataset| dataset.name.clone());
            let run = rng.choice(&scenario.prototypes).map(|prototype| prototype.name.clone());
            if uploaded.insert(dataset.clone()) {
                requests.push(Request { upload: dataset.clone(), ..Request::at(tick) });
            }
            requests.push(Request { run, dataset, ..Request::at(tick) });
            tick += self.gap.draw_whole(rng);
        }
        requests
    }
}
