//! The jobs that are measured.

use std::fmt;

use anyhow::Result;
use taskgrove_integral::{Integral, Problem};
use taskgrove_jobs::integration;
use taskgrove_machine::{Blobs, text};
use taskgrove_protocol::{Limits, Payload, Prototype, Spec};

/// One computation at several sizes.
pub struct Workload {
    pub title: String,
    pub cases: Vec<Case>,
}

/// One job, which is run on each number of nodes.
pub struct Case {
    pub size: Size,
    pub spec: Spec,
    pub integral: Option<Integral>,
}

/// Cases of one size do the same work, and differ only in how many tasks it is cut into.
#[derive(Clone, PartialEq, Eq)]
pub enum Size {
    Depth(u8),
    /// An input's place on the command line, from 1, and how it begins.
    Input(usize, String),
    /// A sweep's number of rows.
    Rows(usize),
}

impl Workload {
    /// `whole` at every depth, cut into every number of tasks.
    pub fn integrals(
        whole: &Integral,
        depths: &[u8],
        tasks: &[u64],
        limits: Limits,
    ) -> Result<Self> {
        let mut integrals = Vec::new();
        for &depth in depths {
            integrals.extend(tasks.iter().map(|&tasks| Integral { depth, tasks, ..whole.clone() }));
        }
        // A shallow integral has fewer points than the tasks that were asked for.
        integrals.dedup_by_key(|integral| (integral.depth, integral.task_count()));
        let case = |integral: Integral| {
            let spec = Spec {
                limits,
                ..integration::spec(&Problem::Fixed(integral.clone()), false, &Blobs::in_memory())?
            };
            Ok(Case { size: Size::Depth(integral.depth), spec, integral: Some(integral) })
        };
        let cases = integrals.into_iter().map(case).collect::<Result<_>>()?;
        let whole = integration::describe(&Problem::Fixed(whole.clone()));
        Ok(Self { title: format!("Integral of {whole}"), cases })
    }

    pub fn prototype(name: &str, code: &Prototype, inputs: Vec<Payload>, limits: Limits) -> Self {
        let name = taskgrove_jobs::input::short_name(name);
        let case = |(place, input)| {
            let excerpt = text::payload(&input, 40);
            let spec = Spec::new(format!("{name} {excerpt}"), code.clone(), input);
            let spec = Spec { limits, ..spec };
            Case { size: Size::Input(place, excerpt), spec, integral: None }
        };
        Self { title: format!("Prototype {name}"), cases: (1..).zip(inputs).map(case).collect() }
    }

    pub fn sweep(spec: Spec) -> Self {
        let (title, rows) = (text::line(&spec.title), spec.rows.unwrap_or_default() as usize);
        let case = Case { size: Size::Rows(rows), spec, integral: None };
        Self { title: format!("Sweep of {title}"), cases: vec![case] }
    }

    /// A sweep's rows may print what they like, so there is no result to expect of it.
    pub fn is_sweep(&self) -> bool {
        self.cases.iter().any(|case| matches!(case.size, Size::Rows(_)))
    }
}

impl Size {
    pub fn depth(&self) -> Option<u8> {
        match self {
            Self::Depth(depth) => Some(*depth),
            _ => None,
        }
    }

    pub fn input(&self) -> Option<String> {
        match self {
            Self::Input(_, excerpt) => Some(excerpt.clone()),
            _ => None,
        }
    }

    /// The depth, the input's place or the rows, for where there is room only for a number.
    pub fn number(&self) -> usize {
        match *self {
            Self::Depth(depth) => depth.into(),
            Self::Input(number, _) | Self::Rows(number) => number,
        }
    }

    /// What [`Self::number`] is.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Depth(_) => "depth",
            Self::Input(..) => "input",
            Self::Rows(_) => "rows",
        }
    }
}

impl fmt::Display for Size {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Rows(rows) => f.write_str(&text::count(rows as u64, "row")),
            _ => write!(f, "{} {}", self.noun(), self.number()),
        }
    }
}
