//! Secrets that are known by the label beside them: `PASSWORD=…`, `**API key:** …`, `Bearer …`, `scheme://user:…@`.

use memchr::{memchr2_iter, memmem};

use super::{
    Span,
    label::{Label, is_name, name_before},
    looks_random, run_end, run_start,
    value::{Syntax, is_placeholder, is_secret, secret_at},
};

/// How far back the `name:` of a `value:` may end. A stream keeps at least this much of the line before.
const LONGEST_PAIR_GAP: usize = 64;

const WEBHOOKS: [&str; 7] = [
    "hooks.slack.com/services/",
    "hooks.slack.com/workflows/",
    "hooks.slack.com/triggers/",
    "discord.com/api/webhooks/",
    "discordapp.com/api/webhooks/",
    "webhook.office.com/webhookb2/",
    "api.telegram.org/bot",
];

pub(super) fn find(text: &[u8], found: &mut Vec<Span>) {
    let mut read_to = 0;
    for at in memchr2_iter(b'=', b':', text) {
        // A label near the end of one secret may still have its own value after that.
        if at + 2 < read_to {
            continue;
        }
        let secret = if text[at..].starts_with(b"://") { in_url(text, at + 3) } else { assigned(text, at) };
        read_to = secret.as_ref().map_or(0, |span| span.end);
        found.extend(secret);
    }
    let mut search = |needle: &str, secret_near: fn(&[u8], usize) -> Option<Span>| {
        found.extend(memmem::find_iter(text, needle).filter_map(|at| secret_near(text, at)));
    };
    search(" is ", in_prose);
    search("earer ", after_bearer);
    search("</", in_element);
    search(" | ", in_table);
    search("\",", as_next_argument);
    search("',", as_next_argument);
    search("assword(", as_only_argument);
    search("@tcp(", in_go_address);
}

pub(super) fn is_secret_variable(name: &str, value: &str) -> bool {
    value.len() >= 8 && Label::of(name.as_bytes()).is_some_and(|it| is_secret(it, Syntax::Variable, value.as_bytes()))
}

pub(super) fn is_secret_field(name: &str, value: &str) -> bool {
    Label::of(name.as_bytes()).is_some_and(|it| is_secret(it, Syntax::Quoted, value.as_bytes()))
}

fn assigned(text: &[u8], sign: usize) -> Option<Span> {
    let after = match text[sign..] {
        [b'=', b'=', ..] | [b':', b':', ..] => return None,
        [b':', b'=', ..] | [b'=', b'>', ..] => sign + 2,
        _ => sign + 1,
    };
    let name_end = run_start(text, sign, 24, |byte| b" \t\"'\\]*`?".contains(&byte));
    let name = name_before(text, name_end);
    // Markdown may close its emphasis after the colon.
    let emphasis_end = run_end(text, after, |byte| matches!(byte, b'*' | b'_'));
    let is_emphasised = text[sign] == b':' && text.get(emphasis_end) == Some(&b' ');
    let from = run_end(text, if is_emphasised { emphasis_end } else { after }, |byte| matches!(byte, b' ' | b'\t'));
    let name_start = name_end - name.len();
    if name.eq_ignore_ascii_case(b"value") || name == b"ParameterValue" {
        let is_yaml = text[sign] == b':' && name_end == sign;
        let is_data = is_yaml || matches!(text.get(from), Some(b'"' | b'\'' | b'\\'));
        let syntax = if is_data { Syntax::Variable } else { Syntax::Expression };
        return secret_at(text, from, name_of_pair(text, name_start)?, syntax);
    }
    let Some(label) = Label::of(name) else { return after_remark_or_type(text, name_start..name_end, sign, from) };
    let is_tight = text[sign] == b'=' && name_end == sign && from == after;
    let syntax = match text[sign] {
        b'=' if is_tight && takes_only_data(&text[..name_start], name) => Syntax::Variable,
        b'=' if !is_tight => Syntax::Expression,
        // `password=swordfish` at the end of a line is more often a named argument than a setting.
        b'=' if label == Label::Password => Syntax::Expression,
        _ => Syntax::Bare,
    };
    let is_setting = label == Label::Secret && syntax == Syntax::Bare && !name.iter().any(u8::is_ascii_lowercase);
    secret_at(text, from, if is_setting { Label::Password } else { label }, syntax)
}

/// Whether `name=` is a variable, an option, a property or part of a connection string, and so not a named argument.
fn takes_only_data(before: &[u8], name: &[u8]) -> bool {
    let is_property = name.iter().filter(|byte| **byte == b'.').count() >= 2 && !name.starts_with(b"self.");
    let is_field = matches!(before, [.., b';' | b'?' | b'&']) || name == b"Pwd" || name == b"Password";
    let starts_line = matches!(before, [] | [.., b'\n']);
    !name.iter().any(u8::is_ascii_lowercase) || name.starts_with(b"-") || is_field || starts_line || is_property
}

/// The label of `name: DB_PASSWORD` or `key="Password"`, if that stands just before `end`.
fn name_of_pair(text: &[u8], end: usize) -> Option<Label> {
    // Between the two may be a line break, escaped or not, and the margin of a diff or of `cat -n`.
    let mut at = end;
    while end - at < LONGEST_PAIR_GAP {
        at -= match text[..at] {
            [.., b'\\', b'n' | b'r' | b't'] => 2,
            [.., byte] if !byte.is_ascii_alphabetic() => 1,
            _ => break,
        };
    }
    let name = name_before(text, at);
    let field_end = run_start(text, at - name.len(), 8, |byte| b" \"'\\:=".contains(&byte));
    let field = name_before(text, field_end).to_ascii_lowercase();
    if field.ends_with(b"name") || field.ends_with(b"key") { Label::of(name) } else { None }
}

/// `Password for admin: …`, `Password (staging): …` and `password: str = "…"`, where `word` is not the label.
fn after_remark_or_type(text: &[u8], word: Span, sign: usize, from: usize) -> Option<Span> {
    let before = &text[..word.start];
    let (label_end, syntax) = match (text[sign], before) {
        (b'=', [.., b':', b' ']) => (word.start - 2, Syntax::Expression),
        (b'=', [.., b':', b' ', b'&']) => (word.start - 3, Syntax::Expression),
        (b':', [.., b' ', b'f', b'o', b'r', b' ']) => (word.start - 5, Syntax::Expression),
        (b':', [.., b')']) if word.is_empty() => {
            let inside = run_start(text, word.start - 1, 32, |byte| is_name(byte) || byte == b' ');
            (text[..inside].strip_suffix(b" (")?.len(), Syntax::Expression)
        }
        _ => return None,
    };
    secret_at(text, from, Label::of(name_before(text, label_end))?, syntax)
}

/// "The password is …".
fn in_prose(text: &[u8], verb: usize) -> Option<Span> {
    let label = Label::of(name_before(text, verb))?;
    let span = secret_at(text, verb + 4, label, Syntax::Expression)?;
    let span = span.start..run_start(text, span.end, 1, |byte| byte == b'.');
    let value = &text[span.clone()];
    // A sentence goes on with words such as `base64-encoded`, where a setting would have its value.
    (looks_random(value) || (label == Label::Password && !value.ends_with(b"ed"))).then_some(span)
}

fn after_bearer(text: &[u8], at: usize) -> Option<Span> {
    if matches!(text[..at], [.., b'B' | b'b']) { secret_at(text, at + 6, Label::Token, Syntax::Bare) } else { None }
}

/// `<password>…</password>`.
fn in_element(text: &[u8], closing: usize) -> Option<Span> {
    let name = name_before(text, run_end(text, closing + 2, is_name));
    let label = Label::of(name)?;
    let from = run_start(text, closing, 1024, |byte| byte != b'>' && byte != b'\n');
    let is_opened = text[..from].strip_suffix(b">")?.ends_with(name);
    (is_opened && is_secret(label, Syntax::Quoted, &text[from..closing])).then_some(from..closing)
}

/// `| Password | … |`.
fn in_table(text: &[u8], bar: usize) -> Option<Span> {
    let name_end = run_start(text, bar, 32, |byte| b" *`".contains(&byte));
    let name = name_before(text, name_end);
    let label = Label::of(name)?;
    let cell = run_start(text, name_end - name.len(), 32, |byte| is_name(byte) || b" *`".contains(&byte));
    if !text[..cell].ends_with(b"|") {
        return None;
    }
    let span = secret_at(text, run_end(text, bar + 2, |byte| byte == b' '), label, Syntax::Expression)?;
    // The next cell is often a type or a default, in backquotes.
    text[span.clone()].iter().any(u8::is_ascii_digit).then_some(span)
}

/// `define('DB_PASSWORD', '…')` and `["--password", "…"]`.
fn as_next_argument(text: &[u8], quote: usize) -> Option<Span> {
    let name = name_before(text, quote);
    let label = Label::of(name)?;
    let is_variable =
        !name.iter().any(u8::is_ascii_lowercase) && text[..quote - name.len()].ends_with(&[b'(', text[quote]]);
    let from = run_end(text, quote + 2, |byte| byte == b' ');
    let is_data = text.get(from) == Some(&text[quote]) && text.get(from + 1) != Some(&b'-');
    if is_data && (is_variable || name.starts_with(b"--")) {
        secret_at(text, from, label, Syntax::Quoted)
    } else {
        None
    }
}

/// `setPassword("…")`.
fn as_only_argument(text: &[u8], at: usize) -> Option<Span> {
    let from = at + "assword(".len();
    let is_quoted = matches!(text.get(from), Some(b'"' | b'\''));
    if is_quoted { secret_at(text, from, Label::Password, Syntax::Quoted) } else { None }
}

/// `user:…@tcp(host)`, as Go's MySQL driver has it.
fn in_go_address(text: &[u8], at_sign: usize) -> Option<Span> {
    let user = run_start(text, at_sign, 128, |byte| byte.is_ascii_graphic() && !b"\"'`".contains(&byte));
    let from = user + text[user..at_sign].iter().position(|&byte| byte == b':')? + 1;
    (from < at_sign && !is_placeholder(&text[from..at_sign])).then_some(from..at_sign)
}

fn in_url(text: &[u8], authority: usize) -> Option<Span> {
    let near = &text[..text.len().min(authority + 512)];
    let url_end = run_end(near, authority, |byte| byte.is_ascii_graphic() && !b"\"'`<>\\".contains(&byte));
    let url = &near[authority..url_end];
    let user_end = run_end(url, 0, |byte| !b":/,".contains(&byte));
    let after_user = url.get(user_end + 1..).unwrap_or_default();
    // People do not escape a slash or a comma in a password. What starts with a digit may be a port, though.
    let is_port =
        run_end(after_user, 0, |byte| byte.is_ascii_digit()) == run_end(after_user, 0, |byte| !b"/,".contains(&byte));
    let has_password = url.get(user_end) == Some(&b':') && !is_port && !url.starts_with(b"[");
    let first_at_sign = if has_password { memchr::memchr(b'@', url).unwrap_or(0) } else { 0 };
    let host_end = run_end(url, first_at_sign, |byte| !b"/,".contains(&byte));
    let Some(at_sign) = url[..host_end].iter().rposition(|&byte| byte == b'@') else {
        return in_webhook(url).map(|from| authority + from..url_end);
    };
    let user = &url[..at_sign];
    let span = match user.iter().position(|&byte| byte == b':') {
        Some(colon) => authority + colon + 1..authority + at_sign,
        None if user.len() >= 20 && looks_random(user) => authority..authority + at_sign,
        None => return None,
    };
    (!span.is_empty() && !is_placeholder(&text[span.clone()])).then_some(span)
}

/// Where the secret part of an address starts.
fn in_webhook(url: &[u8]) -> Option<usize> {
    let subdomain = url.iter().position(|&byte| byte == b'.')? + 1;
    let mut starts = [0, subdomain].into_iter().flat_map(|at| WEBHOOKS.map(|host| (at, host)));
    let from = starts.find(|(at, host)| url[*at..].starts_with(host.as_bytes())).map(|(at, host)| at + host.len())?;
    (url.len() - from >= 20).then_some(from)
}
