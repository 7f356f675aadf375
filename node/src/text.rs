//! Puts values into words, for the command line and the screen alike.

use std::time::Duration;

use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};
use taskgrove_protocol::Payload;
use taskgrove_protocol::api::{JobSummary, PeerStatus, Phase, Role};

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

/// A moment, in this machine's time zone.
pub fn local_time(ms_since_1970: u64) -> String {
    let zone = jiff::tz::TimeZone::system();
    crate::view::timestamp(ms_since_1970).to_zoned(zone).strftime("%F %T").to_string()
}

/// A peer's speed, if it has been measured.
pub fn speed(tasks_per_second: Option<f64>) -> String {
    match tasks_per_second {
        None => "-".to_owned(),
        Some(speed @ ..0.1) => format!("{:.1} tasks/h", speed * 3600.0),
        Some(speed @ ..100.0) => format!("{speed:.1} tasks/s"),
        Some(speed) => format!("{speed:.0} tasks/s"),
    }
}

pub fn threads(peer: &PeerStatus) -> String {
    if peer.is_paused { "paused".to_owned() } else { peer.threads.to_string() }
}

/// A percentage, if it is known.
pub fn percent(percent: Option<u8>) -> String {
    percent.map_or("-".to_owned(), |percent| format!("{percent}%"))
}

/// A rating. It is rounded down, so that only a spotless record shows as 1.
pub fn trust(trust: f64) -> String {
    format!("{:.2}", (trust * 100.0 + 1e-9).floor() / 100.0)
}

/// The warning on a result that may be wrong.
pub fn doubt(job: &JobSummary) -> Option<String> {
    let (first, id) = (line(job.discredited.first()?), job.id);
    let whom = match job.discredited.len() as u64 - 1 {
        0 => format!("{first}, who has"),
        more => format!("{first} and {more} more, who have"),
    };
    Some(format!(
        "this result rests on the word of {whom} since been barred; `taskgrove job retry {id}` computes it again"
    ))
}

/// The warning on a result that no believed peer has borne out in full.
pub fn unconfirmed(job: &JobSummary) -> Option<String> {
    let tasks = count(job.tasks(), "task");
    (job.unconfirmed > 0)
        .then(|| format!("unconfirmed: only strangers computed {} of {tasks}", job.unconfirmed))
}

/// How many strangers wait, if any do.
pub fn strangers(strangers: u64) -> Option<String> {
    let verb = if strangers == 1 { "waits" } else { "wait" };
    (strangers > 0).then(|| format!("{} {verb} to be admitted", count(strangers, "stranger")))
}

/// How many strangers wait, if any do, and the commands that admit them.
pub fn how_to_admit(count: u64) -> Option<String> {
    let advice = "admit those you know with `taskgrove trust admit PEER` or `--all`";
    Some(format!("{}; {advice}", strangers(count)?))
}

pub fn role(role: Role) -> &'static str {
    match role {
        Role::Master => "master",
        Role::Standby => "standby",
        Role::Worker => "worker",
        Role::Volunteer => "volunteer",
        Role::Offline => "offline",
    }
}

/// A peer's role, in a table that is to show strangers as such.
pub fn standing(peer: &PeerStatus) -> &'static str {
    if peer.is_stranger { "stranger" } else { role(peer.role) }
}

pub fn kind(is_volunteer: bool) -> &'static str {
    if is_volunteer { "volunteer" } else { "node" }
}

/// The lines of a QR code, light on dark, with its quiet zone.
pub fn qr_code(text: &str) -> Vec<String> {
    let code = QrCode::with_error_correction_level(text, EcLevel::L)
        .map(|code| code.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build());
    code.unwrap_or_default().lines().map(str::to_owned).collect()
}

/// A sweep with a failed row has failed, though it has a result.
pub fn state(job: &JobSummary) -> &'static str {
    match job.phase {
        Phase::Done if job.failed_rows > 0 => "failed",
        Phase::Running { .. } => "running",
        Phase::Failed => "failed",
        Phase::Cancelled => "cancelled",
        Phase::Done => "done",
    }
}

/// How far a job has come, and how long it has left.
pub fn progress(job: &JobSummary) -> String {
    let tasks = match job.failed_rows {
        0 => count(job.tasks(), "task"),
        failed => format!("{} ({failed} failed)", count(job.tasks(), "task")),
    };
    let Phase::Running { fraction, waiting } = &job.phase else {
        return job.elapsed.map_or(tasks.clone(), |took| format!("{tasks} in {}", duration(took)));
    };
    let done = format!("{:.0}%, {tasks}", (fraction * 100.0).floor());
    match (waiting, job.time_left()) {
        (Some(_), _) => format!("{done}, waiting"),
        (None, Some(left)) => format!("{done}, {} left", duration(left)),
        (None, None) => done,
    }
}

/// Why none of a job's tasks is being computed.
pub fn waiting(job: &JobSummary) -> Option<String> {
    let Phase::Running { waiting, .. } = &job.phase else { return None };
    waiting.as_ref().map(ToString::to_string)
}

/// Who computed how many of a job's tasks.
pub fn shares(job: &JobSummary) -> String {
    const SHOWN: usize = 12;
    let mut shares: Vec<_> = job.shares.iter().collect();
    if shares.len() > SHOWN {
        shares.sort_by_key(|share| std::cmp::Reverse(share.tasks));
    }
    let named =
        shares.iter().take(SHOWN).map(|share| format!("{} {}", line(&share.name), share.tasks));
    let more = shares.get(SHOWN).map(|_| format!("and {} more", shares.len() - SHOWN));
    named.chain(more).collect::<Vec<_>>().join(", ")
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
