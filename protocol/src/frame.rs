//! The encoding of a frame's body, which is postcard. A transport puts its length in front.

use postcard::ser_flavors::Size;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::limits::BATCH_BYTES;

/// A frame that is not what the conversation expects.
#[derive(Debug, thiserror::Error)]
#[error("malformed frame: {0}")]
pub struct Malformed(postcard::Error);

/// Encodes one of this crate's types.
pub fn encode(value: &impl Serialize) -> Vec<u8> {
    postcard::to_stdvec(value).expect("our types have known lengths and no custom errors")
}

/// Decodes one of this crate's types.
pub fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T, Malformed> {
    postcard::from_bytes(bytes).map_err(Malformed)
}

/// The length of [`encode`]'s result.
pub fn size(value: &impl Serialize) -> usize {
    postcard::serialize_with_flavor(value, Size::default())
        .expect("our types have known lengths and no custom errors")
}

/// Takes as many of `items` as make one frame's batch.
pub fn batch<T: Serialize>(items: &mut impl Iterator<Item = T>) -> Vec<T> {
    let (mut batch, mut bytes) = (Vec::new(), 0);
    while bytes < BATCH_BYTES
        && let Some(item) = items.next()
    {
        bytes += size(&item);
        batch.push(item);
    }
    batch
}

/// Cuts `items` into batches that each fit a frame.
pub fn batches<T: Serialize>(items: impl IntoIterator<Item = T>) -> impl Iterator<Item = Vec<T>> {
    let mut items = items.into_iter();
    std::iter::from_fn(move || Some(batch(&mut items)).filter(|batch| !batch.is_empty()))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::Message;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 4096,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// Small bytes make valid tags and lengths, and so reach deep into the messages.
        #[test]
        fn noise_is_refused_or_is_a_message(noise in prop::collection::vec(0..12u8, 0..200)) {
            if let Ok(message) = decode::<Message>(&noise) {
                let bytes = encode(&message);
                prop_assert_eq!(size(&message), bytes.len());
                prop_assert!(noise.starts_with(&bytes));
            }
        }
    }

    #[test]
    fn batches_keep_every_item_in_order() {
        let items: Vec<_> = (0..7).map(|n| vec![n as u8; BATCH_BYTES / 3]).collect();
        let cut: Vec<_> = batches(items.clone()).collect();
        assert_eq!(cut.iter().map(Vec::len).collect::<Vec<_>>(), [3, 3, 1]);
        assert_eq!(cut.concat(), items);
    }
}
