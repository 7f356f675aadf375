//! The node's identity and records, in redb. Small writes reach it by way of the [`Log`].
//!
//! A record is stored as CBOR, which names its fields, so that later releases can add some.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use redb::{ReadableTable, TableDefinition, WriteTransaction};
use taskgrove_cluster::{Input, Write};
use taskgrove_machine::random;
use taskgrove_protocol::limits::STORE_CACHE_BYTES;
use taskgrove_protocol::{Record, frame};
use tracing::{error, info};

use super::OpenError;
use super::log::{Change, Generation, Log};

const IDENTITY: TableDefinition<(), [u8; 32]> = TableDefinition::new("identity");
const GENERATION: TableDefinition<(), Generation> = TableDefinition::new("log");
const RECORDS: TableDefinition<&[u8], &[u8]> = TableDefinition::new("records");

/// The pause between tries at a write that fails.
const RETRY: Duration = Duration::from_millis(500);

/// Reads one stored record, of the format that the folder has.
pub(super) type Decode = fn(&[u8]) -> anyhow::Result<Record>;

pub(super) fn decode(bytes: &[u8]) -> anyhow::Result<Record> {
    Ok(ciborium::from_reader(bytes)?)
}

pub struct Database {
    path: PathBuf,
    /// redb refuses every write after a failed one, until it is opened again.
    open: Option<redb::Database>,
    log: Log,
}

impl Database {
    /// A damaged database is set aside, since the other nodes have what it held.
    pub(super) fn open(
        folder: &Path,
        decode: Decode,
        warnings: &mut Vec<String>,
    ) -> Result<(Self, [u8; 32], Vec<Record>), OpenError> {
        let log = Log::open(folder).map_err(|e| OpenError::Io(folder.into(), e))?;
        let mut database = Self { path: folder.join("records.redb"), open: None, log };
        let mut loaded = database.load(decode, warnings);
        if let Err(error) = &loaded
            && is_damage(error)
        {
            let aside = database.set_aside().map_err(|e| OpenError::Io(folder.into(), e))?;
            warnings.push(format!(
                "the store is damaged ({error}); it is set aside as {}, and will be recovered from the other nodes",
                aside.display()
            ));
            loaded = database.load(decode, warnings);
        }
        match loaded {
            Ok((secret, records)) => Ok((database, secret, records)),
            Err(redb::Error::DatabaseAlreadyOpen) => Err(OpenError::InUse(folder.into())),
            Err(error) => Err(OpenError::Io(folder.into(), io::Error::other(error))),
        }
    }

    fn load(
        &mut self,
        decode: Decode,
        warnings: &mut Vec<String>,
    ) -> Result<([u8; 32], Vec<Record>), redb::Error> {
        let generation = self
            .open
            .insert(open(&self.path)?)
            .begin_write()?
            .open_table(GENERATION)?
            .get(())?
            .map(|it| it.value());
        if !generation.map_or(Ok(true), |generation| self.log.recover(&generation))? {
            let log = self.log.path.display();
            warnings.push(format!("{log} was damaged or missing; any changes that are lost will be recovered from the other nodes"));
        }
        self.transact(|transaction| {
            let mut identity = transaction.open_table(IDENTITY)?;
            let known = identity.get(())?.map(|secret| secret.value());
            let secret = known.unwrap_or_else(random::bytes);
            identity.insert((), secret)?;
            let table = transaction.open_table(RECORDS)?;
            let records = table.iter()?.map(|entry| {
                decode(entry?.1.value()).map_err(|e| redb::Error::Corrupted(e.to_string()))
            });
            Ok((secret, records.collect::<Result<_, _>>()?))
        })
    }

    /// Has the node be someone else from its next start. It keeps its records.
    pub fn forget_identity(mut self) -> Result<(), redb::Error> {
        self.transact(|transaction| Ok(transaction.delete_table(IDENTITY).map(drop)?))
    }

    fn set_aside(&mut self) -> io::Result<PathBuf> {
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let aside = self.path.with_extension(format!("damaged-{seconds}"));
        std::fs::copy(&self.log.path, aside.with_added_extension("log"))?;
        std::fs::rename(&self.path, &aside)?;
        self.open = None;
        self.log.restart(None);
        Ok(aside)
    }

    /// Carries out `writes` on this thread, trying each until it succeeds or nobody listens.
    pub fn serve(mut self, writes: impl IntoIterator<Item = Write>, tell: impl Fn(Input) -> bool) {
        for write in writes {
            let mut has_failed = false;
            while let Err(cause) = self.write(&write) {
                let fault = format!("cannot write {}: {cause}", self.path.display());
                if !std::mem::replace(&mut has_failed, true) {
                    error!("{fault}");
                }
                if !tell(Input::WriteFailed(fault)) {
                    return;
                }
                std::thread::sleep(RETRY);
            }
            if has_failed {
                info!("{} can be written again", self.path.display());
            }
            tell(Input::Written);
        }
        // If this fails, the next start reads the log.
        self.transact(|_| Ok(())).ok();
    }

    pub(super) fn write(&mut self, write: &Write) -> Result<(), redb::Error> {
        let changes = encode(write)?;
        match self.log.append(&changes) {
            true => Ok(()),
            false => self.transact(|transaction| apply(&changes, transaction)),
        }
    }

    /// Commits the log's changes and then `change`, and empties the log.
    fn transact<T>(
        &mut self,
        change: impl FnOnce(&WriteTransaction) -> Result<T, redb::Error>,
    ) -> Result<T, redb::Error> {
        let (logged, generation) = (self.log.close(), random::bytes());
        let database = self.open.take().map_or_else(|| open(&self.path), Ok)?;
        let mut transaction = database.begin_write()?;
        // redb would else take damage for a torn commit, and silently go back to the one before.
        transaction.set_two_phase_commit(true);
        apply(logged, &transaction)?;
        transaction.open_table(GENERATION)?.insert((), generation)?;
        let result = change(&transaction)?;
        transaction.commit()?;
        self.open = Some(database);
        self.log.restart(Some(generation));
        Ok(result)
    }
}

fn open(path: &Path) -> Result<redb::Database, redb::DatabaseError> {
    redb::Builder::new()
        .set_cache_size(STORE_CACHE_BYTES)
        .set_check_integrity_on_open(true)
        .create(path)
}

fn encode(write: &Write) -> io::Result<Vec<Change>> {
    let removals = write.remove.iter().map(|key| Ok((frame::encode(key).into(), None)));
    let puts = write.put.iter().map(|record| {
        let mut value = Vec::new();
        ciborium::into_writer(record, &mut value).map_err(io::Error::other)?;
        Ok((frame::encode(&record.key()).into(), Some(value.into())))
    });
    removals.chain(puts).collect()
}

fn apply(changes: &[Change], transaction: &WriteTransaction) -> Result<(), redb::Error> {
    let mut table = transaction.open_table(RECORDS)?;
    for (key, value) in changes {
        match value {
            Some(value) => table.insert(&key[..], &value[..])?,
            None => table.remove(&key[..])?,
        };
    }
    Ok(())
}

fn is_damage(error: &redb::Error) -> bool {
    match error {
        redb::Error::Io(e) => matches!(e.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof),
        redb::Error::Corrupted(_) | redb::Error::UpgradeRequired(_) => true,
        _ => false,
    }
}
