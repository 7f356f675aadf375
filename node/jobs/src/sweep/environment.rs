//! Chooses the variables that a lone command takes along from this machine's environment.
//!
//! The whole environment would give its secrets to the cluster, and none would change results unseen.

use std::collections::HashSet;

use taskgrove_machine::files;
use taskgrove_protocol::limits::TEMPLATE_BYTES;

use super::imports::Imports;
use super::{Sweep, Variable};

/// How the names begin, and how they end, of variables that describe a machine and not the work.
const OWN_STARTS: [&str; 9] =
    ["TASKGROVE_", "SLURM_", "XDG_", "SSH_", "LD_", "CUDA_", "CONDA_", "MAKE", "MFLAGS"];
const OWN_ENDS: [&str; 5] = ["PATH", "HOME", "PWD", "_THREADS", "TMPDIR"];
const OWN_NAMES: [&str; 10] =
    ["_", "USER", "LOGNAME", "HOSTNAME", "SHELL", "SHLVL", "DISPLAY", "TMP", "TEMP", "VIRTUAL_ENV"];

impl Sweep {
    /// This process's variables that its command or its code reads, as `$NAME` or `"NAME"`, and that it has not been given.
    pub fn mentioned_variables(&self) -> Vec<Variable> {
        let (folder, imports) = (&self.named.folder, Imports::new(&self.named.folder));
        let code = self.named.sent().filter(|path| imports.is_code(path));
        let code =
            code.filter_map(|path| files::read_text(&folder.join(path), TEMPLATE_BYTES).ok());
        let texts: Vec<_> = self.program.command.iter().cloned().chain(code).collect();
        let mentioned: HashSet<_> = texts.iter().flat_map(|text| mentioned(text)).collect();
        let is_new = |name: &&str| {
            !is_the_machines(name) && self.program.env.iter().all(|it| it.name != *name)
        };
        let mut variables: Vec<Variable> =
            mentioned.into_iter().filter(is_new).filter_map(|name| name.parse().ok()).collect();
        variables.sort_by(|a, b| a.name.cmp(&b.name));
        variables
    }
}

/// The words that follow `$`, `{` or a quote.
fn mentioned(text: &str) -> impl Iterator<Item = &str> {
    let rests = text.split(['$', '{', '"', '\'']).skip(1);
    rests.filter_map(|rest| rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next())
}

fn is_the_machines(name: &str) -> bool {
    OWN_NAMES.contains(&name)
        || OWN_STARTS.iter().any(|it| name.starts_with(it))
        || OWN_ENDS.iter().any(|it| name.ends_with(it))
}
