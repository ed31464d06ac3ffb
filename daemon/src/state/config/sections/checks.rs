//! Settings for checking turns.

use serde_json::Value;

use crate::state::config::ConfValue;

/// `CHECK_TURNS`: whether each turn that changed files is checked in the background.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CheckTurns {
    Off,
    On,
    /// A new failure also goes back to the agent.
    Tell,
}

impl ConfValue for CheckTurns {
    const EXPECTED: &str = "off, on or tell";

    fn parse(text: &str) -> Option<Self> {
        if text.eq_ignore_ascii_case("tell") {
            return Some(Self::Tell);
        }
        <bool as ConfValue>::parse(text).map(|is_on| if is_on { Self::On } else { Self::Off })
    }

    fn shown(&self) -> Value {
        match self {
            Self::Off => "off",
            Self::On => "on",
            Self::Tell => "tell",
        }
        .into()
    }
}
