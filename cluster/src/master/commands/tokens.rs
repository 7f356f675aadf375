//! Makes tokens, and ends them.

use taskgrove_protocol::api::Refusal;
use taskgrove_protocol::limits::{NAME_BYTES, RUNNING_JOBS, TOKENS};
use taskgrove_protocol::{Key, Record, Token, TokenHash, TokenLifetime};

use crate::host::Host;
use crate::time::{LOGIN, SESSION};

pub(super) fn issue(host: &mut Host, token: Token) -> Result<(), Refusal> {
    if host.ledger.token(token.hash).is_some() {
        return Ok(());
    }
    check_sense(&token).map_err(Refusal::Invalid)?;
    if token.life == TokenLifetime::Lasting
        && host.ledger.tokens().any(|other| other.name == token.name)
    {
        return Err(Refusal::NameTaken(token.name));
    }
    if host.ledger.totals().tokens.len() >= TOKENS {
        return Err(Refusal::TooManyTokens);
    }
    host.record(Record::Token(token));
    Ok(())
}

fn check_sense(token: &Token) -> Result<(), String> {
    let name = &token.name;
    let is_allowed = |c: char| c.is_alphanumeric() || "-_.@".contains(c);
    if name.len() > NAME_BYTES
        || !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(is_allowed)
    {
        Err(format!(
            "a token's name is a letter or digit, and then those or - _ . @, in {NAME_BYTES} bytes"
        ))
    } else if (name == Token::DASHBOARD) == (token.life == TokenLifetime::Lasting) {
        Err(format!("the name {} is kept for the dashboard's own tokens", Token::DASHBOARD))
    } else if !(1..=RUNNING_JOBS).contains(&(token.most_jobs as usize)) {
        Err(format!("a token may run from 1 to {RUNNING_JOBS} jobs at once"))
    } else {
        Ok(())
    }
}

pub(super) fn revoke(host: &mut Host, name: String) -> Result<(), Refusal> {
    revoke_where(host, |_, token| token.name == name);
    let revoked = host.ledger.totals().revoked.iter();
    let is_known = revoked.filter_map(|&(_, hash)| host.ledger.token(hash)).any(|t| t.name == name);
    is_known.then_some(()).ok_or(Refusal::NoSuchToken(name))
}

pub(super) fn redeem(host: &mut Host, login: Token, session: TokenHash) {
    if !login.is_revoked {
        end(host, login.clone());
        host.record(Record::Token(Token { hash: session, life: TokenLifetime::Session, ..login }));
    }
}

/// Ages count from when this node learned of a token, so that no two clocks are compared.
pub fn expire(host: &mut Host) {
    revoke_where(host, |host, token| {
        let age = || host.now - host.ledger.learned(&Key::Token(token.hash)).unwrap_or(host.now);
        match token.life {
            TokenLifetime::Lasting => false,
            TokenLifetime::Login => age() > LOGIN,
            TokenLifetime::Session => age() > SESSION,
        }
    });
}

fn revoke_where(host: &mut Host, is_meant: impl Fn(&Host, &Token) -> bool) {
    let meant = host.ledger.tokens().filter(|token| is_meant(host, token));
    for token in meant.cloned().collect::<Vec<_>>() {
        end(host, token);
    }
}

/// It goes to the back of the tombstones, however old it is, or it might be forgotten at once.
fn end(host: &mut Host, token: Token) {
    let last = host.ledger.totals().revoked.last().map_or(0, |&(place, _)| place);
    let created_ms = token.created_ms.max(last.saturating_add(1));
    host.record(Record::Token(Token { is_revoked: true, created_ms, ..token }));
}
