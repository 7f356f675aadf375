//! What a program has open.

use taskgrove_protocol::limits::WASI_DESCRIPTORS;

use crate::errno::{Errno, Result};
use crate::folder::Id;

#[derive(Default)]
pub struct Descriptors(Vec<Option<Descriptor>>);

#[derive(Clone, Copy)]
pub struct Descriptor {
    pub inode: Id,
    pub position: u64,
    pub can_read: bool,
    pub can_write: bool,
    pub appends: bool,
    /// Whether it is the folder that the program is started with.
    pub is_preopened: bool,
}

impl Descriptor {
    pub fn reading(inode: Id) -> Self {
        Self {
            inode,
            position: 0,
            can_read: true,
            can_write: false,
            appends: false,
            is_preopened: false,
        }
    }
}

impl Descriptors {
    /// Returns its number, which is the lowest that is free.
    pub fn add(&mut self, descriptor: Descriptor) -> Result<u64, Errno> {
        let free = self.0.iter().position(Option::is_none).unwrap_or(self.0.len());
        if free == WASI_DESCRIPTORS {
            return Err(Errno::TooManyOpen);
        }
        self.0.resize(self.0.len().max(free + 1), None);
        self.0[free] = Some(descriptor);
        Ok(free as u64)
    }

    pub fn get(&mut self, number: u64) -> Result<&mut Descriptor, Errno> {
        self.0.get_mut(number as usize).and_then(Option::as_mut).ok_or(Errno::BadDescriptor)
    }

    pub fn take(&mut self, number: u64) -> Result<Descriptor, Errno> {
        self.0.get_mut(number as usize).and_then(Option::take).ok_or(Errno::BadDescriptor)
    }
}
