//! Carries one session's calls from the Python package to the cluster, and their results back.

use std::convert::Infallible;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use bytes::Bytes;
use serde::{Deserialize, Serialize};
use taskgrove_client::{Client, ClientError, Session};
use taskgrove_machine::blobs::SALT_BYTES;
use taskgrove_machine::python::{CallResult, Ending};
use taskgrove_machine::text;
use taskgrove_protocol::api::{CallNumber, Event, NewCall, Request, Waiting};
use taskgrove_protocol::{Payload, Printed, frame};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::{MissedTickBehavior, interval};

use super::Sessions;
use super::connection::{Reader, blob, names, reply};
use super::printing::ShownOutput;

/// How often the master hears from us when no call is sent. It is told of freed calls then.
const KEEP_ALIVE: Duration = Duration::from_millis(250);

/// What the package says.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Order {
    /// A call's number, its function and its blobs. Its input is the message's tail.
    Call(CallNumber, u32, Vec<String>),
    Free(Vec<CallNumber>),
    /// Ends the job as done. One whose connection just closes is cancelled.
    Close,
}

/// What the package is told. A length is that of the next bytes of the message's tail.
#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum News {
    Running(Vec<CallNumber>),
    /// Whether it is error output, and its length.
    Printed(bool, usize),
    /// A call's number, how it ended, its value's length, and the blobs that the value refers to.
    Ended(CallNumber, Ending, usize, Vec<String>),
    Warning(String),
}

/// One message to the package.
#[derive(Default)]
struct Batch {
    news: Vec<News>,
    tail: Vec<u8>,
}

pub async fn serve(
    session: Session,
    (reader, mut writer): (Reader<impl AsyncRead + Unpin>, impl AsyncWrite + Unpin),
    client: &mut Client,
    sessions: &Sessions,
) {
    let (job, session) = (session.job, Rc::new(session));
    sessions.open.borrow_mut().insert(job, session.clone());
    reply(&mut writer, Ok(job), &[]).await.ok();
    let listener = &mut client.another();
    let ended = tokio::select! {
        ended = take_orders(&session, reader, client, sessions) => ended,
        Err(error) = give_news(&session, &mut writer, listener, sessions) => Err(error),
    };
    let client = &mut client.another();
    match ended {
        Ok(()) => drop(session.close(client).await),
        Err(error) => {
            reply(&mut writer, Err::<(), _>(error), &[]).await.ok();
            client.ask(Request::Cancel(job)).await.ok();
        }
    }
    sessions.open.borrow_mut().remove(&job);
}

/// The orders that arrive while the master is being told of earlier ones go together.
async fn take_orders(
    session: &Session,
    mut reader: Reader<impl AsyncRead + Unpin>,
    client: &mut Client,
    sessions: &Sessions,
) -> Result<()> {
    let mut keep_alive = interval(KEEP_ALIVE);
    keep_alive.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        tokio::select! {
            biased;
            filled = reader.fill() => filled?,
            () = session.urgent() => {}
            _ = keep_alive.tick() => {}
        }
        while let Some((order, bytes)) = reader.take()? {
            match order {
                Order::Call(number, function, names) => {
                    let blobs = names.iter().map(|name| blob(name)).collect::<Result<_>>()?;
                    session.add(NewCall {
                        number,
                        function,
                        input: Payload { bytes, blobs, page_count: 0 },
                    });
                }
                Order::Free(numbers) => numbers.into_iter().for_each(|number| session.free(number)),
                Order::Close => return Ok(()),
            }
        }
        sessions.offer_free_places();
        session.send(client).await?;
    }
}

/// Even a batch with no news is sent, since the package frees values whenever it gets one.
async fn give_news(
    session: &Session,
    writer: &mut (impl AsyncWrite + Unpin),
    client: &mut Client,
    sessions: &Sessions,
) -> Result<Infallible> {
    let mut shown = ShownOutput::default();
    loop {
        let mut batch = Batch::default();
        for event in session.listen(client).await? {
            match event {
                Event::Running(calls) => batch.news.push(News::Running(calls)),
                Event::Printed(call, printed) => {
                    batch.print(printed.is_error, &printed.bytes);
                    shown.on_printed(call, &printed);
                }
                Event::Ended(call, output) => {
                    let result: CallResult = frame::decode(&output.bytes)?;
                    for (stream, is_error) in result.printed.iter().zip([false, true]) {
                        let whole = Printed {
                            is_error,
                            offset: 0,
                            bytes: read_printed(stream, client).await,
                        };
                        shown.rest(call, &whole).for_each(|bytes| batch.print(is_error, bytes));
                    }
                    if result.blobs.is_empty() {
                        session.free(call);
                    }
                    batch.news.push(News::Ended(
                        call,
                        result.ending,
                        result.value.len(),
                        names(&result.blobs),
                    ));
                    batch.tail.extend(result.value);
                }
                Event::Unfit { node, reason } => {
                    batch.warn(format!("{node} gets no more of these calls, since {reason}"))
                }
                // No other peer will ever join a node that is embedded in a command.
                Event::Waiting(few @ Waiting::TooFew(_)) if !client.is_remote() => {
                    return Err(ClientError::Alone(few.to_string()).into());
                }
                Event::Waiting(Waiting::Turn | Waiting::SilentNode) => {}
                Event::Waiting(reason) => batch.warn(format!("calls are waiting: {reason}")),
            }
        }
        sessions.offer_free_places();
        reply(writer, Ok(batch.news), &batch.tail).await?;
    }
}

/// A result is not held up by the loss of what its call has printed.
async fn read_printed(stream: &Payload, client: &mut Client) -> Bytes {
    match client.read(stream).await {
        Ok(bytes) if stream.is_paged() => bytes.slice(..bytes.len().saturating_sub(SALT_BYTES)),
        Ok(bytes) => bytes,
        Err(error) => format!("taskgrove: what a call has printed is lost: {error:#}\n").into(),
    }
}

impl Batch {
    fn print(&mut self, is_error: bool, bytes: &[u8]) {
        if !bytes.is_empty() {
            self.news.push(News::Printed(is_error, bytes.len()));
            self.tail.extend(bytes);
        }
    }

    fn warn(&mut self, warning: String) {
        self.news.push(News::Warning(text::line(&warning)));
    }
}
