//! Runs one row of a sweep: an ordinary program, in a scratch folder, with no sandbox.

mod collect;
mod pages;
mod process;
mod reaper;
mod scratch;
mod secret;
mod stream;

use std::io;
use std::sync::Arc;

use glob::Pattern;
use parking_lot::Mutex;
use taskgrove_cluster::Invocation;
use taskgrove_protocol::limits::PRINTED_BYTES;
use taskgrove_protocol::{Call, Outcome, Payload};

use self::collect::Collection;
use self::pages::Pages;
use self::process::Ended;
use self::reaper::Reaper;
pub use self::reaper::reap_if_asked;
use self::scratch::{OUTSIDE, Scratch};
use self::secret::Secret;
use super::imports::OnNode;
use crate::key_search::KeySearch;
use crate::sweep::bundle::{Packer, STREAMS};
use crate::sweep::{Common, Ran, Run};
use crate::text;

pub(super) struct Programs {
    peer: String,
    secret: Secret,
    reaper: Mutex<Option<Arc<Reaper>>>,
}

impl Programs {
    pub fn new(peer: String, key: Option<KeySearch>) -> Self {
        Self { peer, secret: key.map(Secret::new).unwrap_or_default(), reaper: Mutex::default() }
    }

    /// A program that fails has a result like any other. Only this node's own faults are errors.
    pub fn run(&self, call: &Call, on: &mut Invocation<OnNode>) -> Result<Outcome, Outcome> {
        let request = on.request(call)?;
        let common: Common = serde_json::from_slice(&request).map_err(malformed)?;
        let run: Run = serde_json::from_slice(&request).map_err(malformed)?;
        let patterns = if run.patterns.is_empty() { &common.collect } else { &run.patterns };
        let patterns = patterns.iter().map(|pattern| Pattern::new(pattern).map_err(malformed));
        let patterns = patterns.collect::<Result<Vec<_>, _>>()?;

        let reaper = self.reaper().map_err(our_fault)?;
        let mut scratch = Scratch::new(reaper.folder()).map_err(our_fault)?;
        common.data.iter().chain(&run.files).try_for_each(|file| scratch.add(file, on))?;
        let (stop, time) = (&on.host.seat.stop, on.limits.time);
        let withheld = &self.secret.variables;
        let ended = process::run(&run.command, scratch.path(), withheld, time, stop, &reaper);
        if stop.is_stopped() {
            return Err(Outcome::Exhausted("it was stopped".to_owned()));
        }
        let patterns = (!common.no_collect).then_some(&patterns[..]);
        let ran = ended.and_then(|ended| self.conclude(ended, &scratch, patterns, &on.host));
        let ran = ran.map_err(our_fault)?;
        let bytes = serde_json::to_vec(&ran).map_err(malformed)?;
        let output = Payload { blobs: ran.pages().collect(), ..bytes.into() };
        Ok(if ran.exit == 0 { Outcome::Output(output) } else { Outcome::FailedRow(output) })
    }

    /// The row's result, with its bundle stored. Without `patterns`, no file is collected.
    fn conclude(
        &self,
        Ended { exit, mut streams, remark }: Ended,
        scratch: &Scratch,
        patterns: Option<&[Pattern]>,
        node: &OnNode,
    ) -> io::Result<Ran> {
        let mut ran = Ran::new(exit, self.peer.clone());
        let (mut bundled, mut losses) = (Vec::new(), Vec::new());
        let mut room = PRINTED_BYTES;
        let inline = [&mut ran.stdout, &mut ran.stderr];
        for ((name, stream), inline) in STREAMS.into_iter().zip(&mut streams).zip(inline) {
            let length = text::bytes(stream.length());
            losses.extend(stream.cut.iter().map(|why| format!("{name} is cut at {length}: {why}")));
            if stream.length() > 0 && self.secret.is_in(stream.bytes()?)? {
                losses.push(format!("left out {name}, which holds the cluster key"));
            } else if let Some(text) = stream.text(room) {
                room -= stream.length();
                *inline = text;
            } else {
                bundled.push((name, stream));
            }
        }
        remark.into_iter().for_each(|line| ran.remark(line));
        losses.into_iter().for_each(|what| ran.lose(what));

        let collection = patterns.map(|patterns| self.collect(scratch, patterns, &mut ran));
        let collection = collection.unwrap_or_default();
        if !bundled.is_empty() || !collection.is_empty() {
            let mut packer = Packer::new(Pages::new(node)?);
            for (name, stream) in bundled {
                packer.add_stream(name, stream.length(), stream.bytes()?)?;
            }
            let pages = packer.finish(scratch.path(), &collection.collected, &collection.spare)?;
            ran.set_pages(pages.finish()?);
        }
        Ok(ran)
    }

    fn collect(&self, scratch: &Scratch, patterns: &[Pattern], ran: &mut Ran) -> Collection {
        match scratch.take_in_strays() {
            Ok(false) => {}
            Ok(true) => ran.remark(format_args!("what it wrote to .. is moved to {OUTSIDE}")),
            Err(error) => ran.lose(format_args!("cannot keep what it wrote to ..: {error}")),
        }
        let collection = Collection::of(scratch, patterns, &self.secret);
        collection.report(ran);
        collection
    }

    /// On a node that runs for months, someone may end the reaper or clear its folder away.
    fn reaper(&self) -> io::Result<Arc<Reaper>> {
        let mut reaper = self.reaper.lock();
        match reaper.as_ref().filter(|reaper| reaper.is_there()) {
            Some(reaper) => Ok(reaper.clone()),
            None => Ok(reaper.insert(Arc::new(Reaper::start()?)).clone()),
        }
    }
}

fn malformed(error: impl std::fmt::Display) -> Outcome {
    Outcome::Failed(format!("it is no row of a sweep: {error}"))
}

fn our_fault(error: io::Error) -> Outcome {
    Outcome::Exhausted(format!("this node cannot run programs: {error}"))
}
