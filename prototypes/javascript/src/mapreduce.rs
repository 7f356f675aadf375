//! A script that exports `map`, and perhaps `read`, `combine` and `reduce`.

use rquickjs::{Array, Coerced, Function, Object, Value};
use serde::Serialize;
use serde_json::value::RawValue;
use taskgrove_sdk::mapreduce::{self, Emitter, MapReduce, Records};
use taskgrove_sdk::{self as sdk, Context, File};

use crate::exports::{call, export};
use crate::failure::{Failure, Result};
use crate::{json, random};

type Json = Box<RawValue>;

const PAIRS: &str = "map must yield pairs, or return an array of them, such as [\"word\", 1]";

const HALF_A_CHARACTER: &str = "a key holds half of a surrogate pair, as when an emoji is cut in \
                                two; cut text with Array.from(), or mend it with toWellFormed()";

#[derive(Clone)]
struct Job<'js> {
    read: Option<Function<'js>>,
    map: Function<'js>,
    combine: Option<Function<'js>>,
    reduce: Option<Function<'js>>,
    /// Every function's last argument.
    input: Value<'js>,
}

enum Record<'js> {
    Line(String),
    Read(Value<'js>),
}

impl From<String> for Record<'_> {
    fn from(line: String) -> Self {
        Self::Line(line)
    }
}

pub(crate) fn serve<'js>(
    exports: &Object<'js>,
    map: Function<'js>,
    function: sdk::Function,
    request: &[u8],
    seed: u64,
) -> Result<Vec<u8>> {
    let ctx = exports.ctx();
    let job = Job {
        read: export(exports, "read")?,
        map,
        combine: export(exports, "combine")?,
        reduce: export(exports, "reduce")?,
        input: Value::new_null(ctx.clone()),
    };
    if job.combine.is_some() && job.reduce.is_none() {
        return Err(Failure::mistake("a file that exports combine must export reduce too"));
    }
    let make_job = |input: &str| {
        Ok(Job { input: job.explained(|| json::read(ctx, input.as_bytes()))?, ..job.clone() })
    };
    let mut host = random::WithGenerator;
    let context = &mut Context::new(&mut host, seed);
    Ok(mapreduce::serve_with(make_job, function, request, context))
}

impl<'js> MapReduce for Job<'js> {
    type Record = Record<'js>;
    type Value = Json;

    fn records(&self) -> Records {
        if self.read.is_some() { Records::Files } else { Records::Lines }
    }

    fn read(&self, file: &File, _: &mut Context) -> sdk::Result<Vec<Record<'js>>> {
        let (Some(read), file) = (&self.read, serde_json::to_vec(file)?) else {
            return Ok(Vec::new());
        };
        self.explained(|| {
            let records = call(read, (read.ctx().json_parse(file)?, self.input.clone()))?;
            let records = items(records, "read must yield records, or return an array of them")?;
            records.iter().map(|record| Ok(Record::Read(record?))).collect()
        })
    }

    fn map(&self, record: Record<'js>, file: &str, out: &mut Emitter<Json>) -> sdk::Result<()> {
        self.explained(|| {
            let pairs = match record {
                Record::Line(line) => call(&self.map, (line, file, self.input.clone()))?,
                Record::Read(record) => call(&self.map, (record, file, self.input.clone()))?,
            };
            if pairs.is_undefined() || pairs.is_null() {
                return Ok(());
            }
            items(pairs, PAIRS)?.iter::<Value>().try_for_each(|pair| {
                let pair = pair?.into_array().filter(|pair| pair.len() == 2);
                let pair = pair.ok_or_else(|| Failure::mistake(PAIRS))?;
                Ok(out.emit(&key(pair.get(0)?)?, &raw(pair.get(1)?, "an emitted value")?)?)
            })
        })
    }

    fn combine(&self, key: &str, values: Vec<Json>) -> sdk::Result<Vec<Json>> {
        let Some(combine) = &self.combine else { return Ok(values) };
        Ok(vec![self.fold(combine, key, &values, "the result of combine")?])
    }

    fn reduce(&self, key: &str, values: Vec<Json>) -> sdk::Result<impl Serialize> {
        let reduce = self.reduce.as_ref().ok_or(sdk::Error::new("the job is map-only"))?;
        self.fold(reduce, key, &values, "the result of reduce")
    }

    fn is_map_only(&self) -> bool {
        self.reduce.is_none()
    }
}

impl<'js> Job<'js> {
    fn fold(
        &self,
        function: &Function<'js>,
        key: &str,
        values: &[Json],
        what: &'static str,
    ) -> sdk::Result<Json> {
        let values = serde_json::to_vec(values)?;
        self.explained(|| {
            let values = function.ctx().json_parse(values)?;
            raw(call(function, (key, values, self.input.clone()))?, what)
        })
    }

    fn explained<T>(&self, work: impl FnOnce() -> Result<T>) -> sdk::Result<T> {
        work().map_err(|failure| failure.explain(self.map.ctx()))
    }
}

/// What an array, a generator or any other iterable object holds.
fn items<'js>(iterable: Value<'js>, mistake: &str) -> Result<Array<'js>> {
    let iterator = rquickjs::atom::PredefinedAtom::SymbolIterator;
    match (iterable.as_array(), iterable.as_object()) {
        (Some(array), _) => Ok(array.clone()),
        (_, Some(object)) if object.contains_key(iterator)? => Ok(json::to_array(iterable)?),
        _ => Err(Failure::mistake(mistake)),
    }
}

fn key(key: Value) -> Result<String> {
    if !key.is_string() && !key.is_number() {
        return Err(Failure::mistake("a key must be a string or a number"));
    }
    match key.get::<Coerced<String>>() {
        Ok(Coerced(text)) => Ok(text),
        Err(rquickjs::Error::Utf8(_)) => Err(Failure::mistake(HALF_A_CHARACTER)),
        Err(error) => Err(error.into()),
    }
}

fn raw(value: Value, what: &'static str) -> Result<Json> {
    let json = match value.as_int() {
        Some(count) => count.to_string().into_bytes(),
        None => json::write(value, what)?,
    };
    serde_json::from_slice(&json).map_err(Failure::mistake)
}
