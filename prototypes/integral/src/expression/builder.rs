//! Builds an expression in which equal parts are one node, and whose constants are known.

use std::collections::BTreeMap;

use super::{Double, Expression, Id, Node};
use crate::maths::Function::{self, *};

/// Unlike the kernel's graph it folds no constant, so that its rounding can still be followed.
#[derive(Clone, Default)]
pub(crate) struct Builder {
    nodes: Vec<Node>,
    constants: Vec<Option<Constant>>,
    ids: BTreeMap<Key, Id>,
}

#[derive(Clone, Copy)]
struct Constant {
    /// As floats compute it.
    value: f64,
    /// Its true value, if arithmetic alone gives that.
    precise: Option<Double>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Key {
    Number(u64),
    Variable(usize),
    Call(Function, [Id; 3]),
}

impl Builder {
    /// Adds an expression, with each call made by `call`, and returns its root.
    pub(crate) fn add(
        &mut self,
        expression: &Expression,
        mut call: impl FnMut(&mut Self, Function, [Id; 3]) -> Id,
    ) -> Id {
        let mut ids = Vec::new();
        for &node in expression.nodes() {
            ids.push(match node {
                Node::Call(function, inputs) => call(self, function, inputs.map(|id| ids[id])),
                _ => self.intern(node),
            });
        }
        ids[expression.root()]
    }

    /// The expression of `root`, with no node that it does not need.
    pub(crate) fn finish(&self, root: Id) -> Expression {
        let (mut expression, mut ids) = (Expression::default(), vec![0; root + 1]);
        for id in self.needed(root) {
            ids[id] = expression.push(match self.nodes[id] {
                Node::Call(function, inputs) => Node::Call(function, inputs.map(|id| ids[id])),
                node => node,
            });
        }
        expression.with_root(ids[root])
    }

    /// The nodes that `root` is made of, in order, with itself last.
    pub(crate) fn needed(&self, root: Id) -> Vec<Id> {
        let mut is_needed = vec![false; root + 1];
        is_needed[root] = true;
        for id in (0..=root).rev() {
            if let (true, Node::Call(_, inputs)) = (is_needed[id], self.nodes[id]) {
                inputs.into_iter().for_each(|input| is_needed[input] = true);
            }
        }
        (0..=root).filter(|&id| is_needed[id]).collect()
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    /// The value that floats give a node that has no variable.
    pub(crate) fn value(&self, id: Id) -> Option<f64> {
        Some(self.constants[id]?.value)
    }

    /// The true value of a node that is only arithmetic on numbers, and is well within the floats.
    pub(crate) fn precise(&self, id: Id) -> Option<Double> {
        self.constants[id]?.precise
    }

    /// The best that is known of a finite constant that is not 0.
    pub(crate) fn factor(&self, id: Id) -> Option<Double> {
        self.precise(id).or(self.value(id).map(Double::from)).filter(|it| it.high.is_normal())
    }

    pub(crate) fn number(&mut self, value: f64) -> Id {
        self.intern(Node::Number(value))
    }

    pub(crate) fn variable(&mut self, place: usize) -> Id {
        self.intern(Node::Variable(place))
    }

    pub(crate) fn call(&mut self, function: Function, inputs: [Id; 3]) -> Id {
        self.intern(Node::Call(function, inputs))
    }

    pub(crate) fn unary(&mut self, function: Function, a: Id) -> Id {
        self.call(function, [a; 3])
    }

    pub(crate) fn binary(&mut self, function: Function, a: Id, b: Id) -> Id {
        self.call(function, [a, b, a])
    }

    /// `a + constant`, and so on.
    pub(crate) fn with(&mut self, function: Function, a: Id, constant: f64) -> Id {
        let b = self.number(constant);
        self.binary(function, a, b)
    }

    /// `constant - a`, and so on.
    pub(crate) fn after(&mut self, constant: f64, function: Function, b: Id) -> Id {
        let a = self.number(constant);
        self.binary(function, a, b)
    }

    fn intern(&mut self, node: Node) -> Id {
        let key = match node {
            Node::Number(value) => Key::Number(value.to_bits()),
            Node::Variable(place) => Key::Variable(place),
            Node::Call(function, inputs) => Key::Call(function, inputs),
        };
        *self.ids.entry(key).or_insert_with(|| {
            self.constants.push(Constant::of(node, &self.constants));
            self.nodes.push(node);
            self.nodes.len() - 1
        })
    }
}

/// Arithmetic that leaves out the steps that do nothing.
impl Builder {
    pub(crate) fn is_zero(&self, id: Id) -> bool {
        self.nodes[id] == Node::Number(0.0)
    }

    pub(crate) fn negative(&mut self, a: Id) -> Id {
        match self.nodes[a] {
            Node::Number(value) => self.number(0.0 - value),
            Node::Call(Negate, [inner, ..]) => inner,
            _ => self.unary(Negate, a),
        }
    }

    pub(crate) fn sum(&mut self, a: Id, b: Id) -> Id {
        match (self.is_zero(a), self.is_zero(b)) {
            (true, _) => b,
            (_, true) => a,
            _ => self.binary(Add, a, b),
        }
    }

    pub(crate) fn difference(&mut self, a: Id, b: Id) -> Id {
        match (self.is_zero(a), self.is_zero(b)) {
            (true, _) => self.negative(b),
            (_, true) => a,
            _ => self.binary(Subtract, a, b),
        }
    }

    pub(crate) fn product(&mut self, a: Id, b: Id) -> Id {
        match (self.nodes[a], self.nodes[b]) {
            (Node::Number(0.0), _) | (_, Node::Number(1.0)) => a,
            (_, Node::Number(0.0)) | (Node::Number(1.0), _) => b,
            (_, Node::Number(-1.0)) => self.negative(a),
            _ => self.binary(Multiply, a, b),
        }
    }

    pub(crate) fn quotient(&mut self, a: Id, b: Id) -> Id {
        match (self.nodes[a], self.nodes[b]) {
            (Node::Number(0.0), _) | (_, Node::Number(1.0)) => a,
            _ => self.binary(Divide, a, b),
        }
    }

    pub(crate) fn scaled(&mut self, a: Id, factor: f64) -> Id {
        let factor = self.number(factor);
        self.product(a, factor)
    }

    pub(crate) fn offset(&mut self, a: Id, addend: f64) -> Id {
        let addend = self.number(addend);
        self.sum(a, addend)
    }
}

impl Constant {
    fn of(node: Node, known: &[Option<Self>]) -> Option<Self> {
        let (value, precise) = match node {
            Node::Number(value) => (value, Some(value.into())),
            Node::Variable(_) => return None,
            Node::Call(function, [a, b, c]) => {
                let (a, b, c) = (known[a]?, known[b]?, known[c]?);
                let inputs = a.precise.zip(b.precise);
                let precise = inputs.and_then(|(a, b)| arithmetic(function, a, b));
                (function.at(a.value, b.value, c.value), precise)
            }
        };
        Some(Self { value, precise: precise.filter(|precise| precise.high.is_finite()) })
    }
}

fn arithmetic(function: Function, a: Double, b: Double) -> Option<Double> {
    let result = match function {
        Negate => return Some(-a),
        Add => return Some(a + b),
        Subtract => return Some(a - b),
        Multiply if a.is_zero() || b.is_zero() => return Some(Double::default()),
        Multiply => a * b,
        Divide => a / b,
        Sqrt => a.sqrt(),
        Pow if b.low == 0.0 => a.power(b.high)?,
        _ => return None,
    };
    // Nearer to underflow, the low part has lost digits.
    (result.high.abs() > 1e-290).then_some(result)
}
