//! Finds the functions that a script exports, and calls them.

use rquickjs::{Object, Value, function::IntoArgs, promise::MaybePromise};

use crate::failure::{Failure, Result};

pub(crate) fn export<'js>(
    exports: &Object<'js>,
    name: &str,
) -> Result<Option<rquickjs::Function<'js>>> {
    let value: Option<Value> = exports.get(name)?;
    let mistake = || Failure::mistake(format!("the export named {name} must be a function"));
    value.map(|value| value.into_function().ok_or_else(mistake)).transpose()
}

/// Calls a function, and waits for it if it is async.
pub(crate) fn call<'js>(
    function: &rquickjs::Function<'js>,
    args: impl IntoArgs<'js>,
) -> Result<Value<'js>> {
    Ok(function.call::<_, MaybePromise>(args)?.finish()?)
}
