//! Finds out quickly that a node's process has ended, where its machine is still there to say so.
//!
//! Silence may be load or loss, so it takes long to judge. But a machine answers a datagram for a
//! closed port with an ICMP error, and neither load nor loss can cause that.

use std::io::{self, ErrorKind::ConnectionRefused};
use std::net::SocketAddr;
use std::time::Duration;

use parking_lot::Mutex;
use taskgrove_cluster::HEARTBEAT;
use tokio::io::Interest;
use tokio::net::UdpSocket;
use tokio::time::{Instant, sleep_until};

use super::endpoint::any_address_like;

/// A node is probed once its heartbeat is this late.
const LATE: Duration = Duration::from_millis(30);

/// How long a probe waits for its answer, before another may be sent.
const PATIENCE: Duration = Duration::from_millis(100);

/// Watches the node at one address.
pub struct Probe {
    address: SocketAddr,
    heard: Mutex<Instant>,
}

impl Probe {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, heard: Mutex::new(Instant::now()) }
    }

    pub fn on_heard(&self) {
        *self.heard.lock() = Instant::now();
    }

    /// Ends once the node has missed a heartbeat, and its port is closed.
    pub async fn ended(&self) {
        loop {
            let due = *self.heard.lock() + HEARTBEAT + LATE;
            if Instant::now() < due {
                sleep_until(due).await;
            } else if self.is_refused().await {
                return;
            }
        }
    }

    /// Whether the port is closed now. A firewall that rejects datagrams makes it seem so.
    pub async fn is_refused(&self) -> bool {
        let deadline = Instant::now() + PATIENCE;
        tokio::select! {
            Ok(true) = refusal(self.address) => true,
            () = sleep_until(deadline) => false,
        }
    }
}

/// Waits for an error. QUIC drops a datagram of one byte without an answer.
async fn refusal(address: SocketAddr) -> io::Result<bool> {
    let socket = UdpSocket::bind((any_address_like(address.ip()), 0)).await?;
    socket.connect(address).await?;
    socket.send(&[0]).await?;
    socket.ready(Interest::ERROR).await?;
    Ok(socket.take_error()?.is_some_and(|error| error.kind() == ConnectionRefused))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn only_a_closed_port_refuses() {
        let silent = UdpSocket::bind("127.0.0.1:0").await.unwrap();
        let probe = Probe::new(silent.local_addr().unwrap());
        assert!(!probe.is_refused().await);
        drop(silent);
        probe.ended().await;
    }
}
