//! Keeps datasets and experiments under their names.

use taskgrove_protocol::api::{Answer, Refusal, Response};
use taskgrove_protocol::limits::{NAME_BYTES, TITLE_BYTES};
use taskgrove_protocol::{Category, Collection, Payload, Record};

use crate::host::Host;
use crate::ledger::Ledger;

/// Jobs list their own blobs, and so keep the version that they began with.
pub(super) fn keep(host: &mut Host, new: Collection) -> Result<(), Refusal> {
    if new.name.len() > NAME_BYTES || new.title.len() > TITLE_BYTES {
        let limits = format!("a name may have {NAME_BYTES} bytes, and a title {TITLE_BYTES}");
        return Err(Refusal::Oversized(limits));
    }
    let checked = new.contents.iter().try_for_each(Payload::check);
    checked.map_err(|oversized| Refusal::Oversized(oversized.to_string()))?;
    let version = match host.ledger.collection(new.category, &new.name) {
        Some(last) if last.contents == new.contents => return Ok(()),
        Some(last) => last.version.saturating_add(1),
        None if new.contents.is_some() => 1,
        None => return Err(Refusal::NoSuchCollection(new.category, new.name)),
    };
    let is_kept = host.record(Record::Collection(Collection { version, ..new }));
    is_kept.then_some(()).ok_or(Refusal::TooManyCollections)
}

pub(super) fn find(ledger: &Ledger, category: Category, name: String) -> Answer {
    let found = ledger.collection(category, &name).filter(|kept| kept.contents.is_some());
    let found = found.ok_or(Refusal::NoSuchCollection(category, name))?;
    Ok(Response::Collections(vec![found.clone()]))
}

/// Lists collections without their contents, so that all fit one frame.
pub(super) fn list(ledger: &Ledger, category: Category) -> Response {
    let kept = ledger.collections(category).filter(|kept| kept.contents.is_some());
    let outline = |kept: &Collection| Collection {
        name: kept.name.clone(),
        title: kept.title.clone(),
        contents: None,
        ..*kept
    };
    Response::Collections(kept.map(outline).collect())
}
