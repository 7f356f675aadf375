//! The node's identity and records, in redb.
//!
//! A record is stored as CBOR, which names its fields, so that later releases can add some.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use redb::{ReadableTable, TableDefinition};
use taskgrove_cluster::{Input, Write};
use taskgrove_protocol::limits::STORE_CACHE_BYTES;
use taskgrove_protocol::{Record, frame};
use tracing::{error, info};

use super::OpenError;

const IDENTITY: TableDefinition<(), [u8; 32]> = TableDefinition::new("identity");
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
}

impl Database {
    /// A damaged database is set aside, since the other nodes have what it held.
    pub(super) fn open(
        folder: &Path,
        decode: Decode,
        warnings: &mut Vec<String>,
    ) -> Result<(Self, [u8; 32], Vec<Record>), OpenError> {
        let mut database = Self { path: folder.join("records.redb"), open: None };
        let mut loaded = database.load(decode);
        if let Err(error) = &loaded
            && is_damage(error)
        {
            let aside = database.set_aside().map_err(|e| OpenError::Io(folder.into(), e))?;
            warnings.push(format!(
                "the store is damaged ({error}); it is set aside as {}, and will be recovered from the other nodes",
                aside.display()
            ));
            loaded = database.load(decode);
        }
        match loaded {
            Ok((secret, records)) => Ok((database, secret, records)),
            Err(redb::Error::DatabaseAlreadyOpen) => Err(OpenError::InUse(folder.into())),
            Err(error) => Err(OpenError::Io(folder.into(), io::Error::other(error))),
        }
    }

    fn load(&mut self, decode: Decode) -> Result<([u8; 32], Vec<Record>), redb::Error> {
        self.transact(|transaction| {
            let mut identity = transaction.open_table(IDENTITY)?;
            let known = identity.get(())?.map(|secret| secret.value());
            let secret = known.unwrap_or_else(taskgrove_machine::random::bytes);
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

    fn set_aside(&self) -> io::Result<PathBuf> {
        let seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
        let aside = self.path.with_extension(format!("damaged-{seconds}"));
        std::fs::rename(&self.path, &aside)?;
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
    }

    pub(super) fn write(&mut self, write: &Write) -> Result<(), redb::Error> {
        self.transact(|transaction| {
            let mut table = transaction.open_table(RECORDS)?;
            for key in &write.remove {
                table.remove(frame::encode(key).as_slice())?;
            }
            for record in &write.put {
                let mut value = Vec::new();
                ciborium::into_writer(record, &mut value).map_err(io::Error::other)?;
                table.insert(frame::encode(&record.key()).as_slice(), value.as_slice())?;
            }
            Ok(())
        })
    }

    fn transact<T>(
        &mut self,
        change: impl FnOnce(&redb::WriteTransaction) -> Result<T, redb::Error>,
    ) -> Result<T, redb::Error> {
        let database = match self.open.take() {
            Some(database) => database,
            None => redb::Builder::new()
                .set_cache_size(STORE_CACHE_BYTES)
                .set_check_integrity_on_open(true)
                .create(&self.path)?,
        };
        let transaction = database.begin_write()?;
        let result = change(&transaction)?;
        transaction.commit()?;
        self.open = Some(database);
        Ok(result)
    }
}

fn is_damage(error: &redb::Error) -> bool {
    match error {
        redb::Error::Io(e) => matches!(e.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof),
        redb::Error::Corrupted(_) | redb::Error::UpgradeRequired(_) => true,
        _ => false,
    }
}
