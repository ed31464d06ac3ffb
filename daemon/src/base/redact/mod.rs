//! Removes secrets from text before it is stored, logged or sent.
//!
//! A secret is known by its value, its vendor's prefix, or the label in front of it, and never by randomness alone, so
//! commit hashes and ids survive. Every keeper runs this over all output, so there is nothing to compile at start-up.

mod command;
mod label;
mod labelled;
mod private_key;
mod stream;
#[cfg(test)]
mod tests;
mod value;
mod vendor;

use std::{borrow::Cow, fmt, ops::Range, sync::Arc};

use memchr::memmem::Finder;
use serde_json::Value;
use tommy_proto::Env;

use private_key::KeyScan;
pub use stream::Stream;

/// What stands in place of a secret.
pub const MARK: &str = "[REDACTED]";

/// Shorter values turn up in ordinary text by chance.
const SHORTEST_KNOWN: usize = 6;

/// `text` without the secrets that can be told by their looks.
pub fn text(text: &str) -> Cow<'_, str> {
    Redactor::default().redact(text)
}

/// Removes what `text` does, and also the values that it was given.
#[derive(Clone, Default)]
pub struct Redactor {
    known: Arc<[Finder<'static>]>,
}

impl Redactor {
    pub fn new(known_values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        Self::default().with(known_values)
    }

    /// Knows the values of the variables whose names say that they are secret.
    pub fn for_env(env: &Env) -> Self {
        let pairs = env.iter().filter_map(|(name, value)| Some((name.to_str()?, value.to_str()?)));
        Self::new(pairs.filter(|(name, value)| labelled::is_secret_variable(name, value)).map(|(_, value)| value))
    }

    pub fn with(&self, more_values: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let mut known = self.known.to_vec();
        for spelling in more_values.into_iter().flat_map(|value| spellings(value.as_ref())) {
            if !known.iter().any(|finder| finder.needle() == spelling.as_bytes()) {
                known.push(Finder::new(&spelling).into_owned());
            }
        }
        Self { known: known.into() }
    }

    pub fn redact<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let spans = self.find(text.as_bytes(), &mut KeyScan::default(), 0);
        if spans.is_empty() { text.into() } else { render(text.as_bytes(), &spans, 0..text.len()).into() }
    }

    /// Redacts every string in a document, taking each field's name as its label.
    pub fn redact_json(&self, value: &mut Value) {
        match value {
            Value::String(text) => {
                if let Cow::Owned(clean) = self.redact(text) {
                    *text = clean;
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_json(item)),
            Value::Object(fields) => {
                // Kubernetes and others give a variable as `{name, value}`.
                let paired = fields.get("name").or(fields.get("key")).and_then(Value::as_str).map(str::to_owned);
                for (name, field) in fields {
                    let name = if name == "value" { paired.as_ref().unwrap_or(name) } else { name };
                    match field.as_str() {
                        Some(text) if labelled::is_secret_field(name, text) => *field = MARK.into(),
                        _ => self.redact_json(field),
                    }
                }
            }
            _ => {}
        }
    }

    /// Where the secrets are, in order and without overlaps. `keys` has already read the text up to `keys_from`.
    fn find(&self, text: &[u8], keys: &mut KeyScan, keys_from: usize) -> Vec<Span> {
        let mut found = Vec::new();
        for finder in self.known.iter() {
            found.extend(finder.find_iter(text).map(|start| start..start + finder.needle().len()));
        }
        vendor::find(text, &mut found);
        labelled::find(text, &mut found);
        command::find(text, &mut found);
        keys.find(text, keys_from, &mut found);
        found.sort_unstable_by_key(|span| span.start);
        found.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        found
    }
}

impl fmt::Debug for Redactor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Redactor({} values)", self.known.len())
    }
}

type Span = Range<usize>;

/// The forms in which a value shows up: line by line, since streams are read so, and escaped inside JSON.
fn spellings(value: &str) -> Vec<String> {
    // A line such as `"type": "account",` of a longer secret is not worth hiding everywhere.
    let shortest = if value.trim().contains('\n') { 24 } else { SHORTEST_KNOWN };
    let lines = value.lines().map(str::trim).filter(|line| line.len() >= shortest && !line.starts_with("-----"));
    let whole = Some(value.trim()).filter(|whole| whole.len() >= SHORTEST_KNOWN);
    let with_escaped = |text: &str| {
        let quoted = Value::from(text).to_string();
        [text.to_owned(), quoted[1..quoted.len() - 1].to_owned()]
    };
    lines.chain(whole).filter(|text| !MARK.contains(text)).flat_map(with_escaped).collect()
}

/// The `part` of `text`, with a mark for each secret in it.
fn render(text: &[u8], spans: &[Span], part: Span) -> String {
    let mut clean = String::with_capacity(part.len());
    let mut at = part.start;
    for span in spans.iter().filter(|span| span.end > part.start && span.start < part.end) {
        clean.push_str(&String::from_utf8_lossy(&text[at..span.start.max(at)]));
        clean.push_str(MARK);
        at = span.end.min(part.end);
    }
    // All of a session's output passes here, and the strict check is several times quicker.
    let rest = &text[at..part.end];
    clean.push_str(&str::from_utf8(rest).map_or_else(|_| String::from_utf8_lossy(rest), Into::into));
    clean
}

/// Where the run of bytes that `belong`, starting at `from`, ends.
fn run_end(text: &[u8], from: usize, belongs: impl Fn(u8) -> bool) -> usize {
    let mut end = from;
    while end < text.len() && belongs(text[end]) {
        end += 1;
    }
    end
}

/// Where the run of at most `limit` bytes that `belong`, ending at `to`, starts.
fn run_start(text: &[u8], to: usize, limit: usize, belongs: impl Fn(u8) -> bool) -> usize {
    let mut start = to;
    while start > 0 && to - start < limit && belongs(text[start - 1]) {
        start -= 1;
    }
    start
}

/// Whether letters, digits and case alternate more often than they do in words and identifiers.
fn looks_random(value: &[u8]) -> bool {
    let switches =
        |differ: fn(&u8, &u8) -> bool| value.windows(2).filter(|pair| differ(&pair[0], &pair[1])).take(64).count();
    let digits = switches(|a, b| {
        a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() && a.is_ascii_digit() != b.is_ascii_digit()
    });
    let humps = switches(|a, b| a.is_ascii_lowercase() && b.is_ascii_uppercase());
    digits >= 3 || (digits + humps) * 5 > value.len().clamp(16, 200)
}
