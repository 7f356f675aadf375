//! A script's reading and writing of blobs, which it knows by their names.

use rquickjs::{ArrayBuffer, Ctx, Exception, Result, TypedArray, Value, function::Opt};
use taskgrove_sdk::{Blob, Context, File, wasm::Imports};

use crate::json;

pub(crate) fn write<'js>(ctx: Ctx<'js>, data: Value<'js>) -> Result<String> {
    let bytes = match data.as_string() {
        Some(text) => text.to_string_lossy()?.into_bytes(),
        None => bytes_of(&data).ok_or_else(|| {
            Exception::throw_type(&ctx, "a blob is made of a string, typed array or ArrayBuffer")
        })?,
    };
    Ok(ask_host(&ctx, |host| host.write_blob(&bytes))?.to_string())
}

pub(crate) fn size(ctx: Ctx, name: String) -> Result<u64> {
    ask_host(&ctx, |host| host.read_blob_at(&name.parse()?, 0, &mut []))
}

pub(crate) fn read(
    ctx: Ctx,
    name: String,
    offset: Opt<u64>,
    length: Opt<u64>,
) -> Result<TypedArray<u8>> {
    let bytes = read_range(&ctx, &name, offset, length)?;
    TypedArray::new(ctx, bytes)
}

pub(crate) fn read_text(
    ctx: Ctx,
    name: String,
    offset: Opt<u64>,
    length: Opt<u64>,
) -> Result<String> {
    String::from_utf8(read_range(&ctx, &name, offset, length)?).map_err(|error| {
        let at = error.utf8_error().valid_up_to();
        let message = format!("byte {at} of what was read is not UTF-8; readBlob gives the bytes");
        Exception::throw_type(&ctx, &message)
    })
}

pub(crate) fn read_file<'js>(ctx: Ctx<'js>, file: Value<'js>) -> Result<TypedArray<'js, u8>> {
    let file = as_file(file)?;
    TypedArray::new(ctx.clone(), ask_host(&ctx, |host| file.read(host))?)
}

pub(crate) fn read_file_text<'js>(ctx: Ctx<'js>, file: Value<'js>) -> Result<String> {
    let file = as_file(file)?;
    ask_host(&ctx, |host| file.read_text(host))
}

fn as_file(file: Value) -> Result<File> {
    let ctx = file.ctx().clone();
    serde_json::from_slice(&json::write(file, "the file")?)
        .map_err(|_| Exception::throw_type(&ctx, "a file is one member of the input's data"))
}

fn read_range(ctx: &Ctx, name: &str, offset: Opt<u64>, length: Opt<u64>) -> Result<Vec<u8>> {
    ask_host(ctx, |host| {
        let (blob, offset): (Blob, _) = (name.parse()?, offset.unwrap_or(0));
        let rest = host.read_blob_at(&blob, 0, &mut [])?.saturating_sub(offset);
        let length = usize::try_from(rest.min(length.unwrap_or(rest)))?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(length)?;
        bytes.resize(length, 0);
        host.read_blob_at(&blob, offset, &mut bytes)?;
        Ok(bytes)
    })
}

fn ask_host<T>(ctx: &Ctx, ask: impl FnOnce(&mut Context) -> taskgrove_sdk::Result<T>) -> Result<T> {
    ask(&mut Context::new(&mut Imports, 0))
        .map_err(|error| Exception::throw_message(ctx, &error.to_string()))
}

/// The contents of an `ArrayBuffer`, or of any view of one.
#[allow(unsafe_code)]
fn bytes_of(data: &Value) -> Option<Vec<u8>> {
    let object = data.as_object()?;
    let offset = object.get::<_, Option<usize>>("byteOffset").ok()?.unwrap_or(0);
    let length = object.get::<_, usize>("byteLength").ok()?;
    let buffer = object.get::<_, Option<Value>>("buffer").ok()?.unwrap_or_else(|| data.clone());
    let buffer = ArrayBuffer::from_value(buffer)?;
    // SAFETY: no script runs before the copy is made, so none can detach or resize the buffer.
    let bytes = unsafe { buffer.as_bytes() }?;
    Some(bytes.get(offset..)?.get(..length)?.to_vec())
}
