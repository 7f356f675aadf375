//! Draws a line chart as inline SVG. The page's style sheet colours it, for light and dark alike.

pub mod page;
mod scale;

use html_escape::encode_text;

pub use self::scale::Scale;

const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 290.0;

/// The edges of the plot, which leave room for the labels.
const LEFT: f64 = 58.0;
const RIGHT: f64 = WIDTH - 16.0;
const TOP: f64 = 12.0;
const BOTTOM: f64 = HEIGHT - 44.0;

/// Labels along the bottom would touch if they were closer.
const LABEL_GAP: f64 = 24.0;

/// How many colours the style sheet has.
pub const COLOURS: usize = 6;

pub struct Chart {
    pub title: &'static str,
    pub caption: String,
    pub x_title: &'static str,
    pub x: Scale,
    pub y: Scale,
    pub lines: Vec<Line>,
}

pub struct Line {
    pub name: String,
    pub pen: Pen,
    pub points: Vec<Point>,
}

#[derive(Clone, Copy)]
pub enum Pen {
    /// Measurements, in the colour of this number.
    Data(usize),
    /// Measurements with no line between them, in the colour of this number.
    Dots(usize),
    /// What the measurements are compared with.
    Guide,
    /// A model of the measurements.
    Fit,
}

pub struct Point {
    pub x: f64,
    pub y: f64,
    /// The ends of its error bar.
    pub range: Option<(f64, f64)>,
    /// Shown under the pointer.
    pub tip: String,
}

impl Chart {
    pub fn render(&self) -> String {
        let (title, caption) = (self.title, encode_text(&self.caption));
        let lines: String = self.lines.iter().map(|line| self.line(line)).collect();
        let legend: String = self.lines.iter().map(legend_entry).collect();
        let (y_axis, x_axis) = (self.y_axis(), self.x_axis());
        format!(
            r#"<figure class="card"><figcaption><h2>{title}</h2><p>{caption}</p></figcaption>
<svg viewBox="0 0 {WIDTH} {HEIGHT}" role="img" aria-label="{title}">
{y_axis}
{x_axis}
{lines}</svg>
<ul class="legend">{legend}</ul></figure>
"#
        )
    }

    fn y_axis(&self) -> String {
        let mark = |(value, label): &(f64, String)| {
            let (x, y) = (LEFT - 8.0, self.y_of(*value));
            format!(
                r#"<path class="rule" d="M{LEFT} {y:.1}H{RIGHT}"/><text class="y" x="{x}" y="{y:.1}">{label}</text>"#
            )
        };
        self.y.ticks.iter().map(mark).collect()
    }

    fn x_axis(&self) -> String {
        let text =
            |x: f64, y: f64, text: &str| format!(r#"<text x="{x:.1}" y="{y}">{text}</text>"#);
        let mut marks: Vec<_> =
            self.x.ticks.iter().map(|(x, text)| (self.x_of(*x), text)).collect();
        marks.dedup_by(|next, kept| next.0 - kept.0 < LABEL_GAP);
        let labels: String =
            marks.iter().map(|(x, label)| text(*x, BOTTOM + 19.0, label)).collect();
        labels + &text(LEFT.midpoint(RIGHT), HEIGHT - 6.0, self.x_title)
    }

    fn line(&self, line: &Line) -> String {
        let corner =
            |point: &Point| format!("{:.1},{:.1} ", self.x_of(point.x), self.y_of(point.y));
        let is_joined = !matches!(line.pen, Pen::Dots(_));
        let corners: String = line.points.iter().filter(|_| is_joined).map(corner).collect();
        let has_dots = matches!(line.pen, Pen::Data(_) | Pen::Dots(_)) || line.points.len() == 1;
        let dots: String = line.points.iter().filter(|_| has_dots).map(|p| self.dot(p)).collect();
        format!("<g class=\"{}\"><polyline points=\"{corners}\"/>{dots}</g>\n", line.pen.class())
    }

    fn dot(&self, point: &Point) -> String {
        let (x, y, tip) = (self.x_of(point.x), self.y_of(point.y), encode_text(&point.tip));
        let bar = point.range.map_or(String::new(), |(low, high)| {
            format!(r#"<path d="M{x:.1} {:.1}V{:.1}"/>"#, self.y_of(low), self.y_of(high))
        });
        format!(r#"{bar}<circle cx="{x:.1}" cy="{y:.1}" r="3"><title>{tip}</title></circle>"#)
    }

    fn x_of(&self, value: f64) -> f64 {
        LEFT + self.x.place(value) * (RIGHT - LEFT)
    }

    fn y_of(&self, value: f64) -> f64 {
        BOTTOM - self.y.place(value) * (BOTTOM - TOP)
    }
}

impl Pen {
    fn class(self) -> String {
        match self {
            Self::Data(colour) | Self::Dots(colour) => format!("pen-{}", colour % COLOURS),
            Self::Guide => "guide".to_owned(),
            Self::Fit => "fit".to_owned(),
        }
    }
}

fn legend_entry(line: &Line) -> String {
    format!(r#"<li class="{}">{}</li>"#, line.pen.class(), encode_text(&line.name))
}
