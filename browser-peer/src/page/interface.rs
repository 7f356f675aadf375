//! What the page's scripts and its core say to each other.

use serde::{Deserialize, Serialize};
use taskgrove_protocol::Gateway;

use super::View;
use crate::program::Program;

/// What a peer starts from.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Settings {
    /// The volunteer's ed25519 secret.
    pub secret: [u8; 32],
    /// Whether the secret was made for this visit.
    pub is_new: bool,
    /// The last [`Command::Share`] of any port of this host, or nothing.
    pub shared: String,
    /// The token from the link.
    pub token: String,
    /// The site whose widget this is, or nothing.
    #[serde(default)]
    pub site: String,
    /// The nodes to try first.
    pub gateways: Vec<Gateway>,
    /// How many cores the device has.
    pub max_cores: u16,
    /// The device's memory, or 0 if the browser does not tell.
    pub memory_bytes: u64,
    /// The device's operating system, in lower case.
    pub system: String,
    /// The WebAssembly proposals that the browser runs.
    pub features: Vec<String>,
    /// The JSON of the last [`Command::Remember`]. Anything else counts as no choices.
    pub choices: String,
}

/// Something that happened on the page.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Event {
    /// The pipe is open, and is a data channel.
    ChannelOpened,
    /// The pipe is open, and is a WebSocket. The bytes are 32 random ones.
    WebSocketOpened,
    /// The bytes are a message on the pipe.
    Data,
    /// The pipe failed, or is lost.
    Closed,
    /// The bytes are what is stored under this blob's name, if anything is.
    Recalled(String),
    /// A [`Command::Compile`] is over, perhaps with an error.
    Compiled(Option<String>),
    /// The bytes are a message from this Worker.
    Message(u32),
    /// This Worker has thrown this error.
    Died(u32, String),
    /// The time of the last [`Command::Alarm`] has come.
    Alarm,
    /// Another tab has stopped computing.
    OtherTabStopped,
    /// Another tab has remembered these choices.
    OtherTabChose(String),
    /// The visitor has chosen a name.
    Rename(String),
    /// The visitor has chosen a number of cores.
    Cores(u16),
    /// The visitor has chosen a share of the time.
    CpuPercent(u8),
    /// The visitor wants a pause.
    Pause,
    /// The visitor wants to go on, after a pause or a refusal.
    Resume,
}

/// Something for `web/volunteer.js` to do.
#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
#[expect(missing_docs, reason = "a variant's line covers its fields")]
pub enum Command {
    /// Open a pipe. There is one at a time.
    Connect { gateway: Gateway },
    /// Send the bytes on the pipe.
    Send,
    /// Close the pipe, and tell of it no more.
    Close,
    /// Look for a blob from an earlier visit.
    Recall { blob: String },
    /// Store the bytes for a later visit.
    Store { blob: String },
    /// Store the visitor's choices.
    Remember { choices: String },
    /// Leave a sealed secret for the other ports of this host.
    Share { sealed: String },
    /// Store the bytes as the secret, in place of the new one.
    Adopt,
    /// Compile the bytes.
    Compile { program: Program },
    /// Drop a compiled program, here and in every Worker.
    Forget { program: Program },
    /// Start a Worker.
    Spawn { worker: u32 },
    /// Give a Worker a compiled program.
    SendProgram { worker: u32, program: Program },
    /// Post the bytes to a Worker.
    Post { worker: u32 },
    /// End a Worker.
    Terminate { worker: u32 },
    /// Set the alarm, in place of any earlier one.
    Alarm { ms: u64 },
    /// Show this view.
    Show { view: View },
    /// Give up, for this reason.
    Fail { detail: String },
}
