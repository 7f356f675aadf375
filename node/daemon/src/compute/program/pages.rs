//! Stores a bundle of any length: in its row if it is small, and else as blobs that each fit in memory.

use std::io::{self, Write};

use taskgrove_machine::program::ProgramResult;
use taskgrove_machine::{NewBlob, blobs};
use taskgrove_protocol::BlobId;
use taskgrove_protocol::limits::BUNDLE_PAGE_BYTES;

use crate::compute::host::NodeHost;
use crate::compute::slot::PoolEvent;

pub(super) struct PageWriter<'a> {
    node: &'a NodeHost,
    /// All of the bundle so far, until a page is opened.
    start: Vec<u8>,
    open: Option<NewBlob>,
    stored: Vec<BlobId>,
}

impl<'a> PageWriter<'a> {
    pub fn new(node: &'a NodeHost) -> Self {
        Self { node, start: Vec::new(), open: None, stored: Vec::new() }
    }

    /// Makes this the bundle of `row`.
    pub fn finish(mut self, row: &mut ProgramResult) -> io::Result<()> {
        if self.open.is_some() || !row.pack(&self.start) {
            self.page()?;
            self.store()?;
            row.set_pages(self.stored.into_iter().map(blobs::to_name));
        }
        Ok(())
    }

    fn page(&mut self) -> io::Result<&mut NewBlob> {
        let mut page = self.open.take().map_or_else(|| self.node.blobs.create(), Ok)?;
        page.write_all(&std::mem::take(&mut self.start))?;
        Ok(self.open.insert(page))
    }

    fn store(&mut self) -> io::Result<()> {
        let Some(page) = self.open.take() else { return Ok(()) };
        let blob = page.id();
        page.commit()?;
        self.node.slot.outbox.post(PoolEvent::Stored(blob));
        self.stored.push(blob);
        Ok(())
    }
}

impl Write for PageWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.open.is_none() && self.start.len() + bytes.len() <= ProgramResult::PACKABLE_BYTES {
            return self.start.write(bytes);
        }
        if self.page()?.length() == BUNDLE_PAGE_BYTES {
            self.store()?;
        }
        let page = self.page()?;
        let room = (BUNDLE_PAGE_BYTES - page.length()) as usize;
        page.write(&bytes[..bytes.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
