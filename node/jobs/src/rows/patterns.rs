//! Tells a pattern of files, such as `data/*.csv`, from a value that has a star for another reason, such as `2*x`.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use glob::{MatchOptions, Pattern};

/// The paths that `find` gives for a value of `--vary`, if that is a pattern.
pub(super) fn matches(
    value: &str,
    find: impl Fn(&str) -> Result<Vec<String>>,
) -> Result<Option<Vec<String>>> {
    let is_path = looks_like_path(value);
    // No formula ends in a star, but `run_*` may be meant for the program.
    let may_be_path = value.len() > 1 && value.ends_with('*')
        || value.contains(['?', '[']) && has_extension(value);
    if value.starts_with(['"', '{']) || !is_path && !may_be_path || value == "**" {
        return Ok(None);
    }
    let paths = find(value)?;
    ensure!(
        !is_path || !paths.is_empty(),
        "no file matches {value}; for that very text, put it in double quotes"
    );
    Ok(Some(paths).filter(|paths| !paths.is_empty()))
}

/// The paths that a `pattern` matches from `folder`. As in a shell, a star matches no hidden file.
pub(crate) fn find(pattern: &str, folder: &Path) -> Result<Vec<String>> {
    let escaped = Path::new(&Pattern::escape(&folder.to_string_lossy())).join(pattern);
    let Ok(found) = glob::glob(&escaped.to_string_lossy()) else { return Ok(Vec::new()) };
    let mut names = Vec::new();
    for path in found {
        let path = path?;
        let name =
            path.strip_prefix(folder).ok().filter(|_| !pattern.starts_with('/')).unwrap_or(&path);
        let name = name.to_str().with_context(|| format!("{name:?} is not UTF-8; rename it"))?;
        // `glob` panics on a name that is not UTF-8 if it is to leave hidden files out itself.
        names.extend(is_match(pattern, name).then(|| name.to_owned()));
    }
    Ok(names)
}

/// Those of `paths` that a `pattern` matches.
pub(super) fn among(pattern: &str, paths: &[String]) -> Vec<String> {
    paths.iter().filter(|path| is_match(pattern, path)).cloned().collect()
}

fn is_match(pattern: &str, path: &str) -> bool {
    let options = MatchOptions {
        require_literal_leading_dot: true,
        require_literal_separator: true,
        ..MatchOptions::new()
    };
    let pattern = Pattern::new(pattern.trim_start_matches("./").trim_end_matches('/'));
    pattern.is_ok_and(|it| it.matches_with(path.trim_start_matches("./"), options))
}

/// True for `*.csv`, `data/*`, `run_*/` and `a*b.txt`, and false for `*`, `x*2.5` and `a*b/c`.
fn looks_like_path(value: &str) -> bool {
    value.contains('*') && (has_extension(value) || value.contains("/*") || value.ends_with('/'))
}

fn has_extension(value: &str) -> bool {
    let is_extension =
        |it: &str| it.starts_with(char::is_alphabetic) && it.chars().all(char::is_alphanumeric);
    value.rsplit_once('.').is_some_and(|(_, it)| is_extension(it))
}
