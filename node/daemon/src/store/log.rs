//! A write-ahead log of the latest changes to the database.
//!
//! A change is safe here once one page is written, where a transaction writes a path through each
//! tree. The file is overwritten in place, so a write seldom changes its size.
//!
//! An entry starts on a page of its own: a checksum, a 4-byte length, and its changes in postcard.
//! The checksum is keyed with the [`Generation`], so older entries need no clearing.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use bytes::Bytes;
use taskgrove_machine::platform;
use taskgrove_protocol::frame;

const PAGE_BYTES: usize = 4096;
const LOG_BYTES: usize = 1 << 20;

/// A record's key, with its new value unless it is removed.
pub(super) type Change = (Bytes, Option<Bytes>);

/// Drawn anew, and stored in the database, each time that takes the log's changes over.
pub(super) type Generation = [u8; 32];

pub(super) struct Log {
    pub path: PathBuf,
    file: File,
    was_missing: bool,
    /// There is none while it is unsure which generation the database has.
    generation: Option<Generation>,
    /// Where the next entry goes.
    end: usize,
    /// What the database lacks.
    changes: Vec<Change>,
}

impl Log {
    pub fn open(folder: &Path) -> io::Result<Self> {
        let path = folder.join("records.wal");
        let was_missing = !path.exists();
        let file = File::options().write(true).create(true).truncate(false).open(&path)?;
        File::open(folder)?.sync_all()?;
        Ok(Self { path, file, was_missing, generation: None, end: 0, changes: Vec::new() })
    }

    /// Reads the entries that the last run left. Returns whether they are whole, but for a last one
    /// that a power cut may have torn.
    pub fn recover(&mut self, generation: &Generation) -> io::Result<bool> {
        let (bytes, mut at, mut is_whole) = (fs::read(&self.path)?, 0, !self.was_missing);
        while at < bytes.len() {
            let Some(body) = body(&bytes[at..], generation) else {
                at += PAGE_BYTES;
                continue;
            };
            self.changes.extend(frame::decode::<Vec<Change>>(body).map_err(io::Error::other)?);
            is_whole &= at == self.end;
            at += entry(body, generation).len();
            self.end = at;
        }
        Ok(is_whole)
    }

    /// Returns whether `changes` are safe. If not, the database must take them.
    pub fn append(&mut self, changes: &[Change]) -> bool {
        let Some(generation) = &self.generation else { return false };
        if changes.iter().flat_map(|(_, value)| value).map(Bytes::len).sum::<usize>() > LOG_BYTES {
            return false;
        }
        let entry = entry(&frame::encode(&changes), generation);
        let is_safe = self.end + entry.len() <= LOG_BYTES
            && platform::write_all_at(&self.file, &entry, self.end as u64).is_ok()
            && self.file.sync_data().is_ok();
        if is_safe {
            self.end += entry.len();
            self.changes.extend_from_slice(changes);
        }
        is_safe
    }

    /// Gives the changes for the database to take over. No more are logged until it surely has.
    pub fn close(&mut self) -> &[Change] {
        self.generation = None;
        &self.changes
    }

    /// The database has all the changes, and this `generation`.
    pub fn restart(&mut self, generation: Option<Generation>) {
        (self.generation, self.end, self.changes) = (generation, 0, Vec::new());
    }
}

fn entry(body: &[u8], generation: &Generation) -> Vec<u8> {
    let (checksum, length) = (blake3::keyed_hash(generation, body), body.len() as u32);
    let mut entry = [&checksum.as_bytes()[..], &length.to_le_bytes(), body].concat();
    entry.resize(entry.len().next_multiple_of(PAGE_BYTES), 0);
    entry
}

/// The body of the entry that `bytes` begin with, if it is whole and of this `generation`.
fn body<'a>(bytes: &'a [u8], generation: &Generation) -> Option<&'a [u8]> {
    let (checksum, rest) = bytes.split_first_chunk()?;
    let (length, rest) = rest.split_first_chunk()?;
    let body = rest.get(..u32::from_le_bytes(*length) as usize)?;
    (blake3::keyed_hash(generation, body) == blake3::Hash::from_bytes(*checksum)).then_some(body)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const GENERATION: Generation = [7; 32];

    fn change(key: u8, length: usize) -> Change {
        (vec![key].into(), (length > 0).then(|| vec![key; length].into()))
    }

    fn begun(folder: &Path, generation: Generation) -> Log {
        let mut log = Log::open(folder).unwrap();
        log.restart(Some(generation));
        log
    }

    fn recovered(folder: &Path) -> (Vec<Change>, bool) {
        let mut log = Log::open(folder).unwrap();
        let is_whole = log.recover(&GENERATION).unwrap();
        (log.changes, is_whole)
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 32,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_torn_write_loses_only_itself(
            lengths in prop::collection::vec(0..10_000usize, 0..8),
            torn_at in 0..9000usize,
        ) {
            let folder = tempfile::tempdir().unwrap();
            let mut earlier = begun(folder.path(), [1; 32]);
            (0..20).for_each(|key| assert!(earlier.append(&[change(key, 5000)])));
            let mut log = begun(folder.path(), GENERATION);
            let changes = Vec::from_iter((0..).zip(lengths).map(|(key, length)| change(key, length)));
            changes.chunks(2).for_each(|write| assert!(log.append(write)));

            let (mut disk, end) = (fs::read(&log.path).unwrap(), log.end + torn_at);
            assert!(log.append(&[change(99, 9000)]));
            disk[..end].copy_from_slice(&fs::read(&log.path).unwrap()[..end]);
            fs::write(&log.path, disk).unwrap();
            prop_assert_eq!(recovered(folder.path()), (changes, true));
        }
    }

    #[test]
    fn damage_is_told_of_and_spares_the_other_entries() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = begun(folder.path(), GENERATION);
        (1..=3).for_each(|key| assert!(log.append(&[change(key, 100)])));
        platform::write_all_at(&log.file, b"rot", PAGE_BYTES as u64 + 50).unwrap();
        assert_eq!(recovered(folder.path()), (vec![change(1, 100), change(3, 100)], false));
    }

    #[test]
    fn a_log_that_has_been_deleted_is_not_whole() {
        assert_eq!(recovered(tempfile::tempdir().unwrap().path()), (Vec::new(), false));
    }

    #[test]
    fn nothing_is_logged_past_the_limit_or_while_the_database_takes_over() {
        let folder = tempfile::tempdir().unwrap();
        let mut log = begun(folder.path(), GENERATION);
        assert!(!log.append(&[change(1, LOG_BYTES)]) && log.append(&[change(2, 1)]));
        assert_eq!(log.close(), [change(2, 1)]);
        assert!(!log.append(&[change(3, 1)]));
        assert_eq!(recovered(folder.path()), (vec![change(2, 1)], true));
    }
}
