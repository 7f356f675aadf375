//! Tries several ways to connect, in order of preference, without waiting long for any.

use std::time::Duration;

use futures::StreamExt;
use futures::future::BoxFuture;
use futures::stream::FuturesUnordered;
use tokio::time::timeout;

use crate::ConnectError;

/// How long each way has before the next is tried beside it. `web/pipe.js` has the same.
pub(crate) const HEAD_START: Duration = Duration::from_millis(600);

pub(crate) type Attempt<'a, T> = BoxFuture<'a, Result<T, ConnectError>>;

/// The first success. Otherwise a refusal for want of room, or else the most preferred way's error.
pub(crate) async fn race<T>(attempts: Vec<Attempt<'_, T>>) -> Result<T, ConnectError> {
    let mut waiting = attempts.into_iter().enumerate();
    let (mut running, mut errors) = (FuturesUnordered::new(), Vec::new());
    loop {
        running
            .extend(waiting.next().map(|(place, attempt)| async move { (place, attempt.await) }));
        match timeout(HEAD_START, running.next()).await {
            Ok(Some((_, Ok(success)))) => return Ok(success),
            Ok(Some((place, Err(error)))) => errors.push((place, error)),
            Ok(None) => break,
            Err(_) => {}
        }
    }
    let first = errors
        .into_iter()
        .min_by_key(|(place, error)| (!matches!(error, ConnectError::Full), *place));
    Err(first.map_or(ConnectError::Unreachable, |(_, error)| error))
}
