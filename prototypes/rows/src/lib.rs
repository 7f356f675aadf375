//! Runs a prototype, or an ordinary program, once for each row of a table.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use taskgrove_sdk::wire::{self, Code, Reply, Request};
use taskgrove_sdk::{Blob, Child, Context, Error, Function, Host, Result};

/// What the inputs of one split's children may add up to.
const SPLIT_BYTES: usize = 2 << 20;

/// The most rows that one vertex starts: what fits those bytes, within these bounds.
const ROWS: (usize, usize) = (4, 1024);

/// Children of a vertex that has too many rows to start them itself.
const GROUPS: usize = 32;

/// JSON that is passed on as it came, so that no number in it is rounded.
pub type Json = Box<RawValue>;

/// The input of a job, whose result is the array of its rows' results.
#[derive(Serialize, Deserialize)]
pub struct Input {
    /// The rows to run.
    #[serde(rename = "each")]
    pub rows: Rows,
}

/// The input of a job that has too many rows to hold at once. Its root is never merged.
#[derive(Serialize, Deserialize)]
pub struct Parts {
    /// The parts, in the order of their rows.
    pub parts: Vec<Part>,
}

/// One of the [`Parts`].
#[derive(Clone, Serialize, Deserialize)]
pub struct Part {
    /// The blob that holds the part's [`Input`].
    pub input: Blob,
    /// The blobs that the input speaks of. Only what a child's input names can be read below it.
    pub named: Vec<Blob>,
}

/// What `divide` may be given: an [`Input`], [`Parts`] or a [`Part`].
#[derive(Deserialize)]
struct Divided {
    each: Option<Rows>,
    parts: Option<Vec<Part>>,
    input: Option<Blob>,
}

/// All the rows of a job, or one group of them.
#[derive(Clone, Serialize, Deserialize)]
pub struct Rows {
    /// The prototype that each row runs. With none, each row is a leaf, which the job's body computes.
    pub code: Option<Code>,
    /// The object to which each row adds its members, to make its input.
    pub common: Json,
    /// The rows, in the order of their results.
    pub rows: Vec<RowInput>,
    /// The table that the rows were made from. It is only for showing the result.
    pub table: Option<Json>,
}

/// What one of the [`Rows`] has of its own.
#[derive(Clone, Serialize, Deserialize)]
pub struct RowInput {
    /// The object whose members are added to [`Rows::common`].
    pub input: Json,
    /// The row's result, if an earlier job has computed it.
    pub kept: Option<Json>,
}

#[derive(Serialize, Deserialize)]
struct MergeState {
    kept: Vec<Option<Json>>,
    /// Whether each child gives an array of results.
    has_groups: bool,
}

/// Calls one of the ABI's functions.
pub fn serve(function: Function, request: &[u8], seed: u64, host: &mut dyn Host) -> Vec<u8> {
    let reply = match function {
        Function::Divide => divide(request, &mut Context::new(host, seed)),
        Function::Compute => Err(Error::new("a row needs a prototype or a program")),
        Function::Merge => merge(Request(request)),
        Function::Validate => Ok(Reply::Leaf.encode()),
    };
    reply.unwrap_or_else(|error| Reply::Error(error).encode())
}

#[cfg(feature = "export")]
taskgrove_sdk::export!(@server serve);

fn divide(input: &[u8], context: &mut Context) -> Result<Vec<u8>> {
    match serde_json::from_slice(input)? {
        Divided { each: Some(rows), .. } => rows.split(),
        Divided { input: Some(part), .. } => divide(&context.read_blob(&part)?, context),
        Divided { parts, .. } => {
            let child = |part| Ok(Child { input: serde_json::to_vec(part)?, is_leaf: false });
            let parts = parts.ok_or_else(|| Error::new("the input has no rows"))?;
            let children = parts.iter().map(child).collect::<Result<Vec<_>>>()?;
            Ok(wire::split(b"null", children.iter().map(|child| (child, None, &[][..]))))
        }
    }
}

fn merge(mut request: Request) -> Result<Vec<u8>> {
    let state: MergeState = serde_json::from_slice(request.bytes()?)?;
    let outputs = request.list()?.into_iter().map(serde_json::from_slice);
    let outputs = outputs.collect::<Result<_, _>>();
    state.finish(outputs.map_err(|e| Error::new(format_args!("a result is not JSON: {e}")))?)
}

impl Rows {
    fn split(mut self) -> Result<Vec<u8>> {
        let kept = self.take_kept();
        let groups = self.groups();
        let has_groups = groups.is_some();
        let children = match groups {
            Some(groups) => groups.into_iter().map(Self::into_child).collect::<Result<_>>()?,
            None => self.jobs()?,
        };
        let code = self.code.as_ref().filter(|_| !has_groups);
        let state = serde_json::to_vec(&MergeState { kept, has_groups })?;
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

    /// For each row that is to run, the places of the children that lead to it from the root.
    pub fn paths(mut self) -> Vec<Option<Vec<u32>>> {
        let kept = self.take_kept();
        let paths: Vec<_> = match self.groups() {
            Some(groups) => {
                let below = |(place, group): (u32, Self)| {
                    group
                        .paths()
                        .into_iter()
                        .flatten()
                        .map(move |rest| [vec![place], rest].concat())
                };
                (0..).zip(groups).flat_map(below).collect()
            }
            None => (0..self.rows.len() as u32).map(|place| vec![place]).collect(),
        };
        let mut paths = paths.into_iter();
        kept.iter().map(|kept| kept.is_none().then(|| paths.next())?).collect()
    }

    /// Leaves only the rows that are to run. Returns what each of the rows had kept.
    fn take_kept(&mut self) -> Vec<Option<Json>> {
        let kept = self.rows.iter().map(|row| row.kept.clone()).collect();
        self.rows.retain(|row| row.kept.is_none());
        kept
    }

    fn jobs(&self) -> Result<Vec<Child<Vec<u8>>>> {
        let job = |row: &RowInput| {
            let input = join(self.common.get(), row.input.get())?.into();
            Ok(Child { input, is_leaf: self.code.is_none() })
        };
        self.rows.iter().map(job).collect()
    }

    /// The rows in groups, if they are too many for one split.
    fn groups(&self) -> Option<Vec<Self>> {
        let longest = self.rows.iter().map(|row| row.input.get().len()).max().unwrap_or(0);
        let most = (SPLIT_BYTES / (self.common.get().len() + longest)).clamp(ROWS.0, ROWS.1);
        let group = |rows: &[RowInput]| {
            let (code, common) = (self.code.clone(), self.common.clone());
            Self { code, common, rows: rows.to_vec(), table: None }
        };
        let groups = self.rows.len().div_ceil(most).min(most).min(GROUPS);
        (groups > 1)
            .then(|| self.rows.chunks(self.rows.len().div_ceil(groups)).map(group).collect())
    }

    fn into_child(self) -> Result<Child<Vec<u8>>> {
        Ok(Child { input: serde_json::to_vec(&Input { rows: self })?, is_leaf: false })
    }
}

impl MergeState {
    fn finish(self, mut outputs: Vec<Json>) -> Result<Vec<u8>> {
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

/// One object with the members of two. They are kept in order, so the second's come last.
pub fn join(first: &str, second: &str) -> Result<String> {
    fn members(object: &str) -> Option<&str> {
        object.strip_prefix('{')?.strip_suffix('}')
    }
    let both = members(first).zip(members(second));
    let (first, second) = both.ok_or_else(|| Error::new("the input must be a JSON object"))?;
    let comma = if first.trim().is_empty() || second.trim().is_empty() { "" } else { "," };
    Ok(format!("{{{first}{comma}{second}}}"))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn an_empty_object_may_hold_white_space() {
        for (first, second) in [("{ }", r#"{"a":1}"#), (r#"{"a":1}"#, "{\n}")] {
            let joined = super::join(first, second).unwrap();
            assert_eq!(serde_json::from_str::<Value>(&joined).unwrap(), json!({"a": 1}));
        }
    }
}
