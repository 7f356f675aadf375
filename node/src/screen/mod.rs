//! A node's live screen: keeps what it shows up to date, and acts on its keys.

mod integral;
mod output;
mod terminal;
mod view;

use std::collections::VecDeque;
use std::convert::Infallible;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use taskgrove_client::{Client, Submission};
use taskgrove_cluster::{Input, LocalStatus};
use taskgrove_daemon::Handle;
use taskgrove_jobs::integration::SubrangeListing;
use taskgrove_machine::text;
use taskgrove_protocol::PeerId;
use taskgrove_protocol::api::{Phase, Status};
use tokio::task::JoinHandle;
use tracing::{info, warn};

pub use self::integral::ScreenIntegral;
use self::terminal::{Key, Terminal};

/// The time between two looks at the cluster. Each costs the master a little, for every screen in the lab.
const REFRESH_BUSY: Duration = Duration::from_millis(250);
const REFRESH_IDLE: Duration = Duration::from_millis(500);

pub struct Screen {
    pub id: PeerId,
    pub name: String,
    pub integral: ScreenIntegral,
    pub log: Log,
    /// The node's data folder.
    pub folder: PathBuf,
}

pub enum Ending {
    Quit,
    Interrupted,
}

#[derive(Default, Clone, PartialEq)]
struct Model {
    local_status: Option<LocalStatus>,
    status: Option<Status>,
    /// Whether the QR code has the whole screen.
    is_code_large: bool,
}

/// The latest lines of the node's log.
#[derive(Default, Clone)]
pub struct Log(Arc<Mutex<VecDeque<String>>>);

impl Screen {
    /// The terminal is restored when this ends or is dropped.
    pub async fn run(self, node: Handle) -> io::Result<Ending> {
        let (integral, model) = (self.integral.clone(), Arc::<Mutex<Model>>::default());
        let folder = self.folder.clone();
        let mut terminal = Terminal::open(self, model.clone())?;
        let keys = async {
            let mut integrating: Option<JoinHandle<()>> = None;
            loop {
                match terminal.key().await? {
                    Key::TakeOver => node.tell(Input::TakeOver).await,
                    Key::Start if integrating.as_ref().is_some_and(|job| !job.is_finished()) => {
                        info!("the integral that was started here is still running");
                    }
                    Key::Start => {
                        let job = integrate(node.clone(), integral.clone(), folder.clone());
                        integrating = Some(tokio::spawn(job));
                    }
                    Key::ToggleCode => model.lock().is_code_large ^= true,
                    Key::Admit => {
                        _ = tokio::spawn(admit(node.clone(), model.lock().status.clone()))
                    }
                    Key::End(ending) => return Ok(ending),
                }
            }
        };
        tokio::select! {
            ending = keys => ending,
            never = watch_node(&node, &model) => match never {},
            never = watch_cluster(&node, &model) => match never {},
        }
    }
}

async fn watch_node(node: &Handle, model: &Mutex<Model>) -> Infallible {
    loop {
        let local_status = node.local_status().await;
        model.lock().local_status = local_status;
        tokio::time::sleep(REFRESH_BUSY).await;
    }
}

/// Apart from [`watch_node`], since a request waits for as long as there is no master.
async fn watch_cluster(node: &Handle, model: &Mutex<Model>) -> Infallible {
    let mut client = Client::own(node.clone());
    loop {
        let status = client.status().await.ok();
        let is_busy = status.as_ref().is_some_and(|status| !status.running.is_empty());
        model.lock().status = status;
        tokio::time::sleep(if is_busy { REFRESH_BUSY } else { REFRESH_IDLE }).await;
    }
}

/// Admits the strangers that the screen shows, and none that has come since.
async fn admit(node: Handle, shown: Option<Status>) {
    let Some(shown) = shown else { return };
    match Client::own(node).admit(shown.strangers()).await {
        Ok(()) => info!("admitted {}", text::count(shown.strangers().count() as u64, "stranger")),
        Err(error) => warn!("{}", text::line(&error.to_string())),
    }
}

async fn integrate(node: Handle, integral: ScreenIntegral, folder: PathBuf) {
    let mut client = Client::own(node);
    let written = async {
        let spec = integral.spec(&mut client).await?;
        let job = client.run(&Submission::new(spec), |_| {}).await?;
        if job.summary.phase == Phase::Done {
            let path =
                output::write(&SubrangeListing::of(&mut client, &job).await?, &folder).await?;
            info!("wrote {}", path.display());
        }
        anyhow::Ok(())
    };
    if let Err(error) = written.await {
        warn!("{}", text::line(&format!("{error:#}")));
    }
}

impl Log {
    const KEPT_LINES: usize = 100;

    fn lines(&self) -> Vec<String> {
        self.0.lock().iter().cloned().collect()
    }
}

impl io::Write for Log {
    /// Each write is one event of the log.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let mut lines = self.0.lock();
        if lines.len() == Self::KEPT_LINES {
            lines.pop_front();
        }
        lines.push_back(text::line(String::from_utf8_lossy(event).trim_end()));
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
