//! Sees to it that the caller is shown all that a call prints, and none of it twice.
//!
//! Some of it arrives while the call runs, and all of it with the result. The former has gaps if a
//! master has died, and may be of an earlier attempt.

use std::collections::HashMap;
use std::ops::Range;

use blake3::Hasher;
use taskgrove_protocol::Printed;
use taskgrove_protocol::api::CallNumber;

/// The stretches that have been shown of each call's two streams, each by its offset and its hash.
#[derive(Default)]
pub struct ShownOutput(HashMap<(CallNumber, bool), Vec<(usize, Hasher)>>);

impl ShownOutput {
    pub fn on_printed(&mut self, call: CallNumber, printed: &Printed) {
        let (stretches, offset) =
            (self.0.entry((call, printed.is_error)).or_default(), printed.offset as usize);
        stretches.retain(|stretch| range(stretch).end <= offset);
        let mut last =
            stretches.pop_if(|last| range(last).end == offset).unwrap_or((offset, Hasher::new()));
        last.1.update(&printed.bytes);
        stretches.push(last);
    }

    /// The parts of a finished call's `whole` stream that have yet to be shown.
    pub fn rest<'a>(
        &mut self,
        call: CallNumber,
        whole: &'a Printed,
    ) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        let (mut rest, mut start, whole_bytes) = (Vec::new(), 0, &whole.bytes[..]);
        for stretch in self.0.remove(&(call, whole.is_error)).unwrap_or_default() {
            if whole_bytes
                .get(range(&stretch))
                .is_some_and(|it| blake3::hash(it) == stretch.1.finalize())
            {
                rest.push(&whole_bytes[start..stretch.0]);
                start = range(&stretch).end;
            }
        }
        rest.into_iter().chain([&whole_bytes[start..]])
    }
}

fn range((offset, hasher): &(usize, Hasher)) -> Range<usize> {
    *offset..offset + hasher.count() as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rest(shown: &[(u64, &'static str)], whole: &'static str) -> String {
        let printed =
            |offset, text: &'static str| Printed { is_error: false, offset, bytes: text.into() };
        let mut output = ShownOutput::default();
        shown.iter().for_each(|&(offset, text)| output.on_printed(7, &printed(offset, text)));
        String::from_utf8(Vec::from_iter(output.rest(7, &printed(0, whole))).concat()).unwrap()
    }

    #[test]
    fn the_result_fills_in_what_was_missed() {
        assert_eq!(rest(&[], "abc"), "abc");
        assert_eq!(rest(&[(0, "a"), (1, "b")], "abc"), "c");
        assert_eq!(rest(&[(0, "a"), (2, "c")], "abcd"), "bd");
        assert_eq!(rest(&[(0, "first")], "second"), "second");
        assert_eq!(rest(&[(0, "first"), (0, "s")], "second"), "econd");
    }
}
