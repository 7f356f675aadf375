//! Decides whose results are believed, who may compute, and what each peer has earned.
//!
//! A node's word on a task stands alone. Any other task has a [`Ballot`](ballot::Ballot), which
//! stays open until its verdict accepts a result.

mod admission;
mod ballot;
mod doubts;
mod exams;
mod judge;
mod polls;
mod ratings;
mod roster;
mod rulings;
mod scores;
mod select;

pub(super) use self::ballot::{Ballot, Whom};
pub(super) use self::exams::{Exams, Qualification};
pub(super) use self::polls::Polls;
pub(super) use self::ratings::{Ratings, TrustEvent};
pub(super) use self::roster::Roster;
pub(super) use self::rulings::check_criteria;
pub(super) use self::scores::Card;
