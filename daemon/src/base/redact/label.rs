//! Which names say that their value is a secret.

use super::run_start;

/// Longer names are not read to their start, which keeps the work linear.
const LONGEST: usize = 64;

/// A name may go on to say which of several secrets it is, as `API_KEY_STAGING` does.
const VARIANTS: [&str; 13] =
    ["prod", "production", "staging", "stage", "dev", "test", "live", "local", "old", "new", "value", "b64", "base64"];
const ABOUT_A_SECRET: [&str; 9] = ["id", "ids", "name", "arn", "url", "uri", "path", "file", "address"];
const SECRET_KEYS: [&str; 9] =
    ["api", "access", "private", "auth", "signing", "encryption", "master", "account", "license"];
const PUBLIC_KEYS: [&str; 14] = [
    "cache",
    "public",
    "pub",
    "primary",
    "foreign",
    "idempotency",
    "sort",
    "partition",
    "object",
    "row",
    "hash",
    "gpg",
    "session",
    "websocket",
];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Label {
    /// Chosen by a person, so it may look like anything.
    Password,
    /// It may be a password or a token.
    Secret,
    /// Issued by a machine.
    Token,
    /// Some kind of key, which may be no secret.
    NamedKey,
    /// Just `key`, which is mostly that of a map.
    Key,
}

impl Label {
    pub(super) fn of(name: &[u8]) -> Option<Self> {
        let name = &name[..run_start(name, name.len(), 4, |byte| byte.is_ascii_digit() || byte == b'_')];
        Self::of_last_word(name).or_else(|| {
            let joint = name.iter().rposition(|&byte| matches!(byte, b'_' | b'-' | b'.'))?;
            let is_variant = VARIANTS.iter().any(|it| name[joint + 1..].eq_ignore_ascii_case(it.as_bytes()));
            if is_variant { Self::of_last_word(&name[..joint]) } else { Self::of_inner_word(name, joint) }
        })
    }

    /// Such as `API_TOKEN_EU`, but not `ACCESS_TOKEN_ID`. Its last word starts after `joint`.
    fn of_inner_word(name: &[u8], joint: usize) -> Option<Self> {
        let is_about_it = ABOUT_A_SECRET.iter().any(|it| name[joint + 1..].eq_ignore_ascii_case(it.as_bytes()));
        let is_secret = matches!(Self::of_last_word(&name[..joint])?, Self::Password | Self::Secret | Self::Token);
        (is_secret && !is_about_it).then_some(Self::NamedKey)
    }

    fn of_last_word(name: &[u8]) -> Option<Self> {
        let ends = |suffixes: &[&str]| suffixes.iter().any(|suffix| without(name, suffix).is_some());
        match name.last()?.to_ascii_lowercase() {
            b'd' if ends(&["password", "passwd"]) => Some(Self::Password),
            // The shell's own `PWD` is a folder.
            b'd' if ends_with_word(name, "pwd") && name != b"PWD" => Some(Self::Password),
            b'w' if ends(&["_pw"]) => Some(Self::Password),
            b'e' if ends(&["passphrase", "passcode"]) => Some(Self::Password),
            b's' if ends(&["sshpass", "requirepass", "storepass", "keypass"]) => Some(Self::Password),
            b's' if ends(&["_pass"]) && !name.iter().any(u8::is_ascii_lowercase) => Some(Self::Password),
            b's' if ends_with_word(name, "pass") => Some(Self::Secret),
            b't' if ends(&["secret"]) => Some(Self::Secret),
            b'n' if ends(&["token", "authorization"]) => Some(Self::Token),
            b't' if ends(&["_pat", "-pat", "jwt"]) => Some(Self::Token),
            b'e' if ends(&["cookie", "secret_key_base", "x-amz-signature", "x-goog-signature"]) => Some(Self::Token),
            b'l' | b's' if ends(&["credential", "credentials"]) => Some(Self::Token),
            b'h' if ends_with_word(name, "auth") => Some(Self::Token),
            b'a' if ends(&["key-data"]) => Some(Self::Token),
            b'g' if name == b"sig" => Some(Self::Token),
            b'y' => Some(Self::of_key(without(name, "key")?)),
            _ => None,
        }
    }

    fn of_key(kind: &[u8]) -> Self {
        let kind = &kind[..run_start(kind, kind.len(), 1, |byte| matches!(byte, b'_' | b'-' | b'.' | b' '))];
        let is_one_of = |kinds: &[&str]| kinds.iter().any(|it| without(kind, it).is_some());
        if is_one_of(&["secret"]) {
            Self::Secret
        } else if is_one_of(&SECRET_KEYS) {
            Self::Token
        } else if kind.is_empty() || is_one_of(&PUBLIC_KEYS) {
            Self::Key
        } else {
            Self::NamedKey
        }
    }
}

/// The name that ends at `end`. In prose, `API key` is one name.
pub(super) fn name_before(text: &[u8], end: usize) -> &[u8] {
    let mut start = run_start(text, end, LONGEST, is_name);
    // The `n` of an escaped line break is not part of the name.
    if start < end && text[..start].ends_with(b"\\") {
        start += 1;
    }
    if text[start..end].eq_ignore_ascii_case(b"key") && text[..start].ends_with(b" ") {
        let longer = run_start(text, start - 1, LONGEST, is_name);
        if matches!(Label::of(&text[longer..end]), Some(Label::Token | Label::Secret)) {
            start = longer;
        }
    }
    &text[start..end]
}

pub(super) fn is_name(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'.')
}

/// `name` without `suffix`, in any letter case.
fn without<'a>(name: &'a [u8], suffix: &str) -> Option<&'a [u8]> {
    let (rest, end) = name.split_at(name.len().checked_sub(suffix.len())?);
    end.eq_ignore_ascii_case(suffix.as_bytes()).then_some(rest)
}

/// `db_pass` and `dbPass` end with the word `pass`, and `bypass` does not.
fn ends_with_word(name: &[u8], word: &str) -> bool {
    without(name, word).is_some_and(|rest| match rest.last() {
        Some(before) if before.is_ascii_alphabetic() => {
            before.is_ascii_lowercase() && name[rest.len()].is_ascii_uppercase()
        }
        _ => true,
    })
}
