//! Whether anyone is looking at the session. Being attached does not show that: the window may be in the background.

use std::cell::RefCell;

use tommy_proto::Env;

use crate::run::keeper::protocol::Audience;

/// What a terminal sends when its window loses the focus, if the harness has asked it to. Claude Code and Codex do.
const FOCUS_OUT: &[u8] = b"\x1b[O";
const FOCUS_IN: &[u8] = b"\x1b[I";

/// What is known of the terminal that attached last.
#[derive(Default)]
pub(super) struct Window(RefCell<Audience>);

impl Window {
    pub(super) fn note_attach(&self, env: &Env) {
        self.0.replace(Audience { is_looking: true, ssh_terminal: env.get("SSH_TTY").map(str::to_owned) });
    }

    pub(super) fn note_input(&self, bytes: &[u8]) {
        if let Some(report) = bytes.windows(FOCUS_IN.len()).rfind(|code| [FOCUS_IN, FOCUS_OUT].contains(code)) {
            self.0.borrow_mut().is_looking = report == FOCUS_IN;
        }
    }
}

impl super::Console {
    pub(crate) fn audience(&self) -> Audience {
        let latest = self.window.0.borrow().clone();
        Audience { is_looking: latest.is_looking && self.is_attached(), ..latest }
    }
}
