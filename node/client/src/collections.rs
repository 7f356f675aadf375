//! Keeps datasets and experiments in a cluster, and finds them again.

use taskgrove_protocol::api::Request;
use taskgrove_protocol::{Category, Collection, Payload};

use super::{Client, ClientError, Result, ask, ms_since_1970};

impl Client {
    /// Makes `contents` the latest version of `name`.
    pub async fn collect(
        &mut self,
        (category, name): (Category, &str),
        title: String,
        bytes: u64,
        contents: Option<Payload>,
    ) -> Result<()> {
        let (name, stored_ms) = (name.to_owned(), ms_since_1970());
        let new = Collection { category, name, version: 0, stored_ms, title, bytes, contents };
        self.ask(Request::Collect(Box::new(new))).await.map(drop)
    }

    pub async fn forget(&mut self, category: Category, name: &str) -> Result<()> {
        self.collection(category, name).await?;
        self.collect((category, name), String::new(), 0, None).await
    }

    /// The latest version of `name`, and its contents.
    pub async fn collection(
        &mut self,
        category: Category,
        name: &str,
    ) -> Result<(Collection, Payload)> {
        let found = ask!(self, Request::Collection(category, name.into()) => Collections)?.pop();
        let whole = found.and_then(|mut found| found.contents.take().map(|all| (found, all)));
        whole.ok_or(ClientError::Confused)
    }

    /// The collections of a category, by name, and without their contents.
    pub async fn collections(&mut self, category: Category) -> Result<Vec<Collection>> {
        ask!(self, Request::Collections(category) => Collections)
    }
}
