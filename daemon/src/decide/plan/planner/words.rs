//! Cuts a task's text into words, and tells which of them could name a file or a symbol.

use std::ops::Range;

pub(super) use crate::base::words::listed;
use crate::decide::plan::file_kind;

/// Names that are shaped like a symbol or a file, but are neither.
const PRODUCTS: &str = "next.js node.js vue.js nuxt.js react.js express.js nest.js three.js d3.js chart.js alpine.js \
    asp.net fastapi openapi graphql postgresql mysql sqlite mongodb javascript typescript github gitlab oauth oauth2 \
    websocket websockets macos ios nestjs nextjs nodejs grpc sqlalchemy e.g i.e";
const BARE_FILES: &str = "Makefile Dockerfile Justfile Gemfile README LICENSE CHANGELOG CONTRIBUTING";

#[derive(Debug, Clone)]
pub(super) struct Word<'a> {
    /// Without quotes and punctuation.
    pub text: &'a str,
    pub lower: String,
    /// Its place in the text, with quotes and punctuation.
    pub span: Range<usize>,
    pub is_quoted: bool,
    /// What parts it from the word before.
    pub gap: Gap,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Gap {
    Space,
    /// A comma, a colon or a bracket.
    Pause,
    Sentence,
    /// A new item of a numbered list.
    Number,
}

pub(super) fn words(text: &str) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    let mut at = 0;
    let mut gap = Gap::Sentence;
    while let Some(skipped) = text[at..].find(|c: char| !c.is_whitespace()) {
        let space = &text[at..at + skipped];
        let start = at + skipped;
        let (inner, length) = quoted(&text[start..]).map_or((None, 0), |(inner, length)| (Some(inner), length));
        at = text[start + length..].find(char::is_whitespace).map_or(text.len(), |end| start + length + end);
        let raw = &text[start..at];
        let starts_line = space.contains('\n') || words.is_empty();
        if is_number(raw) && (starts_line || gap > Gap::Space || raw.starts_with('(')) {
            gap = Gap::Number;
            continue;
        }
        if matches!(raw, "-" | "*" | "•" | "—" | "–" | "#" | "[" | "]") {
            // A list of files belongs to the sentence that introduces it.
            let lists_a_file =
                text[at..].split_whitespace().next().is_some_and(|item| without_punctuation(item).contains(['/', '.']));
            gap = gap.max(if starts_line && !lists_a_file { Gap::Sentence } else { Gap::Pause });
            continue;
        }
        // A title has no full stop.
        let starts_sentence = starts_line && gap == Gap::Space && raw.starts_with(char::is_uppercase);
        if space.matches('\n').count() > 1
            || starts_sentence && !file_kind::has_file_extension(without_punctuation(raw))
        {
            gap = gap.max(Gap::Sentence);
        } else if raw.starts_with('(') {
            gap = gap.max(Gap::Pause);
        }
        let word = inner.unwrap_or_else(|| without_punctuation(raw));
        let lower = word.to_lowercase().replace('’', "'");
        let ending = raw.trim_end_matches([')', '"', '\'', '`']);
        let next_gap = if ending.ends_with(['.', ';', '!', '?']) && !listed("e.g i.e etc vs cf", &lower) {
            Gap::Sentence
        } else if raw.ends_with([',', ':']) || raw.ends_with(')') && !raw.ends_with("()") {
            Gap::Pause
        } else {
            Gap::Space
        };
        words.push(Word { text: word, lower, span: start..at, is_quoted: inner.is_some(), gap });
        gap = next_gap;
    }
    words
}

impl Word<'_> {
    /// The path that it may be, without any `:line` after it.
    pub(super) fn path(&self) -> Option<&str> {
        if self.text.contains("://") || self.text.contains("::") {
            return None;
        }
        let path = self.text.split(':').next()?;
        let extension = file_kind::extension(path);
        let has_extension = extension.starts_with(char::is_alphabetic) && extension.chars().all(char::is_alphanumeric);
        let is_path = path.contains('/') || has_extension || listed(BARE_FILES, path);
        if is_path && !self.is_product() { Some(path) } else { None }
    }

    /// The identifier that it names, such as `save` for `User.save()`.
    pub(super) fn symbol(&self) -> Option<&str> {
        let is_call = self.text.contains('(');
        let qualified = self.text.split('(').next()?;
        let name = qualified.rsplit(['.', ':', '#']).next()?;
        let is_camel_case =
            name.chars().skip(1).any(char::is_uppercase) && name.trim_end_matches('s').contains(char::is_lowercase);
        let looks_like_code = self.is_quoted || is_call || is_camel_case || name.contains('_') || name != qualified;
        let is_other = qualified.contains(['/', ' ']) || file_kind::has_file_extension(qualified) && !is_call;
        if looks_like_code && is_identifier(name) && !is_other && !self.is_product() { Some(name) } else { None }
    }

    fn is_product(&self) -> bool {
        !self.is_quoted && listed(PRODUCTS, &self.lower)
    }

    pub(super) fn is_path_or_symbol(&self) -> bool {
        self.path().is_some() || self.symbol().is_some()
    }
}

pub(super) fn is_identifier(text: &str) -> bool {
    text.len() >= 3 && !text.starts_with(char::is_numeric) && text.chars().all(|c| c.is_alphanumeric() || c == '_')
}

/// The text inside quotes at the start of `text`, and the length up to the closing quote.
fn quoted(text: &str) -> Option<(&str, usize)> {
    let opened = text.strip_prefix('(').unwrap_or(text);
    let quote = opened.chars().next().filter(|c| matches!(c, '`' | '"' | '\''))?;
    let (inner, rest) = opened[1..].split_once(quote)?;
    let is_whole = !inner.is_empty() && inner.len() < 200 && !inner.contains('\n');
    (is_whole && !rest.starts_with(char::is_alphanumeric)).then(|| (inner, text.len() - rest.len()))
}

fn without_punctuation(raw: &str) -> &str {
    let word = raw.trim_start_matches(['(', '"', '\'', '`', '@', '“']).trim_end_matches(|c| ".,;:!?\"'`”".contains(c));
    let word = if word.contains('(') { word } else { word.trim_end_matches(|c| ").,;".contains(c)) };
    let word = word.strip_prefix("**").and_then(|bold| bold.strip_suffix("**")).unwrap_or(word);
    word.strip_suffix("'s").unwrap_or(word)
}

/// `1.`, `2)` or `(3)`.
fn is_number(raw: &str) -> bool {
    let digits = raw.strip_prefix('(').unwrap_or(raw).strip_suffix(['.', ')']).unwrap_or_default();
    (1..=2).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit())
}
