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

use crate::limits::MAX_FORMULA_CHARACTERS;

/// A function of `x`. It displays in a plain form that parses back to the same formula.
#[derive(Clone, Debug, PartialEq)]
pub struct Formula {
    echo: String,
    expression: Expression,
}

impl Formula {
    pub(crate) fn expression(&self) -> &Expression {
        &self.expression
    }
}

impl FromStr for Formula {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let echo = echo::echo(&read(text, Variable::Allowed).map_err(|m| m.within(text))?);
        // What is computed is read from the echo, so the two cannot disagree. That fails only if
        // spelling the formula out took it past a limit.
        let expression = read(&echo, Variable::Allowed).map_err(|m| m.within(&echo))?;
        Ok(Self { echo, expression })
    }
}

impl fmt::Display for Formula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.echo)
    }
}

/// The value of a formula without a variable, such as `pi/2`, `1e3` or `-inf`. It is never NaN.
pub fn constant(text: &str) -> Result<f64, ParseError> {
    let value = read(text, Variable::Refused).map_err(|mistake| mistake.within(text))?.at(0.0);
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

fn read(text: &str, variable: Variable) -> Result<Expression, Mistake> {
    const LIMIT: usize = MAX_FORMULA_CHARACTERS;
    let text: Vec<char> = text.chars().take(LIMIT + 1).map(characters::plain).collect();
    if text.len() > LIMIT {
        return Err(Cause::TooLong.at(LIMIT..LIMIT + 1, "integrate its terms separately"));
    }
    let tokens = lexer::tokens(&text)?;
    let x = tokens.iter().find(|token| token.kind == lexer::Kind::Variable);
    if let (Some(x), Variable::Refused) = (x, variable) {
        return Err(Cause::NotConstant.at(x.span.clone(), "write a constant, such as pi/2"));
    }
    parser::parse(&text, &tokens)
}
