//! Lets the parser look at its tokens, step over them, and quote them in advice.

use super::{
    error::{Cause, Mistake, Span},
    lexer::Kind,
    parser::{Parsed, Parser},
};
use crate::limits::MAX_NESTING;

impl Parser<'_> {
    pub(super) fn peek(&self) -> Kind {
        self.kind(self.next)
    }

    pub(super) fn kind(&self, index: usize) -> Kind {
        self.tokens.get(index).map_or(Kind::End, |token| token.kind)
    }

    pub(super) fn eat(&mut self, kind: Kind) -> bool {
        let found = self.peek() == kind;
        self.next += usize::from(found);
        found
    }

    pub(super) fn at_power(&self) -> bool {
        matches!(self.peek(), Kind::Power | Kind::Superscript)
    }

    /// Whether another factor follows with no sign before it.
    pub(super) fn implies_product(&self) -> Result<bool, Mistake> {
        match self.peek() {
            // `x 2` may be a lost superscript, `1 000` one number, and `2½` a sum.
            Kind::Number(_) => {
                Err(Cause::MissingOperator
                    .at(self.span(self.next), "write * or ^ before this number"))
            }
            Kind::Constant(_) | Kind::Imaginary(_) | Kind::Variable(_) | Kind::Open(_) => Ok(true),
            Kind::Function(_) | Kind::Root(_) | Kind::Fraction => Ok(true),
            Kind::Bar => Ok(!self.in_bars),
            _ => Ok(false),
        }
    }

    /// The first power sign read since `start` that is outside all brackets.
    pub(super) fn outer_power(&self, start: usize) -> Option<usize> {
        let mut depth = 0;
        (start..self.next).find(|&index| {
            match self.kind(index) {
                Kind::Open(_) => depth += 1,
                Kind::Close(_) => depth -= 1,
                _ => {}
            }
            depth == 0 && self.kind(index) == Kind::Power
        })
    }

    /// Applies a rule one level deeper. Every cycle in the grammar passes through here.
    pub(super) fn nested(&mut self, rule: impl FnOnce(&mut Self) -> Parsed) -> Parsed {
        if self.nesting > MAX_NESTING {
            return Err(Cause::TooNested.at(self.span(self.next), "multiply out some brackets"));
        }
        self.nesting += 1;
        let parsed = rule(self);
        self.nesting -= 1;
        parsed
    }

    pub(super) fn close(&mut self, opener: usize, closer: Kind) -> Result<(), Mistake> {
        if self.eat(closer) {
            return Ok(());
        }
        let advice =
            format!("close this with {}", if let Kind::Close(c) = closer { c } else { '|' });
        Err(match self.peek() {
            Kind::Comma => self.stray(),
            _ => Cause::UnmatchedBracket.at(self.span(opener), advice),
        })
    }

    /// The mistake of a comma or closing bracket that belongs to nothing.
    pub(super) fn stray(&self) -> Mistake {
        let span = self.span(self.next);
        match self.peek() {
            Kind::Close(_) => Cause::UnmatchedBracket.at(span, "remove this, or open it earlier"),
            _ => Cause::UnexpectedSymbol.at(span, "give one formula, and write decimals as 0.5"),
        }
    }

    pub(super) fn ambiguous(&self, start: usize, advice: impl Into<String>) -> Mistake {
        Cause::Ambiguous.at(self.covering(start..self.next), advice)
    }

    /// Reads the next factor, only to name it in advice.
    pub(super) fn quote_factor(&mut self) -> Result<String, Mistake> {
        let start = self.next;
        self.signed()?;
        Ok(self.quote(start..self.next))
    }

    /// The text of one or more tokens.
    pub(super) fn quote(&self, tokens: Span) -> String {
        self.text[self.covering(tokens)].iter().collect()
    }

    pub(super) fn covering(&self, tokens: Span) -> Span {
        self.span(tokens.start).start..self.span(tokens.end - 1).end
    }

    pub(super) fn span(&self, index: usize) -> Span {
        self.tokens[index].span.clone()
    }
}
