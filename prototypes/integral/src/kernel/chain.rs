//! Runs a stretch of arithmetic on a few points at a time, which stay in the CPU's registers.
//!
//! A pass over the block for each operation would be bound by its stores, and would leave the other
//! units idle while the divider works. Here the CPU overlaps neighbouring operations.

use super::VectorWidth;
use crate::maths::{self, BLOCK, Block, cost};

/// One operation on the values that the chain carries.
pub(super) struct Link {
    /// The register to take them from, if not from the link before.
    pub(super) load: Option<usize>,
    pub(super) operation: Operation,
    /// The register of b, for the operations that have one.
    pub(super) operand: usize,
    /// The register to copy the outcome to, if more than the next link needs it.
    pub(super) store: Option<usize>,
}

/// What becomes of the carried value a, given an operand b and constants c and d.
///
/// A product is rounded before it is added, so joining operations changes no bits.
#[derive(Clone, Copy)]
pub(super) enum Operation {
    Abs,
    Sqrt,
    Square,
    Cube,
    Fourth,
    /// a + c
    Offset(f64),
    /// a c
    Scale(f64),
    /// a c + d
    ScaleOffset(f64, f64),
    /// a/c
    Shrink(f64),
    /// c/a
    Invert(f64),
    /// a + b
    Add,
    /// a + b c
    AddScaled(f64),
    /// a + b c + d
    AddScaledOffset(f64, f64),
    /// a c + b
    ScaleAdd(f64),
    /// a b
    Multiply,
    /// a b + c, a step of Horner's rule
    MultiplyOffset(f64),
    /// a/b
    Divide,
    /// b/a
    DivideInto,
}

/// Takes the first `length` points down the chain, and returns the [`cost`].
#[cfg_attr(not(target_arch = "wasm32"), inline(always))]
#[cfg_attr(target_arch = "wasm32", inline(never))]
pub(super) fn run(
    links: &[Link],
    registers: &mut [Block],
    length: usize,
    width: VectorWidth,
) -> usize {
    // A tile should fill half the CPU's registers: more would spill, fewer pay more for dispatch.
    match width.register_capacity() {
        ..64 => run_in_tiles::<16>(links, registers, length),
        256.. if length > 96 => run_in_tiles::<128>(links, registers, length),
        _ => run_in_tiles::<32>(links, registers, length),
    }
    links.len() * length * cost::LINK
}

/// The rest of the last tile goes along, and nothing reads what becomes of it.
#[inline(always)]
fn run_in_tiles<const TILE: usize>(links: &[Link], registers: &mut [Block], length: usize) {
    for index in 0..length.min(BLOCK).div_ceil(TILE) {
        let mut carried = [0.0; TILE];
        for link in links {
            if let Some(register) = link.load {
                update(&mut carried, tile(&mut registers[register], index), |_, b| b);
            }
            link.operation.apply(&mut carried, tile(&mut registers[link.operand], index));
            if let Some(register) = link.store {
                update(tile(&mut registers[register], index), &carried, |_, b| b);
            }
        }
    }
}

impl Operation {
    #[inline(always)]
    fn apply<const TILE: usize>(self, a: &mut [f64; TILE], b: &[f64; TILE]) {
        match self {
            Self::Abs => update(a, b, |a, _| a.abs()),
            Self::Sqrt => update(a, b, |a, _| a.sqrt()),
            Self::Square => update(a, b, |a, _| a * a),
            Self::Cube => update(a, b, |a, _| maths::cube(a)),
            Self::Fourth => update(a, b, |a, _| maths::fourth(a)),
            Self::Offset(c) => update(a, b, |a, _| a + c),
            Self::Scale(c) => update(a, b, |a, _| a * c),
            Self::ScaleOffset(c, d) => update(a, b, |a, _| a * c + d),
            Self::Shrink(c) => update(a, b, |a, _| a / c),
            Self::Invert(c) => update(a, b, |a, _| c / a),
            Self::Add => update(a, b, |a, b| a + b),
            Self::AddScaled(c) => update(a, b, |a, b| a + b * c),
            Self::AddScaledOffset(c, d) => update(a, b, |a, b| a + b * c + d),
            Self::ScaleAdd(c) => update(a, b, |a, b| a * c + b),
            Self::Multiply => update(a, b, |a, b| a * b),
            Self::MultiplyOffset(c) => update(a, b, |a, b| a * b + c),
            Self::Divide => update(a, b, |a, b| a / b),
            Self::DivideInto => update(a, b, |a, b| b / a),
        }
    }
}

#[inline(always)]
fn tile<const TILE: usize>(register: &mut Block, index: usize) -> &mut [f64; TILE] {
    &mut register.0.as_chunks_mut().0[index]
}

/// Spelt out, since the tile stays in registers only if every loop over it is unrolled.
#[inline(always)]
fn update<const TILE: usize>(
    a: &mut [f64; TILE],
    b: &[f64; TILE],
    function: impl Fn(f64, f64) -> f64,
) {
    const { assert!(TILE <= 128) };
    macro_rules! lanes {
        ($first:expr; $($lane:literal)*) => {
            if $first < TILE { $(a[$first + $lane] = function(a[$first + $lane], b[$first + $lane]);)* }
        };
        ($($first:literal)*) => { $(lanes!($first; 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);)* };
    }
    lanes!(0 16 32 48 64 80 96 112);
}
