//! The host's side of the requests and replies that `docs/abi.md` describes.

use std::collections::BTreeSet;
use std::sync::Arc;

pub use crate::id::NAME_DIGITS;
use crate::{BlobId, CallKind, Path, Prototype, Script};

/// What a function answered.
#[derive(Debug, PartialEq, Eq)]
pub enum Reply<'a> {
    /// The input is small enough to compute.
    Leaf,
    /// The function's output.
    Output(&'a [u8]),
    /// The state that is kept for `merge`, and the children.
    Split(&'a [u8], Vec<Child<'a>>),
    /// A message for the user.
    Error(&'a [u8]),
    /// The output is the bytes of these blobs, one after another.
    Pages(Vec<BlobId>),
}

/// One child in a [`Reply::Split`].
#[derive(Debug, PartialEq, Eq)]
pub struct Child<'a> {
    /// What the child works on.
    pub input: &'a [u8],
    /// Whether the child needs no `divide`.
    pub leaf: bool,
    /// The child's code, if that is not its parent's.
    pub prototype: Option<Prototype>,
    /// The places of the earlier siblings that the child waits for.
    pub after: Vec<u32>,
}

const LEAF: u8 = 1;
const OTHER_PROTOTYPE: u8 = 2;
const WAITS: u8 = 4;

impl<'a> Reply<'a> {
    /// Reads a reply, unless it is malformed. It stops after one child more than `most_children`.
    pub fn decode(reply: &'a [u8], most_children: usize) -> Option<Self> {
        match reply.split_first()? {
            (0, []) => Some(Self::Leaf),
            (1, output) => Some(Self::Output(output)),
            (2, split) => Self::decode_split(split, most_children),
            (3, message) => Some(Self::Error(message)),
            (4, names @ [_, ..]) => {
                names.chunks(NAME_DIGITS).map(blob).collect::<Option<_>>().map(Self::Pages)
            }
            _ => None,
        }
    }

    fn decode_split(mut rest: &'a [u8], most_children: usize) -> Option<Self> {
        let state = take_bytes(&mut rest)?;
        let count = take_length(&mut rest)?;
        let children = (0..count.min(most_children + 1)).map(|place| take_child(&mut rest, place));
        let children = children.collect::<Option<_>>()?;
        (rest.is_empty() || count > most_children).then_some(Self::Split(state, children))
    }
}

fn take_child<'a>(rest: &mut &'a [u8], place: usize) -> Option<Child<'a>> {
    let flags = *rest
        .split_off_first()
        .filter(|&&flags| flags <= WAITS | OTHER_PROTOTYPE && flags != WAITS | LEAF)?;
    let input = take_bytes(rest)?;
    let prototype = if flags & OTHER_PROTOTYPE == 0 { None } else { Some(take_prototype(rest)?) };
    let after = if flags & WAITS == 0 { Vec::new() } else { take_places(rest, place)? };
    Some(Child { input, leaf: flags & LEAF != 0, prototype, after })
}

/// One or more places, in rising order and all before `end`.
fn take_places(rest: &mut &[u8], end: usize) -> Option<Vec<u32>> {
    let count = take_length(rest)?;
    let places: Vec<_> =
        (0..count).map(|_| Some(take_length(rest)? as u32)).collect::<Option<_>>()?;
    (places.is_sorted_by(|a, b| a < b) && (*places.last()? as usize) < end).then_some(places)
}

fn take_prototype(rest: &mut &[u8]) -> Option<Prototype> {
    let (module, file, source) = (blob(take_bytes(rest)?)?, take_bytes(rest)?, take_bytes(rest)?);
    let script = match source {
        [] => None,
        _ => Some(Script { file: String::from_utf8(file.into()).ok()?, source: blob(source)? }),
    };
    Some(Prototype { module, script: script.map(Arc::new) })
}

fn take_length(rest: &mut &[u8]) -> Option<usize> {
    Some(u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize)
}

fn take_bytes<'a>(rest: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = take_length(rest)?;
    rest.split_off(..length)
}

/// Appends a `u32` to a request.
pub fn put_length(request: &mut Vec<u8>, length: usize) {
    request.extend((length as u32).to_le_bytes());
}

/// Appends `bytes` to a request, after their length.
pub fn put_bytes(request: &mut Vec<u8>, bytes: &[u8]) {
    put_length(request, bytes.len());
    request.extend(bytes);
}

/// The seed of the call that is given `request`, and whose [`salt`] this is.
pub fn seed(request: &[u8], salt: u64) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = BlobId::of(request).0;
    u64::from_le_bytes([a, b, c, d, e, f, g, h]) ^ salt
}

/// What makes the seeds of one job's calls differ, even where their requests are equal.
///
/// Published experiments depend on these bits. The master works out one for each task, so this is
/// a few multiplications and no hash.
pub fn salt(job_seed: u64, path: &Path, call: CallKind) -> u64 {
    let edges = path.edges().iter().map(|edge| u64::from(edge.round) << 32 | u64::from(edge.index));
    // No tree has rounds enough for a turn to look like one of these.
    let function = match call {
        CallKind::Compute => None,
        CallKind::Divide => Some(u64::MAX << 32),
        CallKind::Merge(round) => Some((u64::MAX << 32).wrapping_add(1 + u64::from(round))),
    };
    // Neighbouring seeds must not look like neighbouring children.
    edges
        .chain(function)
        .fold(job_seed.wrapping_mul(GOLDEN_GAMMA), |salt, word| split_mix(salt ^ word))
}

/// The step of SplitMix64: 2^64 over the golden ratio.
const GOLDEN_GAMMA: u64 = 0x9e37_79b9_7f4a_7c15;

/// The first output of a SplitMix64 generator that has this state.
fn split_mix(state: u64) -> u64 {
    let mut bits = state.wrapping_add(GOLDEN_GAMMA);
    bits = (bits ^ (bits >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    bits = (bits ^ (bits >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    bits ^ (bits >> 31)
}

/// The blob of this name.
pub fn blob(name: &[u8]) -> Option<BlobId> {
    hex::FromHex::from_hex(name).ok().map(BlobId)
}

/// The `known` blobs whose names stand in `bytes`.
pub fn blobs_named(bytes: &[u8], known: &BTreeSet<BlobId>) -> Vec<BlobId> {
    if known.is_empty() {
        return Vec::new();
    }
    let names = digit_runs(bytes).flat_map(|run| run.windows(NAME_DIGITS)).filter_map(blob);
    names.filter(|blob| known.contains(blob)).collect::<BTreeSet<_>>().into_iter().collect()
}

/// The names that stand by themselves in `bytes`, whether or not a blob has them.
pub fn names(bytes: &[u8]) -> BTreeSet<BlobId> {
    digit_runs(bytes).filter_map(blob).collect()
}

fn digit_runs(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes.split(|byte| !matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SPLIT: &[u8] = b"\x02\x01\0\0\0s\x02\0\0\0\x01\x02\0\0\0ab\0\0\0\0\0";

    #[test]
    fn a_split_reads_as_documented() {
        let child = |input, leaf| Child { input, leaf, prototype: None, after: Vec::new() };
        let children = vec![child(b"ab", true), child(b"", false)];
        assert_eq!(Reply::decode(SPLIT, 9), Some(Reply::Split(b"s", children)));
    }

    #[test]
    fn pages_and_other_prototypes_read_as_documented() {
        let [a, b] = [b"a", b"b"].map(|bytes| BlobId::of(bytes));
        let pages = format!("\x04{a}{b}");
        assert_eq!(Reply::decode(pages.as_bytes(), 9), Some(Reply::Pages(vec![a, b])));
        assert_eq!(Reply::decode(&pages.as_bytes()[..100], 9), None);
        let split = format!("\x02\0\0\0\0\x01\0\0\0\x02\0\0\0\0@\0\0\0{a}\x01\0\0\0f@\0\0\0{b}");
        let script = Some(Arc::new(Script { file: "f".to_owned(), source: b }));
        let child = Child {
            input: b"",
            leaf: false,
            prototype: Some(Prototype { module: a, script }),
            after: Vec::new(),
        };
        assert_eq!(Reply::decode(split.as_bytes(), 9), Some(Reply::Split(b"", vec![child])));
    }

    #[test]
    fn a_child_waits_only_for_earlier_siblings() {
        let after = |flags: u8, places: &[u32]| {
            let mut reply = b"\x02\0\0\0\0\x03\0\0\0".to_vec();
            reply.extend([[0; 5], [0; 5], [flags, 0, 0, 0, 0]].as_flattened());
            put_length(&mut reply, places.len());
            reply.extend(places.iter().flat_map(|place| place.to_le_bytes()));
            let Reply::Split(_, mut children) = Reply::decode(&reply, 9)? else { return None };
            Some(children.pop()?.after)
        };
        assert_eq!(after(4, &[0, 1]), Some(vec![0, 1]));
        for (flags, places) in [(4, &[][..]), (4, &[2]), (4, &[1, 0]), (4, &[1, 1]), (5, &[0])] {
            assert_eq!(after(flags, places), None, "{flags} {places:?}");
        }
    }

    #[test]
    fn a_reply_that_is_cut_short_or_runs_on_is_malformed() {
        (0..SPLIT.len()).for_each(|end| assert_eq!(Reply::decode(&SPLIT[..end], 9), None));
        assert_eq!(Reply::decode(&[SPLIT, b"x"].concat(), 9), None);
        assert_eq!(Reply::decode(b"\x02\0\0\0\0\x01\0\0\0\x02\0\0\0\0", 9), None);
        assert_eq!(Reply::decode(b"\x02\0\0\0\0\xff\xff\xff\xff", 9), None);
    }

    /// The numbers are the first outputs of the reference SplitMix64 for the seeds 0 and 1234567.
    #[test]
    fn a_salt_is_as_documented() {
        let of_task = |path: &str| salt(0, &path.parse().unwrap(), CallKind::Compute);
        assert_eq!(of_task("/"), 0);
        assert_eq!(of_task("/0"), 0xe220_a839_7b1d_cdaf);
        assert_eq!(of_task("/1234567"), 6_457_827_717_110_365_317);
    }

    #[test]
    fn no_two_calls_have_the_same_salt_under_any_of_several_seeds() {
        let edges = (0..3).flat_map(|round| (0..8).map(move |index| crate::Edge { round, index }));
        let (mut paths, mut level) = (vec![Path::root()], vec![Path::root()]);
        for _ in 0..3 {
            level = level.iter().flat_map(|path| edges.clone().map(|t| path.child(t))).collect();
            paths.extend(level.clone());
        }
        let calls = [CallKind::Divide, CallKind::Compute, CallKind::Merge(0), CallKind::Merge(1)];
        let of_job =
            |seed| paths.iter().flat_map(move |path| calls.map(|call| salt(seed, path, call)));
        assert_eq!(
            (0..3).flat_map(of_job).collect::<BTreeSet<_>>().len(),
            3 * paths.len() * calls.len()
        );
    }

    #[test]
    fn only_known_blobs_are_passed_on() {
        let [known, unknown] = [b"a", b"b"].map(|bytes| BlobId::of(bytes));
        let text = format!("[\"{unknown}\", \"abc{known}0\", \"{known}\"]");
        assert_eq!(blobs_named(text.as_bytes(), &[known].into()), [known]);
    }
}
