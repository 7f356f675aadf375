//! What a volunteer makes of the right answer.

use fastrand::Rng;
use taskgrove_protocol::{JobId, Outcome, Task};

use crate::toy;

/// How honest a volunteer is. Only `Faulty` and `Replaying` get reference tasks wrong.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Behaviour {
    /// It gives what it computes.
    Honest,
    /// It gives wrong outputs.
    Lying {
        /// For this share of its tasks, from 0 to 1.
        share: f64,
        /// Whether it gives the same wrong output as its kind, and not one of its own.
        colludes: bool,
    },
    /// It says that every task has failed.
    Trapping,
    /// Its next output is one that `merge` cannot read, and then it is honest.
    Garbling,
    /// It answers reference tasks, and holds any other for ever.
    Stalling,
    /// It saves a false checkpoint as it begins each task.
    Misleading,
    /// It gets everything wrong, reference tasks too.
    Faulty,
    /// It answers every reference task as it did its first.
    Replaying,
}

/// A conduct, and what it has led to so far.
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
