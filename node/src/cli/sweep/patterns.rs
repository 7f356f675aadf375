//! The patterns of `--collect`, in which `{column}` stands for a row's value.

use anyhow::{Context, Result, ensure};
use glob::Pattern;
use taskgrove_jobs::sweep::CommandTemplate;
use taskgrove_machine::files;

/// A pattern as nodes take it, unless it could never match.
pub(super) fn checked(text: &str) -> Result<String> {
    let parts: Vec<_> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let pattern = parts.join("/");
    ensure!(
        !text.starts_with('/') && files::stays_inside(&pattern),
        "only what is inside a run's folder can be collected; '*' is all of it"
    );
    Ok(Pattern::new(&pattern)?.to_string())
}

/// One row's patterns. A value stands for itself, even if it holds a `*`.
pub(super) fn fill(template: &CommandTemplate, record: &[(&str, String)]) -> Result<Vec<String>> {
    let record: Vec<_> = record.iter().map(|(name, cell)| (*name, Pattern::escape(cell))).collect();
    let check = |text: String| checked(&text).with_context(|| format!("--collect gives {text:?}"));
    template.fill(&record).into_iter().map(check).collect()
}
