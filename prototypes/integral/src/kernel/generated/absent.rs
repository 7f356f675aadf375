//! Stands in for the generator of machine code, on CPUs for which there is none.

use std::rc::Rc;

use super::VectorWidth;
use crate::{maths::Splat, pattern::Pattern, sum::LANES};

pub(crate) enum Generated {}

impl Generated {
    pub(crate) fn cached(_formula: &str, _width: VectorWidth) -> Option<Rc<Self>> {
        None
    }

    pub(crate) fn work(&self) -> usize {
        match *self {}
    }

    pub(crate) fn lane_sums<const N: usize>(
        &self,
        _: &Pattern,
        _: &[Splat; N],
    ) -> [[f64; LANES]; N] {
        match *self {}
    }
}
