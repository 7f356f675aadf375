//! Chooses how and in what order to make the values, and joins operations that can go as one.

use super::{
    chain::Operation,
    graph::{Graph, Id, Value},
};
use crate::maths::Function;

/// A wave keeps a register for each of its calls, and more than these would crowd the L1 cache.
const MAX_CALLS_IN_WAVES: usize = 8;

/// How one value is made from earlier ones.
#[derive(Clone, Copy)]
pub(super) enum Recipe {
    Call(Function, [Id; 3]),
    Arithmetic(Arithmetic),
}

/// A link of a chain, before values have registers.
#[derive(Clone, Copy)]
pub(super) struct Arithmetic {
    pub(super) carried: Id,
    pub(super) operation: Operation,
    pub(super) operand: Option<Id>,
}

/// The values to compute for `root`, in order.
pub(super) fn plan(graph: &Graph, root: Id) -> Vec<(Id, Recipe)> {
    let readers = graph.reader_counts(root);
    let mut plan = Vec::new();
    for (id, recipe) in in_waves(recipes(graph, &readers), root) {
        let Recipe::Arithmetic(mut next) = recipe else {
            plan.push((id, recipe));
            continue;
        };
        while let Some(&(last_id, Recipe::Arithmetic(last))) = plan.last() {
            next = next.carrying(last_id);
            let is_private = next.carried == last_id && readers[last_id] == 1;
            let Some(joined) = last.then(next).filter(|_| is_private) else { break };
            plan.pop();
            next = joined;
        }
        plan.push((id, Recipe::Arithmetic(next)));
    }
    plan
}

fn recipes(graph: &Graph, readers: &[usize]) -> Vec<(Id, Recipe)> {
    let recipe = |id| {
        let Value::Call(function, inputs) = graph.value(id) else { return None };
        let arithmetic = Arithmetic::of(function, inputs, graph);
        Some((id, arithmetic.map_or(Recipe::Call(function, inputs), Recipe::Arithmetic)))
    };
    (0..readers.len()).filter(|&id| readers[id] > 0).filter_map(recipe).collect()
}

/// Does all the arithmetic that is ready, then all the calls, and so on. That makes for few and
/// long chains, in which other work hides the divisions.
fn in_waves(recipes: Vec<(Id, Recipe)>, root: Id) -> Vec<(Id, Recipe)> {
    let calls = recipes.iter().filter(|(_, recipe)| matches!(recipe, Recipe::Call(..)));
    if calls.count() > MAX_CALLS_IN_WAVES {
        return recipes;
    }
    // Arithmetic has the even waves and calls the odd ones, each the first that its inputs allow.
    let mut waves = vec![0usize; root + 1];
    for &(id, recipe) in &recipes {
        waves[id] = match recipe {
            Recipe::Call(_, [a, b, c]) => waves[a].max(waves[b]).max(waves[c]) | 1,
            Recipe::Arithmetic(Arithmetic { carried, operand, .. }) => {
                waves[carried].max(waves[operand.unwrap_or(carried)]).next_multiple_of(2)
            }
        };
    }
    // A filter for each of the few waves, since a sort would add much to the WebAssembly module.
    let (recipes, waves) = (&recipes, &waves);
    let wave = |wave| recipes.iter().copied().filter(move |&(id, _)| waves[id] == wave);
    (0..=waves[root]).flat_map(wave).collect()
}

impl Arithmetic {
    fn of(function: Function, [a, b, _]: [Id; 3], graph: &Graph) -> Option<Self> {
        use Operation::*;
        let (carried, operation, operand) = match (function, graph.number(a), graph.number(b)) {
            (Function::Negate, ..) => (a, Scale(-1.0), None),
            (Function::Abs, ..) => (a, Abs, None),
            (Function::Sqrt, ..) => (a, Sqrt, None),
            (Function::Cube, ..) => (a, Cube, None),
            (Function::Fourth, ..) => (a, Fourth, None),
            (Function::Add, Some(c), _) => (b, Offset(c), None),
            (Function::Add, _, Some(c)) => (a, Offset(c), None),
            (Function::Add, ..) => (a, Add, Some(b)),
            (Function::Subtract, Some(c), _) => (b, ScaleOffset(-1.0, c), None),
            (Function::Subtract, _, Some(c)) => (a, Offset(-c), None),
            (Function::Subtract, ..) => (a, AddScaled(-1.0), Some(b)),
            (Function::Multiply, Some(c), _) => (b, Scale(c), None),
            (Function::Multiply, _, Some(c)) => (a, Scale(c), None),
            (Function::Multiply, ..) if a == b => (a, Square, None),
            (Function::Multiply, ..) => (a, Multiply, Some(b)),
            (Function::Divide, Some(c), _) => (b, Invert(c), None),
            (Function::Divide, _, Some(c)) if has_exact_inverse(c) => (a, Scale(1.0 / c), None),
            (Function::Divide, _, Some(c)) => (a, Shrink(c), None),
            (Function::Divide, ..) => (a, Divide, Some(b)),
            _ => return None,
        };
        Some(Self { carried, operation, operand })
    }

    /// Swaps the inputs if that lets the chain go on with the value that it already `holds`.
    fn carrying(self, holds: Id) -> Self {
        use Operation::*;
        let operation = match self.operation {
            _ if self.operand != Some(holds) => return self,
            AddScaled(c) => ScaleAdd(c),
            ScaleAdd(c) => AddScaled(c),
            Divide => DivideInto,
            symmetric @ (Add | Multiply | MultiplyOffset(_)) => symmetric,
            _ => return self,
        };
        Self { carried: holds, operation, operand: Some(self.carried) }
    }

    /// The one operation that rounds exactly as this and then `next` do, if there is one.
    fn then(self, next: Self) -> Option<Self> {
        use Operation::*;
        let operation = match (self.operation, next.operation) {
            (Scale(c), Offset(d)) => ScaleOffset(c, d),
            (Scale(c), ScaleOffset(-1.0, d)) => ScaleOffset(-c, d),
            (Scale(c), Add) => ScaleAdd(c),
            (Scale(c), ScaleAdd(-1.0)) => ScaleAdd(-c),
            (Add, Offset(d)) => AddScaledOffset(1.0, d),
            (AddScaled(c), Offset(d)) => AddScaledOffset(c, d),
            (Multiply, Offset(c)) => MultiplyOffset(c),
            _ => return None,
        };
        Some(Self { carried: self.carried, operation, operand: self.operand.or(next.operand) })
    }
}

/// Whether it is a power of two, so that multiplying by its inverse rounds as dividing does.
pub(super) fn has_exact_inverse(divisor: f64) -> bool {
    divisor.is_normal() && divisor.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1
}
