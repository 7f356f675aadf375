//! Completes the squares of a quadratic form, such as the exponent of a correlated normal density.
//!
//! As `(y - 0.9*x)^2 + 0.19*x^2`, it is plain to bounds that `x^2 - 1.8*x*y + y^2` is never negative,
//! and plain where its ridge lies.

use std::{array, collections::BTreeMap};

use crate::{
    expression::{Builder, Double, Id, Node},
    limits::MAX_BOX_VARIABLES,
    maths::Function::{self, *},
};

/// The variables are numbered from 1 here, and 0 stands for the constant 1.
const SIZE: usize = MAX_BOX_VARIABLES + 1;

/// The nodes so far that are polynomials of at most the second degree.
#[derive(Default)]
pub(super) struct Quadratics(BTreeMap<Id, Form>);

#[derive(Clone, Copy, Default)]
struct Form {
    /// The symmetric matrix of its coefficients.
    matrix: [[Double; SIZE]; SIZE],
    /// Whether it was written with a product of two different factors that vary.
    has_product: bool,
}

impl Quadratics {
    /// Adds a call, as a sum of squares if it is a form that is one and was written otherwise.
    pub(super) fn call(
        &mut self,
        builder: &mut Builder,
        function: Function,
        inputs @ [a, b, _]: [Id; 3],
    ) -> Id {
        let plain = builder.call(function, inputs);
        let forms = self.form(builder, a).zip(self.form(builder, b));
        let Some(mut form) = forms.and_then(|(first, second)| first.apply(function, second)) else {
            return plain;
        };
        form.has_product |=
            function == Multiply && a != b && [a, b].iter().all(|&id| builder.value(id).is_none());
        let is_wanted = form.has_product && matches!(function, Add | Subtract);
        let id = if is_wanted { form.as_squares(builder).unwrap_or(plain) } else { plain };
        self.0.insert(id, form);
        id
    }

    fn form(&self, builder: &Builder, id: Id) -> Option<Form> {
        let mut form = Form::default();
        match (builder.precise(id), builder.nodes()[id]) {
            (Some(value), _) => form.matrix[0][0] = value,
            (_, Node::Variable(place)) => {
                (form.matrix[0][place + 1], form.matrix[place + 1][0]) = (0.5.into(), 0.5.into());
            }
            _ => return self.0.get(&id).copied(),
        }
        Some(form)
    }
}

impl Form {
    fn apply(self, function: Function, other: Self) -> Option<Self> {
        let (a, b) = (self.matrix, other.matrix);
        let of_each = |entry: &dyn Fn(usize, usize) -> Double| Self {
            matrix: array::from_fn(|i| array::from_fn(|j| entry(i, j))),
            has_product: self.has_product || other.has_product,
        };
        let form = match (function, self.degree(), other.degree()) {
            (Negate, ..) => of_each(&|i, j| -a[i][j]),
            (Add, ..) => of_each(&|i, j| a[i][j] + b[i][j]),
            (Subtract, ..) => of_each(&|i, j| a[i][j] - b[i][j]),
            (Multiply, 0, _) => of_each(&|i, j| a[0][0] * b[i][j]),
            (Multiply, _, 0) => of_each(&|i, j| a[i][j] * b[0][0]),
            (Divide, _, 0) => of_each(&|i, j| a[i][j] / b[0][0]),
            (Multiply, 1, 1) => {
                let [a, b] = [self.linear(), other.linear()];
                of_each(&|i, j| (a[i] * b[j] + a[j] * b[i]) * 0.5.into())
            }
            (Pow, 1, 0) if b[0][0].high == 2.0 => return self.apply(Multiply, self),
            _ => return None,
        };
        let is_roomy = |it: &Double| it.is_zero() || (1e-140..1e140).contains(&it.high.abs());
        form.matrix.as_flattened().iter().all(is_roomy).then_some(form)
    }

    fn degree(&self) -> usize {
        let has_terms = |row: &[Double; SIZE]| row[1..].iter().any(|entry| !entry.is_zero());
        if self.matrix[1..].iter().any(has_terms) {
            2
        } else {
            usize::from(has_terms(&self.matrix[0]))
        }
    }

    /// The coefficients of a form of the first degree.
    fn linear(&self) -> [Double; SIZE] {
        array::from_fn(|at| self.matrix[0][at] * (if at == 0 { 1.0 } else { 2.0 }).into())
    }

    /// Takes out a square for each variable, the innermost first. None if their signs differ.
    fn as_squares(mut self, builder: &mut Builder) -> Option<Id> {
        let (mut sum, mut sign) = (builder.number(0.0), None);
        for at in (1..SIZE).rev() {
            let (row, pivot) = (self.matrix[at], self.matrix[at][at]);
            if pivot.is_zero() {
                continue;
            } else if *sign.get_or_insert(pivot.high > 0.0) != (pivot.high > 0.0) {
                return None;
            }
            let root = line(builder, row.map(|entry| entry / pivot));
            let square = builder.with(Pow, root, 2.0);
            let term = builder.scaled(square, pivot.high);
            sum = builder.sum(sum, term);
            self.matrix = array::from_fn(|i| {
                let left = |j| self.matrix[i][j] - row[i] * row[j] / pivot;
                array::from_fn(|j| if i == at || j == at { Double::default() } else { left(j) })
            });
        }
        let rest = (self.degree() < 2).then(|| line(builder, self.linear()))?;
        Some(builder.sum(sum, rest))
    }
}

fn line(builder: &mut Builder, coefficients: [Double; SIZE]) -> Id {
    let constant = builder.number(coefficients[0].high + 0.0);
    let terms = coefficients[1..].iter().enumerate().filter(|(_, factor)| !factor.is_zero());
    terms.fold(constant, |sum, (place, factor)| {
        let variable = builder.variable(place);
        let term = builder.scaled(variable, factor.high);
        builder.sum(term, sum)
    })
}
