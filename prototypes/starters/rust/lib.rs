//! Counts the primes from `from` up to, but not including, `to`.
//!
//! ```text
//! rustup target add wasm32-unknown-unknown
//! cargo build --release --target wasm32-unknown-unknown
//! taskgrove run target/wasm32-unknown-unknown/release/prototype.wasm \
//!     --input '{"from": 0, "to": 100000}'
//! ```

use serde::{Deserialize, Serialize};
use taskgrove_sdk::{Context, Merged, Prototype, Result, Split};

const NUMBERS_PER_TASK: u64 = 10_000;

#[derive(Clone, Serialize, Deserialize)]
struct Span {
    from: u64,
    to: u64,
}

struct Primes;

impl Prototype for Primes {
    type Input = Span;
    type Output = usize;
    type State = ();

    /// Cuts an input into smaller ones, or gives `None` if it is small enough to compute.
    fn divide(Span { from, to }: Span, _: &mut Context) -> Result<Option<Split<Self>>> {
        if to.saturating_sub(from) <= NUMBERS_PER_TASK {
            return Ok(None);
        }
        let middle = from.midpoint(to);
        Ok(Some(Split::new([Span { from, to: middle }, Span { from: middle, to }], ())))
    }

    /// Does the work of one task, on whichever machine is free.
    fn compute(Span { from, to }: Span, context: &mut Context) -> Result<usize> {
        let count = (from..to).filter(|&number| is_prime(number)).count();
        context.log(format!("{count} primes from {from} to {to}"))?;
        Ok(count)
    }

    /// Combines the outputs of the inputs that `divide` gave.
    fn merge(counts: Vec<usize>, (): (), _: &mut Context) -> Result<Merged<Self>> {
        Ok(Merged::Done(counts.iter().sum()))
    }
}

taskgrove_sdk::export!(Primes);

fn is_prime(number: u64) -> bool {
    number >= 2 && (2..=number.isqrt()).all(|divisor| !number.is_multiple_of(divisor))
}

#[test]
fn there_are_9592_primes_below_100000() {
    let count = taskgrove_sdk::Local::default().run::<Primes>(Span { from: 0, to: 100_000 });
    assert_eq!(count, Ok(9592));
}
