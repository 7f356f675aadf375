//! Evaluates a formula at a block of points, one function or stretch of arithmetic at a time.

mod chain;
#[cfg_attr(not(target_arch = "x86_64"), path = "generated/absent.rs")]
mod generated;
mod graph;
mod pace;
mod plan;
mod schedule;
#[cfg(test)]
mod tests;
mod width;

use std::cell::RefCell;

pub(crate) use generated::Generated;
pub(crate) use graph::{Graph, Id, Value};
pub(crate) use pace::Pace;
pub use width::VectorWidth;

use crate::{
    Error, Formula,
    limits::MAX_CACHED_KERNELS,
    maths::{self, Block, Function},
};

thread_local! {
    /// Kernels by the text that they were compiled from, the most recently used last.
    static CACHE: RefCell<Vec<(String, Kernel)>> = const { RefCell::new(Vec::new()) };
}

/// The register that holds the first variable. Any others follow it.
const POINTS: usize = 0;

/// A compiled formula and the memory that it works in.
pub(crate) struct Kernel {
    steps: Vec<Step>,
    /// The variables, the constants, and intermediate values.
    registers: Vec<Block>,
    result: usize,
}

/// One pass over the block.
enum Step {
    Call(Call),
    Chain(Vec<chain::Link>),
}

/// One function applied to whole registers. The output is never one of the inputs.
struct Call {
    function: Function,
    inputs: [usize; 3],
    output: usize,
}

impl Kernel {
    /// Lends out the kernel for `formula`, compiling it only if this thread has not lately.
    pub(crate) fn with_cached<T>(
        formula: &str,
        work: impl FnOnce(&mut Self) -> Result<T, Error>,
    ) -> Result<T, Error> {
        // The kernel leaves the cache meanwhile, since `work` calls code that may come back here.
        let cached = CACHE.with_borrow_mut(|cache| {
            cache.iter().rposition(|(text, _)| text == formula).map(|index| cache.remove(index))
        });
        let (text, mut kernel) = match cached {
            Some(entry) => entry,
            None => (formula.to_owned(), Self::new(&formula.parse::<Formula>()?.real()?)),
        };
        let result = work(&mut kernel);
        CACHE.with_borrow_mut(|cache| {
            if cache.len() == MAX_CACHED_KERNELS {
                cache.remove(0);
            }
            cache.push((text, kernel));
        });
        result
    }

    pub(crate) fn new(formula: &Formula) -> Self {
        let (graph, root) = Graph::of(formula.expression());
        Self::compile(&graph, root, 1)
    }

    pub(crate) fn compile(graph: &Graph, root: Id, variables: usize) -> Self {
        schedule::schedule(graph, &plan::plan(graph, root), root, variables)
    }

    /// Where the caller puts the points to evaluate at.
    #[inline(always)]
    pub(crate) fn points(&mut self) -> &mut [f64] {
        self.variable(0)
    }

    /// Where it puts one of their coordinates.
    #[inline(always)]
    pub(crate) fn variable(&mut self, place: usize) -> &mut [f64] {
        &mut self.registers[POINTS + place].0
    }

    /// The values at the first `length` points, for callers that are not compiled for each width.
    pub(crate) fn values(&mut self, length: usize, pace: &mut Pace<'_>) -> Result<&[f64], Error> {
        VectorWidth::widest().run(
            #[inline(always)]
            |width| Ok(self.evaluate(length, width, pace)?.1),
        )
    }

    /// Evaluates the formula at the first `length` points, and returns them and their values.
    #[cfg_attr(not(target_arch = "wasm32"), inline(always))]
    #[cfg_attr(target_arch = "wasm32", inline(never))]
    pub(crate) fn evaluate(
        &mut self,
        length: usize,
        width: VectorWidth,
        pace: &mut Pace<'_>,
    ) -> Result<(&[f64], &[f64]), Error> {
        pace.charge(length * maths::cost::DIVISION)?; // Placing and summing take about as long.
        for step in &self.steps {
            pace.charge(match step {
                Step::Call(call) => call.run(&mut self.registers, length),
                Step::Chain(links) => chain::run(links, &mut self.registers, length, width),
            })?;
        }
        Ok((&self.registers[POINTS].0[..length], &self.registers[self.result].0[..length]))
    }
}

impl Call {
    /// Returns the work done, as [`maths::cost`] counts it.
    #[inline(always)]
    fn run(&self, registers: &mut [Block], length: usize) -> usize {
        let (below, rest) = registers.split_at_mut(self.output);
        let (output, above) = rest.split_at_mut(1);
        let input = |which: usize| match self.inputs[which].checked_sub(self.output + 1) {
            Some(index) => &above[index].0[..length],
            None => &below[self.inputs[which]].0[..length],
        };
        self.function.apply(input(0), input(1), input(2), &mut output[0].0[..length])
    }
}
