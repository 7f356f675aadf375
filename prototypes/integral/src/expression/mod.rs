//! A formula's tree, stored flat so that nothing which walks it needs recursion, and the algebra
//! that rewrites it.

mod builder;
mod double;
mod linear;
mod polynomial;
mod power_series;

pub(crate) use builder::Builder;
pub(crate) use double::Double;
pub(crate) use linear::Linear;
pub(crate) use polynomial::Polynomial;
pub(crate) use power_series::PowerSeries;

use crate::maths::Function;

/// A node's place in its [`Expression`].
pub(crate) type Id = usize;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Node {
    /// Never NaN, and never negative in a formula as it was written.
    Number(f64),
    /// A variable, by its place among the formula's names.
    Variable(usize),
    /// A function of fewer than three arguments has its first repeated in the spare places.
    Call(Function, [Id; 3]),
}

/// Nodes, each after its arguments.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Expression {
    nodes: Vec<Node>,
    root: Id,
}

impl Expression {
    pub(crate) fn nodes(&self) -> &[Node] {
        &self.nodes
    }

    pub(crate) fn root(&self) -> Id {
        self.root
    }

    /// The value with every variable at `x`, without compiling.
    pub(crate) fn at(&self, x: f64) -> f64 {
        let mut values = Vec::with_capacity(self.nodes.len());
        for node in &self.nodes {
            values.push(match *node {
                Node::Number(number) => number,
                Node::Variable(_) => x,
                Node::Call(function, [a, b, c]) => function.at(values[a], values[b], values[c]),
            });
        }
        values[self.root]
    }

    /// Puts `values` in place of the variables that follow the first `kept`.
    pub(crate) fn bind(&self, kept: usize, values: &[f64]) -> Self {
        let (mut bound, mut ids) = (Self::default(), Vec::new());
        for &node in &self.nodes {
            ids.push(match node {
                Node::Variable(place) if place >= kept => bound.number(values[place - kept]),
                Node::Call(function, inputs) => {
                    bound.push(Node::Call(function, inputs.map(|input| ids[input])))
                }
                _ => bound.push(node),
            });
        }
        bound.with_root(ids[self.root])
    }

    pub(crate) fn times(&self, factor: f64) -> Self {
        let mut product = self.clone();
        let factor = product.number(factor);
        let root = product.call(Function::Multiply, &[self.root, factor]);
        product.with_root(root)
    }

    fn number(&mut self, value: f64) -> Id {
        let size = self.push(Node::Number(value.abs()));
        if value < 0.0 { self.call(Function::Negate, &[size]) } else { size }
    }

    pub(crate) fn push(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub(crate) fn call(&mut self, function: Function, arguments: &[Id]) -> Id {
        let argument = |index: usize| *arguments.get(index).unwrap_or(&arguments[0]);
        self.push(Node::Call(function, [0, 1, 2].map(argument)))
    }

    /// A power of `e` becomes `exp`, which does not suffer from the rounding of `e`.
    pub(crate) fn power(&mut self, base: Id, exponent: Id) -> Id {
        if self.is_e(base) {
            return self.call(Function::Exp, &[exponent]);
        }
        self.call(Function::Pow, &[base, exponent])
    }

    pub(crate) fn is_e(&self, id: Id) -> bool {
        self.nodes[id] == Node::Number(std::f64::consts::E)
    }

    pub(crate) fn has_variable(&self, id: Id) -> bool {
        let mut pending = vec![id];
        while let Some(id) = pending.pop() {
            match self.nodes[id] {
                Node::Number(_) => {}
                Node::Variable(_) => return true,
                Node::Call(function, arguments) => pending.extend(&arguments[..function.arity()]),
            }
        }
        false
    }

    pub(crate) fn with_root(self, root: Id) -> Self {
        Self { root, ..self }
    }
}
