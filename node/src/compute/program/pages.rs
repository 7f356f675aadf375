//! Stores a bundle of any length as blobs that each fit in memory.

use std::io::{self, Write};

use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::BUNDLE_PAGE_BYTES;

use crate::compute::imports::OnNode;
use crate::compute::seat::News;
use crate::store::NewBlob;

pub(super) struct Pages<'a> {
    node: &'a OnNode,
    open: NewBlob,
    stored: Vec<BlobId>,
}

impl<'a> Pages<'a> {
    pub fn new(node: &'a OnNode) -> io::Result<Self> {
        Ok(Self { node, open: node.blobs.create()?, stored: Vec::new() })
    }

    /// Returns the blobs, in order.
    pub fn finish(mut self) -> io::Result<Vec<BlobId>> {
        self.stored.push(store(self.open, self.node)?);
        Ok(self.stored)
    }
}

fn store(page: NewBlob, node: &OnNode) -> io::Result<BlobId> {
    let blob = page.id();
    page.commit()?;
    node.seat.outbox.post(News::Stored(blob));
    Ok(blob)
}

impl Write for Pages<'_> {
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
