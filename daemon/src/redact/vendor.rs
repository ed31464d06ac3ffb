//! Tokens that their issuers mark with a prefix.

use super::{Span, looks_random, run_end, run_start};

/// No token below is shorter, so shorter words are stepped over unread.
const SHORTEST: usize = 20;

#[derive(Clone, Copy)]
enum Body {
    /// The prefix is proof enough.
    Any,
    /// The prefix also starts ordinary names, so the rest must not read as words.
    Random,
    /// Exactly 16 capitals and digits.
    AwsKeyId,
    /// Parts joined by dots.
    Dotted,
}

pub(super) fn find(text: &[u8], found: &mut Vec<Span>) {
    let mut from = 0;
    while from + SHORTEST <= text.len() {
        let start = run_start(text, from + SHORTEST, SHORTEST, is_word);
        if start > from {
            from = start;
            continue;
        }
        let end = run_end(text, from + SHORTEST, is_word);
        while from + SHORTEST <= end {
            match token_end(text, from) {
                Some(token_end) => {
                    found.push(from..token_end);
                    from = token_end;
                }
                None => from += 1,
            }
        }
        from = end;
    }
}

/// Where the token starts that `text` may have been cut in the middle of.
pub(super) fn unfinished(text: &[u8]) -> Option<usize> {
    (run_start(text, text.len(), 256, is_word)..text.len())
        .find(|&at| prefix_at(text, at).is_some() && starts_word(text, at))
}

fn prefixes(first: u8) -> &'static [(&'static str, Body)] {
    use Body::{Any, AwsKeyId, Dotted, Random};
    match first {
        b'A' => &[("AKIA", AwsKeyId), ("ASIA", AwsKeyId), ("AIza", Any), ("AGE-SECRET-KEY-", Any), ("ATATT3", Any)],
        b'G' => &[("GOCSPX-", Any)],
        b'S' => &[("SG.", Dotted)],
        b'd' => &[("dop_v1_", Any), ("dckr_pat_", Any), ("dp.pt.", Any), ("dp.st.", Dotted)],
        b'e' => &[("eyJ", Dotted)],
        b'g' => &[
            ("ghp_", Any),
            ("gho_", Any),
            ("ghu_", Any),
            ("ghs_", Any),
            ("ghr_", Any),
            ("github_pat_", Random),
            ("glpat-", Any),
            ("glrt-", Any),
            ("gsk_", Random),
        ],
        b'h' => &[("hf_", Random), ("hvs.", Random)],
        b'l' => &[("lin_api_", Any)],
        b'm' => &[("mnk_", Any)],
        b'n' => &[("npm_", Random), ("ntn_", Random), ("nvapi-", Random)],
        b'p' => &[("pypi-AgE", Any), ("pplx-", Random)],
        b'r' => &[("rk_live_", Any), ("rk_test_", Any), ("r8_", Random)],
        b's' => &[
            ("sk-ant-", Any),
            ("sk-proj-", Any),
            ("sk-or-", Any),
            ("sk-", Random),
            ("sk_live_", Any),
            ("sk_test_", Any),
            ("shpat_", Any),
            ("sbp_", Random),
            ("sntrys_", Any),
        ],
        b't' => &[("tskey-", Random)],
        b'w' => &[("whsec_", Any)],
        b'x' => &[("xoxb-", Any), ("xoxp-", Any), ("xoxa-", Any), ("xoxs-", Any), ("xapp-", Random), ("xai-", Random)],
        b'y' => &[("ya29.", Any)],
        _ => &[],
    }
}

fn prefix_at(text: &[u8], at: usize) -> Option<(usize, Body)> {
    let candidates = prefixes(text[at]);
    let mut index = 0;
    // An index loop, because this runs for every byte of a long word, in unoptimised builds too.
    while index < candidates.len() {
        let (prefix, body) = candidates[index];
        let prefix = prefix.as_bytes();
        if at + 1 < text.len() && text[at + 1] == prefix[1] && text[at..].starts_with(prefix) {
            return Some((prefix.len(), body));
        }
        index += 1;
    }
    None
}

fn token_end(text: &[u8], start: usize) -> Option<usize> {
    let (prefix_len, body) = prefix_at(text, start)?;
    let from = start + prefix_len;
    // Enough to judge by. Reading further for each candidate would make a hostile line cost its length squared.
    let near = &text[..text.len().min(from + 1024)];
    let plain = &near[from..run_end(near, from, is_plain)];
    let is_long = prefix_len + plain.len() >= SHORTEST;
    let is_token = match body {
        Body::Any => is_long && (prefix_len > 4 || plain.len() >= SHORTEST || starts_word(text, start)),
        Body::Random => is_long && starts_word(text, start) && !reads_as_words(plain),
        Body::AwsKeyId => {
            let end = run_end(near, from, |byte| byte.is_ascii_uppercase() || byte.is_ascii_digit());
            return (end - from == 16 && starts_word(text, start)).then_some(end);
        }
        Body::Dotted => {
            let dotted = &near[from..run_end(near, from, is_word)];
            let has_parts = dotted.split(|&byte| byte == b'.').filter(|part| part.len() >= 8).count() >= 2;
            if !(has_parts && starts_word(text, start) && looks_random(dotted)) {
                return None;
            }
            let end = run_end(text, from, is_word);
            return Some(run_start(text, end, 3, |byte| byte == b'.'));
        }
    };
    is_token.then(|| run_end(text, from, is_plain))
}

fn reads_as_words(body: &[u8]) -> bool {
    body.split(|byte| matches!(byte, b'-' | b'_'))
        .all(|part| part.len() < 20 && (part.len() < 8 || !looks_random(part)))
}

/// The end of `\n`, `%3D` or a colour code is a letter or digit, but a word starts after it all the same.
fn starts_word(text: &[u8], at: usize) -> bool {
    match text[..at] {
        [] | [.., b'\\', _] | [.., b'%', _, _] => true,
        [.., b'm'] => {
            let codes = run_start(text, at - 1, 24, |byte| byte.is_ascii_digit() || byte == b';');
            text[..codes].ends_with(b"[")
        }
        [.., before] => !before.is_ascii_alphanumeric(),
    }
}

fn is_plain(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-')
}

fn is_word(byte: u8) -> bool {
    matches!(byte, b'a'..=b'z' | b'A'..=b'Z' | b'0'..=b'9' | b'_' | b'-' | b'.')
}
