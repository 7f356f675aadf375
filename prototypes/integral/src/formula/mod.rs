//! Reads a formula as people type or paste it, and echoes it as understood.

mod call;
mod characters;
mod cursor;
mod echo;
mod error;
mod expression;
mod frame;
mod lexer;
mod names;
mod number;
mod parser;

use std::{fmt, str::FromStr};

pub use error::ParseError;
use error::{Cause, Mistake};
pub(crate) use expression::{Expression, Node};
pub use names::is_free_name;

use crate::limits::MAX_FORMULA_CHARACTERS;

/// A function of `x`, or of named variables. It displays in a plain form that parses back to the
/// same formula.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    echo: String,
    expression: Expression,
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
        Self::echoing(&self.expression.bind(variables.len(), values), variables)
    }

    /// Whether the variable at this place among the names appears in it.
    pub fn uses(&self, variable: usize) -> bool {
        self.expression.nodes().contains(&Node::Variable(variable))
    }

    /// The value of a function of one variable at one point.
    pub fn at(&self, x: f64) -> f64 {
        self.expression.at(x)
    }

    pub(crate) fn expression(&self) -> &Expression {
        &self.expression
    }

    /// What is computed is read from the echo, so the two cannot disagree. That fails only if
    /// spelling the formula out took it past a limit.
    fn echoing(expression: &Expression, variables: &[&str]) -> Result<Self, ParseError> {
        let echo = echo::echo(expression, variables);
        let expression = read(&echo, variables, Variable::Allowed).map_err(|m| m.within(&echo))?;
        Ok(Self { echo, expression })
    }
}

impl FromStr for Formula {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        Self::of(&["x"], text)
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.echo)
    }
}

/// The value of a formula without a variable, such as `pi/2`, `1e3` or `-inf`. It is never NaN.
pub fn constant(text: &str) -> Result<f64, ParseError> {
    let value =
        read(text, &["x"], Variable::Refused).map_err(|mistake| mistake.within(text))?.at(0.0);
    if value.is_nan() {
        let all = 0..text.chars().count();
        return Err(Cause::NotANumber.at(all, "write a real value, such as pi/2").within(text));
    }
    Ok(value)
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
