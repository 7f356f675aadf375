//! The integral as a prototype, which nodes run natively or as WebAssembly.

use taskgrove_sdk::{Child, Context, Merged, Prototype, Result, Split};

use crate::{Integral, Sum};

/// The BLAKE3 hash of this crate's source and the SDK's. Builds that share it give the same bits.
pub const SOURCE_HASH: [u8; 32] = *include_bytes!(concat!(env!("OUT_DIR"), "/source_hash"));

/// Tells a node whether its native kernel may stand in for this module.
#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code)]
#[used]
// SAFETY: on this target the name makes a custom section, which means nothing to the linker.
#[unsafe(link_section = "taskgrove.kernel")]
static RECORDED_HASH: [u8; 32] = SOURCE_HASH;

/// Turns an [`Integral`] into its [`Sum`].
pub struct IntegralPrototype;

impl Prototype for IntegralPrototype {
    type Input = Integral;
    type Output = Sum;
    type State = ();

    fn divide(integral: Integral, _: &mut Context) -> Result<Option<Split<Self>>> {
        // A mistake in the formula fails the root, rather than every task.
        if integral.part.is_none() {
            integral.check()?;
        }
        let child = |input: Integral| Child { is_leaf: input.is_leaf(), input };
        let children = integral.divide()?.map(|parts| parts.into_iter().map(child).collect());
        Ok(children.map(|children| Split { children, state: () }))
    }

    fn compute(integral: Integral, context: &mut Context) -> Result<Sum> {
        Ok(integral.compute(&mut |fraction| context.progress(fraction).is_ok())?)
    }

    fn merge(sums: Vec<Sum>, (): (), _: &mut Context) -> Result<Merged<Self>> {
        Ok(Merged::Done(Sum::merge(&sums)?))
    }
}

taskgrove_sdk::export!(IntegralPrototype);
