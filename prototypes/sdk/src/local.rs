//! Runs a prototype on the calling thread, for unit tests.

use crate::{BlobName, Child, Context, Halt, Host, Merged, Prototype, Result};

/// A host that keeps everything in memory, where a test can look at it.
///
/// Unlike a node, it numbers blobs instead of hashing them, and gives every call the same seed.
#[derive(Debug, Default)]
pub struct Local {
    /// The seed of every call.
    pub seed: u64,
    /// The checkpoint that the next call to ask for one resumes from.
    pub resume_from: Option<Vec<u8>>,
    /// The lines logged so far.
    pub log: Vec<String>,
    /// The fractions reported so far.
    pub progress: Vec<f64>,
    /// The checkpoints saved so far.
    pub checkpoints: Vec<Vec<u8>>,
    /// How many leaves [`Self::run`] has computed.
    pub tasks: u64,
    blobs: Vec<(BlobName, Vec<u8>)>,
}

impl Local {
    /// Divides, computes and merges a whole job.
    pub fn run<P: Prototype>(&mut self, input: P::Input) -> Result<P::Output>
    where
        P::Input: Clone,
    {
        self.run_child::<P>(Child { input, is_leaf: false })
    }

    /// A context for calling one of a prototype's functions directly.
    pub fn context(&mut self) -> Context<'_> {
        let seed = self.seed;
        Context::new(self, seed)
    }

    fn run_child<P: Prototype>(&mut self, child: Child<P::Input>) -> Result<P::Output>
    where
        P::Input: Clone,
    {
        let Child { input, is_leaf } = child;
        let split = if is_leaf { None } else { P::divide(input.clone(), &mut self.context())? };
        let Some(mut split) = split else {
            self.tasks += 1;
            return P::compute(input, &mut self.context());
        };
        loop {
            let outputs = split.children.into_iter().map(|child| self.run_child::<P>(child));
            match P::merge(outputs.collect::<Result<_>>()?, split.state, &mut self.context())? {
                Merged::Done(output) => return Ok(output),
                Merged::Split(next) => split = next,
            }
        }
    }
}

impl Host for Local {
    fn log(&mut self, line: &str) -> Result<(), Halt> {
        self.log.push(line.to_owned());
        Ok(())
    }

    fn progress(&mut self, fraction: f64) -> Result<(), Halt> {
        self.progress.push(fraction);
        Ok(())
    }

    fn save_checkpoint(&mut self, bytes: &[u8]) -> Result<(), Halt> {
        self.checkpoints.push(bytes.to_vec());
        Ok(())
    }

    fn load_checkpoint(&mut self) -> Result<Option<Vec<u8>>, Halt> {
        Ok(self.resume_from.take())
    }

    fn write_blob(&mut self, bytes: &[u8]) -> Result<BlobName, Halt> {
        if let Some((name, _)) = self.blobs.iter().find(|(_, known)| known == bytes) {
            return Ok(*name);
        }
        let mut name = [0; size_of::<BlobName>()];
        name.copy_from_slice(format!("{:064x}", self.blobs.len()).as_bytes());
        self.blobs.push((name, bytes.to_vec()));
        Ok(name)
    }

    fn read_blob(&mut self, name: &BlobName, offset: u64, buffer: &mut [u8]) -> Result<u64, Halt> {
        let (_, bytes) = self.blobs.iter().find(|(known, _)| known == name).ok_or(Halt)?;
        let rest = &bytes[offset.min(bytes.len() as u64) as usize..];
        let length = rest.len().min(buffer.len());
        buffer[..length].copy_from_slice(&rest[..length]);
        Ok(bytes.len() as u64)
    }
}
