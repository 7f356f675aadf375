//! `completions` and `man-pages`: the command line, described to shells and to `man`.

use std::io::{self, Write};
use std::path::Path;

use anyhow::Context;
use clap::CommandFactory;
use clap_complete::Shell;

use super::output::forgiving;
use super::{Cli, Exit};

pub fn completions(shell: Shell) -> Result<(), Exit> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "taskgrove", &mut script);
    Ok(forgiving(io::stdout().write_all(&script))?)
}

pub fn man_pages(folder: &Path) -> Result<(), Exit> {
    let written = std::fs::create_dir_all(folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), folder));
    Ok(written.with_context(|| format!("cannot write in {}", folder.display()))?)
}
