//! An integral as a vertex of the task tree: how it is checked, divided and computed.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::{
    Error, Rule, Sum, VectorWidth,
    grid::Grid,
    kernel::{Generated, Kernel},
    limits::{MAX_CHILDREN, MAX_DEPTH},
};

/// A shorter task would be over before its machine code was made.
const MIN_POINTS_TO_GENERATE: u64 = 1 << 16;

/// An integral, or the part of one that a vertex of its task tree covers.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Integral {
    /// The function of `x`, in any form that [`Formula`](crate::Formula) reads.
    pub formula: String,
    /// Where the whole integral starts.
    pub from: f64,
    /// Where it ends, on either side of `from`.
    pub to: f64,
    /// How samples are placed and weighted.
    #[serde(default)]
    pub rule: Rule,
    /// The whole integral has 2^depth points; see [`Rule`].
    #[serde(default = "default_depth")]
    pub depth: u8,
    /// How many tasks were asked for; see [`Self::task_count`].
    #[serde(default = "default_tasks")]
    pub tasks: u64,
    /// The numbers of the tasks that this vertex covers, or `None` for all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub part: Option<Range<u64>>,
}

impl Integral {
    /// Finds every mistake that can be found without sampling the formula.
    pub fn check(&self) -> Result<(), Error> {
        Kernel::with_cached(&self.formula, |_| self.checked_part().map(drop))
    }

    /// How many tasks the whole integral has: as many as asked for, but at most one a panel.
    pub fn task_count(&self) -> u64 {
        self.tasks.min(self.panels())
    }

    /// Whether this vertex is a single task.
    pub fn is_leaf(&self) -> bool {
        let part = self.part();
        part.end.saturating_sub(part.start) <= 1
    }

    /// Cuts this vertex into at most 256 nearly equal children, or gives `None` for a leaf.
    pub fn divide(&self) -> Result<Option<Vec<Self>>, Error> {
        let part = self.checked_part()?;
        if self.is_leaf() {
            return Ok(None);
        }
        let tasks = part.end - part.start;
        // As few children as keep the tree at its least height, so that those below are full.
        let children = tasks.div_ceil(MAX_CHILDREN.pow((tasks - 1).ilog(MAX_CHILDREN)));
        let start = |child| part.start + share(tasks, child, children);
        let child = |child| Self { part: Some(start(child)..start(child + 1)), ..self.clone() };
        Ok(Some((0..children).map(child).collect()))
    }

    /// Integrates over this vertex's subrange, on the calling thread.
    ///
    /// `proceed` is told the fraction done after every 0.1 to 1 ms of work, so a short task never
    /// calls it. If it answers false, the result is [`Error::Stopped`].
    pub fn compute(&self, proceed: &mut dyn FnMut(f64) -> bool) -> Result<Sum, Error> {
        self.compute_with(VectorWidth::widest(), proceed)
    }

    /// Like [`Self::compute`], with a choice of instructions. It changes only the speed.
    pub fn compute_with(
        &self,
        width: VectorWidth,
        proceed: &mut dyn FnMut(f64) -> bool,
    ) -> Result<Sum, Error> {
        let part = self.checked_part()?;
        let first_panel = |task| share(self.panels(), task, self.task_count());
        let panels = first_panel(part.start)..first_panel(part.end);
        let grid = Grid::new(self.from, self.to, self.rule, self.depth);
        let is_long = grid.point_count(&panels) >= MIN_POINTS_TO_GENERATE;
        let generated = is_long.then(|| Generated::cached(&self.formula, width)).flatten();
        Kernel::with_cached(&self.formula, |kernel| {
            width.run(
                #[inline(always)]
                |width| grid.integrate(panels, (kernel, generated.as_deref()), width, proceed),
            )
        })
    }

    fn panels(&self) -> u64 {
        self.rule.panels(self.depth.min(MAX_DEPTH))
    }

    fn part(&self) -> Range<u64> {
        self.part.clone().unwrap_or(0..self.task_count())
    }

    /// The tasks of this vertex, once all the numbers are known to be sound.
    fn checked_part(&self) -> Result<Range<u64>, Error> {
        let (part, tasks) = (self.part(), self.task_count());
        if let Some(bound) = [self.from, self.to].into_iter().find(|bound| !bound.is_finite()) {
            Err(Error::BoundNotFinite(bound))
        } else if !(self.to - self.from).is_finite() {
            Err(Error::RangeTooWide)
        } else if self.depth > MAX_DEPTH {
            Err(Error::TooDeep(self.depth))
        } else if tasks == 0 {
            Err(Error::NoTasks)
        } else if part.is_empty() || part.end > tasks {
            Err(Error::PartOutOfRange { tasks })
        } else {
            Ok(part)
        }
    }
}

fn default_depth() -> u8 {
    20
}

pub(crate) fn default_tasks() -> u64 {
    128
}

/// How many of `total` things fall in the first `taken` of `shares` nearly equal shares.
pub(crate) fn share(total: u64, taken: u64, shares: u64) -> u64 {
    (u128::from(total) * u128::from(taken) / u128::from(shares)) as u64
}
