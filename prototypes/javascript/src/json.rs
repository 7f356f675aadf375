//! Reads and writes JSON, refusing what `JSON.parse` or `JSON.stringify` would silently spoil.

use rquickjs::{Ctx, Exception, Function, Object, Result, Type, Value, function::This};

use crate::failure::{self, Failure};
use crate::{numbers, tag};

/// For JSON that may come from a user, a volunteer or a prototype in another language.
pub(crate) fn read<'js>(ctx: &Ctx<'js>, json: &[u8]) -> failure::Result<Value<'js>> {
    numbers::check(json)
        .map_err(|rounded| Failure::mistake(format_args!("{rounded}; pass it as a string")))?;
    Ok(ctx.json_parse(json)?)
}

/// `what` names the value in an error.
pub(crate) fn write<'js>(value: Value<'js>, what: &'static str) -> Result<Vec<u8>> {
    let ctx = value.ctx().clone();
    let replacer = move |This(holder): This<Value<'js>>, key: Value<'js>, member: Value<'js>| {
        if let Some(flaw) = flaw(&holder, &member) {
            return Err(refuse(&key, what, &flaw));
        }
        plain(member)
    };
    match ctx.json_stringify_replacer(value, Function::new(ctx.clone(), replacer)?)? {
        Some(json) => Ok(json.to_string()?.into_bytes()),
        None => {
            Err(Exception::throw_type(&ctx, &format!("{what} is undefined; give a JSON value")))
        }
    }
}

/// What is wrong with a member, and what to do. An object may leave a property undefined.
fn flaw(holder: &Value, member: &Value) -> Option<String> {
    let (name, advice) = match member.type_of() {
        Type::Float if member.as_float()?.is_nan() => ("NaN", ""),
        Type::Float if member.as_float()?.is_infinite() => ("an infinite number", ""),
        Type::Undefined if holder.is_array() => ("undefined", ""),
        Type::BigInt => ("a BigInt", "; convert it with String()"),
        Type::Function | Type::Constructor => ("a function", ""),
        Type::Symbol => ("a symbol", ""),
        Type::Promise => ("a promise", "; await it"),
        Type::Exception => ("an Error", "; throw it, or give its message"),
        _ => match tag::of(member)?.as_str() {
            "Map" => ("a Map", "; convert it with Object.fromEntries()"),
            "Set" | "Generator" => ("an iterable", "; convert it with Array.from()"),
            tag if tag.contains("Iterator") => ("an iterator", "; convert it with Array.from()"),
            "ArrayBuffer" => ("an ArrayBuffer", "; store it with taskgrove.writeBlob()"),
            "DataView" => ("a DataView", "; store it with taskgrove.writeBlob()"),
            tag::SPLIT => ("a split", "; return it from divide or merge"),
            tag::LEAF => ("a leaf", "; use it only as a child"),
            _ => return None,
        },
    };
    Some(format!("{name}, which JSON cannot hold{advice}"))
}

fn refuse(key: &Value, what: &str, flaw: &str) -> rquickjs::Error {
    let message = match key.get::<String>().unwrap_or_default().as_str() {
        "" => format!("{what} is {flaw}"),
        key => format!("in {what}, member {key:?} is {flaw}"),
    };
    Exception::throw_type(key.ctx(), &message)
}

/// A typed array becomes an array, and not an object with a key for each number.
fn plain(value: Value) -> Result<Value> {
    if tag::of(&value).is_some_and(|tag| tag.ends_with("Array")) {
        return Ok(to_array(value)?.into_value());
    }
    Ok(value)
}

/// `Array.from(iterable)`
pub(crate) fn to_array(iterable: Value) -> Result<rquickjs::Array> {
    let array: Object = iterable.ctx().globals().get("Array")?;
    array.get::<_, Function>("from")?.call((iterable,))
}
