//! Draws an integral as SVG: the function, its signed area, and who computed each subrange.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result};
use html_escape::encode_text;
use taskgrove_integral::{Formula, Problem};
use taskgrove_machine::text;

use super::SubrangeListing;

const WIDTH: f64 = 860.0;
const LEFT: f64 = 80.0;
const COLUMNS: u32 = 750;
const TOP: f64 = 64.0;
const HEIGHT: f64 = 340.0;
/// Where the strip of subranges starts.
const STRIP: f64 = TOP + HEIGHT + 30.0;

/// The points that are looked at for each column of pixels.
const LOOKS: u32 = 32;

/// Okabe and Ito's colours, which most colour-blind eyes tell apart. Further peers share the last.
const COLOURS: [&str; 8] =
    ["#009e73", "#e69f00", "#cc79a7", "#0072b2", "#f0e442", "#d55e00", "#56b4e9", "#777777"];
const OTHERS: usize = COLOURS.len() - 1;

/// A stretch of values, laid along a stretch of pixels.
struct Axis {
    values: [f64; 2],
    pixels: [f64; 2],
}

/// A peer's colour, as `#rrggbb`, by its name.
pub type Palette = BTreeMap<String, String>;

/// A peer that the `palette` lacks is coloured by how many tasks it has.
pub fn draw(listing: &SubrangeListing, palette: &Palette) -> Result<String> {
    let formula: Formula = super::formula(&listing.problem).context("no formula")?.parse()?;
    let [from, to] = match &listing.problem {
        Problem::Fixed(integral) => [integral.from, integral.to],
        Problem::Adaptive(integral) => integral.check()?,
        _ => anyhow::bail!("only an integral over one variable can be plotted"),
    };
    let x =
        Axis::new(window(&formula, from.min(to), from.max(to)), [LEFT, LEFT + f64::from(COLUMNS)]);
    let columns: Vec<_> = (0..COLUMNS).map(|column| extremes(&formula, &x, column)).collect();
    let y = Axis::new(heights(&columns), [TOP + HEIGHT, TOP]);

    let mut body = String::new();
    heading(&mut body, listing)?;
    grid(&mut body, &x, &y)?;
    curve(&mut body, &columns, &y, to < from)?;
    let height = peers(&mut body, listing, &x, palette)?;
    let title = super::describe(&listing.problem);
    Ok(format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12" fill="#222">
<title>Integral of {}</title>
<rect width="100%" height="100%" fill="#fff"/>
{body}</svg>
"##,
        encode_text(&title)
    ))
}

/// An infinite range is shown as far as the function reaches a hundredth of its height.
fn window(formula: &Formula, low: f64, high: f64) -> [f64; 2] {
    let start = [low, high, 0.0].into_iter().find(|bound| bound.is_finite()).unwrap_or(0.0);
    let edge = |bound: f64| {
        // From 2^-4 to 2^64 away, with 256 points to each doubling.
        let point = |step: i32| start + (f64::from(step) / 256.0).exp2().copysign(bound);
        let looks = (-4 * 256..64 * 256).map(point).map(|x| (x, formula.at(x).abs()));
        let looks: Vec<_> = looks.filter(|(_, size)| size.is_finite()).collect();
        let top = looks.iter().map(|&(_, size)| size).fold(0.0, f64::max);
        let last = looks.iter().rfind(|&&(_, size)| size > top / 100.0);
        last.map_or(point(0), |(x, _)| start + 1.2 * (x - start))
    };
    [low, high].map(|bound| if bound.is_finite() { bound } else { edge(bound) })
}

/// The least and the greatest finite value in a column, in the order in which they come.
fn extremes(formula: &Formula, x: &Axis, column: u32) -> Option<[f64; 2]> {
    let part = |look| (f64::from(column * LOOKS + look) + 0.5) / f64::from(COLUMNS * LOOKS);
    let looks = (0..LOOKS).map(|look| formula.at(x.values[0] + part(look) * x.span()));
    let values: Vec<_> = looks.filter(|value| value.is_finite()).collect();
    let least = values.iter().copied().reduce(f64::min)?;
    let greatest = values.iter().copied().reduce(f64::max)?;
    Some(if values.first() <= values.last() { [least, greatest] } else { [greatest, least] })
}

/// What the vertical axis covers. A pole is cut off, so that the rest can be seen.
fn heights(columns: &[Option<[f64; 2]>]) -> [f64; 2] {
    let values = || columns.iter().flatten().flatten().copied();
    let mut sizes: Vec<_> = values().map(f64::abs).collect();
    sizes.sort_by(f64::total_cmp);
    let [usual, top] = [0.95, 1.0].map(|part| {
        sizes.get((part * sizes.len().saturating_sub(1) as f64) as usize).copied().unwrap_or(0.0)
    });
    // There is a pole if the top dwarfs the usual size, unless that is next to nothing, as around a peak.
    let most = if (top * 1e-6..top / 12.0).contains(&usual) { 4.0 * usual } else { top };
    [values().fold(0.0, f64::min).max(-most) * 1.05, values().fold(0.0, f64::max).min(most) * 1.05]
}

fn heading(svg: &mut String, listing: &SubrangeListing) -> std::fmt::Result {
    let SubrangeListing { problem, answer, .. } = listing;
    let mut result = match super::value(answer) {
        value if value.is_empty() => "No value".to_owned(),
        value => format!("= {value}"),
    };
    if answer.error.is_some() {
        write!(result, " ± {}", super::error(answer))?;
    }
    write!(result, " ({})", answer.reason.clone().unwrap_or_else(|| super::method(problem)))?;
    let title = text::excerpt(&super::describe(problem), 90);
    writeln!(svg, r#"<text x="{LEFT}" y="26" font-size="15">∫ {}</text>"#, encode_text(&title))?;
    writeln!(svg, r#"<text x="{LEFT}" y="47" font-size="13">{}</text>"#, encode_text(&result))
}

fn grid(svg: &mut String, x: &Axis, y: &Axis) -> std::fmt::Result {
    for (at, label) in x.ticks() {
        writeln!(svg, r##"<path d="M{at:.1} {TOP}v{HEIGHT}" stroke="#e4e4e4"/>"##)?;
        let below = TOP + HEIGHT + 18.0;
        writeln!(svg, r#"<text x="{at:.1}" y="{below}" text-anchor="middle">{label}</text>"#)?;
    }
    for (at, label) in y.ticks() {
        writeln!(svg, r##"<path d="M{LEFT} {at:.1}h{COLUMNS}" stroke="#e4e4e4"/>"##)?;
        let beside = LEFT - 8.0;
        writeln!(svg, r#"<text x="{beside}" y="{at:.1}" dy="4" text-anchor="end">{label}</text>"#)?;
    }
    Ok(())
}

/// Area that adds to the integral is blue, and area that takes from it is red.
fn curve(
    svg: &mut String,
    columns: &[Option<[f64; 2]>],
    y: &Axis,
    is_reversed: bool,
) -> std::fmt::Result {
    let (zero, mut line) = (y.place(0.0), String::new());
    let mut areas = [(); 2].map(|()| format!("M{LEFT} {zero:.1}"));
    for (column, extremes) in (0..).zip(columns) {
        let (at, [first, last]) = (LEFT + f64::from(column), extremes.unwrap_or_default());
        for (area, edge) in
            areas.iter_mut().zip([first.max(last).max(0.0), first.min(last).min(0.0)])
        {
            write!(area, "V{:.1}h1", y.place(edge))?;
        }
        let is_joined = column > 0 && columns[column as usize - 1].is_some();
        if extremes.is_some() {
            let (step, first, last) =
                (if is_joined { 'L' } else { 'M' }, y.place(first), y.place(last));
            write!(line, "{step}{at} {first:.1}l1 {:.1}", last - first)?;
        }
    }
    let fills = if is_reversed { ["#f4b6ad", "#a9cdee"] } else { ["#a9cdee", "#f4b6ad"] };
    for (area, fill) in areas.iter().zip(fills) {
        writeln!(svg, r#"<path d="{area}V{zero:.1}z" fill="{fill}"/>"#)?;
    }
    writeln!(svg, r##"<path d="M{LEFT} {zero:.1}h{COLUMNS}" stroke="#666"/>"##)?;
    writeln!(svg, r##"<path d="{line}" fill="none" stroke="#222" stroke-linejoin="round"/>"##)
}

/// Draws the strip of subranges and its key, and returns the height of the whole picture.
fn peers(svg: &mut String, listing: &SubrangeListing, x: &Axis, palette: &Palette) -> Result<f64> {
    let mut counts = BTreeMap::<&str, u64>::new();
    listing.subranges.iter().for_each(|(_, peer)| *counts.entry(peer).or_default() += 1);
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
    counts.truncate(COLOURS.len());
    let colour_of = |peer: &str| match counts.iter().position(|(name, _)| *name == peer) {
        Some(place @ ..OTHERS) => palette.get(peer).map_or(COLOURS[place], String::as_str),
        _ => COLOURS[OTHERS],
    };

    let mut drawn = None;
    for (subrange, peer) in &listing.subranges {
        let [a, b] = [subrange.from, subrange.to].map(|bound| x.place(bound));
        // Of the subranges that fall on the same pixels, only the first is drawn.
        let pixels = Some((a as u32, b as u32));
        if pixels == drawn {
            continue;
        }
        drawn = pixels;
        let colour = colour_of(peer);
        // Wide ones are parted by a gap.
        let (left, width) = (a.min(b), (a - b).abs());
        let width = if width > 3.0 { width - 0.7 } else { width.max(1.0) };
        writeln!(
            svg,
            r#"<rect x="{left:.1}" y="{STRIP}" width="{width:.1}" height="18" fill="{colour}"/>"#
        )?;
    }
    let (left, top) = (LEFT - 8.0, STRIP + 13.0);
    writeln!(svg, r#"<text x="{left}" y="{top}" text-anchor="end">tasks</text>"#)?;
    key(svg, &counts, colour_of)
}

/// Names each colour's peer, with its number of tasks, and returns where that ends.
fn key<'a>(
    svg: &mut String,
    counts: &[(&str, u64)],
    colour_of: impl Fn(&str) -> &'a str,
) -> Result<f64> {
    let mut bottom = STRIP;
    for (place, (peer, count)) in counts.iter().enumerate() {
        let label = match place == OTHERS {
            true => "others".to_owned(),
            false => format!("{}: {count}", text::excerpt(peer, 20)),
        };
        let left = LEFT + (place % 4) as f64 * f64::from(COLUMNS) / 4.0;
        bottom = STRIP + 42.0 + (place / 4) as f64 * 20.0;
        let (top, colour) = (bottom - 10.0, colour_of(peer));
        writeln!(svg, r#"<rect x="{left}" y="{top}" width="12" height="12" fill="{colour}"/>"#)?;
        writeln!(svg, r#"<text x="{left}" y="{bottom}" dx="18">{}</text>"#, encode_text(&label))?;
    }
    Ok(bottom + 18.0)
}

impl Axis {
    fn new([low, high]: [f64; 2], pixels: [f64; 2]) -> Self {
        let room = if high - low > 1e-300 { 0.0 } else { low.abs().max(1.0) };
        Self { values: [low - room, high + room], pixels }
    }

    fn span(&self) -> f64 {
        self.values[1] - self.values[0]
    }

    /// What lies off the axis is put at its end.
    fn place(&self, value: f64) -> f64 {
        let part = ((value - self.values[0]) / self.span()).clamp(0.0, 1.0);
        self.pixels[0] + part * (self.pixels[1] - self.pixels[0])
    }

    /// Three to eight round numbers, with their pixels.
    fn ticks(&self) -> impl Iterator<Item = (f64, String)> {
        let power = 10f64.powf((self.span() / 7.0).log10().floor());
        let mut steps = [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power);
        let step = steps.find(|step| self.span() / step <= 7.0).unwrap_or(10.0 * power);
        let first = (self.values[0] / step).ceil();
        // Adding zero turns -0 into 0.
        let ticks = (0..8).map(move |tick| (first + f64::from(tick)) * step + 0.0);
        ticks
            .filter(|&tick| tick <= self.values[1])
            .map(|tick| (self.place(tick), text::number(super::digits::rounded(tick, 13))))
    }
}
