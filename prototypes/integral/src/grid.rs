//! Lays a rule's points over the range, and sums the formula over a run of its panels.

use std::{array, ops::Range};

use crate::{
    Error, Rule, Sum, VectorWidth,
    kernel::{Generated, Kernel, Pace},
    maths::{BLOCK, Block, Splat},
    pattern::Pattern,
    sum::{Accumulator, LANES, lane_sums},
};

/// How many blocks generated code takes before their sums are added. Each addition waits for the
/// last, and would hold up the next block if it came between.
const BATCH: usize = 16;

/// The points of a whole integral. They know nothing of tasks, so no task count can move them.
pub(crate) struct Grid {
    from: f64,
    to: f64,
    panels: u64,
    /// Negative when the bounds are reversed.
    panel_width: f64,
    samples: &'static [(f64, f64)],
    closed: bool,
}

impl Grid {
    pub(crate) fn new(from: f64, to: f64, rule: Rule, depth: u8) -> Self {
        let panels = rule.panels(depth);
        let panel_width = (to - from) / panels as f64;
        let (samples, closed) = (rule.samples(depth), rule.is_closed());
        Self { from, to, panels, panel_width, samples, closed }
    }

    #[inline(always)]
    pub(crate) fn integrate(
        &self,
        panels: Range<u64>,
        (kernel, mut generated): (&mut Kernel, Option<&Generated>),
        width: VectorWidth,
        proceed: &mut dyn FnMut(f64) -> bool,
    ) -> Result<Sum, Error> {
        let count = self.point_count(&panels);
        let pattern = self.pattern(count.min(BLOCK as u64) as usize);
        let (mut pace, mut sum) = (Pace::new(proceed), Accumulator::default());
        let mut done = 0;
        while done < count {
            pace.fraction_done = done as f64 / count as f64;
            let panel = panels.start + (done >> self.samples.len().ilog2());
            // The ends of a closed rule's task have weights of their own.
            let is_inside = !self.closed || done > 0;
            if let Some(code) = generated
                && is_inside
                && done + (BATCH * BLOCK) as u64 + u64::from(self.closed) <= count
            {
                pace.charge(BATCH * code.work())?;
                match self.add_batch(sum, code, &pattern, panel) {
                    Some(larger) => (sum, done) = (larger, done + (BATCH * BLOCK) as u64),
                    // The interpreter will find the point that is to blame.
                    None => generated = None,
                }
                continue;
            }
            let length = (count - done).min(BLOCK as u64) as usize;
            let (first, last) = (done == 0, done + length as u64 == count);
            let points = &mut kernel.points()[..length];
            Self::place(&pattern, panel, points);
            if self.closed && last {
                // Rounding must not push the last point past the bound, out of the domain.
                points[length - 1] = self.edge(panels.end);
            }
            let (points, values) = kernel.evaluate(length, width, &mut pace)?;
            sum.add(&match values.try_into() {
                Ok(values) if !(self.closed && (first || last)) => {
                    lane_sums(values, &pattern.weights)
                }
                _ => lane_sums(&self.end_terms(&pattern, values, (first, last)).0, &[1.0; LANES]),
            });
            if !sum.is_finite() {
                return Err(blame(points, values));
            }
            done += length as u64;
        }
        sum.finish(self.edge(panels.start), self.edge(panels.end))
    }

    /// Adds [`BATCH`] blocks to `sum`, unless that makes it NaN or infinite.
    #[inline(always)]
    fn add_batch(
        &self,
        mut sum: Accumulator,
        code: &Generated,
        pattern: &Pattern,
        first_panel: u64,
    ) -> Option<Accumulator> {
        let panels = |block: usize| ((block * BLOCK) >> self.samples.len().ilog2()) as u64;
        let first_panels = array::from_fn(|block| Splat::of((first_panel + panels(block)) as f64));
        for sums in &code.lane_sums::<BATCH>(pattern, &first_panels) {
            sum.add(sums);
        }
        sum.is_finite().then_some(sum)
    }

    /// An empty range has no points: its integral is 0 even where the formula is undefined.
    pub(crate) fn point_count(&self, panels: &Range<u64>) -> u64 {
        if self.from == self.to {
            return 0;
        }
        (panels.end - panels.start) * self.samples.len() as u64 + u64::from(self.closed)
    }

    /// Where a panel starts.
    fn edge(&self, panel: u64) -> f64 {
        if panel == self.panels { self.to } else { self.from + panel as f64 * self.panel_width }
    }

    #[inline(always)]
    fn place(pattern: &Pattern, first_panel: u64, points: &mut [f64]) {
        let (from, width) = (pattern.from.number(), pattern.panel_width.number());
        let first_panel = first_panel as f64;
        for ((x, panel), position) in
            points.iter_mut().zip(&pattern.panels.0).zip(&pattern.positions.0)
        {
            // The whole numbers add exactly, so rounding does not depend on where the block starts.
            *x = from + ((first_panel + panel) + position) * width;
        }
    }

    /// Weighs a block that is short or holds an end of the task, and pads it with zeros.
    #[inline(always)]
    fn end_terms(&self, pattern: &Pattern, values: &[f64], (first, last): (bool, bool)) -> Block {
        let mut terms = Block::ZERO;
        for (index, (term, value)) in terms.0.iter_mut().zip(values).enumerate() {
            *term = value * pattern.weights[index % LANES];
        }
        // The points at a task's ends are shared with its neighbours.
        if self.closed && first {
            terms.0[0] /= 2.0;
        }
        if self.closed && last {
            terms.0[values.len() - 1] /= 2.0;
        }
        terms
    }

    #[inline(always)]
    fn pattern(&self, length: usize) -> Pattern {
        let shift = self.samples.len().ilog2();
        let sample = |index: usize| self.samples[index & (self.samples.len() - 1)];
        let weights = array::from_fn(|lane| sample(lane).1 * self.panel_width);
        let [from, panel_width] = [self.from, self.panel_width].map(Splat::of);
        let mut pattern =
            Pattern { panels: Block::ZERO, positions: Block::ZERO, weights, from, panel_width };
        for index in 0..length {
            pattern.panels.0[index] = f64::from(index as u32 >> shift);
            pattern.positions.0[index] = sample(index).0;
        }
        pattern
    }
}

/// Why the block that held these points made the sum NaN or infinite.
fn blame(points: &[f64], values: &[f64]) -> Error {
    match points.iter().zip(values).find(|(_, value)| !value.is_finite()) {
        Some((&x, &value)) => Error::SampleNotFinite { x, value },
        None => Error::Overflow,
    }
}
