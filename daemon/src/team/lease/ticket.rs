//! Ticket keys: their one spelling, and finding one in a task or a branch name.

use tommy_proto::{Code, Error, Result};

const KEY_PREFIX: &str = "ticket:";
/// Limit (teams): Characters in a ticket. It is refused.
const LONGEST: usize = 100;

/// In capitals, so that `app-142`, `APP-142` and `ticket:APP-142` are one ticket.
pub(super) fn parse(given: &str) -> Result<String> {
    let given = given.trim();
    let prefix = given.get(..KEY_PREFIX.len()).filter(|start| start.eq_ignore_ascii_case(KEY_PREFIX));
    let ticket = given[prefix.map_or(0, str::len)..].trim().to_uppercase();
    if (1..=LONGEST).contains(&ticket.chars().count()) && !ticket.contains(char::is_control) {
        return Ok(ticket);
    }
    Err(Error::new(Code::Usage, format!("a ticket is one line of 1 to {LONGEST} characters"))
        .next("write it like APP-142"))
}

/// Its key in memnos.
pub(super) fn key(ticket: &str) -> String {
    format!("{KEY_PREFIX}{ticket}")
}

/// Other programs keep leases of their own in the same namespace, under keys of any form.
pub(super) fn of_key(key: &str) -> &str {
    key.strip_prefix(KEY_PREFIX).unwrap_or(key)
}

/// The first `PREFIX-123` that stands as a word of its own, in any case.
pub(crate) fn infer(prefix: &str, text: &str) -> Option<String> {
    if prefix.trim().is_empty() {
        return None;
    }
    let start = format!("{}-", prefix.trim().to_ascii_uppercase());
    let text = text.to_ascii_uppercase();
    text.match_indices(&start).find_map(|(at, _)| {
        let rest = &text[at + start.len()..];
        let after = rest.trim_start_matches(|c: char| c.is_ascii_digit());
        let number = &rest[..rest.len() - after.len()];
        let is_in_word = |c: char| c.is_ascii_alphanumeric();
        let stands_alone = !text[..at].ends_with(is_in_word) && !after.starts_with(is_in_word);
        if stands_alone && !number.is_empty() { parse(&format!("{start}{number}")).ok() } else { None }
    })
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_key_is_inferred_only_where_it_stands_alone() {
        for (text, found) in [
            ("Fix APP-142.", Some("APP-142")),
            ("feature/app-7-login", Some("APP-7")),
            ("dana_app-7_login", Some("APP-7")),
            ("WEBAPP-1, app-2x, APP- and APP-3", Some("APP-3")),
            ("OTHER-1", None),
        ] {
            assert_eq!(infer("App", text).as_deref(), found, "{text}");
        }
        assert_eq!(infer("", "step-1 -2"), None);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn a_ticket_survives_its_key(given in "(ticket:)?.{0,12}", noise in ".{0,12}") {
            if let Ok(ticket) = parse(&given) {
                prop_assert_eq!(parse(&key(&ticket)).ok(), Some(ticket));
            }
            prop_assert_eq!(infer("APP", &format!("{noise} app-12 {noise}")), Some("APP-12".to_owned()));
        }
    }
}
