//! Writes an expression in plain notation, with the brackets that its reading needs.

use std::{f64::consts, mem};

use super::names::spelling;
use crate::{
    expression::{Expression, Node},
    maths::{Complex, Function},
};

/// How tightly a piece of text holds together, loosest first.
#[derive(Clone, Copy, Default, PartialEq, PartialOrd)]
enum Binding {
    Comparison,
    Sum,
    Product,
    Sign,
    Power,
    #[default]
    Atom,
}

#[derive(Default)]
struct Piece(String, Binding);

impl Piece {
    fn at_least(self, binding: Binding) -> String {
        if self.1 >= binding { self.0 } else { format!("({})", self.0) }
    }
}

pub(super) fn echo(expression: &Expression, names: &[&str]) -> String {
    let mut pieces: Vec<Piece> = Vec::new();
    for node in expression.nodes() {
        let piece = match *node {
            Node::Number(value) => Piece(number(value), Binding::Atom),
            Node::Variable(place) => Piece(names[place].into(), Binding::Atom),
            // Each node has one parent, which may therefore take its text.
            Node::Call(function, ids) => {
                call(function, ids.map(|id| mem::take(&mut pieces[id])), names)
            }
        };
        pieces.push(piece);
    }
    pieces.swap_remove(expression.root()).0
}

fn number(value: f64) -> String {
    match value {
        consts::PI => "pi".into(),
        consts::E => "e".into(),
        0.0 | 1e-4..1e9 => format!("{value}"),
        _ => format!("{value:e}"),
    }
}

fn call(function: Function, [a, b, c]: [Piece; 3], variables: &[&str]) -> Piece {
    use Binding::{Atom, Comparison, Power, Product, Sign, Sum};
    let (symbol, whole, left, right) = match function {
        Function::Less => (" < ", Comparison, Sum, Sum),
        Function::LessOrEqual => (" <= ", Comparison, Sum, Sum),
        Function::Greater => (" > ", Comparison, Sum, Sum),
        Function::GreaterOrEqual => (" >= ", Comparison, Sum, Sum),
        Function::Equal => (" == ", Comparison, Sum, Sum),
        Function::NotEqual => (" != ", Comparison, Sum, Sum),
        Function::Add => (" + ", Sum, Sum, Product),
        Function::Subtract => (" - ", Sum, Sum, Product),
        Function::Multiply => ("*", Product, Product, Power),
        Function::Divide => ("/", Product, Product, Power),
        Function::Pow => ("^", Power, Atom, Atom),
        Function::Negate => return Piece(format!("-{}", a.at_least(Power)), Sign),
        Function::Complex(Complex::Unit) => {
            return Piece(spelling(function, variables).into(), Atom);
        }
        _ => {
            let arguments = [a.0, b.0, c.0][..function.arity()].join(", ");
            return Piece(format!("{}({arguments})", spelling(function, variables)), Atom);
        }
    };
    Piece(a.at_least(left) + symbol + &b.at_least(right), whole)
}
