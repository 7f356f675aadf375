//! `init` and `peers`: the commands that deal with the files alone.

use std::fs::File;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Context;
use serde_json::json;
use taskgrove_machine::{ClusterKey, peers};
use taskgrove_protocol::DEFAULT_PORT;

use super::{ClusterArgs, Exit, OrUsage, Printer};

const STARTER: &str = "\
# The machines of this cluster: one address or host name a line, with :PORT if it is not 6788.
# The first line is whichever machine reads this file. Add the others below it.
127.0.0.1
";

/// Never replaces a file, so it is safe to run again.
pub fn init(cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let peers_file = cluster.expected_peers_file();
    let key_file = cluster.key_file_for(&peers_file);
    let (_, is_new_key) = ClusterKey::read_or_create(&key_file).or_usage()?;
    let (list, key) = (peers_file.display(), key_file.display());
    let is_new_list = match File::create_new(&peers_file) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        created => created.and_then(|mut file| file.write_all(STARTER.as_bytes())).map(|()| true),
    };
    let is_new_list = is_new_list.with_context(|| format!("cannot write {list}")).or_usage()?;
    let verb = |is_new| if is_new { "Made" } else { "Kept" };
    let text = format!(
        "{} {key}. Whoever has it can do anything on the cluster.\n\
         {} {list}.\n\n\
         Next:\n  \
         1. List the machines in {list}, and open UDP port {DEFAULT_PORT} between them.\n  \
         2. Copy taskgrove, {list} and {key} to each.\n  \
         3. Run `taskgrove node` on each. They choose a master; press m on one to choose it yourself.\n\
         Where SSH reaches them all, `taskgrove deploy` takes the place of 2 and 3.",
        verb(is_new_key),
        verb(is_new_list),
    );
    out.print(&text, &json!({ "key_file": key.to_string(), "peers_file": list.to_string() }))
}

pub fn peers(file: Option<PathBuf>, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let file = file.unwrap_or_else(|| cluster.expected_peers_file());
    let entries: Vec<_> = peers::read(&file).or_usage()?.iter().map(ToString::to_string).collect();
    out.print(&entries.join("\n"), &json!({ "peers": entries }))
}
