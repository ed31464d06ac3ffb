//! How much of each subscription's windows is used.

use jiff::Timestamp;
use ratatui::{
    style::{Color, Stylize},
    text::{Line, Span},
};
use tommy_proto::{ops::quota::Quota, text};

use crate::{commands::watch::wording::clock, tui};

const BAR_CELLS: usize = 5;
/// From here a window is nearly used up.
const HIGH_PERCENT: f64 = 80.0;

/// As many windows to a line as fit.
pub(super) fn lines(windows: &[Quota], width: usize) -> Vec<Line<'static>> {
    let mut lines = Vec::<Line>::new();
    for window in windows.iter().map(window) {
        match lines.last_mut() {
            Some(line) if line.width() + 3 + window.width() <= width => {
                line.spans.extend(["   ".into()].into_iter().chain(window.spans))
            }
            _ => lines.push(window),
        }
    }
    lines
}

fn window(quota: &Quota) -> Line<'static> {
    let name = Span::from(tui::cut(&format!("{} {}", quota.harness, quota.window), 30) + " ");
    if quota.has_reset || quota.resets_at.is_some_and(|reset| reset <= Timestamp::now()) {
        return Line::from_iter([name, "has reset".dim()]);
    }
    let filled = (quota.used_percent / 100.0 * BAR_CELLS as f64).round() as usize;
    let bar: String = (0..BAR_CELLS).map(|cell| if cell < filled { '■' } else { '□' }).collect();
    let colour = match quota.used_percent {
        100.0.. => Color::Red,
        HIGH_PERCENT.. => Color::Yellow,
        _ => Color::Green,
    };
    let mut line = Line::from_iter([name, format!("{bar} {:.0}%", quota.used_percent).fg(colour)]);
    line.spans.extend(quota.resets_at.map(|reset| format!(" resets {}", clock(reset)).dim()));
    match quota.runs_out_at {
        _ if quota.stale => line.push_span(format!(" ({} old)", text::age(quota.observed_at)).yellow()),
        Some(end) => line.push_span(format!(" runs out {}", clock(end)).yellow().bold()),
        None => {}
    }
    line
}
