//! Secrets that are known by what stands before them: `PASSWORD=…`, `--token …`, `Bearer …`, `scheme://user:…@`.
//!
//! Source code is full of such labels too, so each value is judged on whether it is data or an expression.

use memchr::{memchr2_iter, memmem};

use super::{Span, looks_random, run_end, run_start};

/// Longer labels and values are not read to their end, which keeps the work linear.
const LONGEST_LABEL: usize = 64;
const LONGEST_VALUE: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
enum Label {
    /// Chosen by a person, so it may look like anything.
    Password,
    /// Issued by a machine.
    Token,
    /// Also used for what is not secret, as in `CACHE_KEY`.
    Doubtful,
}

/// How sure the syntax makes it that a value is data.
#[derive(Clone, Copy, PartialEq)]
enum Setting {
    Variable,
    Quoted,
    Bare,
    /// Bare, where code would have a name.
    Expression,
}

pub(super) fn find(text: &[u8], found: &mut Vec<Span>) {
    let mut add = |span: Option<Span>| found.extend(span);
    for at in memchr2_iter(b'=', b':', text) {
        add(if text[at..].starts_with(b"://") { in_url(text, at + 3) } else { assigned(text, at) });
    }
    memmem::find_iter(text, b" --").for_each(|at| add(after_flag(text, at + 3)));
    memmem::find_iter(text, b" -u ").for_each(|at| add(after_user(text, at + 4)));
    memmem::find_iter(text, b" is ").for_each(|at| add(in_prose(text, at)));
    memmem::find_iter(text, b"earer ").for_each(|at| add(after_bearer(text, at)));
}

pub(super) fn is_secret_variable(name: &str, value: &str) -> bool {
    value.len() >= 8 && label(name.as_bytes()).is_some_and(|it| is_secret(it, Setting::Variable, value.as_bytes()))
}

pub(super) fn is_secret_field(name: &str, value: &str) -> bool {
    label(name.as_bytes()).is_some_and(|it| is_secret(it, Setting::Quoted, value.as_bytes()))
}

fn assigned(text: &[u8], sign: usize) -> Option<Span> {
    let name_end = run_start(text, sign, 24, |byte| matches!(byte, b' ' | b'"' | b'\'' | b'\\' | b']'));
    let name = name_before(text, name_end);
    let label = label(name)?;
    let after = match text[sign..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => sign + 2,
        _ => sign + 1,
    };
    let from = run_end(text, after, |byte| matches!(byte, b' ' | b'\t'));
    let is_tight = text[sign] == b'=' && name_end == sign && from == after;
    let setting = match text[sign] {
        _ if is_tight && !name.iter().any(u8::is_ascii_lowercase) => Setting::Variable,
        b'=' if !is_tight => Setting::Expression,
        _ => Setting::Bare,
    };
    value_at(text, from, label, setting)
}

fn after_flag(text: &[u8], name_start: usize) -> Option<Span> {
    let name_end = run_end(text, name_start, is_name);
    let label = label(&text[name_start..name_end])?;
    (text.get(name_end) == Some(&b' ') && text.get(name_end + 1) != Some(&b'-')).then_some(())?;
    value_at(text, name_end + 1, label, Setting::Bare)
}

/// `curl -u name:password`.
fn after_user(text: &[u8], from: usize) -> Option<Span> {
    let from = run_end(text, from, |byte| matches!(byte, b'"' | b'\''));
    let colon = run_end(text, from, |byte| is_name(byte) || byte == b'@');
    (text.get(colon) == Some(&b':')).then_some(())?;
    value_at(text, colon + 1, Label::Password, Setting::Bare)
}

/// "The password is …".
fn in_prose(text: &[u8], verb: usize) -> Option<Span> {
    let label = label(name_before(text, verb))?;
    let span = value_at(text, verb + 4, label, Setting::Bare)?;
    let span = span.start..run_start(text, span.end, 1, |byte| byte == b'.');
    let value = &text[span.clone()];
    // A sentence goes on with words such as `base64-encoded`, where a setting would have its value.
    (looks_random(value) || (label == Label::Password && !value.ends_with(b"ed"))).then_some(span)
}

fn after_bearer(text: &[u8], at: usize) -> Option<Span> {
    matches!(text[..at], [.., b'B' | b'b']).then_some(())?;
    value_at(text, at + 6, Label::Token, Setting::Bare)
}

fn in_url(text: &[u8], authority: usize) -> Option<Span> {
    let near = &text[..text.len().min(authority + 512)];
    let end = run_end(near, authority, |byte| byte.is_ascii_graphic() && !b"/\"'`<>\\,".contains(&byte));
    let Some(at_sign) = near[authority..end].iter().rposition(|&byte| byte == b'@') else {
        return in_webhook(near, authority);
    };
    let user = &near[authority..authority + at_sign];
    let span = match user.iter().position(|&byte| byte == b':') {
        Some(colon) => authority + colon + 1..authority + at_sign,
        None if user.len() >= 20 && looks_random(user) => authority..authority + at_sign,
        None => return None,
    };
    (!span.is_empty() && !is_placeholder(&text[span.clone()])).then_some(span)
}

fn in_webhook(text: &[u8], authority: usize) -> Option<Span> {
    let hosts = ["hooks.slack.com/services/", "discord.com/api/webhooks/"];
    let from = authority + hosts.iter().find(|host| text[authority..].starts_with(host.as_bytes()))?.len();
    let end = run_end(text, from, |byte| is_name(byte) || byte == b'/');
    (end - from >= 20).then_some(from..end)
}

fn value_at(text: &[u8], from: usize, label: Label, setting: Setting) -> Option<Span> {
    let near = &text[..text.len().min(from + LONGEST_VALUE)];
    let (from, quote) = match *near.get(from..)? {
        [b'\\', quote @ (b'"' | b'\''), ..] => (from + 2, Some(quote)),
        [quote @ (b'"' | b'\'' | b'`'), ..] => (from + 1, Some(quote)),
        _ => (from, None),
    };
    let scheme = ["Bearer ", "Basic ", "Token ", "token "].iter().find(|it| near[from..].starts_with(it.as_bytes()));
    let from = from + scheme.map_or(0, |scheme| scheme.len());
    let mut end = match quote {
        Some(quote) => run_end(near, from, |byte| byte != quote && byte != b'\\' && !byte.is_ascii_control()),
        None if setting == Setting::Variable => {
            run_end(near, from, |byte| byte.is_ascii_graphic() && !b"\"'`\\;,()".contains(&byte))
        }
        None => run_end(near, from, |byte| byte.is_ascii_graphic() && !b"\"'`\\;,&()[]{}<>".contains(&byte)),
    };
    if end == near.len() {
        end = run_end(text, end, |byte| is_name(byte) || matches!(byte, b'+' | b'/' | b'='));
    }
    let setting = match (quote, text.get(end)) {
        (None, Some(b'(' | b'[' | b'<')) => return None,
        _ if setting == Setting::Variable => setting,
        (Some(_), _) => Setting::Quoted,
        (None, Some(b',' | b')')) => Setting::Expression,
        _ => setting,
    };
    is_secret(label, setting, &text[from..end.min(near.len())]).then_some(from..end)
}

fn is_secret(label: Label, setting: Setting, value: &[u8]) -> bool {
    if value.len() < 6 || is_placeholder(value) || is_path(value) {
        return false;
    }
    let has = |wanted: fn(&u8) -> bool| value.iter().any(wanted);
    let is_mixed = has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic);
    let is_one_word = !value.contains(&b' ');
    let is_random = is_one_word && value.len() >= 12 && looks_random(value);
    match (label, setting) {
        (Label::Doubtful, Setting::Variable) => is_random && has(u8::is_ascii_uppercase) && has(u8::is_ascii_lowercase),
        (Label::Doubtful, _) => false,
        (Label::Password, Setting::Variable) => true,
        (Label::Token, Setting::Variable) => value.len() >= 8 && has(u8::is_ascii_alphabetic),
        (Label::Password, Setting::Quoted) => is_one_word && !is_about_secrets(value),
        (Label::Token, Setting::Quoted) => is_random || (is_one_word && is_mixed && value.len() >= 12),
        _ if is_member_access(value) => false,
        (_, Setting::Expression) => is_random,
        (Label::Password, Setting::Bare) => is_random || (is_mixed && !is_about_secrets(value)),
        (Label::Token, Setting::Bare) => is_random || (is_mixed && value.len() >= 16),
    }
}

fn is_placeholder(value: &[u8]) -> bool {
    let is_variable_name = value.contains(&b'_') && value.iter().all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
    let is_reference = match value {
        [b'$', b'{' | b'(', ..] | [b'%', b's' | b'(', ..] | [b'<' | b'{' | b'[', ..] => true,
        [b'$', name @ ..] => name.iter().all(|&byte| byte.is_ascii_alphabetic() || byte == b'_'),
        _ => value.starts_with(b"secret://") || value.starts_with(b"your"),
    };
    is_variable_name || is_reference || value.iter().all(|byte| matches!(byte, b'*' | b'.'))
}

fn is_path(value: &[u8]) -> bool {
    let is_rooted = ["/", "./", "../", "~/", "http://", "https://"].iter().any(|it| value.starts_with(it.as_bytes()));
    // One in 64 base64 values starts with a slash.
    let is_base64 = value.iter().all(|&byte| byte.is_ascii_alphanumeric() || b"+/=".contains(&byte));
    is_rooted && !(is_base64 && value.len() >= 32 && value.iter().any(u8::is_ascii_uppercase) && looks_random(value))
}

/// Such as `config.oauth2.token` or `Token::Utf8`.
fn is_member_access(value: &[u8]) -> bool {
    let value = value.strip_suffix(b".").unwrap_or(value);
    let is_joint = |byte: &u8| matches!(byte, b'.' | b':');
    let is_identifier = |part: &[u8]| part.iter().all(|&byte| is_name(byte) || byte == b'?') && !looks_random(part);
    value.iter().any(is_joint) && value.split(is_joint).all(is_identifier)
}

/// Such as the name of a form field.
fn is_about_secrets(value: &[u8]) -> bool {
    let is_name_like = value.iter().all(|&byte| byte.is_ascii_alphabetic() || b"_-.:".contains(&byte));
    is_name_like && (label(value).is_some() || value.eq_ignore_ascii_case(b"string"))
}

fn name_before(text: &[u8], end: usize) -> &[u8] {
    let start = run_start(text, end, LONGEST_LABEL, is_name);
    // The `n` of an escaped line break is not part of the name.
    &text[if start < end && text[..start].ends_with(b"\\") { start + 1 } else { start }..end]
}

fn label(name: &[u8]) -> Option<Label> {
    let name = &name[..run_start(name, name.len(), 4, |byte| byte.is_ascii_digit() || byte == b'_')];
    let before = |name: &'_ [u8], suffix: &str| {
        let start = name.len().checked_sub(suffix.len())?;
        name[start..].eq_ignore_ascii_case(suffix.as_bytes()).then_some(start)
    };
    let ends = |suffixes: &[&str]| suffixes.iter().any(|suffix| before(name, suffix).is_some());
    match name.last()?.to_ascii_lowercase() {
        b'd' if ends(&["password", "passwd", "_pwd"]) => Some(Label::Password),
        b'e' if ends(&["passphrase"]) => Some(Label::Password),
        b's' if ends(&["_pass"]) && !name.iter().any(u8::is_ascii_lowercase) => Some(Label::Password),
        b'n' if ends(&["token", "authorization"]) => Some(Label::Token),
        b't' if ends(&["secret", "_pat"]) => Some(Label::Token),
        b'e' if ends(&["cookie", "secret_key_base"]) => Some(Label::Token),
        b'l' | b's' if ends(&["credential", "credentials"]) => Some(Label::Token),
        b'h' if ends(&["_auth"]) || name == b"auth" => Some(Label::Token),
        b'y' => {
            let kind = &name[..run_start(name, before(name, "key")?, 1, |byte| matches!(byte, b'_' | b'-'))];
            let kinds = ["api", "access", "secret", "private", "auth", "signing", "encryption", "master", "account"];
            Some(if kinds.iter().any(|it| before(kind, it).is_some()) { Label::Token } else { Label::Doubtful })
        }
        _ => None,
    }
}

fn is_name(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'.')
}
