//! The page that a report is: one HTML file, which needs no script and makes no request.

use html_escape::encode_text;

/// `content` is the HTML of its `main` and its `footer`.
pub fn render(subject: &str, title: &str, content: &str) -> String {
    format!(
        include_str!("page.html"),
        style = include_str!("report.css"),
        subject = subject,
        title = encode_text(title),
        content = content,
    )
}

/// The first of the `rows` holds the headings.
pub fn table(caption: &str, rows: &[Vec<String>]) -> String {
    let row = |(place, cells): (usize, &Vec<String>)| {
        let tag = if place == 0 { "th" } else { "td" };
        format!("<tr>{}</tr>\n", cells.iter().map(|cell| element(tag, cell)).collect::<String>())
    };
    let rows: String = rows.iter().enumerate().map(row).collect();
    let caption = element("caption", caption);
    format!("<div class=\"card\" tabindex=\"0\"><table>{caption}\n{rows}</table></div>\n")
}

pub fn element(tag: &str, text: &str) -> String {
    format!("<{tag}>{}</{tag}>", encode_text(text))
}
