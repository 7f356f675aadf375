//! The integral prototype as native code. Its inputs and outputs are JSON.

use anyhow::Result;
use serde::Serialize;
use taskgrove_integral::{Integral, Sum};
use taskgrove_protocol::{Call, Child, Outcome, Payload, Split};

pub const NAME: &str = "integral";

pub(super) fn run(call: &Call, proceed: &mut dyn FnMut() -> bool) -> Result<Outcome> {
    let sum = match call {
        Call::Divide(input) => return divide(&serde_json::from_slice(&input.bytes)?),
        Call::Compute(input) => {
            serde_json::from_slice::<Integral>(&input.bytes)?.compute(&mut |_| proceed())?
        }
        Call::Merge { outputs, .. } => {
            let sums = outputs.iter().map(|output| serde_json::from_slice(&output.bytes));
            Sum::merge(&sums.collect::<Result<Vec<_>, _>>()?)?
        }
    };
    Ok(Outcome::Output(json(&sum)?))
}

fn divide(integral: &Integral) -> Result<Outcome> {
    let Some(parts) = integral.divide()? else { return Ok(Outcome::Leaf) };
    let child =
        |part: &Integral| Ok(Child { input: json(part)?, prototype: None, leaf: part.is_leaf() });
    let children = parts.iter().map(child).collect::<Result<_>>()?;
    Ok(Outcome::Split(Split { state: Payload::default(), children }))
}

fn json(value: &impl Serialize) -> Result<Payload> {
    Ok(serde_json::to_vec(value)?.into())
}
