//! Turns an expression into steps: folds constants, shares repeats, and reuses registers.

use std::collections::BTreeMap;

use super::{Kernel, POINTS, Step};
use crate::{
    formula::{Expression, Node},
    maths::{BLOCK, Block, Function, MAX_WHOLE_EXPONENT},
};

pub(super) fn compile(expression: &Expression) -> Kernel {
    let mut graph = Graph::default();
    let mut ids: Vec<usize> = Vec::new();
    for node in expression.nodes() {
        ids.push(match *node {
            Node::Variable => graph.intern(Value::Variable),
            Node::Number(number) => graph.constant(number),
            Node::Call(function, inputs) => graph.call(function, inputs.map(|input| ids[input])),
        });
    }
    graph.schedule(ids[expression.root()])
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Value {
    Variable,
    Constant { bits: u64 },
    Call(Function, [usize; 3]),
}

/// Distinct values, each after its inputs.
#[derive(Default)]
struct Graph {
    values: Vec<Value>,
    ids: BTreeMap<Value, usize>,
}

impl Graph {
    fn call(&mut self, function: Function, inputs: [usize; 3]) -> usize {
        match (function, inputs.map(|input| self.number(input))) {
            (Function::Pow, [_, Some(exponent), _]) => self.power(inputs, exponent),
            (Function::If, [Some(condition), ..]) if !condition.is_nan() => {
                inputs[if condition == 0.0 { 2 } else { 1 }]
            }
            (Function::Multiply | Function::Divide, [_, Some(factor), _]) => {
                self.scale(function, inputs, factor)
            }
            _ => self.fold(function, inputs),
        }
    }

    /// Moves a minus sign to the constant, as in `-x/2`, which is exact and saves a step.
    fn scale(&mut self, function: Function, inputs: [usize; 3], factor: f64) -> usize {
        let Value::Call(Function::Negate, [operand, ..]) = self.values[inputs[0]] else {
            return self.fold(function, inputs);
        };
        let factor = self.constant(-factor);
        self.fold(function, [operand, factor, operand])
    }

    fn power(&mut self, inputs: [usize; 3], exponent: f64) -> usize {
        let base = inputs[0];
        // Plain products stay within 2 ULP up to the fourth power, and no further.
        match exponent {
            0.5 => self.fold(Function::Sqrt, [base; 3]),
            1.0 => base,
            2.0 => self.product(base, base),
            3.0 | 4.0 => {
                let square = self.product(base, base);
                self.product(square, if exponent == 3.0 { base } else { square })
            }
            -1.0 => {
                let one = self.constant(1.0);
                self.fold(Function::Divide, [one, base, one])
            }
            _ if exponent.fract() == 0.0
                && (2.0..=MAX_WHOLE_EXPONENT).contains(&exponent.abs()) =>
            {
                self.fold(Function::WholePower(exponent as i8), [base; 3])
            }
            _ => self.fold(Function::Pow, inputs),
        }
    }

    fn product(&mut self, a: usize, b: usize) -> usize {
        self.fold(Function::Multiply, [a, b, a])
    }

    /// Constants go through the same code as points, so folding changes no bits.
    fn fold(&mut self, function: Function, inputs: [usize; 3]) -> usize {
        match inputs.map(|input| self.number(input)) {
            [Some(a), Some(b), Some(c)] => self.constant(function.at(a, b, c)),
            _ => self.intern(Value::Call(function, inputs)),
        }
    }

    fn constant(&mut self, number: f64) -> usize {
        self.intern(Value::Constant { bits: number.to_bits() })
    }

    fn number(&self, id: usize) -> Option<f64> {
        match self.values[id] {
            Value::Constant { bits } => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    fn intern(&mut self, value: Value) -> usize {
        *self.ids.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.values.len() - 1
        })
    }

    /// For each value that `root` needs, the last value that reads it.
    fn last_readers(&self, root: usize) -> Vec<Option<usize>> {
        let mut readers = vec![None; self.values.len()];
        readers[root] = Some(root);
        for id in (0..=root).rev() {
            if let (Some(_), Value::Call(_, inputs)) = (readers[id], self.values[id]) {
                for input in inputs {
                    readers[input].get_or_insert(id);
                }
            }
        }
        readers
    }

    /// Gives each needed value a register, as few as possible so that they stay in the L1 cache.
    fn schedule(&self, root: usize) -> Kernel {
        let readers = self.last_readers(root);
        let mut kernel = Kernel { steps: Vec::new(), registers: vec![Block::ZERO], result: POINTS };
        let (mut homes, mut free) = (vec![POINTS; self.values.len()], Vec::new());
        for id in (0..=root).filter(|&id| readers[id].is_some()) {
            match self.values[id] {
                Value::Variable => {}
                Value::Constant { bits } => homes[id] = kernel.add_register(f64::from_bits(bits)),
                Value::Call(function, inputs) => {
                    let output = free.pop().unwrap_or_else(|| kernel.add_register(0.0));
                    homes[id] = output;
                    kernel.steps.push(Step { function, inputs: inputs.map(|i| homes[i]), output });
                    for input in inputs {
                        let is_spent = readers[input] == Some(id)
                            && matches!(self.values[input], Value::Call(..));
                        if is_spent && !free.contains(&homes[input]) {
                            free.push(homes[input]);
                        }
                    }
                }
            }
        }
        Kernel { result: homes[root], ..kernel }
    }
}

impl Kernel {
    fn add_register(&mut self, fill: f64) -> usize {
        self.registers.push(Block([fill; BLOCK]));
        self.registers.len() - 1
    }
}
