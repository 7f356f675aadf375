//! Computes a sum by its series near 0, where its leading terms cancel, as those of `u - sin(u)` do.

use std::collections::BTreeMap;

use crate::{
    expression::{Builder, Double, Expression, Id, Linear, Node, PowerSeries},
    maths::Function::{self, *},
};

/// A series is used while its last terms are below this part of its first.
const TRUNCATION: f64 = 1e-18;

/// The series of the steps of a function of one variable, in t = x/unit.
pub(super) struct Taylor {
    /// A power of two at which the functions' arguments are about 1. None if no series is needed.
    unit: Option<f64>,
    series: BTreeMap<Id, PowerSeries>,
}

impl Taylor {
    pub(super) fn new(written: &Expression) -> Self {
        let mut builder = Builder::default();
        let root = builder.add(written, Builder::call);
        let (x, mut rate) = (builder.variable(0), None::<f64>);
        let is_of_x = !builder.nodes().iter().any(|node| matches!(node, Node::Variable(1..)));
        for id in builder.needed(root).into_iter().filter(|_| is_of_x) {
            if let Node::Call(function, [a, ..]) = builder.nodes()[id]
                && (Sqrt..=LnOnePlus).contains(&function)
                && builder.value(id).is_none()
            {
                let terms = Linear::of(&mut builder, a, |_, _, _| true).terms;
                let square = builder.with(Pow, x, 2.0);
                let size = |id| terms.get(&id).map(|factor: &Double| factor.high.abs());
                let own = size(x).or(size(square).map(f64::sqrt));
                rate = own.into_iter().chain(rate).reduce(f64::max);
            }
        }
        let unit =
            rate.filter(|rate| rate.is_normal()).map(|rate| libm::scalbn(1.0, -libm::ilogb(rate)));
        Self { unit, series: BTreeMap::new() }
    }

    /// Takes note of a step, and returns it: as `own`, or with its series where that is better.
    /// `is_mended` tells that `own` is rid of a cancellation of constants already.
    pub(super) fn step(
        &mut self,
        builder: &mut Builder,
        function: Function,
        [a, b, _]: [Id; 3],
        own: Id,
        is_mended: bool,
    ) -> Id {
        let Some(unit) = self.unit else { return own };
        let Some((a, b)) = self.of(builder, a, unit).zip(self.of(builder, b, unit)) else {
            return own;
        };
        let Some(series) = PowerSeries::apply(function, &a, &b) else { return own };
        let lost = if matches!(function, Add | Subtract) {
            series.order - a.order.min(b.order)
        } else {
            0
        };
        // `1 - cos(u)` loses two orders, and its identity is all that it needs.
        let first_change =
            |it: &PowerSeries| it.coefficients[1..].iter().position(|it| !it.is_zero());
        let mended = [&a, &b].into_iter().filter_map(first_change).min();
        let is_needed =
            lost > if is_mended { mended.map_or(0, |place| place as i32 + 1) } else { 0 };
        let id = radius(&series).filter(|_| is_needed).map_or(own, |radius| {
            let x = builder.variable(0);
            let t = builder.scaled(x, 1.0 / unit);
            let (size, near) = (builder.unary(Abs, t), build(builder, &series, t));
            let is_near = builder.with(Less, size, radius);
            builder.call(If, [is_near, near, own])
        });
        self.series.insert(id, series);
        id
    }

    fn of(&self, builder: &Builder, id: Id, unit: f64) -> Option<PowerSeries> {
        match (builder.precise(id), builder.nodes()[id]) {
            (Some(value), _) => PowerSeries::term(value, 0),
            (_, Node::Variable(_)) => PowerSeries::term(unit.into(), 1),
            _ => self.series.get(&id).cloned(),
        }
    }
}

/// How far from 0 the series has all its digits. None if it may be a polynomial, or has so few
/// terms that they show nothing of the rest.
fn radius(series: &PowerSeries) -> Option<f64> {
    let (first, count) = (series.coefficients[0].high, series.coefficients.len());
    let reach = |(power, term): (usize, &Double)| {
        (!term.is_zero())
            .then(|| libm::pow(TRUNCATION * (first / term.high).abs(), 1.0 / power as f64))
    };
    series.coefficients.iter().enumerate().skip(count - 4).filter_map(reach).reduce(f64::min)
}

fn build(builder: &mut Builder, series: &PowerSeries, t: Id) -> Id {
    let zero = builder.number(0.0);
    let sum = series.coefficients.iter().rev().fold(zero, |higher, coefficient| {
        let product = builder.product(higher, t);
        builder.offset(product, coefficient.high)
    });
    let power = builder.with(Pow, t, series.order.into());
    if series.order == 0 { sum } else { builder.product(sum, power) }
}
