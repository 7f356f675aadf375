//! Carries one link's frames between its connection and the core.

use std::pin::pin;
use std::sync::Arc;

use bytes::Bytes;
use futures::{SinkExt, StreamExt};
use taskgrove_cluster::{Input, LinkId};
use taskgrove_protocol::limits::LINK_BACKLOG_BYTES;
use taskgrove_protocol::{Message, frame};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::task::JoinHandle;
use tracing::warn;

use super::Handle;
use crate::network::{Channel, ChannelError};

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
    pub fn spawn(id: LinkId, mut channel: Channel, node: Handle) -> Self {
        let (queue, queued) = mpsc::unbounded_channel();
        let task = tokio::spawn(async move {
            match carry(id, &mut channel, queued, &node).await {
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
            node.tell(Input::Received(id, message?)).await;
        }
        Err(ChannelError::Lost)
    };
    tokio::select! {
        ended = write => ended,
        ended = read => ended,
    }
}
