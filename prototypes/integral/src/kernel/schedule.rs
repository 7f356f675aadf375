//! Turns a plan into steps, with as few registers as possible so that they stay in the L1 cache.

use super::{
    Call, Kernel, POINTS, Step,
    chain::Link,
    graph::{Graph, Id, Value},
    plan::{Arithmetic, Recipe},
};
use crate::maths::{BLOCK, Block};

pub(super) fn schedule(graph: &Graph, plan: &[(Id, Recipe)], root: Id, variables: usize) -> Kernel {
    let mut registers = Registers::new(graph, plan, root, variables);
    let mut steps = Vec::new();
    for (index, &(id, recipe)) in plan.iter().enumerate() {
        match recipe {
            Recipe::Call(function, inputs) => {
                let inputs = inputs.map(|input| registers.home(input));
                steps.push(Step::Call(Call { function, inputs, output: registers.claim(id) }));
            }
            Recipe::Arithmetic(arithmetic) => {
                let link = registers.link(id, arithmetic, held_before(plan, index));
                match steps.last_mut() {
                    Some(Step::Chain(links)) => links.push(link),
                    _ => steps.push(Step::Chain(vec![link])),
                }
            }
        }
        reads(plan, index).for_each(|input| registers.release(input, index));
    }
    Kernel { steps, result: registers.home(root), registers: registers.blocks }
}

/// The value that a chain carries when it comes to this place in the plan.
fn held_before(plan: &[(Id, Recipe)], index: usize) -> Option<Id> {
    match plan[..index].last()? {
        (id, Recipe::Arithmetic(_)) => Some(*id),
        (_, Recipe::Call(..)) => None,
    }
}

/// The values that this place in the plan takes from registers.
fn reads(plan: &[(Id, Recipe)], index: usize) -> impl Iterator<Item = Id> {
    let inputs = match plan[index].1 {
        Recipe::Call(_, inputs) => inputs.map(Some),
        Recipe::Arithmetic(arithmetic) => {
            [arithmetic.load(held_before(plan, index)), arithmetic.operand, None]
        }
    };
    inputs.into_iter().flatten()
}

impl Arithmetic {
    fn load(self, held: Option<Id>) -> Option<Id> {
        (held != Some(self.carried)).then_some(self.carried)
    }
}

/// Which value lives where.
struct Registers<'a> {
    graph: &'a Graph,
    blocks: Vec<Block>,
    free: Vec<usize>,
    homes: Vec<Option<usize>>,
    /// The last place in the plan that takes each value from its register, if any does.
    last_reads: Vec<Option<usize>>,
}

impl<'a> Registers<'a> {
    fn new(graph: &'a Graph, plan: &[(Id, Recipe)], root: Id, variables: usize) -> Self {
        let mut last_reads = vec![None; root + 1];
        for index in 0..plan.len() {
            reads(plan, index).for_each(|input| last_reads[input] = Some(index));
        }
        last_reads[root] = Some(plan.len());
        let homes = vec![None; root + 1];
        let blocks = (0..variables).map(|_| Block::ZERO).collect();
        Self { graph, blocks, free: Vec::new(), homes, last_reads }
    }

    fn link(&mut self, id: Id, arithmetic: Arithmetic, held: Option<Id>) -> Link {
        Link {
            load: arithmetic.load(held).map(|input| self.home(input)),
            operation: arithmetic.operation,
            operand: arithmetic.operand.map_or(POINTS, |input| self.home(input)),
            store: self.last_reads[id].map(|_| self.claim(id)),
        }
    }

    /// A constant gets its register on first use, since most are only ever part of an operation.
    fn home(&mut self, id: Id) -> usize {
        match (self.homes[id], self.graph.value(id)) {
            (Some(home), _) => home,
            (None, Value::Constant { bits }) => {
                let home = self.add(f64::from_bits(bits));
                *self.homes[id].insert(home)
            }
            (None, Value::Variable(place)) => POINTS + place,
            (None, Value::Call(..)) => unreachable!("a value is made before it is read"),
        }
    }

    fn claim(&mut self, id: Id) -> usize {
        let home = self.free.pop().unwrap_or_else(|| self.add(0.0));
        *self.homes[id].insert(home)
    }

    fn release(&mut self, id: Id, index: usize) {
        if self.last_reads[id] == Some(index) && matches!(self.graph.value(id), Value::Call(..)) {
            self.free.extend(self.homes[id].take());
        }
    }

    fn add(&mut self, fill: f64) -> usize {
        self.blocks.push(Block([fill; BLOCK]));
        self.blocks.len() - 1
    }
}
