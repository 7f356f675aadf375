//! A run of a program, as it is written to this machine's folders and tables.

pub mod bundle;
mod finished;
pub mod script;
mod step;
mod table;
pub mod values;

pub use taskgrove_program::{
    ProgramResult, ProgramRow, ProgramSettings, StandardInput, TemplateFile, matches,
};

pub use self::finished::FinishedRun;
pub use self::step::write_step;
pub use self::table::{TABLE_FILE, TableRow, TableWriter};
