//! Repeats a program for each vector of a block, and adds up the terms that the vectors give.

use std::mem::offset_of;

use super::lowering::{Operand, Operation, Program, Step};
use crate::{
    maths::Splat,
    pattern::Pattern,
    sum::{LANES, ROWS},
};

const ROW_BYTES: usize = size_of::<[f64; LANES]>();

/// One operation on whole vectors.
pub(super) struct Line {
    pub(super) operation: Operation,
    pub(super) operands: [Source; 2],
    /// Where in the sums the outcome goes, in bytes, if it is the sum of a whole column.
    pub(super) store: Option<usize>,
}

/// An earlier line's outcome, or so many bytes into one of the code's arguments.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Line(usize),
    Pattern(usize),
    FirstPanel,
    Constants(usize),
}

/// Each vector begins a few steps after the one before, so that `in_flight` are under way at once.
/// Neighbouring lines then neither wait for each other, nor all want the same unit of the CPU.
///
/// A block is [`ROWS`] rows of [`LANES`] points. The vectors go down one column after another.
pub(super) fn unroll(program: &Program, vector_bytes: usize, in_flight: usize) -> Vec<Line> {
    let (steps, vectors) = (program.steps.len(), ROWS * ROW_BYTES / vector_bytes);
    let lag = steps.div_ceil(in_flight);
    let (mut lines, mut partial_sums) = (Vec::new(), Vec::new());
    let mut outcomes = vec![Vec::new(); vectors];
    for time in 0..steps + lag * (vectors - 1) {
        for (vector, outcomes) in outcomes.iter_mut().enumerate().take(time / lag + 1) {
            let Some(&Step(operation, a, b)) = program.steps.get(outcomes.len()) else { continue };
            let column = vector / ROWS * vector_bytes;
            let operands = [a, b].map(|operand| source(operand, outcomes, vector % ROWS, column));
            outcomes.push(lines.len());
            lines.push(Line { operation, operands, store: None });
            if outcomes.len() == steps {
                add_up(&mut lines, &mut partial_sums, vector % ROWS, column);
            }
        }
    }
    lines
}

/// An operand of the vector that comes `nth` in its `column`, whose earlier steps are `outcomes`.
fn source(operand: Operand, outcomes: &[usize], nth: usize, column: usize) -> Source {
    // The rows that `lane_sums` adds first lie the farthest apart: the order of reversed bits.
    let point = (nth.reverse_bits() >> (usize::BITS - ROWS.ilog2())) * ROW_BYTES + column;
    match operand {
        Operand::Step(step) => Source::Line(outcomes[step]),
        Operand::FirstPanel => Source::FirstPanel,
        Operand::From => Source::Pattern(offset_of!(Pattern, from)),
        Operand::PanelWidth => Source::Pattern(offset_of!(Pattern, panel_width)),
        Operand::Constant(index) => Source::Constants(index * size_of::<Splat>()),
        Operand::Panels => Source::Pattern(offset_of!(Pattern, panels) + point),
        Operand::Positions => Source::Pattern(offset_of!(Pattern, positions) + point),
        Operand::Weights => Source::Pattern(offset_of!(Pattern, weights) + column),
    }
}

/// Adds the last line's terms to the earlier ones of their column, as a balanced tree.
fn add_up(lines: &mut Vec<Line>, partial_sums: &mut Vec<usize>, nth: usize, column: usize) {
    for _ in 0..nth.trailing_ones() {
        let earlier = partial_sums.pop().expect("each set bit stands for a partial sum");
        let operands = [earlier, lines.len() - 1].map(Source::Line);
        lines.push(Line { operation: Operation::Add, operands, store: None });
    }
    let last = lines.len() - 1;
    if nth + 1 == ROWS {
        lines[last].store = Some(column);
    } else {
        partial_sums.push(last);
    }
}
