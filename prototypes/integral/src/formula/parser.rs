//! Builds the expression by recursive descent, and refuses what has two plausible readings.

use super::{
    error::{Cause, Mistake},
    frame,
    lexer::{Kind, Token},
};
use crate::{
    expression::{Expression, Id, Node},
    maths::{Complex, Function},
};

pub(super) type Parsed = Result<Id, Mistake>;

pub(super) fn parse(text: &[char], tokens: &[Token]) -> Result<Expression, Mistake> {
    let mut parser = Parser {
        text,
        tokens,
        next: 0,
        tree: Expression::default(),
        nesting: 0,
        in_bars: false,
        is_spreadsheet: frame::is_spreadsheet(text),
    };
    let root = parser.comparison()?;
    match parser.peek() {
        Kind::End => Ok(parser.tree.with_root(root)),
        _ => Err(parser.stray()),
    }
}

pub(super) struct Parser<'a> {
    pub(super) text: &'a [char],
    pub(super) tokens: &'a [Token],
    pub(super) next: usize,
    pub(super) tree: Expression,
    pub(super) nesting: usize,
    /// Whether a bar after a value closes `|…|` rather than opens it.
    pub(super) in_bars: bool,
    pub(super) is_spreadsheet: bool,
}

/// The grammar, loosest rule first.
impl Parser<'_> {
    pub(super) fn comparison(&mut self) -> Parsed {
        let left = self.sum()?;
        let Kind::Compare(function) = self.peek() else { return Ok(left) };
        self.next += 1;
        let right = self.sum()?;
        if let Kind::Compare(_) = self.peek() {
            // Python reads a < x < b as a range; C and MATLAB compare (a < x) with b.
            return Err(Cause::Ambiguous.at(self.span(self.next), "write (a < x)*(x < b)"));
        }
        Ok(self.tree.call(function, &[left, right]))
    }

    fn sum(&mut self) -> Parsed {
        let mut left = self.product()?;
        loop {
            let function = match self.peek() {
                Kind::Plus => Function::Add,
                Kind::Minus => Function::Subtract,
                _ => return Ok(left),
            };
            self.next += 1;
            let right = self.product()?;
            left = self.tree.call(function, &[left, right]);
        }
    }

    fn product(&mut self) -> Parsed {
        let start = self.next;
        let mut left = self.signed()?;
        loop {
            let (function, right) = if self.eat(Kind::Divide) {
                (Function::Divide, self.divisor(start)?)
            } else if self.eat(Kind::Times) || self.implies_product()? {
                (Function::Multiply, self.signed()?)
            } else {
                return Ok(left);
            };
            left = self.tree.call(function, &[left, right]);
        }
    }

    fn divisor(&mut self, dividend: usize) -> Parsed {
        let start = self.next;
        if self.peek() == Kind::Divide {
            return Err(Cause::UnexpectedSymbol.at(self.span(start), "write a/b or floor(a/b)"));
        }
        let divisor = self.signed()?;
        if !self.implies_product()? {
            return Ok(divisor);
        }
        let (a, b) = (self.quote(dividend..start - 1), self.quote(start..self.next));
        let c = self.quote_factor()?;
        Err(self.ambiguous(start, format!("write ({a}/{b})*{c} or {a}/({b}*{c})")))
    }

    pub(super) fn signed(&mut self) -> Parsed {
        self.nested(|parser| match parser.peek() {
            Kind::Minus => parser.negation(),
            Kind::Plus => {
                parser.next += 1;
                parser.signed()
            }
            _ => parser.power(),
        })
    }

    fn negation(&mut self) -> Parsed {
        let start = self.next;
        self.next += 1;
        let operand = self.signed()?;
        if self.is_spreadsheet
            && let Some(caret) = self.outer_power(start + 1)
        {
            let (a, b) = (self.quote(start + 1..caret), self.quote(caret + 1..self.next));
            let advice = format!("write (-{a})^{b}, as a spreadsheet reads it, or -({a}^{b})");
            return Err(self.ambiguous(start, advice));
        }
        Ok(self.tree.call(Function::Negate, &[operand]))
    }

    fn power(&mut self) -> Parsed {
        let start = self.next;
        let base = self.factorial()?;
        let caret = self.next;
        let exponent = match self.peek() {
            Kind::Power | Kind::Superscript => self.exponent()?,
            _ => return Ok(base),
        };
        // Spreadsheets and MATLAB group a^b^c from the left, and all others from the right.
        let groups_left = self.is_spreadsheet || self.quote(caret..caret + 1) == ".^";
        if groups_left && self.outer_power(caret + 1).is_some() || self.at_power() {
            return Err(self.ambiguous(start, "write (a^b)^c or a^(b^c)"));
        }
        if self.exponent_may_go_on(base, caret) && self.implies_product()? {
            let (a, b) = (self.quote(start..caret), self.quote(caret + 1..self.next));
            let c = self.quote_factor()?;
            return Err(self.ambiguous(caret + 1, format!("write {a}^({b}*{c}) or {a}^{b}*{c}")));
        }
        Ok(self.tree.power(base, exponent))
    }

    fn factorial(&mut self) -> Parsed {
        let value = self.atom()?;
        if !self.eat(Kind::Factorial) {
            return Ok(value);
        } else if self.eat(Kind::Factorial) {
            return Err(
                self.ambiguous(self.next - 2, "write (n!)!, or a double factorial with gamma")
            );
        }
        Ok(self.factorial_of(value))
    }

    /// Reads a power sign and what it raises to. Braces and superscripts show where they end.
    fn exponent(&mut self) -> Parsed {
        self.next += 1;
        match (self.tokens[self.next - 1].kind, self.peek()) {
            (Kind::Superscript, _) | (_, Kind::Open('}')) => self.atom(),
            _ => self.signed(),
        }
    }

    /// A bracket or a space ends an exponent, though `e^2 x` is too often meant as `e^(2x)`.
    fn exponent_may_go_on(&self, base: Id, caret: usize) -> bool {
        let last = &self.tokens[self.next - 1];
        let is_spaced = last.span.end < self.span(self.next).start;
        let is_rate = self.tree.is_e(base)
            && self.peek().is_variable()
            && self.tokens[caret..self.next].iter().all(|token| !token.kind.is_variable());
        !matches!(last.kind, Kind::Close(_) | Kind::Bar) && (!is_spaced || is_rate)
    }

    pub(super) fn atom(&mut self) -> Parsed {
        let (start, kind) = (self.next, self.peek());
        self.next += 1;
        match kind {
            Kind::Number(value) => Ok(self.tree.push(Node::Number(value))),
            Kind::Constant(value) => {
                // Spreadsheets write PI().
                if self.peek() == Kind::Open(')') && self.tokens[start + 2].kind == Kind::Close(')')
                {
                    self.next += 2;
                }
                Ok(self.tree.push(Node::Number(value)))
            }
            Kind::Imaginary(size) => {
                let size = (size != 1.0).then(|| self.tree.push(Node::Number(size)));
                let one = self.tree.push(Node::Number(1.0));
                let unit = self.tree.call(Function::Complex(Complex::Unit), &[one]);
                Ok(size.map_or(unit, |size| self.tree.call(Function::Multiply, &[size, unit])))
            }
            Kind::Variable(place) => Ok(self.tree.push(Node::Variable(place))),
            Kind::Function(callee) => self.call(callee, start),
            Kind::Root(function) => self.root(function, start),
            Kind::Fraction => self.fraction(start),
            Kind::Open(closer) => self.enclosed(start, Kind::Close(closer)),
            Kind::Bar => self.enclosed(start, Kind::Bar),
            _ => {
                Err(Cause::MissingValue
                    .at(self.span(start), "write a number, x or a function here"))
            }
        }
    }

    fn enclosed(&mut self, opener: usize, closer: Kind) -> Parsed {
        let outer = std::mem::replace(&mut self.in_bars, closer == Kind::Bar);
        let inner = self.comparison()?;
        self.in_bars = outer;
        self.close(opener, closer)?;
        Ok(match closer {
            Kind::Bar => self.tree.call(Function::Abs, &[inner]),
            Kind::Close('⌋') => self.tree.call(Function::Floor, &[inner]),
            Kind::Close('⌉') => self.tree.call(Function::Ceil, &[inner]),
            _ => inner,
        })
    }
}
