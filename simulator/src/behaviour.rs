//! How a simulated volunteer turns the right answer into the one that it reports.

use fastrand::Rng;
use taskgrove_protocol::{JobId, Outcome, Task};

use crate::toy;

/// How honest a volunteer is. Only `Faulty` and `Replaying` get reference tasks wrong.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Behaviour {
    /// Reports what it computes.
    Honest,
    /// Reports wrong outputs.
    Lying {
        /// The share of its tasks that it lies about, from 0 to 1.
        share: f64,
        /// Whether it gives the same wrong output as other colluders, and not one of its own.
        colludes: bool,
    },
    /// Says that every task has failed.
    Trapping,
    /// Gives one output that `merge` cannot read, and is honest from then on.
    Garbling,
    /// Answers reference tasks, and holds any other for ever.
    Stalling,
    /// Saves a false checkpoint as it begins each task.
    Misleading,
    /// Gets everything wrong, reference tasks too.
    Faulty,
    /// Answers every reference task as it did its first.
    Replaying,
}

/// Gives a volunteer's answers according to its [`Behaviour`], and counts the lies.
pub(crate) struct Answerer {
    pub behaviour: Behaviour,
    pub lies: u64,
    rng: Rng,
    first_exam: Option<Outcome>,
}

impl Answerer {
    pub fn new(behaviour: Behaviour, rng: Rng) -> Self {
        Self { behaviour, lies: 0, rng, first_exam: None }
    }

    pub fn answer(&mut self, task: &Task, honest: Outcome) -> Outcome {
        match (self.behaviour, task.job) {
            (Behaviour::Faulty, _) => self.lie(false),
            (Behaviour::Replaying, JobId::NONE) => self.first_exam.get_or_insert(honest).clone(),
            (_, JobId::NONE) => honest,
            (Behaviour::Garbling, _) => {
                self.behaviour = Behaviour::Honest;
                self.lies += 1;
                Outcome::Output(toy::GARBAGE.to_vec().into())
            }
            (Behaviour::Trapping, _) => Outcome::Failed("it trapped".to_owned()),
            (Behaviour::Lying { share, colludes }, _) if self.rng.f64() < share => {
                self.lies += 1;
                self.lie(colludes)
            }
            _ => honest,
        }
    }

    fn lie(&mut self, colludes: bool) -> Outcome {
        let number = if colludes { 0 } else { self.rng.u64(..) };
        Outcome::Output(number.to_le_bytes().to_vec().into())
    }
}
