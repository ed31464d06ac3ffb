//! What the full-screen commands share: the terminal, a line to type in, and fitting text to columns.

mod input;
mod text;

use std::{io, thread};

pub(crate) use input::Input;
use ratatui::{
    DefaultTerminal, Frame,
    crossterm::{
        event::{DisableBracketedPaste, EnableBracketedPaste},
        execute,
    },
    style::Color,
};
use signal_hook::{consts::SIGTERM, iterator::Signals, low_level::emulate_default_handler};
pub(crate) use text::{cut, padded, width, wrap};
use tommy_proto::Result;

/// The whole terminal, until this is dropped. A paste arrives as one event, so that it is never taken for keys.
pub(crate) struct FullScreen {
    terminal: DefaultTerminal,
    has_colour: bool,
}

impl FullScreen {
    pub(crate) fn enter() -> Result<Self> {
        let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let screen = Self { terminal: ratatui::try_init()?, has_colour };
        execute!(io::stdout(), EnableBracketedPaste)?;
        Ok(screen)
    }

    pub(crate) fn draw(&mut self, draw: impl FnOnce(&mut Frame)) -> Result<()> {
        // Another thread's output must not land inside an escape code.
        let _only_writer = io::stdout().lock();
        self.terminal.draw(|frame| {
            draw(frame);
            if !self.has_colour {
                for cell in &mut frame.buffer_mut().content {
                    cell.set_fg(Color::Reset).set_bg(Color::Reset);
                }
            }
        })?;
        Ok(())
    }
}

impl Drop for FullScreen {
    fn drop(&mut self) {
        restore();
    }
}

/// For a command that only waits for keys, and so would not get to drop its `FullScreen`.
pub(crate) fn restore_when_terminated() -> Result<()> {
    let mut signals = Signals::new([SIGTERM])?;
    thread::spawn(move || {
        signals.forever().next();
        let _only_writer = io::stdout().lock();
        restore();
        emulate_default_handler(SIGTERM)
    });
    Ok(())
}

fn restore() {
    // These fail only if the terminal has gone.
    let _ = execute!(io::stdout(), DisableBracketedPaste);
    let _ = ratatui::try_restore();
}
