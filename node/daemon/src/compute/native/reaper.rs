//! A second process, which ends a node's programs and removes their folders however the node ends.
//!
//! It is told of each process group on its standard input, and acts when that closes. It also
//! removes the folders of quick programs, so that the next one need not wait for the disk.

use std::collections::HashSet;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use taskgrove_machine::{files, platform};

use super::TERMINATION;

/// Set in the reaper's environment, to the folder that it is to remove.
const MARKER: &str = "TASKGROVE_REAPER";
/// Set in each program's environment, to the same folder.
const PROGRAM_MARKER: &str = "TASKGROVE_PROGRAMS";
const FOLDER_PREFIX: &str = "taskgrove-programs-";

/// How long the reaper rests once it has read all its input. Waking it for each line would cost
/// a quick program a part of its own time.
const REST: Duration = Duration::from_millis(10);

pub struct Reaper {
    folder: PathBuf,
    process: Mutex<Child>,
}

/// The reaper minds a group until this is dropped.
pub struct Guard {
    reaper: Arc<Reaper>,
    pub group: u32,
}

impl Reaper {
    pub fn start() -> io::Result<Self> {
        let private = platform::permissions(0o700);
        let within = std::env::temp_dir().canonicalize()?;
        let folder = tempfile::Builder::new()
            .prefix(FOLDER_PREFIX)
            .permissions(private)
            .tempdir_in(within)?;
        let mut command = platform::this_binary("taskgrove-reaper")?;
        platform::in_own_group(&mut command).env(MARKER, folder.path());
        let process = command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { process: Mutex::new(process.spawn()?), folder: folder.keep() })
    }

    /// Where scratch folders go. The path has no link in it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    pub fn is_there(&self) -> bool {
        self.folder.is_dir() && matches!(self.process.lock().try_wait(), Ok(None))
    }

    /// Lets the reaper find a program even if the node dies before it can [`guard`](Self::guard) it.
    pub fn mark(&self, command: &mut Command) {
        command.env(PROGRAM_MARKER, &self.folder);
    }

    pub fn guard(self: &Arc<Self>, group: u32) -> Guard {
        self.tell(group.cast_signed());
        Guard { reaper: self.clone(), group }
    }

    /// Has the scratch folder of this `name` removed soon.
    pub fn remove(&self, name: &str) {
        self.tell(name);
    }

    /// A line is a group to mind, a group's negative to forget it, or a folder's name.
    fn tell(&self, line: impl Display) {
        if let Some(input) = &mut self.process.lock().stdin {
            input.write_all(format!("{line}\n").as_bytes()).ok();
        }
    }
}

impl Drop for Guard {
    fn drop(&mut self) {
        self.reaper.tell(-self.group.cast_signed());
    }
}

/// If this process is a reaper, does that job and exits.
pub fn reap_if_asked() {
    let Some(folder) = std::env::var_os(MARKER).map(PathBuf::from) else { return };
    // A signal to every process of ours must leave this one to tidy up.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build();
    let _ignored = runtime.as_ref().map(|on| on.block_on(async { platform::terminations() }));
    let is_ours =
        folder.file_name().is_some_and(|name| name.to_string_lossy().starts_with(FOLDER_PREFIX));
    let groups = listen(|name| {
        if is_ours && files::stays_inside(name) {
            std::fs::remove_dir_all(folder.join(name)).ok();
        }
    });
    let marked = platform::processes().into_iter().filter(|process| {
        platform::variable_of(process.id, PROGRAM_MARKER).is_some_and(|value| value == folder)
    });
    end_groups(groups.into_iter().chain(marked.map(|it| it.group)).collect());
    if is_ours {
        std::fs::remove_dir_all(folder).ok();
    }
    std::process::exit(0);
}

fn end_groups(mut groups: HashSet<u32>) {
    groups.retain(|&group| platform::terminate_group(group).is_ok());
    let deadline = Instant::now() + TERMINATION;
    while !groups.is_empty() && Instant::now() < deadline {
        std::thread::sleep(REST);
        groups.retain(|&group| platform::is_group_left(group));
    }
    groups.into_iter().for_each(|group| _ = platform::kill_group(group));
}

/// Follows the node's lines until it ends, and returns the groups that were then running.
fn listen(remove: impl Fn(&str)) -> HashSet<u32> {
    let (mut input, mut groups) = (BufReader::new(io::stdin()), HashSet::new());
    while let Some(Ok(line)) = (&mut input).lines().next() {
        match line.parse::<i32>() {
            // To signal group 1 would be to signal every process.
            Ok(group @ 2..) => _ = groups.insert(group.unsigned_abs()),
            Ok(group) => _ = groups.remove(&group.unsigned_abs()),
            Err(_) => remove(&line),
        }
        if input.buffer().is_empty() {
            std::thread::sleep(REST);
        }
    }
    groups
}
