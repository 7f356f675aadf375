//! The options that choose how an integral is computed.

use std::ops::RangeInclusive;

use anyhow::{Result, bail, ensure};
use taskgrove_integral::{
    Adaptive, Axis, Cubature, Integral, MAX_BOX_VARIABLES, Multiple, Problem, Rule, Sampling,
    Tolerance, constant,
};

const DEFAULT_DEPTH: u8 = 20;
const DEFAULT_TASKS: u64 = 128;
pub const EVALUATIONS: RangeInclusive<f64> = 1e3..=1e15;

/// What the flags of these names give.
#[derive(Default, PartialEq)]
pub struct MethodOptions {
    pub tol: Option<f64>,
    pub abs_tol: Option<f64>,
    pub max_evaluations: Option<u64>,
    pub depth: Option<u8>,
    pub tasks: Option<u64>,
    pub rule: Option<Method>,
    pub seed: Option<u64>,
    pub principal_value: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Method {
    Adaptive,
    Midpoint,
    Simpson,
    Gauss,
    Sobol,
    MonteCarlo,
}

impl MethodOptions {
    /// Refuses flags that would have no effect.
    pub(super) fn check(&self, variables: usize, has_breaks: bool) -> Result<()> {
        let method = self.method(variables);
        let has_tolerance = self.tol.or(self.abs_tol).is_some() || self.max_evaluations.is_some();
        ensure!(self.depth.is_none() || !has_tolerance, "give a depth or a tolerance, not both");
        ensure!(
            self.max_evaluations.is_none_or(|count| EVALUATIONS.contains(&(count as f64))),
            "the evaluations may be from 1e3 to 1e15"
        );
        match method {
            Method::Sobol | Method::MonteCarlo => {}
            Method::Adaptive if variables > MAX_BOX_VARIABLES => bail!(
                "the adaptive rule is for up to {MAX_BOX_VARIABLES} variables; choose sobol or monte-carlo"
            ),
            Method::Midpoint | Method::Simpson | Method::Gauss if variables > 1 => {
                bail!("that rule is for one variable; choose adaptive, sobol or monte-carlo")
            }
            _ if self.seed.is_some() => bail!("--seed is for --rule sobol and monte-carlo"),
            Method::Adaptive => {
                ensure!(self.depth.is_none(), "the adaptive rule takes --tol, not --depth")
            }
            _ => ensure!(!has_tolerance, "a fixed rule takes --depth, not a tolerance"),
        }
        for (flag, is_given) in
            [("--breaks", has_breaks), ("--principal-value", self.principal_value)]
        {
            let is_fit = method == Method::Adaptive && variables == 1;
            ensure!(!is_given || is_fit, "{flag} is for the adaptive rule in one variable");
        }
        Ok(())
    }

    /// Whether the formula must be one of `x`.
    pub(super) fn needs_x(&self, variables: usize) -> bool {
        variables == 1 && !matches!(self.method(variables), Method::Sobol | Method::MonteCarlo)
    }

    /// The problem for one of `rows` integrals, which share the usual number of tasks.
    pub(super) fn problem(
        &self,
        formula: String,
        over: Vec<Axis>,
        breaks: Vec<f64>,
        rows: usize,
    ) -> Result<Problem> {
        let tasks = self.tasks.unwrap_or(DEFAULT_TASKS.div_ceil(rows as u64));
        let fixed = |rule| {
            let (from, to) = (constant(&over[0].from)?, constant(&over[0].to)?);
            let (formula, depth) = (formula.clone(), self.depth.unwrap_or(DEFAULT_DEPTH));
            let integral = Integral { formula, from, to, rule, depth, tasks, part: None };
            Ok(integral.check().map(|()| Problem::Fixed(integral))?)
        };
        let sampled = |sampling| {
            let (seed, tolerance) =
                (self.seed.unwrap_or(0), self.tolerance(Cubature::default_tolerance()));
            let (formula, over, depth) = (formula.clone(), over.clone(), self.depth);
            Cubature { formula, over, sampling, seed, tolerance, depth, tasks }
        };
        let checked =
            |integral: Cubature| Ok(integral.check().map(|()| Problem::Cubature(integral))?);
        match self.method(over.len()) {
            Method::Midpoint => fixed(Rule::Midpoint),
            Method::Simpson => fixed(Rule::Simpson),
            Method::Gauss => fixed(Rule::Gauss),
            Method::Sobol => checked(sampled(Sampling::Sobol)),
            Method::MonteCarlo => checked(sampled(Sampling::MonteCarlo)),
            Method::Adaptive if over.len() > 1 => {
                let tolerance = self.tolerance(Multiple::default_tolerance());
                let integral = Multiple { tolerance, sampled: sampled(Sampling::Sobol) };
                Ok(integral.check().map(|()| Problem::Multiple(integral))?)
            }
            Method::Adaptive => {
                let (Axis { from, to, .. }, tolerance) =
                    (over[0].clone(), self.tolerance(Adaptive::default_tolerance()));
                let principal_value = self.principal_value;
                let integral =
                    Adaptive { formula, from, to, breaks, principal_value, tolerance, tasks };
                Ok(integral.check().map(|_| Problem::Adaptive(integral))?)
            }
        }
    }

    fn method(&self, variables: usize) -> Method {
        self.rule.unwrap_or(match (variables, self.depth) {
            (1, None) => Method::Adaptive,
            (1, Some(_)) => Method::Midpoint,
            (..=MAX_BOX_VARIABLES, None) if self.seed.is_none() => Method::Adaptive,
            _ => Method::Sobol,
        })
    }

    fn tolerance(&self, usual: Tolerance) -> Tolerance {
        Tolerance {
            relative: self.tol.unwrap_or(usual.relative),
            absolute: self.abs_tol.unwrap_or(usual.absolute),
            evaluations: self.max_evaluations.unwrap_or(usual.evaluations),
        }
    }
}
