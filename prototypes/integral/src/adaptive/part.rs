//! One piece of an adaptive integral, as a vertex of the task tree.

use std::{cell::RefCell, collections::BTreeMap, rc::Rc};

use serde::{Deserialize, Serialize};

use super::{
    end,
    integrand::Integrand,
    piece::Piece,
    span::{self, Effort},
};
use crate::{
    Error, Formula, Subrange, bounds::Interval, estimate::Estimate, kernel::Pace,
    limits::MAX_CHILDREN, stable::Stable,
};

/// 2^-400. It leaves room above the values of a huge formula, for their bounds.
const SHRINK: f64 = f64::from_bits((1023 - 400) << 52);

/// A piece of the range, and how well to integrate it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub(super) formula: String,
    pub(super) piece: Piece,
    pub(super) allowance: f64,
    pub(super) quota: u64,
    /// Whether the formula is so large that it is computed times [`SHRINK`].
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_huge: bool,
}

/// Pieces that together cover a [`Part`], each with its estimate.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Findings(pub(super) Vec<(Piece, Estimate)>);

impl Part {
    pub(crate) fn is_leaf(&self) -> bool {
        self.piece.tasks() <= 1
    }

    pub(crate) fn divide(&self) -> Vec<Self> {
        let tasks = self.piece.tasks();
        let part = |piece: Piece| Self {
            formula: self.formula.clone(),
            piece,
            allowance: self.allowance * (piece.tasks() as f64 / tasks as f64),
            quota: (self.quota / tasks).saturating_mul(piece.tasks()),
            is_huge: self.is_huge,
        };
        self.piece.share(MAX_CHILDREN).into_iter().map(part).collect()
    }

    pub(crate) fn merge(&self, children: Vec<Findings>) -> Findings {
        let found = children.into_iter().flat_map(|findings| findings.0);
        let estimates: Vec<_> = found.map(|(_, estimate)| estimate).collect();
        Findings(vec![(self.piece, Estimate::sum(&estimates))])
    }

    pub(crate) fn compute(&self, pace: &mut Pace<'_>) -> Result<Findings, Error> {
        if !self.is_huge {
            return self.integrate(&parsed(&self.formula)?, self.allowance, pace);
        }
        let shrunk = Stable::of(&self.formula.parse::<Formula>()?.expression().times(SHRINK));
        let Findings(found) = self.integrate(&Rc::new(shrunk), self.allowance * SHRINK, pace)?;
        Ok(Findings(found.into_iter().map(|(piece, it)| (piece, it.over(SHRINK))).collect()))
    }

    fn integrate(
        &self,
        formula: &Rc<Stable>,
        allowance: f64,
        pace: &mut Pace<'_>,
    ) -> Result<Findings, Error> {
        let Piece { origin, .. } = self.piece;
        let integrand = &mut Integrand::new(formula, origin);
        let effort = Effort { allowance, quota: self.quota };
        let Some(way) = self.piece.way() else {
            let estimate = span::integrate(integrand, self.piece.range(), effort, pace)?;
            return Ok(Findings(vec![(self.piece, Estimate::sum(&[estimate]))]));
        };
        let (distance, beyond) = end::integrate(integrand, way, effort, pace)?;
        let mut findings =
            vec![(Piece::end(origin, way.after(distance)), Estimate::sum(&[beyond]))];
        if distance > 0.0 {
            let range = way.between(0.0, distance);
            findings.push((
                Piece::span(origin, range),
                span::integrate(integrand, range, effort, pace)?,
            ));
        }
        Ok(Findings(findings))
    }
}

/// Parsing costs more than an easy piece does, and a thread's tasks mostly share one formula.
pub(super) fn parsed(text: &str) -> Result<Rc<Stable>, Error> {
    thread_local!(static LAST: RefCell<Option<(String, Rc<Stable>)>> = const { RefCell::new(None) });
    LAST.with_borrow_mut(|last| match last {
        Some((known, formula)) if known == text => Ok(formula.clone()),
        _ => {
            let formula = Stable::of(text.parse::<Formula>()?.expression());
            Ok(last.insert((text.to_owned(), Rc::new(formula))).1.clone())
        }
    })
}

impl Findings {
    /// What a task found, less what `later` tasks found again. It then joins them.
    pub fn supersede(self, later: &mut Coverage) -> Option<Subrange> {
        let kept = self.0.into_iter().filter(|(piece, _)| later.claim(piece));
        let subranges = kept.map(|(piece, Estimate { value, .. })| {
            let (Interval { low, high, .. }, origin) = (piece.range(), piece.origin);
            let low = if origin.is_folded { -high } else { low };
            Subrange { from: origin.plus(low), to: origin.plus(high), value }
        });
        subranges.reduce(|a, b| Subrange {
            from: a.from.min(b.from),
            to: a.to.max(b.to),
            value: a.value + b.value,
        })
    }
}

/// The pieces that later tasks of one integral have covered.
// By the bits of its origin and its low end as an ordered integer, each piece's high end.
#[derive(Default)]
pub struct Coverage(BTreeMap<(Option<u64>, i64), f64>);

impl Coverage {
    /// Adds a piece, unless it overlaps one that is here.
    fn claim(&mut self, piece: &Piece) -> bool {
        let in_order = |x: f64| (x.abs().to_bits() as i64) * x.signum() as i64;
        let (origin, range) = (piece.origin.point.map(f64::to_bits), piece.range());
        let before = self.0.range((origin, i64::MIN)..(origin, in_order(range.high))).next_back();
        let is_new = before.is_none_or(|(_, &high)| high <= range.low);
        if is_new {
            self.0.insert((origin, in_order(range.low)), range.high);
        }
        is_new
    }
}
