//! Puts values into words that are safe to show on a terminal.

use std::io::{self, Write};
use std::time::Duration;

use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use taskgrove_protocol::{CallKind, Path, Payload};

/// `text` as one line that cannot steer a terminal, whoever wrote it.
pub fn line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if can_steer(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// The marks that reverse the direction of text could make one name look like another.
fn can_steer(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// JSON that means the same, and cannot steer a terminal.
pub fn json(json: &str) -> String {
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        match c {
            '\t' | '\r' => safe.push(' '),
            _ if c != '\n' && can_steer(c) => safe.push_str(&format!("\\u{:04x}", u32::from(c))),
            _ => safe.push(c),
        }
    }
    safe
}

/// Like [`line`], but keeps the line breaks and the tabs.
pub fn lines(text: &str) -> String {
    let with_tabs = |text: &str| text.split('\t').map(line).collect::<Vec<_>>().join("\t");
    text.lines().map(with_tabs).collect::<Vec<_>>().join("\n")
}

/// Passes bytes on as text that cannot steer a terminal, but for line breaks, tabs and returns to a line's start.
pub struct Escaping<W> {
    out: W,
    decoder: encoding_rs::Decoder,
}

impl<W> Escaping<W> {
    pub fn new(out: W) -> Self {
        Self { out, decoder: encoding_rs::UTF_8.new_decoder_without_bom_handling() }
    }
}

impl<W: Write> Write for Escaping<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let mut text =
            String::with_capacity(self.decoder.max_utf8_buffer_length(bytes.len()).unwrap_or(0));
        let (_, read, _) = self.decoder.decode_to_string(bytes, &mut text, false);
        for piece in text.split_inclusive(['\n', '\t', '\r']) {
            let plain = piece.trim_end_matches(['\n', '\t', '\r']);
            write!(self.out, "{}{}", line(plain), &piece[plain.len()..])?;
        }
        Ok(read)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

/// Text that a spreadsheet will not take for a formula.
pub fn cell(text: &str) -> String {
    format!("{}{}", if is_formula(text.trim_start()) { "'" } else { "" }, lines(text))
}

/// A sign may begin a formula. It does not in a dash, a list of numbers, or a number and then words,
/// unless those have a bracket, `|` or `!`, without which nothing can be called.
fn is_formula(text: &str) -> bool {
    if !text.starts_with(['+', '-']) {
        return text.starts_with(['=', '@']);
    }
    let is_number = |word: &str| word.parse::<f64>().is_ok();
    let items = text.split(|c: char| c.is_whitespace() || ",;".contains(c));
    let is_list = items.filter(|item| !item.is_empty()).all(is_number);
    let is_quantity = text.split_once(char::is_whitespace).is_some_and(|(first, rest)| {
        is_number(first.trim_end_matches([',', ';', ':', '%']))
            && rest.trim_start().starts_with(|c: char| c.is_alphanumeric() || c == '°')
            && !rest.contains(['(', '|', '!'])
    });
    !is_list && !is_quantity && text.contains(|c: char| !c.is_whitespace() && !"+-".contains(c))
}

/// The start of `text`, as one line of about `width` characters at most.
pub fn excerpt(text: &str, width: usize) -> String {
    match text.char_indices().nth(width) {
        Some((end, _)) => line(&text[..end]) + "…",
        None => line(text),
    }
}

/// The start of an input or output.
pub fn payload(payload: &Payload, width: usize) -> String {
    match payload.pages() {
        [] => excerpt(&String::from_utf8_lossy(&payload.bytes), width),
        [blob] => format!("(large; in blob {blob:.12})"),
        pages => format!("(large; in {} blobs)", pages.len()),
    }
}

/// A call's log, each line after the call's place.
pub fn log_lines(call: CallKind, path: &Path, log: &str) -> impl Iterator<Item = String> {
    log.lines().map(move |text| format!("[{call} {path}] {}", line(text)))
}

/// A size, to the precision that a person cares for.
pub fn bytes(count: u64) -> String {
    indicatif::HumanBytes(count).to_string()
}

/// The shortest text that reads back as the same `f64`.
pub fn number(value: f64) -> String {
    let text = format!("{value:?}");
    text.strip_suffix(".0").unwrap_or(&text).to_owned()
}

/// `1 task`, `2 tasks`.
pub fn count(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// The first few of `names`, and how many more there are.
pub fn some(mut names: impl ExactSizeIterator<Item = impl AsRef<str>>) -> String {
    const SHOWN: usize = 8;
    let mut shown: Vec<_> = names.by_ref().take(SHOWN).map(|name| line(name.as_ref())).collect();
    shown.extend((names.len() > 0).then(|| format!("and {} more", names.len())));
    shown.join(", ")
}

/// A time, to the precision that a person cares for.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0 if time.as_millis() < 1 => format!("{} µs", time.as_micros()),
        0 if time.as_millis() < 10 => format!("{:.1} ms", time.as_secs_f64() * 1e3),
        0 => format!("{} ms", time.as_millis()),
        1..60 => format!("{:.1} s", time.as_secs_f64()),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

pub fn timestamp(ms_since_1970: u64) -> jiff::Timestamp {
    jiff::Timestamp::from_millisecond(ms_since_1970.cast_signed()).unwrap_or_default()
}

/// A moment, in this machine's time zone.
pub fn local_time(ms_since_1970: u64) -> String {
    let zone = jiff::tz::TimeZone::system();
    timestamp(ms_since_1970).to_zoned(zone).strftime("%F %T").to_string()
}

/// The lines of a QR code, light on dark, with its quiet zone.
pub fn qr_code(text: &str) -> Vec<String> {
    let code = QrCode::with_error_correction_level(text, EcLevel::L)
        .map(|code| code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build());
    code.unwrap_or_default().lines().map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_escapes_become_text() {
        assert_eq!(line("π\x1b[2J\u{9b}\n\u{202e}"), r"π\u{1b}[2J\u{9b}\n\u{202e}");
        assert_eq!(lines("a\x07\r\nb"), "a\\u{7}\nb");
    }

    #[test]
    fn only_what_a_spreadsheet_would_run_is_guarded() {
        let plain = "-1.5 2.5|-1 -2\n-3 4|+1e-3,2;3|-0,6|-inf|-3 dB|-1.5 m/s|-|---|a=1";
        plain.split('|').for_each(|text| assert_eq!(cell(text), text));
        for text in ["=1", " @a", "-1+2", "-A1", "+f(1)", "-1 +A1", "-1 f(1)", "-2 cmd|'x'!A0"] {
            assert_eq!(cell(text), format!("'{text}"));
        }
    }

    #[test]
    fn numbers_are_short_and_exact() {
        assert_eq!([2.0, 0.1, 1e300, -1.5e-9].map(number), ["2", "0.1", "1e300", "-1.5e-9"]);
    }
}
