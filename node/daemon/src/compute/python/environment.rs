//! Finds the Python that a job wants, and has `uv` build an environment for one with requirements.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::thread;
use std::time::Duration;

use taskgrove_machine::python::PythonEnvironment;
use taskgrove_protocol::BlobId;
use tracing::info;

use super::interpreter::{Interruption, Launch};
use crate::compute::native::STOP_POLL;

/// How many of its last lines say why `uv` has failed.
const ERROR_LINES: usize = 6;

pub struct PythonSettings {
    /// The only interpreter that this node uses, if its owner has named one.
    pub interpreter: Option<PathBuf>,
    /// Where environments are built and kept.
    pub environments: Option<PathBuf>,
}

impl PythonSettings {
    /// The interpreters to try, the best first.
    pub(super) fn interpreters(
        &self,
        wanted: &PythonEnvironment,
        launch: &Launch,
    ) -> Result<Vec<PathBuf>, Interruption> {
        let own = match &self.interpreter {
            Some(named) => vec![locate(named)],
            None => {
                let usual = [wanted.executable.clone(), format!("python{}", wanted.version).into()];
                let found =
                    usual.iter().map(|it| locate(it)).filter(|it| it.is_absolute() && it.is_file());
                found.chain(["python3".into()]).collect()
            }
        };
        let Some(requirements) = &wanted.requirements else { return Ok(own) };
        let requirements = requirements.join("\n");
        let name = format!("{}-{:.16}", wanted.version, BlobId::of(requirements.as_bytes()));
        let cache = self.environments.as_ref().ok_or(io::Error::other("it has no home folder"))?;
        let folder = std::path::absolute(cache.join(name))?;
        let (python, complete) = (folder.join("bin/python"), folder.join("complete"));
        fs::create_dir_all(cache)?;
        let _turn = lock(&folder.with_added_extension("lock"), launch)?;
        // A build may have been interrupted, or the Python that it links to removed.
        if !(complete.exists() && python.exists()) {
            info!("building a Python environment in {}", folder.display());
            let (uv, list) = (Uv::new(own, launch)?, folder.with_added_extension("txt"));
            fs::write(&list, requirements)?;
            fs::remove_dir_all(&folder).ok();
            uv.run(|it| {
                it.args(["venv", "--no-project", "--python", &wanted.version]).arg(&folder)
            })?;
            uv.run(|it| it.args(["pip", "install", "--python"]).arg(&python).arg("-r").arg(&list))?;
            File::create(complete)?;
        }
        Ok(vec![python])
    }
}

struct Uv<'a> {
    program: PathBuf,
    /// This process's `PATH`, after the folders of the node's own interpreters.
    path: std::ffi::OsString,
    launch: &'a Launch<'a>,
}

impl<'a> Uv<'a> {
    /// `pip install uv` puts it beside an interpreter, and so beside a `taskgrove` from a wheel.
    fn new(interpreters: Vec<PathBuf>, launch: &'a Launch) -> Result<Self, Interruption> {
        let programs = interpreters.into_iter().chain(std::env::current_exe());
        let near =
            programs.filter_map(|it| Some(it.parent().filter(|it| it.is_absolute())?.to_owned()));
        let folders: Vec<_> = near.chain(search_path()).collect();
        let program = folders.iter().map(|it| it.join("uv")).find(|it| it.is_file());
        let absent = "it has no `uv` to install requirements with; `pip install uv` there";
        let program = program.ok_or(Interruption::Died(absent.to_owned()))?;
        Ok(Self { program, path: std::env::join_paths(folders).map_err(io::Error::other)?, launch })
    }

    fn run(
        &self,
        with_arguments: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<(), Interruption> {
        let mut command = Command::new(&self.program);
        // Nobody has named the site that it would download an interpreter from.
        let downloads = std::env::var_os("UV_PYTHON_DOWNLOADS").unwrap_or("never".into());
        with_arguments(&mut command).args(["--quiet", "--color=never"]);
        command.env("PATH", &self.path).env("UV_PYTHON_DOWNLOADS", downloads);
        let (mut process, mut output) = self.launch.spawn(command, Stdio::null())?;
        loop {
            match process.poll(Duration::MAX, self.launch.node)? {
                None => thread::sleep(STOP_POLL),
                Some(0) => return Ok(()),
                Some(exit) => {
                    let why =
                        output.last_errors(ERROR_LINES)?.unwrap_or(format!("exit code {exit}"));
                    return Err(Interruption::Died(format!(
                        "uv cannot build the environment: {why}"
                    )));
                }
            }
        }
    }
}

/// Waits for whoever is building the same environment, in this process or another.
fn lock(path: &Path, launch: &Launch) -> Result<File, Interruption> {
    let file = File::create(path)?;
    while !launch.node.slot.stop.is_stopped() {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => thread::sleep(STOP_POLL),
            Err(TryLockError::Error(error)) => return Err(error.into()),
        }
    }
    Err(Interruption::Stopped)
}

/// Where a shell would find `program`. A path is not resolved, since a link's place decides its environment.
fn locate(program: &Path) -> PathBuf {
    let found = match program.components().count() {
        1 => search_path().into_iter().map(|it| it.join(program)).find(|it| it.is_file()),
        _ => std::path::absolute(program).ok(),
    };
    found.unwrap_or_else(|| program.to_owned())
}

fn search_path() -> Vec<PathBuf> {
    let path = std::env::var_os("PATH").unwrap_or_default();
    std::env::split_paths(&path).filter(|folder| folder.is_absolute()).collect()
}
