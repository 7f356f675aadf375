//! Spells out the terms of a sum over a grid as vector operations, if its formula is plain arithmetic.

use crate::{
    kernel::{Graph, Id, Value, plan::has_exact_inverse},
    maths::{CUBE_HEAD_BITS, FOURTH_HEAD_BITS, Function, head_mask},
};

/// Each step is repeated for every vector of a block, and more would not fit the CPU's caches.
const MAX_STEPS: usize = 128;

/// Steps that each read only earlier ones, and of which no two are alike. The last one gives the
/// terms of the sum.
pub(super) struct Program {
    pub(super) steps: Vec<Step>,
    pub(super) constants: Vec<f64>,
}

/// One instruction. A unary one has the same operand twice.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Step(pub(super) Operation, pub(super) Operand, pub(super) Operand);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operation {
    Add,
    Subtract,
    Multiply,
    Divide,
    Sqrt,
    /// The first if it is the greater, and else the second, also where either is NaN.
    Greater,
    And,
    Or,
    Xor,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Operand {
    /// What an earlier step gave.
    Step(usize),
    /// Where the whole range starts.
    From,
    PanelWidth,
    /// The number of the block's first panel.
    FirstPanel,
    /// One of the program's constants, in every lane.
    Constant(usize),
    /// Each point's panel, counted from the block's first.
    Panels,
    /// Each point's place in its panel.
    Positions,
    /// Each point's weight.
    Weights,
}

use Operation::*;

impl Program {
    /// `None` if the formula has too many operations, or one that is no arithmetic.
    pub(super) fn new(graph: &Graph, root: Id) -> Option<Self> {
        let mut program = Self { steps: Vec::new(), constants: Vec::new() };
        let x = program.place();
        let mut operands = vec![x; root + 1];
        let readers = graph.reader_counts(root);
        for id in (0..=root).filter(|&id| readers[id] > 0) {
            operands[id] = match graph.value(id) {
                Value::Variable(_) => x,
                Value::Constant { bits } => program.constant(f64::from_bits(bits)),
                Value::Call(function, [a, b, _]) => {
                    program.call(function, operands[a], operands[b])?
                }
            };
            if program.steps.len() > MAX_STEPS {
                return None;
            }
        }
        program.steps.push(Step(Multiply, operands[root], Operand::Weights));
        Some(program)
    }

    /// Rounds as `Grid::place` does.
    fn place(&mut self) -> Operand {
        let panel = self.step(Add, Operand::FirstPanel, Operand::Panels);
        let position = self.step(Add, panel, Operand::Positions);
        let offset = self.step(Multiply, position, Operand::PanelWidth);
        self.step(Add, offset, Operand::From)
    }

    fn call(&mut self, function: Function, a: Operand, b: Operand) -> Option<Operand> {
        Some(match function {
            Function::Negate => self.with(Xor, a, -0.0),
            Function::Abs => self.abs(a),
            Function::Sqrt => self.step(Sqrt, a, a),
            Function::Cube => self.cube(a),
            Function::Fourth => self.fourth(a),
            Function::Add => self.step(Add, a, b),
            Function::Subtract => self.step(Subtract, a, b),
            Function::Multiply => match (a, b) {
                // The CPU's multipliers are the busier units.
                (Operand::Constant(index), x) | (x, Operand::Constant(index))
                    if self.constants[index] == 2.0 =>
                {
                    self.step(Add, x, x)
                }
                _ => self.step(Multiply, a, b),
            },
            Function::Divide => match b {
                Operand::Constant(index) if has_exact_inverse(self.constants[index]) => {
                    self.with(Multiply, a, 1.0 / self.constants[index])
                }
                _ => self.step(Divide, a, b),
            },
            _ => return None,
        })
    }

    /// Rounds as [`crate::maths::cube`] does.
    fn cube(&mut self, x: Operand) -> Operand {
        let size = self.abs(x);
        let high = self.with(And, size, f64::from_bits(head_mask(CUBE_HEAD_BITS)));
        let square = self.step(Multiply, high, high);
        let (low, sum) = (self.step(Subtract, size, high), self.step(Add, size, high));
        let product = self.step(Multiply, size, sum);
        let factor = self.step(Add, product, square);
        let (power, rest) = (self.step(Multiply, square, high), self.step(Multiply, low, factor));
        let (cube, sign) = (self.plus_rest(power, rest), self.with(And, x, -0.0));
        self.step(Or, cube, sign)
    }

    /// Rounds as [`crate::maths::fourth`] does.
    fn fourth(&mut self, x: Operand) -> Operand {
        let high = self.with(And, x, f64::from_bits(head_mask(FOURTH_HEAD_BITS)));
        let (low, sum) = (self.step(Subtract, x, high), self.step(Add, x, high));
        let difference = self.step(Multiply, low, sum);
        let (square, full_square) = (self.step(Multiply, high, high), self.step(Multiply, x, x));
        let squares = self.step(Add, full_square, square);
        let rest = self.step(Multiply, difference, squares);
        let power = self.step(Multiply, square, square);
        self.plus_rest(power, rest)
    }

    fn plus_rest(&mut self, power: Operand, rest: Operand) -> Operand {
        let sum = self.step(Add, power, rest);
        self.step(Greater, sum, power)
    }

    fn abs(&mut self, x: Operand) -> Operand {
        self.with(And, x, f64::from_bits(u64::MAX >> 1))
    }

    fn with(&mut self, operation: Operation, a: Operand, constant: f64) -> Operand {
        let b = self.constant(constant);
        self.step(operation, a, b)
    }

    fn constant(&mut self, number: f64) -> Operand {
        self.constants.push(number);
        Operand::Constant(self.constants.len() - 1)
    }

    fn step(&mut self, operation: Operation, a: Operand, b: Operand) -> Operand {
        // Only the second operand of an instruction can come straight from memory.
        let step = match (operation, a) {
            (Add | Multiply, Operand::Constant(_)) => Step(operation, b, a),
            _ => Step(operation, a, b),
        };
        Operand::Step(self.steps.iter().position(|&earlier| earlier == step).unwrap_or_else(|| {
            self.steps.push(step);
            self.steps.len() - 1
        }))
    }
}
