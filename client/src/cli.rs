//! What every command is given: a way to call the daemon, and a way to print.

use std::{
    io::{IsTerminal, Read},
    process::ExitCode,
};

use serde::Serialize;
use tommy_proto::{
    Code, Error, Op, Result,
    frame::{Frame, Kind},
    ops::daemon::Notice,
    text,
};

use crate::connection::Client;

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

    /// Prints `data` as JSON or for a person, in which case it cannot drive the terminal.
    pub fn print<T: Serialize>(&self, data: &T, for_people: impl FnOnce(&T) -> String) -> Result<ExitCode> {
        let shown = if self.json { serde_json::to_string(data)? } else { text::printable(&for_people(data)) };
        if !shown.is_empty() {
            println!("{}", shown.trim_end());
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints a call's warnings, and passes its other frames on.
pub fn showing_warnings(mut on_frame: impl FnMut(Frame) -> Result<()>) -> impl FnMut(Frame) -> Result<()> {
    move |frame| {
        match (frame.kind == Kind::Event).then(|| frame.parse()) {
            Some(Ok(Notice::Warning(warning))) => eprintln!("warning: {}", text::printable(&warning)),
            _ => on_frame(frame)?,
        }
        Ok(())
    }
}

/// Aligns the columns. The first row is the heading, if there is to be one.
pub fn table<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = rows.into_iter().map(|row| row.map(|cell| text::one_line(&cell, 400))).collect();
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
    let mut bytes = Vec::new();
    // One byte over the frame limit is enough for the call to be refused.
    std::io::stdin().take(tommy_proto::frame::MAX_FRAME as u64 + 1).read_to_end(&mut bytes)?;
    let text = String::from_utf8(bytes).map_err(|_| Error::new(Code::Usage, "standard input is not UTF-8 text"))?;
    Ok(text.strip_prefix('\u{feff}').unwrap_or(&text).to_owned())
}

/// Whether a person is there to be asked.
pub fn can_ask() -> bool {
    std::io::stdin().is_terminal() && std::io::stderr().is_terminal()
}

/// Asks on the terminal. Anything but yes is no.
pub fn confirm(question: &str) -> Result<bool> {
    eprint!("{} [y/N] ", text::printable(question));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}
