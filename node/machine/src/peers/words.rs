//! Finds the machines in one line of a host file, however its scheduler writes them.

use taskgrove_protocol::limits::NODES;

use super::{FIRST_PORT, Fault};

/// Of a number in a range.
const MOST_DIGITS: usize = 20;

/// The words that name machines, without the comment, settings such as `slots=4`, and counts of cores.
pub(super) fn of_line(line: &str) -> Result<Vec<String>, (String, Fault)> {
    let line = line.split('#').next().unwrap_or_default();
    let line = line.split('=').map(str::trim).collect::<Vec<_>>().join("=");
    let mut fields: Vec<_> = line.split_whitespace().collect();
    // Grid Engine writes the host, its cores, its queue and its processors.
    if matches!(fields[..], [_, count, queue, _] if is_number(count) && queue.contains('@')) {
        fields.truncate(1);
    }
    let (mut words, mut may_be_counted) = (Vec::new(), false);
    for field in fields {
        // LSF and Grid Engine put the number of cores after the host.
        if std::mem::take(&mut may_be_counted) && is_number(field) {
            match field.parse::<u16>() {
                Ok(..FIRST_PORT) => continue,
                _ => return Err((field.to_owned(), Fault::CountOrPort)),
            }
        }
        let is_setting = |word: &&str| word.contains('=') && !word.starts_with("port=");
        let named = split_list(field).filter(|word| !word.is_empty() && !is_setting(word));
        let before = words.len();
        words.extend(named.flat_map(without_counts).map(str::to_owned));
        may_be_counted = words.len() > before && !field.ends_with(is_gap);
    }
    Ok(words)
}

/// Quotes come from spreadsheets, and the invisible ones from joined files and web pages.
fn is_gap(c: char) -> bool {
    ",;\"'\u{feff}\u{200b}\u{1a}".contains(c)
}

fn is_number(word: &str) -> bool {
    !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_digit())
}

/// A comma between brackets belongs to its word.
fn split_list(field: &str) -> impl Iterator<Item = &str> {
    let mut is_in_brackets = false;
    field.split(move |c| {
        is_in_brackets = c == '[' || is_in_brackets && c != ']';
        !is_in_brackets && is_gap(c)
    })
}

/// The hosts of GNU Parallel's `4/n2`, and of LSF's `4*n2` or `4*n2:n3`.
fn without_counts<'a>(word: &'a str) -> Vec<&'a str> {
    let host = |word: &'a str, mark| Some(word.split_once(mark).filter(|it| is_number(it.0))?.1);
    let parts = || word.split(':');
    match host(word, '/') {
        Some(host) => vec![host],
        None if parts().any(|part| host(part, '*').is_some()) && !parts().any(is_number) => {
            parts().map(|part| host(part, '*').unwrap_or(part)).collect()
        }
        None => vec![host(word, '*').unwrap_or(word)],
    }
}

/// The hosts of Slurm's `nodes[006,011-013]`, which may have several such lists. Past [`NODES`], some are left out.
pub(super) fn expand(word: &str) -> Result<Vec<String>, Fault> {
    let (mut hosts, mut rest) = (vec![String::new()], word);
    while let Some((before, after)) = rest.split_once('[')
        && let Some((list, after)) = after.split_once(']')
        // The brackets of an address have no host's name before them, and a colon or a dot within.
        && !list.contains([':', '.'])
    {
        let numbers = numbers(list).ok_or(Fault::Range)?;
        let longer = hosts
            .iter()
            .flat_map(|host| numbers.iter().map(move |it| format!("{host}{before}{it}")));
        (hosts, rest) = (longer.take(NODES + 1).collect(), after);
        if hosts[0].len() > super::HOST_NAME_BYTES {
            return Err(Fault::Unreadable);
        }
    }
    Ok(hosts.into_iter().map(|host| host + rest).collect())
}

/// A range's numbers have as many digits as its first, at least.
fn numbers(list: &str) -> Option<Vec<String>> {
    let mut all = Vec::new();
    for item in list.split(',') {
        let (first, last) = item.split_once('-').unwrap_or((item, item));
        let [from, to] = [first, last]
            .map(|it| it.parse::<u64>().ok().filter(|_| is_number(it) && it.len() <= MOST_DIGITS));
        let (range, width) = (Some(from?..=to?).filter(|range| !range.is_empty())?, first.len());
        let room = NODES + 1 - all.len();
        all.extend(range.take(room).map(|number| format!("{number:0width$}")));
    }
    Some(all)
}
