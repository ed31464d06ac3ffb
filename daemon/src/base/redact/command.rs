//! Secrets in commands, where only a space may separate one from its label: `--token …`, `mysql -p…`, `IDENTIFIED BY …`.

use memchr::memmem;

use super::{
    Span,
    label::{Label, is_name, name_before},
    run_end, run_start,
    value::{Syntax, secret_at},
};

/// How far before an option its program is looked for.
const LONGEST_COMMAND: usize = 200;

/// Programs with the letter of their option for a password, and whether the password is joined to that.
const OPTIONS: [(&str, u8, bool); 14] = [
    ("mysql", b'p', true),
    ("mariadb", b'p', true),
    ("7z ", b'p', true),
    ("sshpass", b'p', false),
    ("mongo", b'p', false),
    (" login ", b'p', false),
    ("redis-cli", b'a', false),
    ("valkey-cli", b'a', false),
    ("sqlcmd", b'P', false),
    ("zip ", b'P', false),
    ("mosquitto_", b'P', false),
    ("ipmitool", b'P', false),
    ("ldap", b'w', false),
    ("cqlsh", b'p', false),
];

/// Words after which a name and then its value follow.
const SETTERS: [&str; 6] = ["ENV", "set", "setx", "setenv", "-x", "-gx"];

pub(super) fn find(text: &[u8], found: &mut Vec<Span>) {
    found.extend(memmem::find_iter(text, b" -").filter_map(|at| after_option(text, at + 1)));
    for ending in ["word ", "WORD ", "pass ", "key ", "KEY ", "oken ", "OKEN ", "cret ", "CRET ", " BY ", " by "] {
        let ends = memmem::find_iter(text, ending).map(|at| at + ending.len() - 1);
        found.extend(ends.filter_map(|space| after_word(text, space)));
    }
}

fn after_option(text: &[u8], dash: usize) -> Option<Span> {
    let end = run_end(text, dash, is_name);
    let option = &text[dash..end];
    let has_argument = text.get(end) == Some(&b' ') && text.get(end + 1) != Some(&b'-');
    if has_argument && (option == b"-u" || option == b"--user") {
        return after_user(text, end + 1);
    }
    let label = if has_argument { Label::of(option) } else { None };
    match label {
        Some(label) => secret_at(text, end + 1, label, Syntax::Bare),
        None => after_letter(text, dash),
    }
}

fn after_letter(text: &[u8], dash: usize) -> Option<Span> {
    let letter = *text.get(dash + 1).filter(|letter| b"paPw".contains(letter))?;
    let command = &text[run_start(text, dash, LONGEST_COMMAND, |byte| !b"\n|;&".contains(&byte))..=dash];
    let known = OPTIONS.iter().filter(|(_, its_letter, _)| *its_letter == letter);
    let places =
        known.filter_map(|(program, _, is_joined)| Some((memmem::rfind(command, program.as_bytes())?, is_joined)));
    let (program, is_joined) = places.max()?;
    // In `sshpass -p … ssh -p 22`, the second belongs to another program.
    let is_second = memmem::find(&command[program..], &[b' ', b'-', letter]).is_some();
    // In `find . -name mysql -print`, the program is only mentioned.
    if is_second || memmem::find(command, b"find ").is_some() {
        return None;
    }
    let from = match (text.get(dash + 2)?, is_joined) {
        (b' ', false) => dash + 3,
        (b' ', true) => return None,
        _ => dash + 2,
    };
    let span = secret_at(text, from, Label::Password, Syntax::Variable)?;
    // In `docker run --name mongo -p 27017:27017`, it is a port.
    let value = &text[span.clone()];
    let is_ports = value.contains(&b':') && value.iter().all(|byte| byte.is_ascii_digit() || b":.".contains(byte));
    (!is_ports && value[0] != b'-').then_some(span)
}

/// `curl -u name:password`.
fn after_user(text: &[u8], from: usize) -> Option<Span> {
    let from = run_end(text, from, |byte| matches!(byte, b'"' | b'\''));
    let colon = run_end(text, from, |byte| is_name(byte) || byte == b'@');
    if text.get(colon) != Some(&b':') {
        return None;
    }
    let command = &text[run_start(text, from, LONGEST_COMMAND, |byte| byte != b'\n')..from];
    // For other programs, it may be a user and a group.
    let syntax = if memmem::find(command, b"curl ").is_some() { Syntax::Variable } else { Syntax::Expression };
    secret_at(text, colon + 1, Label::Password, syntax)
}

/// SQL, `.netrc`, Redis's settings, a Dockerfile's `ENV`, `aws configure set` and their like.
fn after_word(text: &[u8], space: usize) -> Option<Span> {
    let word = name_before(text, space);
    let start = space - word.len();
    let previous_end = run_start(text, start, 1, |byte| byte == b' ');
    let previous = name_before(text, previous_end);
    let from = run_end(text, space, |byte| byte == b' ');
    let is_sql_text = text.get(from) == Some(&b'\'');
    if word.eq_ignore_ascii_case(b"by") {
        let is_password = previous.eq_ignore_ascii_case(b"identified") || previous.ends_with(b"_password");
        return if is_password && is_sql_text {
            secret_at(text, from, Label::Password, Syntax::Variable)
        } else {
            None
        };
    }
    let label = Label::of(word)?;
    let line = &text[run_start(text, start, LONGEST_COMMAND, |byte| byte != b'\n')..start];
    let is_netrc = word == b"password" && line.starts_with(b"machine ");
    let is_set = SETTERS.iter().any(|setter| previous == setter.as_bytes()) && word.contains(&b'_');
    let syntax = if matches!(text.get(from)?, b'=' | b':' | b'-') {
        return None;
    } else if is_netrc || word == b"requirepass" || (word == b"PASSWORD" && is_sql_text) {
        Syntax::Variable
    } else if is_set {
        Syntax::Bare
    } else if line.trim_ascii().is_empty() || (is_sql_text && previous.eq_ignore_ascii_case(b"with")) {
        Syntax::Expression
    } else {
        return None;
    };
    secret_at(text, from, label, syntax)
}
