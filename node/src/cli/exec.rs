//! `exec`: one command, run on the cluster as if it ran here.

use std::io::{self, IsTerminal, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use taskgrove_client::Submission;
use taskgrove_jobs::memo::Outputs;
use taskgrove_jobs::sweep::{ChangePolicy, Sweep};
use taskgrove_machine::program::StandardInput;
use tempfile::NamedTempFile;

use super::program::CommandArgs;
use super::result::{Destination, LoneRun};
use super::sweep::SweepRequest;
use super::{ClusterArgs, Exit, OrUsage, Printer, notice};

/// How long a pipe has to send its first byte. One that is only inherited never will.
const INPUT_PATIENCE: Duration = Duration::from_secs(1);

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Put the files that it makes in this folder [default: the current one]
    #[arg(long, value_name = "FOLDER")]
    into: Option<PathBuf>,
    #[command(flatten)]
    command: CommandArgs,
}

const EXAMPLES: &str = "\
Examples:
  taskgrove exec --cores 8 --memory 16G -- python3 train.py data.csv
  make -j 20 SHELL=taskgrove .SHELLFLAGS='exec -- sh -c'";

/// What this process's standard input has for the command.
enum Input {
    Nothing,
    Saved(NamedTempFile),
    Silent,
}

pub async fn run(args: Args, cluster: &ClusterArgs, out: Printer) -> Result<(), Exit> {
    let detach = args.command.detach;
    let (mut program, options) = args.command.read(Vec::new());
    program
        .env
        .extend(Sweep::single(program.clone(), Path::new("")).or_usage()?.mentioned_variables());
    let sweep = Sweep::single(program, Path::new("")).or_usage()?;
    sweep.warnings().iter().for_each(|warning| notice(format_args!("taskgrove: {warning}")));
    let input = read_input()?;
    let (client, search) = (&mut cluster.connect_or_embed(detach).await?, cluster.file_search());
    let mut prepared = sweep.prepare(&search, client).await.or_usage()?;
    match &input {
        Input::Nothing => {}
        Input::Saved(file) => prepared.set_stdin(file.path(), &search, client.blobs())?,
        Input::Silent => prepared.settings.stdin = Some(StandardInput::Awaited),
    }
    let mut to = Destination::new(out, Outputs { into: args.into, ..Outputs::default() });
    to.lone_run = Some(LoneRun::new(&prepared.code, PathBuf::new(), out));
    let (id, folder, policy) = (Submission::draw_id(), PathBuf::new(), ChangePolicy::Ask);
    SweepRequest { id, prepared, options, folder, policy, detach }
        .submit(None, &mut to, client)
        .await
}

/// All of it is read first, since the command may have to start twice.
fn read_input() -> io::Result<Input> {
    if io::stdin().is_terminal() {
        return Ok(Input::Nothing);
    }
    let (sender, first) = mpsc::channel();
    std::thread::spawn(move || {
        let mut byte = Vec::new();
        // `nohup` leaves a standard input that cannot be read.
        io::stdin().take(1).read_to_end(&mut byte).ok();
        sender.send(byte)
    });
    Ok(match first.recv_timeout(INPUT_PATIENCE) {
        Err(_) => Input::Silent,
        Ok(byte) if byte.is_empty() => Input::Nothing,
        Ok(byte) => {
            let mut file = NamedTempFile::new()?;
            file.write_all(&byte)?;
            io::copy(&mut io::stdin(), &mut file)?;
            Input::Saved(file)
        }
    })
}
