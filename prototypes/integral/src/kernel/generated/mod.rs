//! Generates machine code that places a block's points, evaluates plain arithmetic and adds it up.
//!
//! The values then stay in the CPU's registers throughout. Every step rounds as the interpreter's
//! does, so the bits are those of a peer that generates nothing.

mod lowering;
#[cfg(test)]
mod tests;
mod unrolling;
mod x86;

use std::{cell::RefCell, mem, rc::Rc};

use memmap2::{Mmap, MmapMut};

use self::lowering::Program;
use super::{Graph, VectorWidth, width::Instructions};
use crate::{
    Formula,
    limits::MAX_CACHED_KERNELS,
    maths::{BLOCK, Splat, cost},
    pattern::Pattern,
    sum::LANES,
};

thread_local! {
    /// The oldest comes first.
    static CACHE: RefCell<Vec<Tried>> = const { RefCell::new(Vec::new()) };
}

/// A formula and a width, and the code that came of them.
type Tried = (String, VectorWidth, Option<Rc<Generated>>);

/// The code takes the pattern, each block's first panel, the constants, each block's sums, and the
/// number of blocks, which is at least 1.
type Function =
    unsafe extern "sysv64" fn(&Pattern, *const Splat, *const Splat, *mut [f64; LANES], usize);

/// One formula's code for one vector width.
pub(crate) struct Generated {
    code: Mmap,
    constants: Vec<Splat>,
    steps: usize,
}

impl Generated {
    /// `None` if the formula or the width does not suit, or the system lets no new code run.
    pub(crate) fn cached(formula: &str, width: VectorWidth) -> Option<Rc<Self>> {
        CACHE.with_borrow_mut(|cache| {
            if let Some((.., known)) = cache.iter().find(|it| it.0 == formula && it.1 == width) {
                return known.clone();
            }
            if cache.len() == MAX_CACHED_KERNELS {
                cache.remove(0);
            }
            let generated = Self::new(formula, width).map(Rc::new);
            cache.push((formula.to_owned(), width, generated.clone()));
            generated
        })
    }

    fn new(formula: &str, width: VectorWidth) -> Option<Self> {
        let set = match width.instructions() {
            Instructions::Baseline => return None,
            Instructions::Avx2 => &x86::AVX2,
            Instructions::Avx512 => &x86::AVX512,
        };
        let (graph, root) = Graph::of(formula.parse::<Formula>().ok()?.real().ok()?.expression());
        let program = Program::new(&graph, root)?;
        let bytes = x86::assemble(&program, set)?;
        let mut code = MmapMut::map_anon(bytes.len()).ok()?;
        code.copy_from_slice(&bytes);
        let constants = program.constants.into_iter().map(Splat::of).collect();
        Some(Self { code: code.make_exec().ok()?, constants, steps: program.steps.len() })
    }

    /// The [`cost`] of one block.
    pub(crate) fn work(&self) -> usize {
        self.steps * BLOCK * cost::ARITHMETIC
    }

    /// What [`crate::sum::lane_sums`] gives for each of the blocks that begin at these panels.
    #[inline(always)]
    #[allow(unsafe_code)]
    pub(crate) fn lane_sums<const N: usize>(
        &self,
        pattern: &Pattern,
        first_panels: &[Splat; N],
    ) -> [[f64; LANES]; N] {
        const { assert!(N > 0) };
        let mut sums = [[0.0; LANES]; N];
        // SAFETY: `x86::assemble` made this code as a `Function`, for a width that this CPU has. It
        // touches only the pattern, the constants of its own program, and N of the others.
        unsafe {
            let function = mem::transmute::<*const u8, Function>(self.code.as_ptr());
            function(pattern, first_panels.as_ptr(), self.constants.as_ptr(), sums.as_mut_ptr(), N);
        }
        sums
    }
}
