//! A sweep of a WASI module whose files are blobs already. Nothing in it is taken for a file of this machine.

use anyhow::{Context, Result, ensure};
use serde_json::value::to_raw_value;
use taskgrove_machine::files::stays_inside;
use taskgrove_machine::program::{ProgramRow, ProgramSettings};
use taskgrove_machine::{Blobs, builtin, text};
use taskgrove_protocol::Spec;
use taskgrove_protocol::limits::TABLE_ROWS;
use taskgrove_sdk::File;

use super::{Program, Variable, check_pattern, program_spec, sandboxed};
use crate::{Table, data, rows};

pub struct UploadedSweep {
    /// A module that has been found to be a WASI program.
    pub module: File,
    pub data: Vec<File>,
    /// In these three, `{column}` stands for a row's value.
    pub arguments: Vec<String>,
    pub env: Vec<(String, String)>,
    pub collect: Vec<String>,
    pub table: Table,
}

impl UploadedSweep {
    pub(crate) fn spec(self, blobs: &Blobs) -> Result<Spec> {
        let Self { module, data, arguments, env, collect, table } = self;
        ensure!((1..=TABLE_ROWS).contains(&table.rows.len()), "a sweep has 1 to {TABLE_ROWS} rows");
        for File { name, .. } in data.iter().chain([&module]) {
            ensure!(stays_inside(name), "{name:?} is no relative path inside a run's folder");
        }
        let program = Program {
            command: [module.name.clone()].into_iter().chain(arguments).collect(),
            collect: collect.iter().map(|pattern| check_pattern(pattern)).collect::<Result<_>>()?,
            env: env
                .into_iter()
                .map(|(name, value)| Variable { name, value, is_inherited: false })
                .collect(),
            ..Program::default()
        };
        let bound = program.bind(program.texts("".as_ref())?.bind(&table.columns())?)?;
        let inputs = table.records().zip(1..).map(|(record, number)| {
            let run = bound.row(&record).with_context(|| format!("row {number}"))?;
            Ok(to_raw_value(&ProgramRow { number: Some(number), ..run })?)
        });
        let (inputs, count) = (inputs.collect::<Result<_>>()?, table.rows.len() as u64);
        let title = format!(
            "{} for {}",
            text::excerpt(&program.command.join(" "), 60),
            text::count(count, "row")
        );
        let settings = ProgramSettings {
            module: Some(module),
            data,
            collect: program.collect,
            ..Default::default()
        };
        let rows = rows::new(&table, to_raw_value(&settings)?, inputs)?;
        let input = rows::pack(rows, data::blobs(settings.files()), blobs)?;
        let spec = sandboxed(program_spec(title, builtin::ROWS.hash().into(), input));
        Ok(Spec { nodes_only: false, rows: Some(count), ..spec })
    }
}
