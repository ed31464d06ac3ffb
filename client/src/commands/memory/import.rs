use std::{
    fs::File,
    io::{self, BufRead, BufReader},
    path::{Path, PathBuf},
    process::ExitCode,
    sync::mpsc,
};

use indicatif::{ProgressBar, ProgressStyle};
use serde::Serialize;
use tommy_proto::{
    Code, Error, IoContext, Op, Result,
    ops::{
        daemon::Notice,
        journal::{ImportGit, ImportHistory},
        kv::{ImportKeys, ImportThrenody},
        memory::{Import, Imported},
    },
    text,
};

use super::{
    Namespace,
    lines::{self, Item},
};
use crate::{
    cli::{Cli, success_if},
    output,
};

/// A batch is one transaction: large enough to be quick, and small enough not to hold up other writers.
const BATCH_ROWS: usize = 2000;
const BATCH_BYTES: usize = 2 << 20;
/// Limit (memory): Bad lines that an import lists. The rest are counted.
const BAD_LINES_LISTED: usize = 1000;
const SQLITE_MAGIC: &[u8] = b"SQLite format 3\0";

/// Add memories from JSON Lines, Threnody's cache.db, git, or your Claude Code and Codex history
#[derive(clap::Args)]
#[command(
    after_help = "Each line is an object such as {\"text\": \"…\", \"kind\": \"decision\"}. Known ids are skipped.\n\
                        Bad lines are reported, the rest are kept, and the exit code is then 1.\n\n\
                        Examples:\n  tommy import memories.jsonl\n  tommy import ~/.local/lib/threnody/cache.db\n  \
                        tommy import --history\n  tommy import --git"
)]
pub struct Args {
    /// The file, or - for standard input
    #[arg(required_unless_present_any = ["history", "git"])]
    file: Option<PathBuf>,
    /// Read this project's past Claude Code and Codex conversations instead
    #[arg(long, conflicts_with_all = ["file", "name"])]
    history: bool,
    /// Read this checkout's commits instead, and keep up with new ones
    #[arg(long, conflicts_with_all = ["file", "name", "history", "all_projects"])]
    git: bool,
    /// With --history, read every project's conversations into that project
    #[arg(long, conflicts_with = "file")]
    all_projects: bool,
    #[command(flatten)]
    namespace: Namespace,
}

#[derive(Default, Serialize)]
struct Report {
    imported: u64,
    skipped: u64,
    /// How many lines were bad. `errors` lists the first of them.
    failed: u64,
    errors: Vec<BadLine>,
}

#[derive(Serialize)]
struct BadLine {
    line: u64,
    error: String,
}

#[derive(Default)]
struct Batch {
    memories: Import,
    keys: ImportKeys,
    bad: Vec<BadLine>,
    bytes: usize,
    /// The first line that it covers.
    first_line: u64,
}

pub(super) fn run(cli: &Cli, args: Args) -> Result<ExitCode> {
    if args.git {
        return from_git(cli);
    }
    let Some(file) = args.file else { return from_history(cli, args.all_projects) };
    let report = from_file(cli, &file, &args.namespace.name)?;
    cli.print(&report, describe)?;
    Ok(success_if(report.failed == 0))
}

fn describe(report: &Report) -> String {
    let mut text = format!("Imported {}", report.imported);
    if report.skipped > 0 {
        text += &format!(", skipped {}", report.skipped);
    }
    if report.failed > 0 {
        text += &format!(", could not read {}", report.failed);
    }
    text
}

fn call_with_progress<O: Op>(cli: &Cli, op: &O) -> Result<O::Reply> {
    let bar = progress_bar(0);
    let done = cli.call_with(op, |frame| {
        if let Ok(Notice::Progress { message, done, total }) = frame.parse() {
            bar.set_length(total.unwrap_or(done));
            bar.set_position(done);
            bar.set_message(text::one_line(&message, 30));
        }
        Ok(())
    });
    bar.finish_and_clear();
    done
}

fn from_git(cli: &Cli) -> Result<ExitCode> {
    cli.print(&call_with_progress(cli, &ImportGit::default())?, |done| {
        let commits = if done.imported == 1 { "commit" } else { "commits" };
        let skipped = if done.skipped > 0 { format!(", skipped {}", done.skipped) } else { String::new() };
        format!("Imported {} {commits}{skipped}. New ones will follow by themselves.", done.imported)
    })
}

fn from_history(cli: &Cli, all_projects: bool) -> Result<ExitCode> {
    cli.print(&call_with_progress(cli, &ImportHistory { all_projects })?, |done| {
        let mut said = format!("Imported {} turns from {} conversations", done.imported, done.sessions);
        if done.elsewhere > 0 {
            said += &format!("\n{} more belong to other projects; --all-projects imports those too", done.elsewhere);
        }
        said
    })
}

fn from_file(cli: &Cli, path: &Path, namespace: &str) -> Result<Report> {
    if path == Path::new("-") {
        return from_lines(cli, BufReader::new(io::stdin()), path, namespace, &ProgressBar::hidden());
    }
    let file = File::open(path).doing("read", path)?;
    let bar = progress_bar(file.metadata().doing("read", path)?.len());
    let mut input = BufReader::with_capacity(1 << 16, bar.wrap_read(file));
    if input.fill_buf().doing("read", path)?.starts_with(SQLITE_MAGIC) {
        bar.finish_and_clear();
        let Imported { imported, skipped } = cli.call(&ImportThrenody { path: std::path::absolute(path)?.into() })?;
        return Ok(Report { imported, skipped, ..Report::default() });
    }
    from_lines(cli, input, path, namespace, &bar)
}

/// Drawn only on a terminal, and cleared when it is dropped.
fn progress_bar(total: u64) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:40} {percent:>3}%  {msg}").expect("the template is valid");
    ProgressBar::new(total).with_style(style)
}

/// One thread parses the next batch while the daemon stores the last.
fn from_lines(
    cli: &Cli,
    input: impl BufRead + Send + 'static,
    path: &Path,
    namespace: &str,
    bar: &ProgressBar,
) -> Result<Report> {
    let (sender, batches) = mpsc::sync_channel(1);
    let reader = std::thread::spawn(move || batch_lines(input, |batch| sender.send(batch).map_err(io::Error::other)));
    let mut report = Report::default();
    for mut batch in batches {
        batch.memories.namespace = namespace.to_owned();
        store(cli, &batch, &mut report).map_err(|error| interrupted(error, &report, batch.first_line))?;
        for bad in batch.bad {
            report.failed += 1;
            if report.errors.len() < BAD_LINES_LISTED {
                let cause = text::one_line(&bad.error, 300);
                bar.suspend(|| output::remark(format!("{}: line {}: {cause}", path.display(), bad.line)));
                report.errors.push(bad);
            }
        }
        bar.set_message(format!("{} imported", report.imported));
    }
    reader.join().map_err(|_| Error::new(Code::Internal, "the reader failed"))?.doing("read", path)?;
    Ok(report)
}

fn batch_lines(input: impl BufRead, mut send: impl FnMut(Batch) -> io::Result<()>) -> io::Result<()> {
    let mut batch = Batch { first_line: 1, ..Batch::default() };
    let read = lines::read(input, |line| {
        let rows = batch.memories.records.len() + batch.keys.records.len() + batch.bad.len();
        if rows >= BATCH_ROWS || (rows > 0 && batch.bytes + line.bytes > BATCH_BYTES) {
            send(std::mem::replace(&mut batch, Batch { first_line: line.number, ..Batch::default() }))?;
        }
        batch.bytes += line.bytes;
        match line.item {
            Ok(Item::Memory(record)) => batch.memories.records.push(*record),
            Ok(Item::Key(record)) => batch.keys.records.push(record),
            Err(error) => batch.bad.push(BadLine { line: line.number, error }),
        }
        Ok(())
    });
    send(batch).and(read)
}

fn store(cli: &Cli, batch: &Batch, report: &mut Report) -> Result<()> {
    let mut count = |done: Imported| {
        report.imported += done.imported;
        report.skipped += done.skipped;
    };
    if !batch.memories.records.is_empty() {
        count(cli.call(&batch.memories)?);
    }
    if !batch.keys.records.is_empty() {
        count(cli.call(&batch.keys)?);
    }
    Ok(())
}

fn interrupted(error: Error, report: &Report, line: u64) -> Error {
    if report.imported == 0 {
        return error;
    }
    let kept = format!("the lines before {line} are stored; importing them again repeats those that have no id");
    Error { message: format!("{}, at line {line}", error.message), ..error }.next(kept)
}
