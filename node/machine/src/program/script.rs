//! The first line of a script, which names its interpreter.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::Path;

/// What is said of a script that a shell or the kernel would misread.
pub const HAS_CRLF: &str =
    "its lines end in CRLF, as on Windows; save it with LF line endings, or run dos2unix on it";

/// How much of a file Linux looks at for its interpreter.
const LINE_BYTES: u64 = 256;

/// A file's first line, without its LF but with any CR.
pub fn first_line(path: &Path) -> Option<String> {
    let mut lines = BufReader::new(File::open(path).ok()?.take(LINE_BYTES)).split(b'\n');
    Some(String::from_utf8_lossy(&lines.next()?.ok()?).into_owned())
}
