//! One job, or one run of a program, for each row of a table.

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
#[derive(Serialize, Deserialize)]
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
        let kept = self.rows.iter().map(|row| row.kept.clone()).collect();
        self.rows.retain(|row| row.kept.is_none());
        let longest = self.rows.iter().map(|row| row.input.get().len()).max().unwrap_or(0);
        let most = (SPLIT_BYTES / (self.common.get().len() + longest)).clamp(ROWS.0, ROWS.1);
        let has_groups = self.rows.len() > most;
        let children = if has_groups { self.groups(most)? } else { self.jobs()? };
        let code = self.code.as_ref().filter(|_| !has_groups);
        let state = serde_json::to_vec(&State::Each(Progress { kept, has_groups }))?;
        Ok(wire::split(&state, children.iter().map(|child| (child, code))))
    }

    fn jobs(&self) -> Result<Vec<Child<Vec<u8>>>> {
        let job = |row: &Row| {
            let input = join(self.common.get(), row.input.get())?.into();
            Ok(Child { input, is_leaf: self.code.is_none() })
        };
        self.rows.iter().map(job).collect()
    }

    fn groups(&self, most_rows: usize) -> Result<Vec<Child<Vec<u8>>>> {
        let group = |rows: &[Row]| {
            let (code, common) = (self.code.clone(), self.common.clone());
            let group = Workflow::Each(Self { code, common, rows: rows.to_vec(), table: None });
            Ok(Child { input: serde_json::to_vec(&group)?, is_leaf: false })
        };
        let groups = self.rows.len().div_ceil(most_rows).min(most_rows).min(GROUPS);
        self.rows.chunks(self.rows.len().div_ceil(groups)).map(group).collect()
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
