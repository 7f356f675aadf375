//! Runs a prototype on the calling thread, for unit tests.

use crate::{BlobName, Child, Context, Halt, Host, Merged, Prototype, Result};

/// A host that keeps everything in memory, where a test can look at it.
///
/// Unlike a node, it numbers blobs instead of hashing them, and its seeds do not depend on inputs.
#[derive(Debug, Default)]
pub struct Local {
    /// The seed of [`Self::context`]. [`Self::run`] derives one for each call from it.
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
        self.run_child::<P>(Child { input, is_leaf: false }, self.seed)
    }

    /// A context for calling one of a prototype's functions directly.
    pub fn context(&mut self) -> Context<'_> {
        let seed = self.seed;
        Context::new(self, seed)
    }

    fn run_child<P: Prototype>(&mut self, child: Child<P::Input>, seed: u64) -> Result<P::Output>
    where
        P::Input: Clone,
    {
        let Child { input, is_leaf } = child;
        let mut seeds = Seeds(seed);
        let split = match is_leaf {
            true => None,
            false => P::divide(input.clone(), &mut Context::new(self, seeds.draw()))?,
        };
        let Some(mut split) = split else {
            self.tasks += 1;
            return P::compute(input, &mut Context::new(self, seed));
        };
        loop {
            let outputs =
                split.children.into_iter().map(|child| self.run_child::<P>(child, seeds.draw()));
            let outputs = outputs.collect::<Result<_>>()?;
            match P::merge(outputs, split.state, &mut Context::new(self, seeds.draw()))? {
                Merged::Done(output) => return Ok(output),
                Merged::Split(next) => split = next,
            }
        }
    }
}

/// A SplitMix64 generator, from which one vertex draws the seeds of its calls and its children.
struct Seeds(u64);

impl Seeds {
    fn draw(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let bits = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        bits ^ (bits >> 31)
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
