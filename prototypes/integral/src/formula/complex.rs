//! Rids a formula of complex numbers, by following the real and imaginary parts of each step.

use std::f64::consts::{LOG2_E, LOG10_E};

use crate::{
    expression::{Builder, Expression, Id, Node},
    maths::{
        Complex::*,
        Function::{self, *},
        MAX_WHOLE_EXPONENT,
    },
};

/// The real and the imaginary part.
type Parts = [Id; 2];

/// The real part of a formula, and whether it has an imaginary one. The error is a function that
/// was given a complex value and cannot take one.
pub(super) fn real_part(written: &Expression) -> Result<(Expression, bool), Function> {
    if !written.nodes().iter().any(|node| matches!(node, Node::Call(Complex(_), _))) {
        return Ok((written.clone(), false));
    }
    let mut builder = Builder::default();
    let mut arithmetic = Arithmetic { zero: builder.number(0.0), builder };
    let mut parts: Vec<Parts> = Vec::new();
    for node in written.nodes() {
        parts.push(match *node {
            Node::Number(value) => [arithmetic.builder.number(value), arithmetic.zero],
            Node::Variable(place) => [arithmetic.builder.variable(place), arithmetic.zero],
            Node::Call(function, ids) => arithmetic.call(function, ids.map(|id| parts[id]))?,
        });
    }
    let [real, imaginary] = parts[written.root()];
    Ok((arithmetic.builder.finish(real), imaginary != arithmetic.zero))
}

struct Arithmetic {
    builder: Builder,
    zero: Id,
}

impl Arithmetic {
    fn call(
        &mut self,
        function: Function,
        inputs @ [z, w, other]: [Parts; 3],
    ) -> Result<Parts, Function> {
        let ([x, y], zero) = (z, self.zero);
        Ok(match function {
            Complex(Unit) => [zero, self.builder.number(1.0)],
            Complex(RealPart) => [x, zero],
            Complex(ImaginaryPart) => [y, zero],
            Complex(Conjugate) => [x, self.builder.negative(y)],
            Complex(Argument) => [self.builder.binary(Atan2, y, x), zero],
            _ if inputs.iter().all(|input| input[1] == zero) => {
                [self.builder.call(function, inputs.map(|input| input[0])), zero]
            }
            If if y == zero => [0, 1].map(|part| self.builder.call(If, [x, w[part], other[part]])),
            Negate => z.map(|part| self.builder.negative(part)),
            Add => [0, 1].map(|part| self.builder.sum(z[part], w[part])),
            Subtract => [0, 1].map(|part| self.builder.difference(z[part], w[part])),
            Multiply => self.product(z, w),
            Divide => self.quotient(z, w),
            Abs => {
                let square = self.square_of_size(z);
                [self.builder.unary(Sqrt, square), zero]
            }
            Exp => self.exp(z),
            ExpMinusOne => {
                let ([real, imaginary], one) = (self.exp(z), self.builder.number(1.0));
                [self.builder.difference(real, one), imaginary]
            }
            Ln => self.ln(z),
            Log2 => self.ln(z).map(|part| self.builder.scaled(part, LOG2_E)),
            Log10 => self.ln(z).map(|part| self.builder.scaled(part, LOG10_E)),
            LnOnePlus => {
                let x = self.builder.offset(x, 1.0);
                self.ln([x, y])
            }
            Sqrt => {
                let half = self.builder.number(0.5);
                self.power(z, [half, zero])
            }
            Pow => self.power(z, w),
            Sin => self.wave(z, [Sin, Cosh], [Cos, Sinh]),
            Cos => {
                let conjugate = self.wave(z, [Cos, Cosh], [Sin, Sinh]);
                self.call(Complex(Conjugate), [conjugate; 3])?
            }
            Sinh => self.wave(z, [Sinh, Cos], [Cosh, Sin]),
            Cosh => self.wave(z, [Cosh, Cos], [Sinh, Sin]),
            Tan | Tanh => {
                let [sine, cosine] = if function == Tan { [Sin, Cos] } else { [Sinh, Cosh] };
                let (sine, cosine) = (self.call(sine, inputs)?, self.call(cosine, inputs)?);
                self.quotient(sine, cosine)
            }
            _ => return Err(function),
        })
    }

    fn product(&mut self, [a, b]: Parts, [c, d]: Parts) -> Parts {
        let [ac, bd, ad, bc] =
            [(a, c), (b, d), (a, d), (b, c)].map(|(p, q)| self.builder.product(p, q));
        [self.builder.difference(ac, bd), self.builder.sum(ad, bc)]
    }

    fn quotient(&mut self, z: Parts, w @ [c, d]: Parts) -> Parts {
        let (dividend, divisor) = if d == self.zero {
            (z, c)
        } else if c == self.zero {
            ([z[1], self.builder.negative(z[0])], d)
        } else {
            let conjugate = [c, self.builder.negative(d)];
            (self.product(z, conjugate), self.square_of_size(w))
        };
        dividend.map(|part| self.builder.quotient(part, divisor))
    }

    fn exp(&mut self, [x, y]: Parts) -> Parts {
        let size = self.of(Exp, x);
        [Cos, Sin].map(|function| {
            let wave = self.of(function, y);
            self.builder.product(size, wave)
        })
    }

    fn ln(&mut self, z @ [x, y]: Parts) -> Parts {
        if y == self.zero {
            return [self.builder.unary(Ln, x), y];
        }
        let square = self.square_of_size(z);
        let doubled = self.builder.unary(Ln, square);
        [self.builder.scaled(doubled, 0.5), self.builder.binary(Atan2, y, x)]
    }

    fn power(&mut self, z: Parts, w @ [exponent, imaginary]: Parts) -> Parts {
        let is_whole = |it: &f64| it.fract() == 0.0 && it.abs() <= MAX_WHOLE_EXPONENT;
        let whole = self.builder.value(exponent).filter(is_whole);
        let (Some(whole), true) = (whole, imaginary == self.zero) else {
            let logarithm = self.ln(z);
            let exponent = self.product(logarithm, w);
            return self.exp(exponent);
        };
        let one = [self.builder.number(1.0), self.zero];
        let base = if whole < 0.0 { self.quotient(one, z) } else { z };
        (0..whole.abs() as u32).fold(one, |power, _| self.product(power, base))
    }

    /// `f(x)·g(y) + i·h(x)·k(y)`.
    fn wave(&mut self, [x, y]: Parts, real: [Function; 2], imaginary: [Function; 2]) -> Parts {
        [real, imaginary].map(|[first, second]| {
            let (first, second) = (self.of(first, x), self.of(second, y));
            self.builder.product(first, second)
        })
    }

    /// A real function, which is known at once at 0.
    fn of(&mut self, function: Function, x: Id) -> Id {
        match x == self.zero {
            true => self.builder.number(function.at(0.0, 0.0, 0.0)),
            false => self.builder.unary(function, x),
        }
    }

    fn square_of_size(&mut self, z: Parts) -> Id {
        let [first, second] = z.map(|part| self.builder.product(part, part));
        self.builder.sum(first, second)
    }
}
