//! Integrates a typed formula as a tree of tasks, with the same bits on every CPU.
//!
//! ```
//! use taskgrove_integral::{Error, Integral, Rule, Sum};
//!
//! fn run(vertex: &Integral) -> Result<Sum, Error> {
//!     match vertex.divide()? {
//!         Some(children) => Sum::merge(&children.iter().map(run).collect::<Result<Vec<_>, _>>()?),
//!         None => vertex.compute(&mut |_| true),
//!     }
//! }
//!
//! let sum = run(&Integral {
//!     formula: "3x²".into(),
//!     from: 0.0,
//!     to: 2.0,
//!     rule: Rule::Gauss,
//!     depth: 10,
//!     tasks: 7,
//!     part: None,
//! })?;
//! assert!((sum.value - 8.0).abs() < 1e-14);
//! # Ok::<(), Error>(())
//! ```

mod adaptive;
mod answer;
mod bounds;
mod complex;
mod cubature;
mod error;
mod estimate;
mod expression;
mod formula;
mod grid;
mod integral;
mod kernel;
mod limits;
mod maths;
mod multiple;
mod pattern;
mod prototype;
mod rule;
mod stable;
mod sum;
mod tagged;

pub use adaptive::{Adaptive, Coverage, Findings};
pub use answer::{Answer, Subrange, Tolerance};
pub use complex::Complex;
pub use cubature::{Axis, Cubature, Sampling};
pub use error::Error;
pub use formula::{Formula, ParseError, constant, defined_variables, is_free_name};
pub use integral::Integral;
pub use kernel::VectorWidth;
pub use limits::{MAX_BOX_VARIABLES, MAX_DEPTH, MAX_VARIABLES};
pub use multiple::Multiple;
pub use prototype::{IntegralPrototype, Problem, SOURCE_HASH, Solution};
pub use rule::{Rule, UnknownRule};
pub use sum::Sum;

/// The formula that speeds are quoted for. Its integral over [1, 1000] is 32.24695547064377.
pub const BENCHMARK_FORMULA: &str =
    "0.5*cos(x)^2*sin(sqrt(x)) + sin(3*x)*exp(-x/500) + ln(1+x^2)/x";
