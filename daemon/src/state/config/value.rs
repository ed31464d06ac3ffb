//! The types that a value in tommy.conf or the environment can have.

use std::time::Duration;

use serde_json::Value;

use super::conf::{split_list, unquote};

pub trait ConfValue: Sized {
    /// Completes "KEY must be …".
    const EXPECTED: &str;

    fn parse(text: &str) -> Option<Self>;

    /// For `tommy config show`.
    fn shown(&self) -> Value;

    /// What text that `parse` rejects stands for, with a warning. `None` makes it an error.
    fn fallback() -> Option<Self> {
        None
    }

    /// What `KEY=` stands for. `None` leaves the default.
    fn empty() -> Option<Self> {
        None
    }
}

impl ConfValue for String {
    const EXPECTED: &str = "one line of text";

    fn parse(text: &str) -> Option<Self> {
        (!text.contains('\n')).then(|| text.to_owned())
    }

    fn shown(&self) -> Value {
        self.as_str().into()
    }
}

impl ConfValue for bool {
    const EXPECTED: &str = "on or off";

    fn parse(text: &str) -> Option<Self> {
        match text.to_ascii_lowercase().as_str() {
            "on" | "true" | "1" | "yes" => Some(true),
            "off" | "false" | "0" | "no" => Some(false),
            _ => None,
        }
    }

    fn shown(&self) -> Value {
        (*self).into()
    }

    // tommy-orchestrator reads any other word as off, and files written for it have to keep working.
    fn fallback() -> Option<Self> {
        Some(false)
    }

    fn empty() -> Option<Self> {
        Some(false)
    }
}

macro_rules! whole_numbers {
    ($($number:ty),*) => {$(
        impl ConfValue for $number {
            const EXPECTED: &str = "a whole number, 0 or more";

            fn parse(text: &str) -> Option<Self> {
                text.parse().ok()
            }

            fn shown(&self) -> Value {
                (*self).into()
            }
        }
    )*};
}
whole_numbers!(u32, u64, usize);

impl ConfValue for f64 {
    const EXPECTED: &str = "a number, 0 or more, such as 2.5";

    fn parse(text: &str) -> Option<Self> {
        text.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
    }

    fn shown(&self) -> Value {
        (*self).into()
    }
}

impl ConfValue for Duration {
    const EXPECTED: &str = "a number of seconds or a time such as 90s, 5m or 2h, up to ten years";

    fn parse(text: &str) -> Option<Self> {
        let seconds = match f64::parse(text) {
            Some(seconds) => seconds,
            None => {
                let span: jiff::Span = text.to_ascii_lowercase().parse().ok()?;
                span.total(jiff::SpanTotal::from(jiff::Unit::Second).days_are_24_hours()).ok()?
            }
        };
        // The cap keeps `Instant + Duration` from overflowing.
        Self::try_from_secs_f64(seconds).ok().filter(|time| time.as_secs() <= 3660 * 86_400)
    }

    fn shown(&self) -> Value {
        if self.subsec_nanos() == 0 { self.as_secs().into() } else { self.as_secs_f64().into() }
    }
}

impl ConfValue for Vec<String> {
    const EXPECTED: &str = "a comma list";

    fn parse(text: &str) -> Option<Self> {
        Some(split_list(text).into_iter().map(|item| unquote(item.trim()).to_owned()).collect())
    }

    fn shown(&self) -> Value {
        self.clone().into()
    }

    fn empty() -> Option<Self> {
        Some(Vec::new())
    }
}

impl<T: ConfValue> ConfValue for Option<T> {
    const EXPECTED: &str = T::EXPECTED;

    fn parse(text: &str) -> Option<Self> {
        T::parse(text).map(Some)
    }

    fn shown(&self) -> Value {
        self.as_ref().map_or(Value::Null, T::shown)
    }
}
