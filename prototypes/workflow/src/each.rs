//! One job, or one run of a program, for each row of a table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use taskgrove_sdk::wire::{self, Code, Reply};
use taskgrove_sdk::{Child, Error, Result};

use crate::{Json, State, Workflow, join};

/// What the inputs of one split's children may add up to.
const SPLIT_BYTES: usize = 2 << 20;

/// The most rows that one vertex starts: what fits those bytes, within these bounds.
const ROWS: (usize, usize) = (4, 1024);

/// Children of a vertex that has too many rows to start them itself.
const GROUPS: usize = 32;

/// The result is the array of the rows' results.
#[derive(Clone, Serialize, Deserialize)]
pub struct Each {
    /// What each row runs. With none, it is a leaf: an ordinary program.
    pub code: Option<Code>,
    /// An object, to which each row adds its members.
    pub common: Json,
    /// In order.
    pub rows: Vec<Row>,
    /// What the rows were made from. It is only for showing the result.
    pub table: Option<Json>,
}

/// One row of an [`Each`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Row {
    /// An object.
    pub input: Json,
    /// Its result, if an earlier job has that.
    pub kept: Option<Json>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    kept: Vec<Option<Json>>,
    /// Whether each child gives an array of results.
    has_groups: bool,
}

impl Each {
    pub(crate) fn begin(mut self) -> Result<Vec<u8>> {
        let kept = self.take_kept();
        let groups = self.groups();
        let has_groups = groups.is_some();
        let children = match groups {
            Some(groups) => groups.into_iter().map(Self::into_child).collect::<Result<_>>()?,
            None => self.jobs()?,
        };
        let code = self.code.as_ref().filter(|_| !has_groups);
        let state = serde_json::to_vec(&State::Each(Progress { kept, has_groups }))?;
        Ok(wire::split(&state, children.iter().map(|child| (child, code, &[][..]))))
    }

    /// Each row's result, if it has one yet. `outputs` has those of the job's finished subtrees,
    /// each under the places of the children that lead there from the root.
    pub fn results(self, outputs: &BTreeMap<Vec<u32>, Json>) -> Result<Vec<Option<Json>>> {
        self.results_at(&[], outputs)
    }

    fn results_at(
        mut self,
        path: &[u32],
        outputs: &BTreeMap<Vec<u32>, Json>,
    ) -> Result<Vec<Option<Json>>> {
        if let Some(output) = outputs.get(path) {
            let results: Vec<Json> = serde_json::from_str(output.get())?;
            return Ok(results.into_iter().map(Some).collect());
        }
        let kept = self.take_kept();
        let children = (0..).map(|place| [path, &[place]].concat());
        let results = match self.groups() {
            Some(groups) => {
                let results =
                    children.zip(groups).map(|(at, group)| group.results_at(&at, outputs));
                results.collect::<Result<Vec<_>>>()?.concat()
            }
            None => children.take(self.rows.len()).map(|at| outputs.get(&at).cloned()).collect(),
        };
        let mut results = results.into_iter();
        Ok(kept.into_iter().map(|kept| kept.or_else(|| results.next()?)).collect())
    }

    /// Leaves only the rows that are to run. Returns what each of the rows had kept.
    fn take_kept(&mut self) -> Vec<Option<Json>> {
        let kept = self.rows.iter().map(|row| row.kept.clone()).collect();
        self.rows.retain(|row| row.kept.is_none());
        kept
    }

    fn jobs(&self) -> Result<Vec<Child<Vec<u8>>>> {
        let job = |row: &Row| {
            let input = join(self.common.get(), row.input.get())?.into();
            Ok(Child { input, is_leaf: self.code.is_none() })
        };
        self.rows.iter().map(job).collect()
    }

    /// Its rows in groups, if it has too many to start them itself.
    fn groups(&self) -> Option<Vec<Self>> {
        let longest = self.rows.iter().map(|row| row.input.get().len()).max().unwrap_or(0);
        let most = (SPLIT_BYTES / (self.common.get().len() + longest)).clamp(ROWS.0, ROWS.1);
        let group = |rows: &[Row]| {
            let (code, common) = (self.code.clone(), self.common.clone());
            Self { code, common, rows: rows.to_vec(), table: None }
        };
        let groups = self.rows.len().div_ceil(most).min(most).min(GROUPS);
        (groups > 1)
            .then(|| self.rows.chunks(self.rows.len().div_ceil(groups)).map(group).collect())
    }

    fn into_child(self) -> Result<Child<Vec<u8>>> {
        Ok(Child { input: serde_json::to_vec(&Workflow::Each(self))?, is_leaf: false })
    }
}

impl Progress {
    pub(crate) fn finish(self, mut outputs: Vec<Json>) -> Result<Vec<u8>> {
        if self.has_groups {
            let groups = outputs.iter().map(|group| serde_json::from_str::<Vec<_>>(group.get()));
            outputs = groups.collect::<Result<Vec<_>, _>>()?.concat();
        }
        let mut outputs = outputs.into_iter();
        let results = self.kept.into_iter().map(|kept| kept.or_else(|| outputs.next()));
        let results: Vec<_> =
            results.collect::<Option<_>>().ok_or(Error::new("a row is missing"))?;
        Ok(Reply::Output(serde_json::to_vec(&results)?).encode())
    }
}
