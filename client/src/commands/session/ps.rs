use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use tommy_proto::{
    Result,
    ops::{
        board::{ListUnmanaged, Row},
        details::WithDetails,
        session::List,
    },
    text,
};

use crate::{
    attach::terminal,
    cli::Cli,
    commands::watch::{
        overview::Costs,
        wording::{self, Status},
    },
    tui,
};

const WIDEST_TITLE: usize = 48;
const WIDEST_CELL: usize = 100;
const NARROWEST_CUT: usize = 18;
const GAP: &str = "  ";
/// The columns that a narrow terminal goes without, in the order in which they go.
const LEAST_NEEDED: [&str; 6] = ["TIER", "FOLDER", "AGE", "BRANCH", "TICKET", "NOTE"];

/// List the unfinished sessions of all projects
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  tommy ps --all\n  tommy ps --everything")]
pub struct Args {
    /// Include finished sessions
    #[arg(short, long)]
    all: bool,
    /// With --all, show only this many of the newest
    #[arg(long, value_name = "N", default_value_t = 2000)]
    limit: u32,
    /// Add costs, and the Claude Code and Codex sessions that Tommy did not start: those that are live, and those of
    /// the last hour, or with --all of the last week
    #[arg(long)]
    everything: bool,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    let sessions = cli.call(&WithDetails(List { all: args.all, limit: Some(args.limit) }))?;
    if !args.everything {
        return cli.print(&sessions, |sessions| table(&sessions.iter().cloned().map(Row::from).collect::<Vec<_>>()));
    }
    let mut rows: Vec<Row> = sessions.into_iter().map(Row::from).collect();
    Costs::read(&mut cli.client.connect()?, &cli.client.caller)?.fill_in(&mut rows);
    let outside = cli.call(&ListUnmanaged { all: args.all })?;
    // One that has been resumed under Tommy has a record too, and may since have been opened outside again.
    rows.retain(|row| outside.iter().all(|other| other.session.id != row.session.id));
    rows.extend(outside);
    rows.sort_by_key(|row| row.session.created_at);
    cli.print(&rows, |rows| table(rows))
}

struct Column {
    heading: &'static str,
    cells: Vec<Option<String>>,
    width: usize,
}

/// A column that no row has anything in is left out.
pub(crate) fn table(rows: &[Row]) -> String {
    if rows.is_empty() {
        return "no sessions".into();
    }
    let column = |heading: &'static str, cell: &dyn Fn(&Row) -> Option<String>| {
        let cells: Vec<Option<String>> = rows.iter().map(cell).collect();
        let widest = cells.iter().flatten().map(|cell| tui::width(cell)).max()?;
        Some(Column { heading, cells, width: widest.clamp(heading.len(), WIDEST_CELL) })
    };
    let all = [
        column("ID", &|row| Some(row.session.id.to_string())),
        column("STATE", &|row| Some(state(row))),
        column("HARNESS", &|row| Some(row.session.harness.clone())),
        column("TIER", &|row| row.session.tier.map(|tier| tier.to_string())),
        column("TICKET", &|row| row.session.ticket.clone()),
        column("AGE", &|row| Some(text::age(row.session.created_at))),
        column("COST", &|row| row.cost_usd.map(wording::dollars)),
        column("FOLDER", &|row| Some(wording::folder(row))),
        column("BRANCH", &|row| row.details.branch.clone()),
        column("CHECK", &wording::check),
        column("TITLE", &|row| Some(tui::cut(&wording::title(row), WIDEST_TITLE))),
        column("NOTE", &|row| Some(wording::note(row, rows)).filter(|note| !note.is_empty())),
    ];
    let mut columns: Vec<Column> = all.into_iter().flatten().collect();
    if let Some(size) = terminal::size().filter(|size| size.cols > 0 && io::stdout().is_terminal()) {
        fit(&mut columns, size.cols.into());
    }
    let mut lines = vec![String::new(); 1 + rows.len()];
    for Column { heading, cells, width } in &columns {
        let cells = cells.iter().map(|cell| cell.as_deref().unwrap_or("-"));
        for (line, cell) in lines.iter_mut().zip([*heading].into_iter().chain(cells)) {
            line.extend([&tui::padded(cell, *width), GAP]);
        }
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

/// Narrows the widest columns until a row fits on one line, and leaves columns out if that is not enough.
fn fit(columns: &mut Vec<Column>, room: usize) {
    let is_too_wide = |columns: &[Column], widest: usize| {
        columns.iter().map(|column| column.width.min(widest) + GAP.len()).sum::<usize>() > room + GAP.len()
    };
    for heading in LEAST_NEEDED {
        if is_too_wide(columns, NARROWEST_CUT) {
            columns.retain(|column| column.heading != heading);
        }
    }
    let widest = (NARROWEST_CUT..=WIDEST_CELL).rfind(|&widest| !is_too_wide(columns, widest)).unwrap_or(NARROWEST_CUT);
    for column in columns {
        column.width = column.width.min(widest);
    }
}

fn state(row: &Row) -> String {
    let session = &row.session;
    let mut state = Status::of(row).word().to_owned();
    if !row.details.managed {
        state += ", outside";
    } else if session.can_attach() && !session.attached {
        state += ", detached";
    }
    if session.queued_messages > 0 {
        state += &format!(", {} queued", session.queued_messages);
    }
    state
}
