//! The client's end of a session: a job whose calls it sends one by one, to whichever node is master.
//!
//! Sending, listening and the rest go on side by side, each by a [`Client`] of its own.

use std::time::Duration;

use parking_lot::Mutex;
use taskgrove_cluster::CallTracker;
use taskgrove_protocol::api::{
    CallNumber, Event, NewCall, Refusal, Request, SessionRequest, Withdrawal,
};
use taskgrove_protocol::{BlobId, JobId};
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::{Client, ClientError, Result, Submission, ask};

/// The pause before a master is asked again that had no answer yet.
const PAUSE: Duration = Duration::from_millis(10);

pub struct Session {
    pub job: JobId,
    tracker: Mutex<CallTracker>,
    /// Tells the sender that listening has given it something to do.
    urgent: Notify,
}

impl Session {
    /// Starts the job.
    pub async fn open(submission: &Submission, client: &mut Client) -> Result<Self> {
        client.start(submission).await?;
        let tracker = Mutex::default();
        let session = Self { job: submission.id, tracker, urgent: Notify::new() };
        session.listen(client).await.map(|_| session)
    }

    pub fn add(&self, call: NewCall) {
        self.tracker.lock().add(call);
    }

    /// Forgets a call or a kept value. A call that is running is stopped.
    pub fn free(&self, number: CallNumber) {
        self.tracker.lock().free(number);
    }

    /// How many of its calls are with the cluster.
    pub fn sent_count(&self) -> usize {
        self.tracker.lock().sent_count()
    }

    /// Sends no call while `window` of them are with the cluster.
    pub fn set_window(&self, window: usize) {
        self.tracker.lock().set_window(window);
        self.wake_sender();
    }

    /// Returns when [`Self::send`] should be called, though no call has been added.
    pub async fn urgent(&self) {
        self.urgent.notified().await;
    }

    /// Tells the master what has changed. Even if nothing has, that keeps the session alive.
    pub async fn send(&self, client: &mut Client) -> Result<()> {
        let change = self.request(self.tracker.lock().next_change());
        match client.ask(change).await {
            Err(ClientError::Refused(Refusal::Busy)) => {
                sleep(PAUSE).await;
                self.tracker.lock().start_over();
            }
            answer => drop(answer?),
        }
        self.wake_sender();
        Ok(())
    }

    /// Waits a moment for events. No call's end is among them twice.
    pub async fn listen(&self, client: &mut Client) -> Result<Vec<Event>> {
        let request = self.request(SessionRequest::Listen(self.tracker.lock().cursor()));
        let events = match ask!(client, request => Events) {
            Err(ClientError::Refused(Refusal::Busy)) => {
                sleep(PAUSE).await;
                return Ok(Vec::new());
            }
            events => events?,
        };
        let events = self.tracker.lock().on_events(events);
        self.wake_sender();
        Ok(events)
    }

    /// Has the cluster keep some of the client's blobs until `number` is freed.
    pub async fn keep(
        &self,
        number: CallNumber,
        blobs: Vec<BlobId>,
        client: &mut Client,
    ) -> Result<()> {
        self.tracker.lock().keep(number, blobs.clone());
        client.ask(self.request(SessionRequest::Keep(number, blobs))).await.map(drop)
    }

    /// Frees those of `calls` that have not begun, and returns them.
    pub async fn withdraw(
        &self,
        calls: Vec<CallNumber>,
        client: &mut Client,
    ) -> Result<Vec<CallNumber>> {
        let (mut withdrawn, mut open) = (Vec::new(), calls);
        loop {
            open.retain(|&call| {
                let is_withdrawn = self.tracker.lock().withdraw(call);
                withdrawn.extend((is_withdrawn == Some(true)).then_some(call));
                is_withdrawn.is_none()
            });
            if open.is_empty() {
                return Ok(withdrawn);
            }
            let request = self.request(SessionRequest::Withdraw(
                self.tracker.lock().cursor().epoch,
                open.clone(),
            ));
            let mut answers = match ask!(client, request => Withdrawals) {
                Err(ClientError::Refused(Refusal::Busy)) => Vec::new().into_iter(),
                answers => answers?.into_iter(),
            };
            open.retain(|&call| match answers.next() {
                None | Some(Withdrawal::Undecided) => true,
                Some(Withdrawal::Begun) => false,
                Some(Withdrawal::Withdrawn) => {
                    withdrawn.extend(self.tracker.lock().on_withdrawn(call).then_some(call));
                    false
                }
            });
            self.wake_sender();
            if !open.is_empty() {
                sleep(PAUSE).await;
            }
        }
    }

    /// Ends the job as done.
    pub async fn close(&self, client: &mut Client) -> Result<()> {
        match client.ask(self.request(SessionRequest::Close)).await {
            Ok(_) | Err(ClientError::Refused(Refusal::SessionEnded(_))) => Ok(()),
            Err(error) => Err(error),
        }
    }

    fn wake_sender(&self) {
        if self.tracker.lock().is_urgent() {
            self.urgent.notify_one();
        }
    }

    fn request(&self, request: SessionRequest) -> Request {
        Request::Session(self.job, request)
    }
}
