//! Lays the screen out. It uses the terminal's own colours, so it suits light and dark alike.

use std::time::Duration;

use ratatui::Frame;
use ratatui::layout::Constraint::{self, Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, Borders, Padding, Paragraph, Row, Table, Wrap};
use taskgrove_jobs::{describe, integration};
use taskgrove_machine::text;
use taskgrove_protocol::TimeAccount;
use taskgrove_protocol::api::{
    Absent, Exclusion, JobDetails, JobSummary, PeerStatus, Phase, Role, Status,
};

use super::{Model, Screen};

const SHOWN_JOBS: usize = 3;
/// Enough for a link, and for its QR code.
const CODE_COLUMNS: u16 = 52;
/// A screen that is at least this wide and high shows the code beside the rest.
const ROOMY_COLUMNS: u16 = 2 * CODE_COLUMNS + 20;
const ROOMY_LINES: u16 = 24;
const BAR_CELLS: usize = 24;
/// A shorter job has no speed-up shown, since that would measure only the cost of starting it.
const SHORTEST_SPEEDUP: Duration = Duration::from_millis(100);

pub(super) fn draw(frame: &mut Frame<'_>, screen: &Screen, model: &Model, log: &[String]) {
    // While no master is heard, what the last one said is not to be believed.
    let has_master =
        model.local_status.as_ref().is_some_and(|local_status| local_status.master.is_some());
    let status = model.status.as_ref().filter(|_| has_master);
    let link = status.and_then(|status| Some(status.link.as_ref()?.to_string()));
    let strangers =
        status.and_then(|status| describe::strangers(status.strangers().count() as u64));
    if let Some(link) = link.as_ref().filter(|_| model.is_code_large) {
        let admit = strangers.map(|strangers| format!("{strangers}: a admits all, and "));
        let hint = admit.unwrap_or_default() + "l goes back";
        return frame.render_widget(qr_panel(link, hint), frame.area());
    }
    let mut area = frame.area();
    let is_roomy = area.width >= ROOMY_COLUMNS && area.height >= ROOMY_LINES;
    if let Some(link) = link.as_ref().filter(|_| is_roomy) {
        let [rest, side] = Layout::horizontal([Fill(1), Length(CODE_COLUMNS)]).areas(area);
        frame.render_widget(qr_panel(link, String::new()), side);
        area = rest;
    }
    let [area, strangers_area, keys] =
        Layout::vertical([Fill(1), Length(strangers.is_some().into()), Length(1)]).areas(area);
    let absent = status.map(|s| &s.absent).or(model.local_status.as_ref().map(|o| &o.absent));
    let absent: Vec<_> = absent.into_iter().flatten().map(absent_line).collect();
    let jobs = status.map(job_lines).unwrap_or_default();
    let peers = status.map_or(0, |status| status.peers.len());

    let heights = heights(area, jobs.len(), absent.len(), peers);
    let [top, peers_area, absent_area, jobs_area, integral_area, log_area, link_area] =
        Layout::vertical(heights).areas(area);

    frame.render_widget(headline(screen, model, status), top);
    if let Some(status) = status {
        frame.render_widget(peer_table(screen, status, peers_area), peers_area);
    }
    let title = format!("Absent: {}", absent.len());
    frame.render_widget(Paragraph::new(absent).block(section(title)), absent_area);
    frame.render_widget(Paragraph::new(jobs).block(section("Jobs")), jobs_area);
    frame.render_widget(integral(screen), integral_area);
    frame.render_widget(log_tail(log, log_area), log_area);
    let join = link.map(|link| Line::from(vec![" Volunteers join at ".dim(), link.into()]));
    frame.render_widget(join.unwrap_or_default(), link_area);
    frame.render_widget(strangers.map(admission_line).unwrap_or_default(), strangers_area);
    frame.render_widget(key_line(keys.width), keys);
}

/// The sections' heights, from the top. On a small screen the jobs come first, and the log gets the rest.
fn heights(area: Rect, jobs: usize, absent: usize, peers: usize) -> [Constraint; 7] {
    // The headline and the link have a line each.
    let all = usize::from(area.height).saturating_sub(2);
    let mut spare = all;
    let mut section = |lines: usize, most: usize| {
        let height = if lines == 0 { 0 } else { (lines + 1).min(most).min(spare) };
        spare -= height;
        Length(height as u16)
    };
    let jobs = section(jobs, all / 2);
    let absent = section(absent, all / 4);
    let peers = section(peers + usize::from(peers > 0), all.saturating_sub(4));
    let integral = section(2, 3);
    [Length(1), peers, absent, jobs, integral, Fill(1), Length(1)]
}

/// A scanner needs the code's own black and white, whatever the terminal's colours are.
fn qr_panel(link: &str, hint: String) -> Paragraph<'static> {
    let code = text::qr_code(link).into_iter().map(|row| Line::from(row.white().on_black()));
    let words = [Line::from(link.to_owned()).bold(), Line::from(hint).dim()];
    Paragraph::new(code.chain(words).collect::<Vec<_>>()).centered()
}

fn section(title: impl Into<String>) -> Block<'static> {
    let title = Line::from(vec!["─ ".dim(), title.into().bold().not_dim(), " ".into()]);
    let block = Block::new().borders(Borders::TOP).border_style(Style::new().dim());
    block.title(title).padding(Padding::horizontal(1))
}

fn headline(screen: &Screen, model: &Model, status: Option<&Status>) -> Line<'static> {
    let mut line = Line::from(vec![" Taskgrove ".bold(), format!(" {} ", screen.name).into()]);
    let Some(local_status) = &model.local_status else { return line };
    line += match local_status.role {
        None => " looking for a master ".yellow().reversed(),
        Some(Role::Master) => " master ".green().reversed(),
        Some(role) => format!(" {} ", describe::role(role)).reversed(),
    };
    line += Span::from(format!("  term {}", local_status.term));
    if let Some(status) = status.filter(|_| local_status.role != Some(Role::Master)) {
        line += Span::from(format!(", led by {}", text::line(&status.master)));
    }
    line
}

fn peer_table(screen: &Screen, status: &Status, area: Rect) -> Table<'static> {
    let job = status.running.first().or(status.last.as_ref().map(|job| &job.summary));
    let mut peers: Vec<_> = status.peers.iter().collect();
    peers.sort_by_key(|peer| {
        (peer.role != Role::Master, peer.id != screen.id, peer.role == Role::Offline)
    });
    let online = || peers.iter().filter(|peer| peer.role != Role::Offline);
    let threads = text::count(online().map(|peer| u64::from(peer.threads)).sum(), "thread");
    let mut title = format!("Peers: {} online, {threads}", online().count());
    if let Some(hidden @ 1..) = peers.len().checked_sub(usize::from(area.height).saturating_sub(2))
    {
        title += &format!("; {hidden} not shown");
    }
    let rows = peers.iter().take(area.height.into()).map(|peer| match peer.role {
        Role::Offline => peer_row(peer, job).dim(),
        _ if peer.disk_fault.is_some() => peer_row(peer, job).red(),
        _ if peer.id == screen.id => peer_row(peer, job).bold(),
        _ => peer_row(peer, job),
    });
    let name_width = peers.iter().map(|peer| peer.name.chars().count()).fold(4, usize::max);
    // Columns that do not fit are left out from the right.
    let mut spare = usize::from(area.width);
    let widths = [name_width.min(spare / 3), 9, 5, 15, 10, 7, 6].map(|width| {
        spare = spare.saturating_sub(width + 2);
        (spare > 0).then_some(Length(width as u16))
    });
    let header =
        Row::new(["name", "role", "share", "speed", "other load", "threads", "trust"]).dim();
    let table = Table::new(rows, widths.into_iter().flatten());
    table.column_spacing(2).header(header).block(section(title))
}

/// The share is of the job that runs, or else of the last one.
fn peer_row(peer: &PeerStatus, job: Option<&JobSummary>) -> Row<'static> {
    let share = job.filter(|job| job.tasks() > 0).map(|job| {
        let tasks = job.shares.iter().find(|share| share.peer == peer.id).map_or(0, |s| s.tasks);
        (100.0 * tasks as f64 / job.tasks() as f64).round() as u8
    });
    Row::new([
        text::line(&peer.name),
        describe::standing(peer).to_owned(),
        describe::percent(share),
        describe::speed(peer.tasks_per_second),
        describe::percent(peer.load_percent),
        describe::threads(peer),
        match peer.exclusion {
            Some(Exclusion::Barred) => Exclusion::Barred.to_string(),
            _ => describe::trust(peer.trust),
        },
    ])
}

fn absent_line(absent: &Absent) -> Line<'static> {
    let reason = text::line(&absent.reason.to_string());
    Line::from(vec![format!("{}  ", text::line(&absent.entry)).into(), reason.yellow()])
}

fn job_lines(status: &Status) -> Vec<Line<'static>> {
    let mut lines = Vec::new();
    for job in status.running.iter().take(SHOWN_JOBS) {
        lines.extend([Line::from(text::line(&job.title)), progress_line(job)]);
    }
    if let Some(more @ 1..) = status.running.len().checked_sub(SHOWN_JOBS) {
        lines.push(Line::from(format!("and {more} more")).dim());
    }
    if let Some(job) = &status.last {
        lines.extend([result_line(job), Line::from(text::line(&job.summary.title)).dim()]);
    }
    lines
}

fn progress_line(job: &JobSummary) -> Line<'static> {
    let Phase::Running { fraction, .. } = job.phase else { return Line::default() };
    let full = ((fraction * BAR_CELLS as f64) as usize).min(BAR_CELLS);
    let reason = describe::waiting(job).map(|reason| format!(": {reason}")).unwrap_or_default();
    let words = format!(" {}{reason}", describe::progress(job));
    Line::from(vec!["━".repeat(full).green(), "─".repeat(BAR_CELLS - full).dim(), words.into()])
}

fn result_line(job: &JobDetails) -> Line<'static> {
    let result = match (integration::result(job), &job.output, &job.failure) {
        (Some((_, answer)), ..) => match &answer.reason {
            None => integration::value(&answer).green().bold(),
            Some(reason) => text::line(&format!("not converged: {reason}")).yellow(),
        },
        _ if job.summary.failed_rows > 0 => "failed".red(),
        (_, Some(output), _) => text::payload(output, 60).green(),
        (.., Some((failure, _))) => format!("failed: {}", text::line(&failure.message)).red(),
        (None, None, None) => "cancelled".yellow(),
    };
    let speedup = speedup(job).map(|speedup| format!(", {speedup:.1}× as fast as one thread"));
    let effort = format!("  {}{}", describe::progress(&job.summary), speedup.unwrap_or_default());
    let doubt = if job.summary.unconfirmed > 0 { " unconfirmed" } else { "" };
    Line::from(vec!["Last result: ".into(), result, doubt.yellow(), effort.dim()])
}

/// The time that the job's tasks took together, over the time that the job did.
fn speedup(job: &JobDetails) -> Option<f64> {
    let elapsed = job.summary.elapsed.filter(|&elapsed| elapsed >= SHORTEST_SPEEDUP)?;
    let time: TimeAccount = job.accounts.iter().map(|&(_, account)| account).sum();
    // Attempts that were made again gained nothing, and those of earlier masters are not known.
    let each = time.computing.div_f64(time.attempts.max(1) as f64);
    (time.attempts >= job.summary.tasks() && job.summary.phase == Phase::Done)
        .then(|| each.div_duration_f64(elapsed) * job.summary.tasks() as f64)
}

fn integral(screen: &Screen) -> Paragraph<'static> {
    let title = format!("Integral: {}", screen.integral.method());
    Paragraph::new(screen.integral.describe()).wrap(Wrap { trim: true }).block(section(title))
}

fn log_tail(log: &[String], area: Rect) -> Paragraph<'_> {
    let tail = &log[log.len().saturating_sub(usize::from(area.height).saturating_sub(1))..];
    let lines = tail.iter().map(|line| match line.contains(" INFO ") {
        true => Line::from(line.as_str()).dim(),
        false => Line::from(line.as_str()).yellow(),
    });
    Paragraph::new(lines.collect::<Vec<_>>()).block(section("Log"))
}

fn admission_line(strangers: String) -> Line<'static> {
    Line::from(vec![" a ".reversed(), format!(" admit all: {strangers}").yellow()])
}

fn key_line(width: u16) -> Line<'static> {
    let actions = match width {
        ..76 => ["master", "start", "link", "quit"],
        _ => ["take over as master", "start the integral", "QR code", "quit"],
    };
    let spans = |(key, action)| [format!(" {key} ").reversed(), format!(" {action}  ").into()];
    "mslq".chars().zip(actions).flat_map(spans).collect()
}
