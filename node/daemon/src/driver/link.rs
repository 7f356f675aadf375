//! Carries one link's frames between its connection and the core.

use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use taskgrove_cluster::{Input, LinkId, Remote};
use taskgrove_protocol::limits::LINK_BACKLOG_BYTES;
use taskgrove_protocol::{Message, frame};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;
use tracing::warn;

use super::Handle;
use crate::network::{Channel, ChannelError, Probe};

type Queued = (Bytes, OwnedSemaphorePermit);

pub(super) struct Link {
    /// Bounded in bytes, by `room`.
    queue: UnboundedSender<Queued>,
    room: Arc<Semaphore>,
    task: JoinHandle<()>,
}

/// The other end has let too much pile up.
pub(super) struct BacklogFull;

impl Link {
    pub fn spawn(id: LinkId, mut channel: Channel, remote: &Remote, node: Handle) -> Self {
        let probe = match remote {
            Remote::Node { address, .. } => Some(Probe::new(*address)),
            _ => None,
        };
        let (queue, queued) = mpsc::unbounded_channel();
        let task = tokio::spawn(async move {
            match carry(id, &mut channel, probe, queued, &node).await {
                Ok(()) => return channel.close().await,
                Err(ChannelError::Lost) => {}
                Err(error) => warn!("closed a connection: {error}"),
            }
            node.tell(Input::Disconnected(id)).await;
        });
        Self { queue, room: Arc::new(Semaphore::new(LINK_BACKLOG_BYTES)), task }
    }

    pub fn send(&self, message: &Message) -> Result<(), BacklogFull> {
        let bytes = Bytes::from(frame::encode(message));
        let room = self.room.clone().try_acquire_many_owned(bytes.len() as u32);
        self.queue.send((bytes, room.map_err(|_| BacklogFull)?)).ok();
        Ok(())
    }

    pub fn abort(self) {
        self.task.abort();
    }

    /// Closes the link once what is queued has been delivered.
    pub fn finish(self) -> JoinHandle<()> {
        self.task
    }
}

/// Ends well when the queue is closed and empty.
async fn carry(
    id: LinkId,
    channel: &mut Channel,
    probe: Option<Probe>,
    mut queued: UnboundedReceiver<Queued>,
    node: &Handle,
) -> Result<(), ChannelError> {
    let (sink, stream) = channel.split();
    let (mut sink, mut stream) = (pin!(sink), pin!(stream));
    let write = async {
        while let Some((bytes, _room)) = queued.recv().await {
            sink.feed(bytes).await?;
            if queued.is_empty() {
                sink.flush().await?;
            }
        }
        Ok(())
    };
    let read = async {
        while let Some(message) = stream.next().await {
            probe.iter().for_each(Probe::on_heard);
            node.tell(Input::Received(id, message?)).await;
        }
        Err(ChannelError::Lost)
    };
    let watch = async {
        match &probe {
            // A node that can only dial out seems to have ended from the start.
            Some(probe) if !probe.is_refused().await => probe.ended().await,
            _ => std::future::pending().await,
        }
    };
    tokio::select! {
        ended = write => ended,
        ended = read => ended,
        () = watch => Err(ChannelError::Lost),
    }
}
