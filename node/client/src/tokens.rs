//! Makes tokens. A secret stays with whoever asked for it, and the cluster is told only its hash.

use taskgrove_machine::random;
use taskgrove_protocol::api::Request;
use taskgrove_protocol::{Rights, Token, TokenHash, TokenLifetime};

use super::{Client, ClientError, Result, ask, ms_since_1970};

impl Client {
    /// Returns the secret, and what it stands for.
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
}

/// The prefix lets people, and scanners for leaked secrets, see what it is.
fn new_secret() -> (String, TokenHash) {
    let secret = format!("tg_{}", hex::encode(random::bytes::<20>()));
    let hash = TokenHash::of(&secret);
    (secret, hash)
}
