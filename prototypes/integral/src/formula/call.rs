//! Reads the uses of functions, whose brackets, bases and argument order vary with the notation.

use std::{f64::consts, mem};

use super::{
    error::{Cause, Mistake},
    lexer::Kind,
    names::Callee,
    parser::{Parsed, Parser},
};
use crate::{
    expression::{Id, Node},
    maths::{Function, Special},
};

/// Where a call seems to have been copied from.
#[derive(Clone, Copy, PartialEq)]
enum Notation {
    /// Square brackets.
    Wolfram,
    /// A formula that starts with `=`.
    Spreadsheet,
    /// A name in capitals, which may be a spreadsheet's or not.
    Capitals,
    /// A prefix such as `math.`.
    Library,
    Plain,
}

/// In all of these, `name` is the index of the token that names the function.
impl Parser<'_> {
    pub(super) fn call(&mut self, callee: Callee, name: usize) -> Parsed {
        let power = self.power_of_function(name)?;
        let notation = self.notation(name);
        let arguments = match self.peek() {
            Kind::Open(closer @ (')' | ']' | '}')) => self.arguments(name, closer)?,
            // `gamma x` and `k0 x` are more likely products of a constant that was never given.
            _ if !callee.is_elementary() => {
                let f = self.quote(name..name + 1);
                let advice =
                    format!("write {f}(…) for the function, or give {f} a value with --let");
                return Err(Cause::MissingValue.at(self.span(name), advice));
            }
            _ => vec![self.nested(|parser| parser.bare_argument(name))?],
        };
        let value = self.apply(callee, notation, &arguments, name)?;
        if power.is_some() && self.at_power() {
            return Err(self.ambiguous(name, "write f(x)^a or f(x^b)^a, with one power each"));
        }
        Ok(power.map_or(value, |power| self.tree.power(value, power)))
    }

    /// `√x` takes one value, and must not look as if it took more.
    pub(super) fn root(&mut self, function: Function, name: usize) -> Parsed {
        let is_bracketed = matches!(self.peek(), Kind::Open(_) | Kind::Bar);
        let argument = self.nested(Self::atom)?;
        if !is_bracketed && (self.at_power() || self.implies_product()?) {
            return Err(self.unclear_argument(name));
        }
        Ok(self.tree.call(function, &[argument]))
    }

    pub(super) fn factorial_of(&mut self, value: Id) -> Id {
        let one = self.tree.push(Node::Number(1.0));
        let next = self.tree.call(Function::Add, &[value, one]);
        self.tree.call(Function::Special(Special::Gamma), &[next])
    }

    pub(super) fn fraction(&mut self, name: usize) -> Parsed {
        let mut part = || match self.peek() {
            Kind::Open('}') => self.atom(),
            _ => Err(Cause::MissingValue.at(self.span(name), "write \\frac{a}{b}")),
        };
        let parts = [part()?, part()?];
        Ok(self.tree.call(Function::Divide, &parts))
    }

    fn notation(&self, name: usize) -> Notation {
        let typed = self.quote(name..name + 1);
        match self.peek() {
            _ if typed.contains(['.', ':']) => Notation::Library,
            Kind::Open(']') if typed.starts_with(char::is_uppercase) => Notation::Wolfram,
            _ if self.is_spreadsheet => Notation::Spreadsheet,
            _ if !typed.contains(char::is_lowercase) => Notation::Capitals,
            _ => Notation::Plain,
        }
    }

    /// The 2 of `sin^2(x)` or `sin²x`.
    fn power_of_function(&mut self, name: usize) -> Result<Option<Id>, Mistake> {
        if !self.at_power() {
            return Ok(None);
        }
        self.next += 1;
        let is_negative = self.eat(Kind::Minus);
        let power = self.nested(Self::atom)?;
        match self.tree.nodes()[power] {
            Node::Number(_) if !is_negative => Ok(Some(power)),
            _ => {
                let f = self.quote(name..name + 1);
                let inverse = match f.to_ascii_lowercase().as_str() {
                    f @ ("sin" | "cos" | "tan") => format!("a{f}(x)"),
                    _ => "the inverse function".into(),
                };
                let power = self.quote(name + 2..self.next);
                let advice = match power.trim_matches(['(', ')', '{', '}']) {
                    "-1" | "⁻¹" => format!("write {inverse} or 1/{f}(x)"),
                    _ => format!("write the power after the argument, as in {f}(x)^2"),
                };
                Err(self.ambiguous(name, advice))
            }
        }
    }

    fn arguments(&mut self, name: usize, closer: char) -> Result<Vec<Id>, Mistake> {
        let opener = self.next;
        self.next += 1;
        let outer = mem::take(&mut self.in_bars);
        let mut arguments = vec![self.comparison()?];
        while self.eat(Kind::Comma) {
            arguments.push(self.comparison()?);
        }
        self.in_bars = outer;
        self.close(opener, Kind::Close(closer))?;
        if self.quote(name..opener + 1) == "\\sqrt[" {
            return Err(Cause::UnexpectedSymbol.at(self.covering(name..self.next), "write x^(1/n)"));
        }
        Ok(arguments)
    }

    /// The argument of a textbook's `sin x`, `sin 2πx` or `ln|x|`.
    fn bare_argument(&mut self, name: usize) -> Parsed {
        if matches!(self.peek(), Kind::End | Kind::Minus | Kind::Plus | Kind::Times) {
            let advice = format!("write {}(x)", self.quote(name..name + 1));
            return Err(Cause::MissingValue.at(self.span(name), advice));
        }
        let is_simple =
            matches!(self.peek(), Kind::Number(_) | Kind::Constant(_) | Kind::Imaginary(_));
        let is_enclosed = matches!(self.peek(), Kind::Bar | Kind::Open(_));
        let mut argument = self.atom()?;
        while is_simple
            && !self.kind(self.next - 1).is_variable()
            && matches!(self.peek(), Kind::Constant(_) | Kind::Imaginary(_) | Kind::Variable(_))
        {
            let factor = self.atom()?;
            argument = self.tree.call(Function::Multiply, &[argument, factor]);
        }
        // Another function plainly ends the argument, as in `sin x cos x`.
        let goes_on = match self.peek() {
            Kind::Power | Kind::Superscript | Kind::Factorial => true,
            _ if is_enclosed => false,
            Kind::Function(_) => false,
            Kind::Times | Kind::Divide => !matches!(self.kind(self.next + 1), Kind::Function(_)),
            _ => self.implies_product()?,
        };
        if goes_on { Err(self.unclear_argument(name)) } else { Ok(argument) }
    }

    /// The mistake of `sin x^2`, found after reading `sin x`.
    fn unclear_argument(&mut self, name: usize) -> Mistake {
        let (f, argument) = (self.quote(name..name + 1), self.quote(name + 1..self.next));
        let start = self.next;
        if self.eat(Kind::Factorial) {
            return self.ambiguous(name, format!("write {f}({argument}!) or {f}({argument})!"));
        }
        let has_sign = self.at_power() || matches!(self.peek(), Kind::Times | Kind::Divide);
        self.next += usize::from(has_sign);
        if let Err(mistake) = self.signed() {
            return mistake;
        }
        let rest = format!("{}{}", if has_sign { "" } else { "*" }, self.quote(start..self.next));
        let advice = match self.kind(name + 1) {
            Kind::Power | Kind::Superscript => "put brackets around the argument".into(),
            _ => format!("write {f}({argument}{rest}) or {f}({argument}){rest}"),
        };
        self.ambiguous(name, advice)
    }

    fn apply(
        &mut self,
        callee: Callee,
        notation: Notation,
        arguments: &[Id],
        name: usize,
    ) -> Parsed {
        use Function::{Atan, Atan2, Bessel, Divide, Max, Min, Pow};
        Ok(match (callee, notation, arguments) {
            (Callee::Log, _, &[a]) => self.log(notation, a, name)?,
            (Callee::Log, _, &[a, b]) => self.log_with_base(notation, a, b, name)?,
            // These two put the abscissa first.
            (Callee::Plain(Atan), Notation::Wolfram, &[x, y])
            | (Callee::Plain(Atan2), Notation::Spreadsheet, &[x, y]) => {
                self.tree.call(Atan2, &[y, x])
            }
            (Callee::Plain(Atan2), Notation::Capitals, [_, _]) => {
                let advice = "write atan2(y, x) in lower case; spreadsheets put x first";
                return Err(self.ambiguous(name, advice));
            }
            (Callee::Plain(bessel @ Bessel(_)), Notation::Spreadsheet, &[x, order]) => {
                self.tree.call(bessel, &[order, x])
            }
            (Callee::Plain(Bessel(_)), Notation::Capitals, [_, _]) => {
                let advice = "write besselj(n, x) in lower case; spreadsheets put x first";
                return Err(self.ambiguous(name, advice));
            }
            (Callee::OfOrder(kind, order), _, &[x]) => {
                let order = self.tree.push(Node::Number(order.into()));
                self.tree.call(Bessel(kind), &[order, x])
            }
            (Callee::Factorial, _, &[n]) => self.factorial_of(n),
            (Callee::Plain(Pow), _, &[base, exponent]) => self.tree.power(base, exponent),
            (Callee::Plain(function @ (Min | Max)), _, [first, rest @ ..]) if !rest.is_empty() => {
                rest.iter().fold(*first, |a, &b| self.tree.call(function, &[a, b]))
            }
            (Callee::Plain(function), ..) if function.arity() == arguments.len() => {
                self.tree.call(function, arguments)
            }
            (Callee::Reciprocal(function), _, [_]) => {
                let parts =
                    [self.tree.push(Node::Number(1.0)), self.tree.call(function, arguments)];
                self.tree.call(Divide, &parts)
            }
            (Callee::Square, _, &[base]) => {
                let two = self.tree.push(Node::Number(2.0));
                self.tree.power(base, two)
            }
            _ => return Err(Cause::ArgumentCount.at(self.covering(name..self.next), usage(callee))),
        })
    }

    fn log(&mut self, notation: Notation, argument: Id, name: usize) -> Parsed {
        match notation {
            Notation::Spreadsheet => Ok(self.tree.call(Function::Log10, &[argument])),
            Notation::Capitals => {
                Err(self.ambiguous(name, "write log10, as a spreadsheet reads it, or ln"))
            }
            _ => Ok(self.tree.call(Function::Ln, &[argument])),
        }
    }

    fn log_with_base(&mut self, notation: Notation, a: Id, b: Id, name: usize) -> Parsed {
        let (argument, base) = if notation == Notation::Wolfram { (b, a) } else { (a, b) };
        // Julia puts the base first, and a variable base is a sign of that.
        if notation == Notation::Plain && self.tree.has_variable(base) {
            return Err(self.ambiguous(name, "write ln(value)/ln(base)"));
        }
        Ok(match self.tree.nodes()[base] {
            Node::Number(2.0) => self.tree.call(Function::Log2, &[argument]),
            Node::Number(10.0) => self.tree.call(Function::Log10, &[argument]),
            Node::Number(consts::E) => self.tree.call(Function::Ln, &[argument]),
            _ => {
                let logarithms = [argument, base].map(|id| self.tree.call(Function::Ln, &[id]));
                self.tree.call(Function::Divide, &logarithms)
            }
        })
    }
}

fn usage(callee: Callee) -> &'static str {
    match callee {
        Callee::Log => "write ln(x) or log(x, base)",
        Callee::Plain(Function::If) => "write if(condition, a, b)",
        Callee::Plain(Function::Atan2) => "write atan2(y, x)",
        Callee::Plain(Function::Beta) => "write beta(a, b)",
        Callee::Plain(Function::Bessel(_)) => {
            "give the order and then the argument, as in besselj(0, x)"
        }
        Callee::Plain(Function::Special(Special::Gamma | Special::EllipK | Special::EllipE)) => {
            "give one argument; the incomplete function is not offered"
        }
        Callee::Plain(Function::Pow) => "write pow(base, exponent)",
        Callee::Plain(Function::Min | Function::Max) => "give two or more, with commas between",
        _ => "give one argument, and write decimals as 0.5",
    }
}
