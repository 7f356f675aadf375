//! Tells kinds of objects apart by their `Symbol.toStringTag`, as the language itself does.

use rquickjs::{Ctx, Object, Result, Value, atom::PredefinedAtom};

pub(crate) const SPLIT: &str = "taskgrove.split";
pub(crate) const LEAF: &str = "taskgrove.leaf";

/// "Map", "Float64Array" and so on. Plain objects and arrays have none.
pub(crate) fn of(value: &Value) -> Option<String> {
    let tag: Value = value.as_object()?.get(PredefinedAtom::SymbolToStringTag).ok()?;
    tag.as_string()?.to_string().ok()
}

/// A new object with this tag, which no JSON value can be mistaken for.
pub(crate) fn mark<'js>(ctx: &Ctx<'js>, tag: &str) -> Result<Object<'js>> {
    let object = Object::new(ctx.clone())?;
    object.set(PredefinedAtom::SymbolToStringTag, tag)?;
    Ok(object)
}

pub(crate) fn marked<'a, 'js>(value: &'a Value<'js>, tag: &str) -> Option<&'a Object<'js>> {
    value.as_object().filter(|_| of(value).as_deref() == Some(tag))
}
