//! What a placeholder does to a value: `{rate:.2f}` formats it as Python would, and `{f.stem}` takes a part of a path.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::table::check_filled;

/// Python's, where a format gives none.
const USUAL_PRECISION: usize = 6;

/// The whole numbers up to this are all floats.
const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

/// A part of a path, by its name in Python's `pathlib`.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PathPart {
    Name,
    Stem,
    Suffix,
    Parent,
}

/// `[[fill]align][+][0][width][.precision][type]`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Format {
    fill: char,
    align: Option<char>,
    shows_plus: bool,
    pads_with_zeros: bool,
    width: u8,
    precision: Option<u8>,
    kind: char,
}

impl PathPart {
    pub fn named(name: &str) -> Option<Self> {
        Some(match name {
            "name" => Self::Name,
            "stem" => Self::Stem,
            "suffix" => Self::Suffix,
            "parent" => Self::Parent,
            _ => return None,
        })
    }

    pub fn of(self, path: &str) -> String {
        let (path, text) = (Path::new(path), |part: &OsStr| part.to_string_lossy().into_owned());
        match self {
            Self::Name => path.file_name().map(text).unwrap_or_default(),
            Self::Stem => path.file_stem().map(text).unwrap_or_default(),
            Self::Suffix => path.extension().map(|it| format!(".{}", text(it))).unwrap_or_default(),
            Self::Parent => path
                .parent()
                .map(Path::as_os_str)
                .filter(|it| !it.is_empty())
                .map_or(".".into(), text),
        }
    }
}

impl Format {
    /// A bare width is no format, since `{n:3}` is as likely a program's own dictionary.
    pub fn read(text: &str) -> Option<Self> {
        let is_align = |c: &char| matches!(c, '<' | '>' | '^');
        let (fill, align, rest) = match (text.chars().next()?, text.chars().nth(1).filter(is_align))
        {
            (fill, Some(align)) => (fill, Some(align), &text[fill.len_utf8() + 1..]),
            (align, None) if is_align(&align) => (' ', Some(align), &text[1..]),
            _ => (' ', None, text),
        };
        let (shows_plus, rest) = rest.strip_prefix('+').map_or((false, rest), |rest| (true, rest));
        let kind = rest.chars().next_back().filter(|c| "dxfeEgGs%".contains(*c));
        let rest = &rest[..rest.len() - usize::from(kind.is_some())];
        let (width, precision) = match rest.split_once('.') {
            Some((width, precision)) => (width, Some(precision.parse().ok()?)),
            None => (rest, None),
        };
        let pads_with_zeros = width.len() > 1 && width.starts_with('0');
        let width = if width.is_empty() { 0 } else { width.parse().ok()? };
        let kind = match (kind, precision) {
            (Some('d' | 'x'), Some(_)) | (None, Some(_)) => return None,
            (Some(kind), _) => kind,
            (None, None) if pads_with_zeros => 'd',
            (None, None) => align.map(|_| 's')?,
        };
        Some(Self { fill, align, shows_plus, pads_with_zeros, width, precision, kind })
    }

    pub fn apply(self, value: &str) -> Result<String> {
        if self.kind == 's' {
            let shown = value.chars().take(self.precision.map_or(usize::MAX, usize::from));
            return Ok(self.pad(&String::from_iter(shown), '<'));
        }
        check_filled(value)?;
        let (is_negative, digits) = self.number(value)?;
        let sign = if is_negative {
            "-"
        } else if self.shows_plus {
            "+"
        } else {
            ""
        };
        let has_zeros = self.pads_with_zeros && self.align.is_none();
        let width = if has_zeros { usize::from(self.width) } else { 0 }.saturating_sub(sign.len());
        Ok(self.pad(&format!("{sign}{digits:0>width$}"), '>'))
    }

    /// Whether the number is negative, and its magnitude.
    fn number(self, value: &str) -> Result<(bool, String)> {
        let number = value.parse::<f64>().ok().filter(|number| number.is_finite());
        let number = number.with_context(|| format!("{value:?} is not a number"))?;
        let (size, precision) = (number.abs(), self.precision.map_or(USUAL_PRECISION, usize::from));
        let digits = match self.kind.to_ascii_lowercase() {
            'f' => format!("{size:.precision$}"),
            '%' => format!("{:.precision$}%", size * 100.0),
            'e' => scientific(size, precision),
            'g' => general(size, precision.max(1)),
            kind => {
                let exact = value.parse::<i128>().ok();
                ensure!(
                    exact.is_some() || size.fract() == 0.0 && size <= EXACT_INTEGERS,
                    "{value} is not a whole number"
                );
                let size = exact.map_or(size as u128, i128::unsigned_abs);
                if kind == 'x' { format!("{size:x}") } else { size.to_string() }
            }
        };
        let digits = if self.kind.is_uppercase() { digits.to_uppercase() } else { digits };
        Ok((number.is_sign_negative(), digits))
    }

    fn pad(self, text: &str, usual_align: char) -> String {
        let room = usize::from(self.width).saturating_sub(text.chars().count());
        let before = match self.align.unwrap_or(usual_align) {
            '<' => 0,
            '^' => room / 2,
            _ => room,
        };
        let fill =
            if self.pads_with_zeros && self.fill == ' ' { '0' } else { self.fill }.to_string();
        format!("{}{text}{}", fill.repeat(before), fill.repeat(room - before))
    }
}

fn mantissa_and_exponent(size: f64, precision: usize) -> (String, i32) {
    let text = format!("{size:.precision$e}");
    let (mantissa, exponent) = text.split_once('e').expect("it is in scientific notation");
    (mantissa.to_owned(), exponent.parse().expect("an exponent is a small whole number"))
}

fn scientific(size: f64, precision: usize) -> String {
    let (mantissa, exponent) = mantissa_and_exponent(size, precision);
    format!("{mantissa}e{exponent:+03}")
}

/// C's `%g`.
fn general(size: f64, digits: usize) -> String {
    let trimmed = |text: String| match text.contains('.') {
        true => text.trim_end_matches('0').trim_end_matches('.').to_owned(),
        false => text,
    };
    match mantissa_and_exponent(size, digits - 1) {
        (_, exponent) if (-4..digits as i32).contains(&exponent) => {
            trimmed(format!("{size:.*}", (digits as i32 - 1 - exponent) as usize))
        }
        (mantissa, exponent) => format!("{}e{exponent:+03}", trimmed(mantissa)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The expected texts are those of Python's `format`.
    #[test]
    fn a_value_is_formatted_as_in_python() {
        for (value, format, text) in [
            ("7", "03d", "007"),
            ("-7", "04", "-007"),
            ("1e3", "+d", "+1000"),
            ("18446744073709551617", "d", "18446744073709551617"),
            ("255", "04x", "00ff"),
            ("0.125", ".2f", "0.12"),
            ("2.675", ".2f", "2.67"),
            ("-1.5", "07.2f", "-001.50"),
            ("3", "8.1f", "     3.0"),
            ("3", "f", "3.000000"),
            ("0.256", ".1%", "25.6%"),
            ("12345.678", ".2e", "1.23e+04"),
            ("0", ".1E", "0.0E+00"),
            ("0.00001234", "g", "1.234e-05"),
            ("0.0001", "g", "0.0001"),
            ("999.96", ".4g", "1000"),
            ("999.96", ".3g", "1e+03"),
            ("ab", "_^5", "_ab__"),
            ("abc", "4.2s", "ab  "),
        ] {
            assert_eq!(
                Format::read(format).unwrap().apply(value).unwrap(),
                text,
                "{value}:{format}"
            );
        }
    }

    #[test]
    fn what_is_no_such_number_is_refused() {
        for (value, complaint) in [
            ("", "is empty"),
            ("NaN", "is NaN"),
            ("0.5", "not a whole number"),
            ("x", "not a number"),
        ] {
            let error = Format::read("03d").unwrap().apply(value).unwrap_err();
            assert!(error.to_string().contains(complaint), "{error}");
        }
    }
}
