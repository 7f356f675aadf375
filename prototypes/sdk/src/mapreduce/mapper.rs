//! One map task: reads its records, and leaves a run for each partition.

use std::cell::RefCell;
use std::mem;

use serde::{Deserialize, Serialize};

use super::merge::{self, Group};
use super::plan::{Settings, Span};
use super::run::{self, Run, Writer};
use super::{Emitter, MapReduce, Records};
use crate::text::TextReader;
use crate::{Context, Result};

/// Pairs are written out once they take this much memory.
const SPILL_BYTES: usize = 16 << 20;

/// Spills are merged into one when there are this many, or would be this many runs. That keeps
/// a checkpoint small.
const SPILLS: usize = 16;
const SPILLED_RUNS: usize = 1024;

/// Each such merge writes everything again, so a task stops taking the checkpoints that its job asks
/// for once they have caused this many merges.
const MERGES: usize = 16;

/// What a checkpoint holds.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    records: u64,
    /// What has been written so far. Each spill has a run for each partition.
    spills: Vec<Vec<Run>>,
}

struct Mapper<'a, M: MapReduce> {
    job: &'a M,
    settings: &'a Settings,
    emitter: Emitter<M::Value>,
    /// The records that have been read, of which the first may be done already.
    records: u64,
    done: Progress,
}

pub(super) fn map(
    job: &impl MapReduce,
    settings: &Settings,
    spans: &[Span],
    context: &mut Context,
) -> Result<Vec<Run>> {
    let emitter = Emitter::new(settings.partitions);
    let done = context.load_checkpoint()?.unwrap_or_default();
    let mut mapper = Mapper { job, settings, emitter, records: 0, done };
    for (index, span) in spans.iter().enumerate() {
        context.progress(index as f64 / spans.len() as f64)?;
        mapper.read(span, context)?;
    }
    mapper.spill(context)?;
    mapper.merge_spills(context)
}

impl<M: MapReduce> Mapper<'_, M> {
    fn read(&mut self, Span { file, start }: &Span, context: &mut Context) -> Result<()> {
        let records = self.job.records();
        if records == Records::Files {
            let mut records = self.job.read(file, context)?.into_iter();
            return records.try_for_each(|record| self.map(record, &file.name, context));
        }
        let (context, mut text) = (RefCell::new(context), String::new());
        let mut reader = TextReader::new(file, *start, &context)?;
        loop {
            let carried = text.len();
            let is_last = reader.append_to(&mut text)?;
            let end = match is_last {
                true => text.len(),
                false => whole_records(&text.as_bytes()[carried..], records)
                    .map_or(0, |end| carried + end),
            };
            let context = &mut context.borrow_mut();
            let mut map = |text: &str| self.map(text.to_owned().into(), &file.name, context);
            match records {
                Records::Lines => lines(&text[..end]).try_for_each(map)?,
                _ if end == 0 => {}
                _ => map(&text[..end])?,
            }
            if is_last {
                return Ok(());
            }
            text.drain(..end);
        }
    }

    fn map(&mut self, record: M::Record, file: &str, context: &mut Context) -> Result<()> {
        self.records += 1;
        if self.records <= self.done.records {
            return Ok(());
        }
        self.job.map(record, file, &mut self.emitter)?;
        let most = (MERGES * self.most_spills()) as u64;
        let every = self.settings.checkpoint;
        let is_due = every.is_some_and(|n| self.records % n == 0 && self.records / n <= most);
        if is_due || self.emitter.size() >= SPILL_BYTES {
            self.spill(context)?;
            self.done.records = self.records;
            context.save_checkpoint(&self.done)?;
        }
        Ok(())
    }

    fn most_spills(&self) -> usize {
        SPILLS.min(SPILLED_RUNS / self.settings.partitions as usize)
    }

    fn spill(&mut self, context: &mut Context) -> Result<()> {
        let (mut writer, partitions) = (Writer::default(), self.settings.partitions as usize);
        match self.job.is_map_only() {
            true => self.write_members(&mut writer, context)?,
            false => self.write_groups(&mut writer, context)?,
        }
        self.emitter.clear();
        self.done.spills.push(writer.finish(partitions, context)?);
        if self.done.spills.len() > self.most_spills() {
            self.done.spills = vec![self.merge_spills(context)?];
        }
        Ok(())
    }

    fn write_members(&self, writer: &mut Writer, context: &mut Context) -> Result<()> {
        self.emitter.pairs().try_for_each(|pair| {
            writer.member("[", str::from_utf8(pair.key)?, &[b",", pair.value, b"]"], context)
        })
    }

    fn write_groups(&mut self, writer: &mut Writer, context: &mut Context) -> Result<()> {
        self.emitter.sort();
        let (mut pairs, mut group) = (self.emitter.pairs().peekable(), Group::default());
        for partition in 0..self.settings.partitions {
            while let Some(key) = pairs.peek().filter(|p| p.partition == partition).map(|p| p.key) {
                group.begin(key)?;
                while let Some(pair) = pairs.next_if(|pair| pair.key == key) {
                    group.add(pair.value);
                }
                group.combine(self.job)?;
                writer.entry(&group.key, group.values(), context)?;
            }
            writer.end_run(context)?;
        }
        Ok(())
    }

    fn merge_spills(&mut self, context: &mut Context) -> Result<Vec<Run>> {
        let spills = mem::take(&mut self.done.spills);
        if self.job.is_map_only() {
            return Ok(vec![spills.concat().concat()]);
        } else if spills.len() == 1 {
            return Ok(spills.concat());
        }
        let mut writer = Writer::default();
        for runs in run::by_partition(spills, self.settings.partitions) {
            merge::combine(self.job, runs, &mut writer, context)?;
            writer.end_run(context)?;
        }
        writer.finish(self.settings.partitions as usize, context)
    }
}

/// Where the last record in `bytes` ends. A CR at their very end may be the first half of a CRLF.
fn whole_records(bytes: &[u8], records: Records) -> Option<usize> {
    let is_end = |byte: &u8| match records {
        Records::Passages => byte.is_ascii_whitespace(),
        _ => matches!(byte, b'\n' | b'\r'),
    };
    bytes.strip_suffix(b"\r").unwrap_or(bytes).iter().rposition(is_end).map(|at| at + 1)
}

/// Like [`str::lines`], but a CR alone ends a line too.
fn lines(text: &str) -> impl Iterator<Item = &str> {
    text.split_terminator('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_the_same_wherever_a_part_ends() {
        let text = "a\rb\r\n\r\rc\n\nd\r\r\ne\r";
        for border in 0..=text.len() {
            let end = whole_records(&text.as_bytes()[..border], Records::Lines).unwrap_or(0);
            let found: Vec<_> = lines(&text[..end]).chain(lines(&text[end..])).collect();
            assert_eq!(found, ["a", "b", "", "", "c", "", "d", "", "e"], "{border}");
        }
    }
}
