//! Keeps prototypes by name. A name belongs to whoever registered it.

use taskgrove_protocol::api::Refusal;
use taskgrove_protocol::limits::VERSIONS;
use taskgrove_protocol::{Prototype, Record, Version};

use super::access::User;
use super::jobs::check_names;
use crate::host::Host;

/// An old version that is added again becomes the latest. With a `new_owner`, the name passes to
/// that token whoever has it now.
pub(super) fn register(
    host: &mut Host,
    user: &User,
    name: String,
    prototype: Prototype,
    new_owner: Option<String>,
) -> Result<(), Refusal> {
    check_names(&name, &prototype).map_err(Refusal::Oversized)?;
    let latest = host.ledger.versions().filter(|version| version.name == name).max();
    let owner = match (new_owner, latest) {
        (Some(owner), _) if host.ledger.tokens().any(|token| token.name == owner) => Some(owner),
        (Some(unknown), _) => return Err(Refusal::NoSuchToken(unknown)),
        (None, None) => user.name().map(String::from),
        (None, Some(it)) if it.owner.as_deref() == user.name() => it.owner.clone(),
        // What the operator has provided already needs no registering.
        (None, Some(it)) if it.owner.is_none() && it.prototype.hash() == prototype.hash() => None,
        (None, Some(it)) => return Err(Refusal::NotYourName { name, owner: owner_of(it) }),
    };
    if latest.is_some_and(|latest| latest.prototype == prototype && latest.owner == owner) {
        return Ok(());
    }
    if host.ledger.versions().count() >= VERSIONS {
        return Err(Refusal::TooManyVersions);
    }
    let number = latest.map_or(1, |latest| latest.number.saturating_add(1));
    host.record(Record::Version(Version { name, number, prototype, owner }));
    Ok(())
}

fn owner_of(version: &Version) -> String {
    match &version.owner {
        Some(token) => format!("the token {token}"),
        None => "the holders of the cluster key".to_owned(),
    }
}
