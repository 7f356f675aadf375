//! Where a block's points lie in their panels, and what they weigh.

use crate::{
    maths::{Block, Splat},
    sum::LANES,
};

/// What is the same for every block, since a block holds a whole number of panels.
pub(crate) struct Pattern {
    /// Each point's panel, counted from the block's first.
    pub(crate) panels: Block,
    /// Each point's place in its panel, from 0 to 1.
    pub(crate) positions: Block,
    /// One a lane, since a row of lanes holds whole panels too. Scaled by the panel's width, so
    /// that the sum overflows only when the integral does.
    pub(crate) weights: [f64; LANES],
    /// Where the whole range starts.
    pub(crate) from: Splat,
    pub(crate) panel_width: Splat,
}
