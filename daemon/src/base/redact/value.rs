//! Where the value after a label ends, and whether it is a secret.
//!
//! Source code is full of such labels too, so each value is judged on whether it is data or an expression.

use memchr::memmem;

use super::{
    Span,
    label::{Label, is_name},
    looks_random, run_end, run_start,
};

/// Longer values are not read to their end, which keeps the work linear.
const LONGEST: usize = 1024;
const LONGEST_PHRASE: usize = 100;

/// What stands after a label in code, forms and manuals.
const NOT_VALUES: [&str; 32] = [
    "string",
    "text",
    "none",
    "null",
    "true",
    "false",
    "undefined",
    "boolean",
    "bool",
    "bytes",
    "number",
    "object",
    "unknown",
    "optional",
    "required",
    "hidden",
    "redacted",
    "masked",
    "empty",
    "default",
    "value",
    "input",
    "prompt",
    "varchar",
    "invalid",
    "incorrect",
    "missing",
    "changed",
    "enabled",
    "disabled",
    "write",
    "read",
];
/// A quoted phrase with one of these words is a message about a secret.
const OF_MESSAGES: [&str; 14] = [
    "password",
    "secret",
    "passphrase",
    "token",
    "key",
    "must",
    "enter",
    "required",
    "invalid",
    "not",
    "the",
    "your",
    "for",
    "to",
];

/// How sure the syntax makes it that a value is data.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Syntax {
    /// Only data can stand here: in a variable, an option of a command, or a connection string.
    Variable,
    Quoted,
    /// Bare, and the last thing on its line, as in YAML.
    Line,
    Bare,
    /// Bare, where code would have a name.
    Expression,
}

/// The secret that starts at `from`, or just inside a quote there.
pub(super) fn secret_at(text: &[u8], from: usize, label: Label, syntax: Syntax) -> Option<Span> {
    let near = &text[..text.len().min(from + LONGEST)];
    let (from, closing) = opening_quote(near.get(from..)?).map_or((from, None), |(len, it)| (from + len, Some(it)));
    let schemes = ["Bearer ", "bearer ", "Basic ", "basic ", "Token ", "token ", "Bot ", "ApiKey "];
    let scheme = schemes.iter().find(|it| label == Label::Token && near[from..].starts_with(it.as_bytes()));
    let from = from + scheme.map_or(0, |scheme| scheme.len());
    let (end, syntax) = match closing.and_then(|closing| quoted_end(near, from, closing)) {
        // In `"Token: "+f(x)+"…"`, the first quote closes a text.
        Some(end) if matches!(near[from], b',' | b'+') && near[from..end].contains(&b'(') => return None,
        Some(end) if syntax == Syntax::Variable => (end, syntax),
        Some(end) => (end, Syntax::Quoted),
        None => unquoted(near, from, syntax)?,
    };
    if !is_secret(label, syntax, &text[from..end]) {
        return None;
    }
    let is_cut = end == near.len();
    Some(from..if is_cut { run_end(text, end, |byte| is_name(byte) || b"+/=".contains(&byte)) } else { end })
}

/// Its length, and what closes it.
fn opening_quote(text: &[u8]) -> Option<(usize, &'static [u8])> {
    let pairs = [("\\\"", "\\\""), ("\\'", "\\'"), ("\"", "\""), ("'", "'"), ("`", "`"), ("“", "”"), ("‘", "’")];
    let (open, close) = pairs.into_iter().find(|(open, _)| text.starts_with(open.as_bytes()))?;
    Some((open.len(), close.as_bytes()))
}

/// `None` if the quote is not closed on its line.
fn quoted_end(text: &[u8], from: usize, closing: &[u8]) -> Option<usize> {
    let mut at = from;
    while !text.get(at)?.is_ascii_control() {
        if text[at..].starts_with(closing) {
            return Some(at);
        }
        let is_escape = text[at] == b'\\' && text.get(at + 1).is_some_and(|next| !next.is_ascii_control());
        at += if is_escape { 2 } else { 1 };
    }
    None
}

fn unquoted(text: &[u8], from: usize, syntax: Syntax) -> Option<(usize, Syntax)> {
    let end = word_end(text, from);
    if syntax != Syntax::Variable && is_code(&text[from..end]) {
        return None;
    }
    let rest = &text[run_end(text, end, |byte| byte == b' ')..];
    let syntax = match (syntax, rest) {
        (Syntax::Variable, [b',' | b')', ..]) if is_variable_about_secrets(&text[from..end]) => return None,
        (Syntax::Variable, _) => syntax,
        (_, [b',' | b')' | b';', ..]) => Syntax::Expression,
        (Syntax::Bare, [] | [b'\n' | b'\r' | b'#', ..] | [b'\\', b'n', ..]) => Syntax::Line,
        _ => syntax,
    };
    Some((end, syntax))
}

/// Punctuation is part of a value, unless it plainly belongs to what surrounds the value.
fn word_end(text: &[u8], from: usize) -> usize {
    let mut end = from;
    let mut open_brackets = 0;
    while let Some(&byte) = text.get(end).filter(|byte| **byte > b' ') {
        let rest = &text[end + 1..];
        let goes_on = rest.first().is_some_and(|next| next.is_ascii_alphanumeric());
        let is_over = match byte {
            b'\\' => !goes_on || matches!(rest, [b'n' | b'r' | b't' | b'u', ..]),
            b'"' | b'\'' | b'`' => !goes_on,
            b';' | b',' | b'&' if open_brackets == 0 => is_between_fields(rest),
            b'<' => rest.starts_with(b"/"),
            b')' | b']' | b'}' => open_brackets == 0 && !goes_on,
            _ => false,
        };
        if is_over {
            break;
        }
        match byte {
            b'(' | b'[' | b'{' => open_brackets += 1,
            b')' | b']' | b'}' if open_brackets > 0 => open_brackets -= 1,
            _ => {}
        }
        end += 1;
    }
    end
}

/// Whether a separator with `rest` after it ends a field, as in `Pwd=…;User Id=…`.
fn is_between_fields(rest: &[u8]) -> bool {
    let near = &rest[..rest.len().min(32)];
    let name_end = run_end(near, 0, is_name);
    let second_word_end = run_end(near, name_end + 1, |byte| byte.is_ascii_alphabetic());
    let is_two_words = near.get(name_end) == Some(&b' ') && near.first().is_some_and(u8::is_ascii_uppercase);
    let has_next_field = matches!(near.get(if is_two_words { second_word_end } else { name_end }), Some(b'=' | b':'));
    has_next_field || near.first().is_none_or(|next| *next <= b' ' || b"\"'`\\&)]}".contains(next))
}

/// Such as `form.get(name)`, `Option<String>`, `&config.oauth2.token` or `Token::Utf8`.
fn is_code(word: &[u8]) -> bool {
    let word = &word[run_end(word, 0, |byte| b"&*!@$".contains(&byte))..];
    let path = &word[..run_end(word, 0, |byte| is_name(byte) || b":?$".contains(&byte))];
    let is_joint = |byte: &u8| matches!(byte, b'.' | b':');
    let has_joint = path.strip_suffix(b".").unwrap_or(path).iter().any(is_joint);
    let is_identifiers = path.split(is_joint).all(|part| !looks_random(part) && !starts_with_digit(part));
    match word[path.len()..] {
        [] => is_identifiers && has_joint,
        [b'(' | b'[' | b'<' | b'{' | b'>', ..] => {
            let is_like_password = path.first().is_some_and(u8::is_ascii_uppercase) && has_inner_digit(path);
            is_identifiers && (has_joint || !is_like_password)
        }
        _ => is_identifiers && has_joint && !path.iter().any(u8::is_ascii_digit),
    }
}

pub(super) fn is_secret(label: Label, syntax: Syntax, value: &[u8]) -> bool {
    let is_plainly_data = matches!(syntax, Syntax::Variable | Syntax::Quoted);
    let shortest = if label == Label::Password && is_plainly_data { 4 } else { 6 };
    if value.len() < shortest || is_placeholder(value) || is_path(value) {
        return false;
    }
    let has = |wanted: fn(&u8) -> bool| value.iter().any(wanted);
    if value.contains(&b' ') {
        return matches!(label, Label::Password | Label::Secret) && is_passphrase(value, syntax);
    }
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    let is_random = value.len() >= 12 && looks_random(value);
    let has_both_cases = has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase);
    let has_symbol = has(|byte| b"!@#$%^&*+~".contains(byte)) && value[0].is_ascii_alphanumeric();
    let is_one_token = value.iter().all(|&byte| is_name(byte) || b"+/=:~".contains(&byte));
    match (label, syntax) {
        (Label::Key, _) => is_random && is_one_token && is_mixed && has_both_cases && value.len() >= 32,
        (Label::NamedKey, Syntax::Variable) if has_both_cases => is_random,
        (Label::NamedKey, _) => is_random && is_one_token && is_mixed && value.len() >= 20,
        (Label::Password, Syntax::Variable) => true,
        (_, Syntax::Variable) => value.len() >= 8 && has(u8::is_ascii_alphabetic),
        (Label::Password, Syntax::Quoted) => has(u8::is_ascii_alphanumeric) && !is_about_secrets(value),
        (Label::Secret, Syntax::Quoted) => value.len() >= 8 && !is_about_secrets(value),
        (Label::Token, Syntax::Quoted) => is_random || (is_mixed && value.len() >= 12),
        (Label::Password, Syntax::Line) if value.iter().all(u8::is_ascii_alphanumeric) => !is_about_secrets(value),
        (Label::Password, _) => is_random || ((is_mixed || has_symbol) && !is_variable_about_secrets(value)),
        (_, Syntax::Expression) => is_random && is_mixed,
        _ => is_random || (is_mixed && value.len() >= 16),
    }
}

fn is_passphrase(value: &[u8], syntax: Syntax) -> bool {
    // After `"Password: "` the quote closes a text, and what follows is code.
    if value.len() > LONGEST_PHRASE || b" ,;)+.".contains(&value[0]) {
        return false;
    }
    let mut words = value.split(|byte| !byte.is_ascii_alphanumeric());
    let is_message = words.any(|word| is_one_of(word, &OF_MESSAGES)) || value.ends_with(b".") || !value.is_ascii();
    syntax == Syntax::Variable || !is_message
}

pub(super) fn is_placeholder(value: &[u8]) -> bool {
    let is_capitals = |name: &[u8]| name.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_reference = match value {
        [b'$', b'{' | b'(', ..] | [b'%', b's' | b'(', ..] | [b'#', b'{', ..] | [b'<' | b'[', ..] => true,
        // ODBC puts braces around a value that holds its separator.
        [b'{', inside @ ..] => !inside.contains(&b';'),
        [b'%', name @ .., b'%'] => is_capitals(name),
        [b'$', name @ ..] => {
            let is_letters = name.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_');
            is_letters || name.iter().all(|&byte| is_name(byte) && !byte.is_ascii_lowercase())
        }
        _ => ["secret://", "your", "Your", "YOUR"].iter().any(|start| value.starts_with(start.as_bytes())),
    };
    let is_variable_name = value.contains(&b'_') && is_capitals(value);
    let is_masked = value.iter().all(|byte| b"*.xX-".contains(byte));
    is_reference || is_variable_name || is_masked || is_one_of(value, &NOT_VALUES)
}

fn is_path(value: &[u8]) -> bool {
    let is_rooted = ["/", "./", "../", "~/", "http://", "https://"].iter().any(|it| value.starts_with(it.as_bytes()));
    // One in 64 base64 values starts with a slash.
    let is_base64 = value.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    is_rooted && !(is_base64 && value.len() >= 32 && value.iter().any(u8::is_ascii_uppercase) && looks_random(value))
}

/// Such as the name of a form field or a type. `mysecretpassword`, all in one word, is what people really choose.
fn is_about_secrets(value: &[u8]) -> bool {
    let is_name_like = value.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_-.:".contains(&byte));
    let is_one_word = value.iter().all(u8::is_ascii_lowercase) && value.len() > "passphrase".len();
    is_name_like && !is_one_word && mentions_secret(value)
}

/// Such as `password2` or `hashed_pw_v1`.
fn is_variable_about_secrets(value: &[u8]) -> bool {
    let stem = &value[..run_start(value, value.len(), 2, |byte| byte.is_ascii_digit())];
    stem.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_') && mentions_secret(stem)
}

fn mentions_secret(name: &[u8]) -> bool {
    let lower = name.to_ascii_lowercase();
    Label::of(name).is_some() || ["password", "secret"].iter().any(|it| memmem::find(&lower, it.as_bytes()).is_some())
}

fn is_one_of(word: &[u8], words: &[&str]) -> bool {
    words.iter().any(|it| word.eq_ignore_ascii_case(it.as_bytes()))
}

fn starts_with_digit(word: &[u8]) -> bool {
    word.first().is_some_and(u8::is_ascii_digit) && word.len() > 1
}

fn has_inner_digit(word: &[u8]) -> bool {
    word.windows(2).any(|pair| pair[0].is_ascii_digit() && pair[1].is_ascii_lowercase())
}
