//! The route that sweeps a WASI program.

use std::collections::BTreeMap;

use axum::extract::State;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::value::RawValue;
use taskgrove_client::Client;
use taskgrove_jobs::rows::RowSource;
use taskgrove_jobs::sweep::UploadedSweep;
use taskgrove_jobs::{JobOptions, JobRequest, Table, Work};
use taskgrove_machine::blobs::{to_id, to_name};
use taskgrove_protocol::limits::{TABLE_BYTES, WASM_BYTES};
use taskgrove_sdk::{File, Part};
use utoipa::ToSchema;

use super::options::{Scheduling, Votes};
use super::start::{Idempotency, Started, start};
use super::{Api, Problem, Result, User, blobs, parse, submit};

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewSweep {
    /// The name of one of your blobs, which is a WASI preview 1 command.
    module: String,
    /// What to call it. The default is `program.wasm`.
    name: Option<String>,
    /// Its arguments. Here, in `env` and in `collect`, `{column}` stands for a row's value.
    #[serde(default)]
    args: Arguments,
    /// The rows, all with the same names. A value is a string, a number or a boolean.
    #[schema(value_type = Option<Vec<Object>>)]
    each: Option<Vec<BTreeMap<String, Box<RawValue>>>>,
    /// In place of `each`, the name of one of your blobs, which is a table as `--each` takes it.
    table: Option<String>,
    /// In place of `each`, or beside `table`: values as `--vary` takes them, such as `rate=1..4..0.5`.
    /// A pattern such as `*.txt` stands for the paths of `data` that it matches.
    #[serde(default)]
    vary: Vec<String>,
    /// The columns of `table` in which no number is read.
    #[serde(default)]
    as_text: Vec<String>,
    /// Whether `1,5` in `table` is a decimal.
    #[serde(default)]
    decimal_commas: bool,
    /// Whether to run the rows of `table` that look like totals.
    #[serde(default)]
    every_row: bool,
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// The files of each run's folder: for each relative path, the name of one of your blobs.
    #[serde(default)]
    data: BTreeMap<String, String>,
    /// Patterns of the files to keep. By default all that are new or changed are.
    #[serde(default)]
    collect: Vec<String>,
    /// Seconds that each run may take. The default is 600.
    #[schema(minimum = 0.001)]
    timeout: Option<f64>,
    /// MiB that each run may use. The default is 512.
    #[schema(minimum = 1, maximum = 4096)]
    memory: Option<u64>,
    replicas: Option<Votes>,
    /// Whether to keep the job from volunteers.
    #[serde(default)]
    nodes_only: bool,
    /// Whether strangers may see and compute it. With `check` or `replicas`, they are believed.
    #[serde(default)]
    open: bool,
    /// The least percentage of volunteers' results that nodes compute again.
    #[schema(minimum = 1, maximum = 100)]
    check: Option<u8>,
    #[serde(default)]
    scheduling: Scheduling,
}

/// The words themselves, or a line that is cut into words as a shell would.
#[derive(Deserialize, ToSchema)]
#[serde(untagged, expecting = "args must be a list of strings, or one string")]
enum Arguments {
    Words(Vec<String>),
    Line(String),
}

impl Default for Arguments {
    fn default() -> Self {
        Self::Words(Vec::new())
    }
}

impl Arguments {
    fn words(self) -> Result<Vec<String>> {
        match self {
            Self::Words(words) => Ok(words),
            Self::Line(line) => {
                shlex::split(&line).ok_or_else(|| Problem::bad("a quote in args is not closed"))
            }
        }
    }
}

/// Sweep a WASI program
#[utoipa::path(
    post, path = "/sweeps", request_body = NewSweep, params(Idempotency),
    responses((status = CREATED, description = "It is on two disks, if there are two", body = Started)),
)]
pub(super) async fn sweep(
    mut user: User,
    State(api): State<Api>,
    key: Idempotency,
    body: Bytes,
) -> Result<Started> {
    let new: NewSweep = parse(&body)?;
    let name = new.name.clone().unwrap_or("program.wasm".to_owned());
    let module = file(name, &new.module, &mut user.client, &api).await?;
    check_module(&module, &mut user.client, &api).await?;
    let (table, mut data) = (new.rows(&mut user.client, &api).await?, Vec::new());
    for (name, blob) in new.data {
        data.push(file(name, &blob, &mut user.client, &api).await?);
    }
    let options = JobOptions {
        time: Some(submit::time(new.timeout.unwrap_or(600.0))?),
        memory_bytes: new.memory.map(submit::memory_bytes).transpose()?,
        nodes_only: new.nodes_only,
        is_open: new.open,
        // A sandboxed row's result is the same on every peer, so only the trace tells its peer and time.
        trace: true,
        ..new.scheduling.options(new.replicas, new.check)?
    };
    let (arguments, env) = (new.args.words()?, new.env.into_iter().collect());
    let sweep = UploadedSweep { module, data, arguments, env, collect: new.collect, table };
    start(user, key, JobRequest::new(Work::UploadedSweep(sweep.into()), options)).await
}

impl NewSweep {
    async fn rows(&self, client: &mut Client, api: &Api) -> Result<Table> {
        match (&self.each, self.table.is_some() || !self.vary.is_empty()) {
            (Some(each), false) => return table(each),
            (None, true) => {}
            _ => return Err(Problem::bad("give the rows as each, or else as vary or a table")),
        }
        let read =
            |text: &String| text.parse().map_err(|why| Problem::bad(format!("{text}: {why:#}")));
        let source = RowSource {
            vary: self.vary.iter().map(read).collect::<Result<_>>()?,
            as_text: self.as_text.clone(),
            decimal_commas: self.decimal_commas,
            every_row: self.every_row,
            ..Default::default()
        };
        let paths = Vec::from_iter(self.data.keys().cloned());
        let Some(name) = &self.table else {
            return source.table_of_text(None, &paths).map_err(Problem::bad);
        };
        let bytes = blobs::read(("table", name), TABLE_BYTES, client, &api.node).await?;
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => source.table_of_text(Some(&text), &paths).map_err(Problem::bad),
            _ => Err(Problem::bad("the table is not UTF-8; save it as that")),
        }
    }
}

/// The user's blob of the name `blob`, as a file.
async fn file(name: String, blob: &str, client: &mut Client, api: &Api) -> Result<File> {
    let blob = blobs::bring(&name, blob, client).await?;
    let size = api.node.blobs.read_at(blob, 0, &mut [])?;
    let parts = vec![Part { blob: to_name(blob), offset: 0, length: size, cut: false }];
    Ok(File { name, size, executable: false, encoding: None, parts })
}

async fn check_module(module: &File, client: &mut Client, api: &Api) -> Result<()> {
    if module.size > WASM_BYTES as u64 {
        return Err(Problem::bad(taskgrove_sandbox::Invalid::TooLarge(module.size as usize)));
    }
    let _turn = api.checks.acquire().await?;
    let wasm = client.fetch(to_id(module.parts[0].blob)).await?;
    tokio::task::spawn_blocking(move || taskgrove_sandbox::validate_command(&wasm))
        .await?
        .map_err(Problem::bad)
}

/// A number keeps its digits as they were sent.
fn table(rows: &[BTreeMap<String, Box<RawValue>>]) -> Result<Table> {
    let header: Vec<_> = rows.iter().take(1).flat_map(BTreeMap::keys).cloned().collect();
    let is_scalar = |value: &RawValue| !value.get().starts_with(['[', '{', 'n']);
    if header.is_empty()
        || !rows.iter().all(|row| row.keys().eq(&header) && row.values().all(|it| is_scalar(it)))
    {
        return Err(Problem::bad(
            "`each` needs rows that all give strings, numbers or booleans for the same names",
        ));
    }
    let cell =
        |value: &RawValue| serde_json::from_str(value.get()).unwrap_or_else(|_| value.to_string());
    Ok(Table::new(header, rows.iter().map(|row| row.values().map(|it| cell(it)).collect())))
}
