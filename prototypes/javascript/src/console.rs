//! The global `console`, which writes values to the call's log on one line each.

use rquickjs::{Coerced, Ctx, Function, Object, Result, Type, Value, function::Rest};
use taskgrove_sdk::{Host, wasm::Imports};

use crate::{json, tag};

/// This also ends cycles.
const MAX_DEPTH: usize = 4;
const MAX_MEMBERS: usize = 100;

const METHODS: [(&str, &str); 5] =
    [("debug", ""), ("log", ""), ("info", ""), ("warn", "warning: "), ("error", "error: ")];

pub(crate) fn new<'js>(ctx: &Ctx<'js>) -> Result<Object<'js>> {
    let console = Object::new(ctx.clone())?;
    for (name, prefix) in METHODS {
        let log = move |Rest(values): Rest<Value>| {
            _ = Imports.log(&format!("{prefix}{}", line(&values)));
        };
        console.set(name, Function::new(ctx.clone(), log)?)?;
    }
    Ok(console)
}

/// A first string takes later values in place of `%s`, `%d` and the like. The rest follow it.
fn line(values: &[Value]) -> String {
    let mut shown = values.iter().map(show);
    let mut first = shown.next().unwrap_or_default();
    if values.len() > 1 && values[0].is_string() {
        first = fill(&first, &mut shown);
    }
    [first].into_iter().chain(shown).collect::<Vec<_>>().join(" ")
}

fn fill(mut template: &str, values: &mut impl Iterator<Item = String>) -> String {
    let mut filled = String::new();
    while let Some((before, after)) = template.split_once('%') {
        filled += before;
        let is_slot = after.starts_with(['s', 'd', 'i', 'f', 'j', 'o', 'O']);
        let value = if is_slot { values.next() } else { None };
        template = if value.is_some() || after.starts_with('%') { &after[1..] } else { after };
        filled += value.as_deref().unwrap_or("%");
    }
    filled + template
}

/// A value as a person would like to read it.
pub(crate) fn show(value: &Value) -> String {
    let shown = if value.is_string() { text(value) } else { inspect(value, 0) };
    shown.unwrap_or_else(|_| {
        // A getter threw, which should not end a call that only logs.
        value.ctx().catch();
        format!("[{}]", value.type_name())
    })
}

fn text(value: &Value) -> Result<String> {
    value.get::<Coerced<rquickjs::String>>()?.0.to_string_lossy()
}

fn inspect(value: &Value, depth: usize) -> Result<String> {
    match (value.type_of(), value.as_object()) {
        (Type::String, _) => Ok(format!("{:?}", text(value)?)),
        (Type::BigInt, _) => Ok(text(value)? + "n"),
        (Type::Symbol, _) => Ok("Symbol()".into()),
        (Type::Function | Type::Constructor, _) => Ok("[Function]".into()),
        (Type::Exception, _) | (_, None) => text(value),
        (_, Some(_)) if depth == MAX_DEPTH => Ok("…".into()),
        (_, Some(object)) => inspect_object(object, depth + 1),
    }
}

fn inspect_object(object: &Object, depth: usize) -> Result<String> {
    let tag = tag::of(object).unwrap_or_default();
    if object.is_array() || tag.ends_with("Array") || tag == "Map" || tag == "Set" {
        let items = json::to_array(object.as_value().clone())?;
        let shown = items.iter().map(|item| inspect(&item?, depth));
        return Ok(format!("{tag}[{}]", list(shown, items.len())?));
    }
    let keys = object.keys::<String>().collect::<Result<Vec<_>>>()?;
    // Dates, regular expressions and the like have no keys, but can describe themselves.
    if keys.is_empty() && object.get_prototype().is_some() {
        return text(object).map(|text| text.replace("[object Object]", "{}"));
    }
    let shown = keys.iter().map(|key| Ok(format!("{key}: {}", inspect(&object.get(key)?, depth)?)));
    Ok(format!("{tag}{{ {} }}", list(shown, keys.len())?))
}

fn list(members: impl Iterator<Item = Result<String>>, count: usize) -> Result<String> {
    let more = (count > MAX_MEMBERS).then(|| Ok(format!("… {} more", count - MAX_MEMBERS)));
    Ok(members.take(MAX_MEMBERS).chain(more).collect::<Result<Vec<_>>>()?.join(", "))
}
