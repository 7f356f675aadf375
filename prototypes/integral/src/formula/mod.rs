//! Reads a formula as people type or paste it, and echoes it as understood.

mod call;
mod characters;
mod complex;
mod cursor;
mod echo;
mod error;
mod frame;
mod lexer;
mod names;
mod number;
mod parser;

use std::{fmt, str::FromStr};

pub use error::ParseError;
use error::{Cause, Mistake};
pub use frame::defined_variables;
pub use names::is_free_name;

use crate::{
    expression::{Builder, Expression, Node},
    limits::MAX_FORMULA_CHARACTERS,
    maths::{
        Function,
        Special::{EllipE, EllipK},
        bessel::MAX_ORDER,
    },
};

/// A function of `x`, or of named variables. It displays in a plain form that parses back to the
/// same formula.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    echo: String,
    written: Expression,
    /// The real part, in which no step is complex.
    expression: Expression,
    is_complex: bool,
}

impl Formula {
    /// Reads a function of these variables, whose names must pass [`is_free_name`].
    pub fn of(variables: &[&str], text: &str) -> Result<Self, ParseError> {
        let expression = read(text, variables, Variable::Allowed).map_err(|m| m.within(text))?;
        Self::echoing(&expression, variables)
    }

    /// Calls its first variables by new names, and gives the rest values, which are not NaN.
    ///
    /// # Panics
    ///
    /// If that leaves a variable with neither.
    pub fn bind(&self, variables: &[&str], values: &[f64]) -> Result<Self, ParseError> {
        Self::echoing(&self.written.bind(variables.len(), values), variables)
    }

    /// Whether the variable at this place among the names appears in it.
    pub fn uses(&self, variable: usize) -> bool {
        self.written.nodes().contains(&Node::Variable(variable))
    }

    /// The formulas of its real and imaginary parts, if its values are complex.
    pub fn parts(&self) -> Option<[String; 2]> {
        // Square brackets call the function, whatever the variables are called.
        self.is_complex.then(|| ["real", "imag"].map(|part| format!("{part}[{self}]")))
    }

    /// Which meaning it takes of a name that has more than one in common use.
    pub fn convention(&self) -> Option<&'static str> {
        let is_elliptic =
            |node: &Node| matches!(node, Node::Call(Function::Special(EllipK | EllipE), _));
        let note = "ellipk and ellipe take the parameter m = k², not the modulus k";
        self.written.nodes().iter().any(is_elliptic).then_some(note)
    }

    /// The real part of the value of a function of one variable at one point.
    pub fn at(&self, x: f64) -> f64 {
        self.expression.at(x)
    }

    /// Refuses one whose values are complex.
    pub(crate) fn real(self) -> Result<Self, ParseError> {
        let all = 0..self.echo.chars().count();
        match self.is_complex {
            true => {
                Err(Cause::NotReal.at(all, "take its real(…) or imag(…) part").within(&self.echo))
            }
            false => Ok(self),
        }
    }

    /// Refuses a Bessel function that cannot be bounded: one whose order varies, or is too great.
    pub(crate) fn check_orders(&self) -> Result<(), ParseError> {
        let mut builder = Builder::default();
        builder.add(&self.expression, Builder::call);
        let is_fit = |node: &Node| match *node {
            Node::Call(Function::Bessel(_), [order, ..]) => {
                builder.value(order).is_some_and(|order| order.abs() <= MAX_ORDER)
            }
            _ => true,
        };
        let advice = "give the order first, as in besselj(0, x)";
        let refusal = || Cause::Order.at(0..self.echo.chars().count(), advice).within(&self.echo);
        builder.nodes().iter().all(is_fit).then_some(()).ok_or_else(refusal)
    }

    pub(crate) fn expression(&self) -> &Expression {
        &self.expression
    }

    /// What is computed is read from the echo, so the two cannot disagree. That fails only if
    /// spelling the formula out took it past a limit.
    fn echoing(expression: &Expression, variables: &[&str]) -> Result<Self, ParseError> {
        let echo = echo::echo(expression, variables);
        let written = read(&echo, variables, Variable::Allowed).map_err(|m| m.within(&echo))?;
        let (expression, is_complex) = real_part(&written, &echo)?;
        Ok(Self { echo, written, expression, is_complex })
    }
}

impl FromStr for Formula {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match &defined_variables(text)[..] {
            [name] => Self::of(&[name], text)?.bind(&["x"], &[]),
            _ => Self::of(&["x"], text),
        }
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.echo)
    }
}

/// The value of a formula without a variable, such as `pi/2`, `1e3` or `-inf`. It is never NaN.
pub fn constant(text: &str) -> Result<f64, ParseError> {
    let written = read(text, &["x"], Variable::Refused).map_err(|mistake| mistake.within(text))?;
    let (expression, is_complex) = real_part(&written, text)?;
    let cause = match expression.at(0.0) {
        _ if is_complex => Cause::NotReal,
        value if value.is_nan() => Cause::NotANumber,
        value => return Ok(value),
    };
    Err(cause.at(0..text.chars().count(), "write a real value, such as pi/2").within(text))
}

fn real_part(written: &Expression, text: &str) -> Result<(Expression, bool), ParseError> {
    complex::real_part(written).map_err(|function| {
        let name =
            if function.is_comparison() { "a comparison" } else { names::spelling(function, &[]) };
        let advice = format!("{name} takes only real values; use real(…), imag(…) or abs(…) first");
        Cause::NotReal.at(0..text.chars().count(), advice).within(text)
    })
}

#[derive(Clone, Copy, PartialEq)]
enum Variable {
    Allowed,
    Refused,
}

fn read(text: &str, variables: &[&str], variable: Variable) -> Result<Expression, Mistake> {
    const LIMIT: usize = MAX_FORMULA_CHARACTERS;
    let text: Vec<char> = text.chars().take(LIMIT + 1).map(characters::plain).collect();
    if text.len() > LIMIT {
        return Err(Cause::TooLong.at(LIMIT..LIMIT + 1, "integrate its terms separately"));
    }
    let tokens = lexer::tokens(&text, variables)?;
    let x = tokens.iter().find(|token| token.kind.is_variable());
    if let (Some(x), Variable::Refused) = (x, variable) {
        return Err(Cause::NotConstant.at(x.span.clone(), "write a constant, such as pi/2"));
    }
    parser::parse(&text, &tokens)
}
