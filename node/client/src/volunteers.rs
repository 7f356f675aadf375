//! The requests about who may volunteer.

use taskgrove_protocol::api::{Link, PeerStatus, Request, RulingChange};

use super::{Client, ClientError, Result, ask};

impl Client {
    /// Admits these very peers, and none that has come since or taken one of their names.
    pub async fn admit(&mut self, peers: impl Iterator<Item = &PeerStatus>) -> Result<()> {
        let ids = peers.map(|peer| hex::encode(peer.id.0)).collect();
        self.ask(Request::Rule(ids, RulingChange::Admit)).await.map(drop)
    }

    /// The invitations that stand, by name, each as a link to the page of the `plain` one.
    pub async fn invitations(&mut self, plain: &Link) -> Result<Vec<(String, Link)>> {
        let tokens = ask!(self, Request::Invitations => Invitations)?.into_iter();
        Ok(tokens.map(|(name, token)| (name, Link { token, ..plain.clone() })).collect())
    }

    /// The link of the invitation of this name, which is made unless it stands.
    pub async fn invite(&mut self, name: &str, plain: &Link) -> Result<Link> {
        self.ask(Request::Invite(name.to_owned())).await?;
        let made = self.invitations(plain).await?.into_iter().find(|(known, _)| known == name);
        made.map(|(_, link)| link).ok_or(ClientError::Confused)
    }
}
