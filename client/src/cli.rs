//! What every command is given: a way to call the daemon, and a way to print.

use std::{
    io::{IsTerminal, Read},
    process::ExitCode,
};

use serde::Serialize;
use tommy_proto::{
    Code, Error, IoContext, Op, Result,
    frame::{Frame, Kind, MAX_FRAME},
    ops::daemon::Notice,
    text,
};

use crate::{connection::Client, output};

/// Limit (command line): Bytes in a cell of a table. It is cut, and `--json` has all of it.
const LONGEST_CELL: usize = 400;

#[derive(Clone)]
pub struct Cli {
    pub client: Client,
    /// With it, stdout is exactly one JSON document.
    pub json: bool,
}

impl Cli {
    /// Calls the daemon, and shows its warnings.
    pub fn call<O: Op>(&self, op: &O) -> Result<O::Reply> {
        self.call_with(op, |_| Ok(()))
    }

    /// Also hands `on_frame` every other event, and any bytes.
    pub fn call_with<O: Op>(&self, op: &O, on_frame: impl FnMut(Frame) -> Result<()>) -> Result<O::Reply> {
        self.client.connect()?.call_with(&self.client.caller, op, &mut showing_warnings(on_frame))
    }

    /// Prints `data` as JSON, or for a person.
    pub fn print<T: Serialize>(&self, data: &T, for_people: impl FnOnce(&T) -> String) -> Result<ExitCode> {
        let shown = if self.json { output::json(data)? } else { for_people(data) };
        if !shown.is_empty() {
            output::data(&format!("{}\n", shown.trim_end()))?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints a call's warnings, and passes its other frames on.
pub fn showing_warnings(mut on_frame: impl FnMut(Frame) -> Result<()>) -> impl FnMut(Frame) -> Result<()> {
    move |frame| {
        if frame.kind == Kind::Event
            && let Ok(Notice::Warning(warning)) = frame.parse()
        {
            output::remark(format!("warning: {warning}"));
            return Ok(());
        }
        on_frame(frame)
    }
}

pub(crate) fn success_if(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

pub(crate) fn headed_table<const N: usize>(heading: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    table([heading.map(String::from)].into_iter().chain(rows))
}

/// `headed_table`, or the text `if_empty` when there are no rows.
pub(crate) fn table_or<const N: usize>(
    if_empty: &str,
    heading: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> String {
    if rows.len() == 0 { if_empty.to_owned() } else { headed_table(heading, rows) }
}

/// Aligns the columns.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> =
        rows.into_iter().map(|row| row.map(|cell| text::one_line(&cell, LONGEST_CELL))).collect();
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells: Vec<_> = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}")).collect();
        cells.join("  ").trim_end().to_owned()
    };
    rows.iter().map(line).collect::<Vec<_>>().join("\n")
}

/// The argument itself, or standard input if it is `-`.
pub fn text_or_stdin(argument: String) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let bytes = read_for_a_call(std::io::stdin(), "standard input")?;
    let text = tommy_proto::text::decode_if_valid(&bytes);
    text.map(String::from).ok_or_else(|| Error::new(Code::Usage, "standard input is not UTF-8 text"))
}

/// All of an input that is to be sent in one call.
pub fn read_for_a_call(input: impl Read, name: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    input.take(MAX_FRAME as u64 + 1).read_to_end(&mut bytes).doing("read", name)?;
    if bytes.len() > MAX_FRAME {
        return Err(Error::new(Code::TooLarge, format!("{name} is over the limit of {} MiB", MAX_FRAME >> 20))
            .next("keep long text in a file, and name the file instead"));
    }
    Ok(bytes)
}

/// Such as `1 rule` or `2 rules`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether a person is there to be asked.
pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks on the terminal. Anything but yes is no.
pub fn confirm(question: &str) -> Result<bool> {
    Ok(ask(&format!("{question} [y/N] "))?.is_some_and(|answer| matches!(answer.as_str(), "y" | "yes")))
}

/// Asks on the terminal, and gives the answer in lower case. `None` after Ctrl-D.
pub(crate) fn ask(prompt: &str) -> Result<Option<String>> {
    output::prompt(prompt);
    let mut answer = String::new();
    let length = std::io::stdin().read_line(&mut answer)?;
    Ok((length > 0).then(|| answer.trim().to_lowercase()))
}
