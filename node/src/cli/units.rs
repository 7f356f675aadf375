//! Parsers of the times and percentages that flags take.

use std::time::Duration;

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.filter(|seconds| !seconds.is_zero()).ok_or("expected a positive number of seconds")
}

/// A bare number is of seconds, as for every other flag.
pub fn time(text: &str) -> Result<Duration, &'static str> {
    // 17:00:00 would be read as 17 hours.
    let text = Some(text).filter(|text| !text.contains(':')).unwrap_or_default();
    let with_unit = || text.parse::<jiff::SignedDuration>().ok()?.try_into().ok();
    let time = seconds(text).ok().or_else(with_unit);
    time.ok_or("expected a time from now, such as 90s, 20m or 1h30m")
}

pub fn percent(text: &str) -> Result<u8, &'static str> {
    let percent = text.trim_end_matches('%').parse().ok();
    percent
        .filter(|percent| (1..=100).contains(percent))
        .ok_or("expected a whole number from 1 to 100")
}

/// A size in bytes. A bare number is in MiB.
pub fn size(text: &str) -> Result<u64, &'static str> {
    let text = text.to_lowercase().replace(' ', "");
    let mib = text.parse().ok().or_else(|| taskgrove_protocol::mebibytes(&text));
    let bytes = mib.and_then(|mib: u64| mib.checked_mul(1 << 20)).filter(|&bytes| bytes > 0);
    bytes.ok_or("expected a size, such as 512M or 1.5G")
}
