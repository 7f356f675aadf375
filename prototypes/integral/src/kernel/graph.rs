//! Turns an expression into distinct values: folds constants, shares repeats, and expands powers.

use std::collections::BTreeMap;

use crate::{
    expression::{Expression, Node},
    maths::{Function, MAX_FIXED_EXPONENT, MAX_WHOLE_EXPONENT},
};

/// A value's place in its [`Graph`].
pub(crate) type Id = usize;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Value {
    Variable(usize),
    Constant { bits: u64 },
    Call(Function, [Id; 3]),
}

/// Distinct values, each after its inputs.
#[derive(Clone, Default)]
pub(crate) struct Graph {
    values: Vec<Value>,
    ids: BTreeMap<Value, Id>,
}

impl Graph {
    /// The graph of a function of one variable, and its value.
    pub(super) fn of(expression: &Expression) -> (Self, Id) {
        let mut graph = Self::default();
        let x = graph.variable(0);
        let root = graph.add(expression, &[x]);
        (graph, root)
    }

    /// Returns the value of the whole expression, when its variables have these values.
    pub(crate) fn add(&mut self, expression: &Expression, variables: &[Id]) -> Id {
        let mut ids = Vec::new();
        for node in expression.nodes() {
            ids.push(match *node {
                Node::Variable(place) => variables[place],
                Node::Number(number) => self.constant(number),
                Node::Call(function, inputs) => self.call(function, inputs.map(|input| ids[input])),
            });
        }
        ids[expression.root()]
    }

    pub(crate) fn variable(&mut self, place: usize) -> Id {
        self.intern(Value::Variable(place))
    }

    pub(crate) fn constant(&mut self, number: f64) -> Id {
        self.intern(Value::Constant { bits: number.to_bits() })
    }

    pub(crate) fn unary(&mut self, function: Function, a: Id) -> Id {
        self.call(function, [a; 3])
    }

    pub(crate) fn binary(&mut self, function: Function, a: Id, b: Id) -> Id {
        self.call(function, [a, b, a])
    }

    /// `a + constant`, and so on.
    pub(crate) fn with(&mut self, function: Function, a: Id, constant: f64) -> Id {
        let b = self.constant(constant);
        self.binary(function, a, b)
    }

    pub(crate) fn value(&self, id: Id) -> Value {
        self.values[id]
    }

    pub(crate) fn number(&self, id: Id) -> Option<f64> {
        match self.values[id] {
            Value::Constant { bits } => Some(f64::from_bits(bits)),
            _ => None,
        }
    }

    /// How often each value is read on the way to `root`, which itself is read once.
    pub(crate) fn reader_counts(&self, root: Id) -> Vec<usize> {
        let mut counts = vec![0; root + 1];
        counts[root] = 1;
        for id in (0..=root).rev() {
            if let (1.., Value::Call(function, inputs)) = (counts[id], self.values[id]) {
                inputs[..function.arity()].iter().for_each(|&input| counts[input] += 1);
            }
        }
        counts
    }

    pub(crate) fn call(&mut self, function: Function, inputs: [Id; 3]) -> Id {
        match (function, inputs.map(|input| self.number(input))) {
            (Function::Pow, [_, Some(exponent), _]) => self.power(inputs, exponent),
            (Function::If, [Some(condition), ..]) if !condition.is_nan() => {
                inputs[if condition == 0.0 { 2 } else { 1 }]
            }
            (Function::Either, [Some(margin), ..]) => inputs[if margin > 0.0 { 1 } else { 2 }],
            (Function::Multiply | Function::Divide, [_, Some(factor), _]) => {
                self.scale(function, inputs, factor)
            }
            _ => self.fold(function, inputs),
        }
    }

    /// Moves a minus sign to the constant, as in `-x/2`, which is exact and saves a step.
    fn scale(&mut self, function: Function, inputs: [Id; 3], factor: f64) -> Id {
        let Value::Call(Function::Negate, [operand, ..]) = self.values[inputs[0]] else {
            return self.fold(function, inputs);
        };
        let factor = self.constant(-factor);
        self.fold(function, [operand, factor, operand])
    }

    fn power(&mut self, inputs: [Id; 3], exponent: f64) -> Id {
        let base = inputs[0];
        match exponent {
            0.0 => self.constant(1.0),
            0.5 => self.fold(Function::Sqrt, [base; 3]),
            1.0 => base,
            2.0 => self.product(base, base),
            // Plain products stay within 2 ULP up to the fourth power, and no further.
            3.0 | 4.0 => {
                let square = self.product(base, base);
                self.product(square, if exponent == 3.0 { base } else { square })
            }
            5.0 | 6.0 | 7.0 | 8.0 => self.fourth_power_times(base, exponent - 4.0),
            -1.0 => {
                let one = self.constant(1.0);
                self.fold(Function::Divide, [one, base, one])
            }
            _ if exponent.fract() == 0.0
                && (2.0..=MAX_WHOLE_EXPONENT).contains(&exponent.abs()) =>
            {
                self.fold(Function::WholePower(exponent as i8), [base; 3])
            }
            _ if exponent.abs() <= MAX_FIXED_EXPONENT => self.fold(Function::FixedPower, inputs),
            _ => self.fold(Function::Pow, inputs),
        }
    }

    /// The product of two powers that were each rounded only once is within 2 ULP.
    fn fourth_power_times(&mut self, base: Id, exponent: f64) -> Id {
        let fourth = self.fold(Function::Fourth, [base; 3]);
        let rest = match exponent {
            1.0 => base,
            2.0 => self.product(base, base),
            3.0 => self.fold(Function::Cube, [base; 3]),
            _ => fourth,
        };
        self.product(fourth, rest)
    }

    fn product(&mut self, a: Id, b: Id) -> Id {
        self.fold(Function::Multiply, [a, b, a])
    }

    /// Constants go through the same code as points, so folding changes no bits.
    fn fold(&mut self, function: Function, inputs: [Id; 3]) -> Id {
        match inputs.map(|input| self.number(input)) {
            [Some(a), Some(b), Some(c)] => self.constant(function.at(a, b, c)),
            _ => self.intern(Value::Call(function, inputs)),
        }
    }

    fn intern(&mut self, value: Value) -> Id {
        *self.ids.entry(value).or_insert_with(|| {
            self.values.push(value);
            self.values.len() - 1
        })
    }
}
