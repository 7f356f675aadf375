//! Stores a bundle of any length as blobs that each fit in memory.

use std::io::{self, Write};

use taskgrove_machine::NewBlob;
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::BUNDLE_PAGE_BYTES;

use crate::compute::host::NodeHost;
use crate::compute::slot::PoolEvent;

pub(super) struct PageWriter<'a> {
    node: &'a NodeHost,
    open: NewBlob,
    stored: Vec<BlobId>,
}

impl<'a> PageWriter<'a> {
    pub fn new(node: &'a NodeHost) -> io::Result<Self> {
        Ok(Self { node, open: node.blobs.create()?, stored: Vec::new() })
    }

    /// Returns the blobs, in order.
    pub fn finish(mut self) -> io::Result<Vec<BlobId>> {
        self.stored.push(store(self.open, self.node)?);
        Ok(self.stored)
    }
}

fn store(page: NewBlob, node: &NodeHost) -> io::Result<BlobId> {
    let blob = page.id();
    page.commit()?;
    node.slot.outbox.post(PoolEvent::Stored(blob));
    Ok(blob)
}

impl Write for PageWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.open.length() == BUNDLE_PAGE_BYTES {
            let full = std::mem::replace(&mut self.open, self.node.blobs.create()?);
            self.stored.push(store(full, self.node)?);
        }
        let room = (BUNDLE_PAGE_BYTES - self.open.length()) as usize;
        self.open.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
