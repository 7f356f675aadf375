//! A finished job as a signed record, from which anyone can compute its result again.
//!
//! The record is JSON that names blobs by their hashes, so its signature covers them all. Its own
//! hash is the experiment's id.

pub mod archive;
pub mod checkout;
mod record;
mod sweep;

use anyhow::{Context, Result, anyhow, ensure};
use bytes::Bytes;
use ed25519_dalek::{Signature, Signer, SigningKey, VerifyingKey};
use hex::FromHex;
use taskgrove_client::Client;
use taskgrove_machine::ClusterKey;
use taskgrove_protocol::{BlobId, Category, Payload};

pub use self::record::{Document, ExperimentRecord, Structure};
pub use self::sweep::{SweepInput, SweepResult};

/// A record whose signature holds.
pub struct Experiment {
    pub id: BlobId,
    pub record: ExperimentRecord,
    text: Bytes,
    signature: Signature,
}

/// Every node of a cluster signs as one.
fn signing_key(key: &ClusterKey) -> SigningKey {
    SigningKey::from_bytes(&blake3::derive_key("taskgrove experiment signature", &key.0))
}

/// The public key by which a cluster's experiments are known.
pub fn signer(key: &ClusterKey) -> String {
    hex::encode(signing_key(key).verifying_key())
}

impl Experiment {
    pub fn sign(mut record: ExperimentRecord, key: &ClusterKey) -> Result<Self> {
        record.signer = signer(key);
        let text = serde_json::to_vec_pretty(&record)?;
        let signature = signing_key(key).sign(&text).to_bytes();
        Self::open(text.into(), &signature)
    }

    pub fn open(text: Bytes, signature: &[u8]) -> Result<Self> {
        let record = ExperimentRecord::read(&text)?;
        let check = || {
            let signer = VerifyingKey::from_bytes(&FromHex::from_hex(&record.signer).ok()?).ok()?;
            let signature = Signature::from_slice(signature).ok()?;
            signer.verify_strict(&text, &signature).ok().map(|()| signature)
        };
        let signature = check().context("it has been changed since it was signed")?;
        Ok(Self { id: BlobId::of(&text), record, text, signature })
    }

    /// The one that a cluster has published under this id.
    pub async fn find(id: &str, client: &mut Client) -> Result<Self> {
        let (_, contents) = client.collection(Category::Experiment, id).await?;
        let record = *contents.blobs.first().ok_or_else(|| anyhow!("it has no record"))?;
        ensure!(record.to_string() == id, "it is kept under another's id");
        Self::open(client.fetch(record).await?, &contents.bytes)
    }

    /// The ids of the published ones that begin with these `digits`.
    pub async fn ids_from(digits: &str, client: &mut Client) -> Result<Vec<String>> {
        let ids = client.collections(Category::Experiment).await?.into_iter().map(|it| it.name);
        Ok(ids.filter(|id| !digits.is_empty() && id.starts_with(&digits.to_lowercase())).collect())
    }

    pub async fn publish(&self, client: &mut Client) -> Result<()> {
        for blob in self.record.blobs() {
            client.fetch_for_public(blob).await?;
        }
        client.blobs().put(self.text.clone())?;
        let blobs = [vec![self.id], self.record.blobs()].concat();
        let contents = Payload { blobs, ..self.signature.to_bytes().to_vec().into() };
        let (title, bytes) = (self.record.title.clone(), self.record.result.bytes);
        let name = self.id.to_string();
        Ok(client.collect((Category::Experiment, &name), title, bytes, Some(contents)).await?)
    }
}
