//! The requests about who may use the cluster: tokens, admission and invitations.

use taskgrove_machine::random;
use taskgrove_protocol::api::{Link, PeerStatus, Refusal, Request, RulingChange};
use taskgrove_protocol::{Rights, Token, TokenHash, TokenLifetime};

use super::{Client, ClientError, Result, ask, ms_since_1970};

impl Client {
    /// Makes a token, and returns its secret, of which the cluster is told only the hash.
    pub async fn issue(
        &mut self,
        name: String,
        rights: Rights,
        most_jobs: u32,
        life: TokenLifetime,
    ) -> Result<(String, Token)> {
        let (secret, hash) = new_secret();
        let created_ms = ms_since_1970();
        let token = Token { is_revoked: false, hash, name, rights, most_jobs, life, created_ms };
        self.ask(Request::Issue(token.clone())).await?;
        Ok((secret, token))
    }

    /// Gives up the login that this client acts for, and returns the secret of a session.
    pub async fn redeem(&mut self) -> Result<String> {
        let (secret, hash) = new_secret();
        self.ask(Request::Redeem(hash)).await.map(|_| secret)
    }

    /// The token that this client acts for.
    pub async fn identify(&mut self) -> Result<Token> {
        ask!(self, Request::Identify => Tokens)?.pop().ok_or(ClientError::Confused)
    }

    /// The tokens that are in use, the oldest first.
    pub async fn tokens(&mut self) -> Result<Vec<Token>> {
        let mut tokens = ask!(self, Request::Tokens => Tokens)?;
        tokens.sort_by_key(|token| token.created_ms);
        Ok(tokens)
    }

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

    /// Ends the link that this name has, if it has one.
    pub async fn end_invitation(&mut self, name: &str) -> Result<()> {
        match self.ask(Request::RevokeInvitation(name.to_owned())).await {
            Err(ClientError::Refused(Refusal::NoSuchInvitation(_))) => Ok(()),
            answer => answer.map(drop),
        }
    }

    /// The link of the invitation of this name, which is made unless it stands.
    pub async fn invite(&mut self, name: &str, plain: &Link) -> Result<Link> {
        self.ask(Request::Invite(name.to_owned())).await?;
        let made = self.invitations(plain).await?.into_iter().find(|(known, _)| known == name);
        made.map(|(_, link)| link).ok_or(ClientError::Confused)
    }
}

/// The prefix lets people, and scanners for leaked secrets, see what it is.
fn new_secret() -> (String, TokenHash) {
    let secret = format!("tg_{}", hex::encode(random::bytes::<20>()));
    let hash = TokenHash::of(&secret);
    (secret, hash)
}
