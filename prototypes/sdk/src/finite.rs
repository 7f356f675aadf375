//! Finds the NaNs and infinities in a value, which `serde_json` would silently write as `null`.

use serde::{Serialize, Serializer, ser};
use serde_json::{Error, Result};

pub(crate) fn check(value: &(impl Serialize + ?Sized)) -> Result<()> {
    value.serialize(Checker)
}

/// A serializer that writes nothing, so that all but the tests of floats compiles away.
struct Checker;

/// Methods that have no value to look into.
macro_rules! accept {
    ($result:ty = $value:expr; $($method:ident($($argument:ty),*))*) => {$(
        fn $method(self, $(_: $argument),*) -> Result<$result> {
            Ok($value)
        }
    )*};
}

/// Methods whose last argument is a value to look into.
macro_rules! descend {
    ($receiver:ty; $($method:ident($($argument:ty),*))*) => {$(
        fn $method<T>(self: $receiver, $(_: $argument,)* value: &T) -> Result<()>
        where
            T: Serialize + ?Sized,
        {
            check(value)
        }
    )*};
}

/// The traits for the members of a collection.
macro_rules! collections {
    ($($name:ident { $($methods:tt)* })*) => {$(
        impl ser::$name for Checker {
            type Ok = ();
            type Error = Error;

            descend!(&mut Self; $($methods)*);
            accept!(() = (); end());
        }
    )*};
}

impl Serializer for Checker {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    fn serialize_f32(self, number: f32) -> Result<()> {
        self.serialize_f64(number.into())
    }

    fn serialize_f64(self, number: f64) -> Result<()> {
        if number.is_finite() {
            return Ok(());
        }
        let name = if number.is_nan() { "NaN" } else { "an infinite number" };
        Err(ser::Error::custom(format_args!("it holds {name}")))
    }

    accept! { () = ();
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64)
        serialize_i128(i128) serialize_u128(u128) serialize_bool(bool) serialize_char(char)
        serialize_str(&str) serialize_bytes(&[u8]) serialize_none() serialize_unit()
        serialize_unit_struct(&str) serialize_unit_variant(&str, u32, &str)
    }

    accept! { Self = Self;
        serialize_seq(Option<usize>) serialize_map(Option<usize>) serialize_tuple(usize)
        serialize_tuple_struct(&str, usize) serialize_tuple_variant(&str, u32, &str, usize)
        serialize_struct(&str, usize) serialize_struct_variant(&str, u32, &str, usize)
    }

    descend! { Self;
        serialize_some() serialize_newtype_struct(&str) serialize_newtype_variant(&str, u32, &str)
    }
}

collections! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(&str) }
    SerializeStructVariant { serialize_field(&str) }
}
