//! Reads an enum whose variants are `{"tag": value}`, but for one that is a bare struct.
//!
//! `serde(untagged)` would do, at twice the cost of a tiny task: it copies the whole value, tries
//! each reading in turn, and forgets why they failed. The first key is enough to tell.

use serde::de::{DeserializeSeed, IntoDeserializer, MapAccess};

/// Implements `Deserialize` for `$name`.
macro_rules! deserialize_by_first_key {
    ($name:ident { $($tag:literal => $variant:ident,)* _ => $bare:ident, }) => {
        const _: () = {
            use serde::de::{Deserialize, Deserializer, MapAccess, Visitor, value};
            use std::{fmt, result::Result};

            struct Reader;

            impl<'de> Visitor<'de> for Reader {
                type Value = $name;

                fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                    formatter.write_str("an object")
                }

                fn visit_map<M: MapAccess<'de>>(self, mut rest: M) -> Result<$name, M::Error> {
                    let first: Option<String> = rest.next_key()?;
                    match first.as_deref() {
                        $(Some($tag) => rest.next_value().map($name::$variant),)*
                        _ => {
                            let whole = $crate::tagged::Rewound { first, rest };
                            let whole = value::MapAccessDeserializer::new(whole);
                            Deserialize::deserialize(whole).map($name::$bare)
                        }
                    }
                }
            }

            impl<'de> Deserialize<'de> for $name {
                fn deserialize<D: Deserializer<'de>>(source: D) -> Result<Self, D::Error> {
                    source.deserialize_map(Reader)
                }
            }
        };
    };
}

pub(crate) use deserialize_by_first_key;

/// A map with its first key put back.
pub(crate) struct Rewound<M> {
    pub first: Option<String>,
    pub rest: M,
}

impl<'de, M: MapAccess<'de>> MapAccess<'de> for Rewound<M> {
    type Error = M::Error;

    fn next_key_seed<K: DeserializeSeed<'de>>(
        &mut self,
        seed: K,
    ) -> Result<Option<K::Value>, M::Error> {
        match self.first.take() {
            Some(key) => seed.deserialize(key.into_deserializer()).map(Some),
            None => self.rest.next_key_seed(seed),
        }
    }

    fn next_value_seed<V: DeserializeSeed<'de>>(&mut self, seed: V) -> Result<V::Value, M::Error> {
        self.rest.next_value_seed(seed)
    }
}
