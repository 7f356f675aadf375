//! Looks for the cluster key in bytes that are about to leave.

use std::io::{self, BufRead, Read};
use std::sync::Arc;

use aho_corasick::automaton::Automaton;
use aho_corasick::dfa::DFA;
use aho_corasick::{Anchored, Input};
use flate2::bufread::{DeflateDecoder, MultiGzDecoder};
use taskgrove_sdk::zstd::ZstdReader;

use crate::ClusterKey;

/// What every refusal says of the place where the key is.
pub const HOLDS_KEY: &str = "holds a cluster key, which is never sent";

const GZIP_MAGIC: &[u8] = b"\x1f\x8b";

const ZSTD_MAGIC: &[u8] = b"\x28\xb5\x2f\xfd";

/// What each entry of a zip file begins with.
const ZIP_MAGIC: &[u8] = b"PK\x03\x04";

/// Each step of a search waits for the one before, so the processor has time for this many at once.
const LANES: usize = 6;

const UNANCHORED: &str = "the automaton is built for plain, unanchored searches";

/// Finds either half of the key: raw, or in hexadecimal of any case, as UTF-8 or UTF-16.
///
/// A key that is cut in two has a whole half on one side, so each chunk can be searched by itself.
#[derive(Clone)]
pub struct KeySearch(Arc<DFA>);

/// A search of bytes that come a few at a time.
pub struct Scan {
    search: KeySearch,
    /// The last bytes, in which a match may have begun.
    tail: Vec<u8>,
}

impl KeySearch {
    pub fn new(key: &ClusterKey) -> Self {
        let spellings = key.0.chunks(key.0.len() / 2).flat_map(|half| {
            let digits = hex::encode(half).into_bytes();
            let utf16 = Vec::from_iter(digits.chunks(1)).join(&0);
            [half.to_vec(), digits, utf16]
        });
        let mut builder = DFA::builder();
        // A prefilter is slower on near misses, so the time that an upload takes would spell the key out.
        builder.ascii_case_insensitive(true).prefilter(false);
        Self(builder.build(spellings).expect("six short patterns fit any automaton").into())
    }

    /// Where the key first is in `bytes`.
    pub fn find(&self, bytes: &[u8]) -> Option<usize> {
        let lane_bytes = bytes.len().saturating_sub(self.0.max_pattern_len()) / LANES;
        let is_early = lane_bytes > 0 && self.is_in_lanes(bytes, lane_bytes);
        let rest = Input::new(bytes).range(if is_early { 0 } else { LANES * lane_bytes }..);
        self.0.try_find(&rest).expect(UNANCHORED).map(|found| found.start())
    }

    /// Searches the first [`LANES`] stretches of `lane_bytes` side by side, each with as much of
    /// the next as a match can reach into.
    fn is_in_lanes(&self, bytes: &[u8], lane_bytes: usize) -> bool {
        let (dfa, length) = (&*self.0, lane_bytes + self.0.max_pattern_len());
        let lanes: [_; LANES] = std::array::from_fn(|lane| &bytes[lane * lane_bytes..][..length]);
        let mut states = [dfa.start_state(Anchored::No).expect(UNANCHORED); LANES];
        (0..length).any(|at| {
            states.iter_mut().zip(lanes).any(|(state, lane)| {
                *state = dfa.next_state(Anchored::No, *state, lane[at]);
                dfa.is_special(*state)
            })
        })
    }

    pub fn scan(&self) -> Scan {
        Scan { search: self.clone(), tail: Vec::new() }
    }

    /// Whether `file` is in gzip, Zstandard or zip, and has the key in what it unpacks to.
    pub fn is_packed_in(&self, mut file: impl BufRead) -> io::Result<bool> {
        Ok(match file.fill_buf()? {
            start if start.starts_with(GZIP_MAGIC) => {
                self.is_in_unpacked(MultiGzDecoder::new(file))
            }
            start if start.starts_with(ZSTD_MAGIC) => self.is_in_unpacked(ZstdReader::new(file)),
            start if start.starts_with(ZIP_MAGIC) => self.is_in_zip(file).unwrap_or(false),
            _ => false,
        })
    }

    pub fn is_in(&self, bytes: impl Read) -> io::Result<bool> {
        Ok(self.0.try_stream_find_iter(bytes).expect(UNANCHORED).next().transpose()?.is_some())
    }

    /// A damaged archive is searched as far as it can be unpacked.
    fn is_in_unpacked(&self, unpacked: impl Read) -> bool {
        self.is_in(unpacked).unwrap_or(false)
    }

    /// Goes from one entry's header to the next, as section 4.3.7 of PKWARE's APPNOTE lays them out.
    fn is_in_zip(&self, mut file: impl BufRead) -> io::Result<bool> {
        const DEFLATED: u16 = 8;
        loop {
            skip_past(&mut file, ZIP_MAGIC)?;
            let mut header = [0; 26];
            file.read_exact(&mut header)?;
            let [method, name, extra] =
                [4, 22, 24].map(|at| u16::from_le_bytes([header[at], header[at + 1]]));
            if method == DEFLATED {
                let skipped = u64::from(name) + u64::from(extra);
                io::copy(&mut file.by_ref().take(skipped), &mut io::sink())?;
                if self.is_in_unpacked(DeflateDecoder::new(&mut file)) {
                    return Ok(true);
                }
            }
        }
    }
}

/// No byte of `mark` may repeat. It is an error if the file ends first.
fn skip_past(file: &mut impl BufRead, mark: &[u8]) -> io::Result<()> {
    'search: while file.skip_until(mark[0])? > 0 {
        for expected in &mark[1..] {
            if file.fill_buf()?.first() != Some(expected) {
                continue 'search;
            }
            file.consume(1);
        }
        return Ok(());
    }
    Err(io::ErrorKind::UnexpectedEof.into())
}

impl Scan {
    /// Whether the key ends in these next `bytes`.
    pub fn finds(&mut self, bytes: &[u8]) -> bool {
        self.tail.extend_from_slice(bytes);
        let is_found = self.search.find(&self.tail).is_some();
        self.tail.drain(..self.tail.len().saturating_sub(self.search.0.max_pattern_len()));
        is_found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_is_found_however_it_is_spelled_and_wherever_it_is_cut() {
        let key = ClusterKey(*blake3::hash(b"a key").as_bytes());
        let (search, digits) = (KeySearch::new(&key), hex::encode(key.0));
        let mixed = digits[..20].to_uppercase() + &digits[20..50] + &digits[50..].to_uppercase();
        let utf16 = |order: fn(u16) -> [u8; 2]| digits.encode_utf16().flat_map(order).collect();
        let texts = [digits.clone(), digits.to_uppercase(), mixed].map(String::into_bytes);
        let others = [key.0.to_vec(), utf16(u16::to_le_bytes), utf16(u16::to_be_bytes)];
        for spelling in texts.into_iter().chain(others) {
            for border in 0..=spelling.len() {
                let (first, second) = spelling.split_at(border);
                assert!(search.find(first).or(search.find(second)).is_some());
            }
            let mut scan = search.scan();
            assert!(spelling.chunks(1).any(|byte| scan.finds(byte)));
        }
        assert_eq!(search.find(&digits.as_bytes()[1..63]), None);
    }

    #[test]
    fn half_of_the_key_is_found_at_every_place_of_a_text() {
        let key = ClusterKey(*blake3::hash(b"a key").as_bytes());
        let utf16 = Vec::from_iter(hex::encode(&key.0[16..]).as_bytes().chunks(1)).join(&0);
        let search = KeySearch::new(&key);
        for half in [&key.0[..16], &utf16] {
            for length in (63..80).chain(1000..1008) {
                for place in 0..=length - half.len() {
                    let mut text = vec![b' '; length];
                    text[place..][..half.len()].copy_from_slice(half);
                    assert_eq!(search.find(&text), Some(place), "in {length}");
                }
            }
        }
    }
}
