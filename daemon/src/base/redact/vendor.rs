//! Tokens that their issuers mark with a prefix.

use super::{Span, looks_random, run_end, run_start};

/// No token below is shorter, so shorter words are stepped over unread.
const SHORTEST: usize = 20;

/// Parts of a prefix which say that what follows is no mere id.
const SECRET_MARKS: [&str; 9] = ["test", "sk", "key", "api", "pat", "token", "secret", "live", "access"];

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
        // The `n` of an escaped line break is not part of the word.
        let first = from + usize::from(text[..from].ends_with(b"\\"));
        if is_unlisted_token(&text[first..end]) && starts_word(text, first) {
            found.push(first..with_base64_tail(text, run_start(text, end, 3, |byte| byte == b'.')));
        }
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
        b'A' => &[
            ("AKIA", AwsKeyId),
            ("ASIA", AwsKeyId),
            ("AIza", Any),
            ("AGE-SECRET-KEY-", Any),
            ("ABSK", Random),
            ("ATBB", Random),
            ("AKCp", Random),
            ("ABIA", AwsKeyId),
            ("ACCA", AwsKeyId),
            ("ATATT3", Any),
        ],
        b'C' => &[("CCIPAT_", Any)],
        b'E' => &[("EAAM", Random), ("EAAC", Random)],
        b'F' => &[("FLWSECK", Any)],
        b'G' => &[("GOCSPX-", Any), ("GR1348941", Any)],
        b'H' => &[("HRKU-", Any)],
        b'N' => &[("NRAK-", Any)],
        b'P' => &[("PMAK-", Any)],
        b'S' => &[("SG.", Dotted)],
        b'Z' => &[("ZXlK", Random)],
        b'a' => &[("api_org_", Random)],
        b'b' => &[("bkua_", Random)],
        b'c' => &[("cnvca", Random)],
        b'd' => &[
            ("dop_v1_", Any),
            ("dckr_pat_", Any),
            ("dp.pt.", Any),
            ("dp.st.", Dotted),
            ("doo_v1_", Any),
            ("dor_v1_", Any),
            ("duffel_live_", Any),
            ("duffel_test_", Any),
            ("dapi", Random),
            ("dt0c01.", Dotted),
        ],
        b'e' => &[("eyJ", Dotted), ("essu_", Random)],
        b'f' => &[("figd_", Random), ("fio-u-", Random)],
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
            ("gldt-", Any),
            ("glft-", Any),
            ("glptt-", Any),
            ("glcbt-", Any),
            ("glimt-", Any),
            ("glagent-", Any),
            ("gloas-", Any),
            ("glsoat-", Any),
            ("glffct-", Any),
            ("glsa_", Random),
            ("glc_", Random),
        ],
        b'h' => &[("hf_", Random), ("hvs.", Random), ("hvb.", Random)],
        b'l' => &[("lin_api_", Any), ("lsv2_pt_", Any), ("lsv2_sk_", Any)],
        b'm' => &[("mnk_", Any), ("mdb_sa_sk_", Any)],
        b'n' => &[("npm_", Random), ("ntn_", Random), ("nvapi-", Random)],
        b'o' => &[("ops_", Random)],
        b'p' => &[("pypi-AgE", Any), ("pplx-", Random), ("pscale_tkn_", Any), ("pscale_pw_", Any), ("pul-", Random)],
        b'r' => &[
            ("rk_live_", Any),
            ("rk_test_", Any),
            ("r8_", Random),
            ("rk_prod_", Any),
            ("rnd_", Random),
            ("rubygems_", Random),
        ],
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
            ("shpss_", Any),
            ("shpca_", Any),
            ("shppa_", Any),
            ("sk_prod_", Any),
            ("sntryu_", Any),
            ("sq0atp-", Any),
            ("sq0csp-", Any),
            ("sgp_", Random),
            ("s-s4t2", Random),
        ],
        b't' => &[("tskey-", Random), ("tfp_", Random)],
        b'w' => &[("whsec_", Any), ("wandb_v1_", Any)],
        b'x' => &[
            ("xoxb-", Any),
            ("xoxp-", Any),
            ("xoxa-", Any),
            ("xoxs-", Any),
            ("xapp-", Random),
            ("xai-", Random),
            ("xoxc-", Any),
            ("xoxd-", Any),
            ("xoxe-", Any),
            ("xoxr-", Any),
            ("xkeysib-", Any),
            ("xoxe.", Dotted),
        ],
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
    is_token.then(|| with_base64_tail(text, run_end(text, from, is_plain)))
}

/// A short prefix and a long random part, which is how most issuers mark their tokens.
///
/// Ids are made that way too, but their random part is shorter, or is hexadecimal.
fn is_unlisted_token(word: &[u8]) -> bool {
    let is_joint = |byte: &u8| !byte.is_ascii_alphanumeric();
    let is_mark = |part: &&[u8]| {
        let is_one_case = !part.iter().any(u8::is_ascii_uppercase) || !part.iter().any(u8::is_ascii_lowercase);
        (2..=12).contains(&part.len()) && is_one_case && part[0].is_ascii_alphabetic()
    };
    let marks: Vec<&[u8]> = word.split(is_joint).take_while(is_mark).take(4).collect();
    let Some(body) = word.get(marks.iter().map(|mark| mark.len() + 1).sum()..) else { return false };
    if marks.first().is_none_or(|first| first.starts_with(b"sha")) {
        return false;
    }
    let says_secret = marks.iter().any(|mark| SECRET_MARKS.iter().any(|it| *mark == it.as_bytes()));
    let is_random = |part: &[u8]| {
        let is_hexadecimal = part.iter().all(u8::is_ascii_hexdigit);
        let has_digits = part.iter().filter(|byte| byte.is_ascii_digit()).count() >= 2;
        part.len() >= 20 && has_digits && looks_random(part) && (says_secret || !is_hexadecimal)
    };
    let random_len: usize = body.split(is_joint).filter(|part| !is_wordy(part)).map(<[u8]>::len).sum();
    random_len >= if says_secret { 24 } else { 30 } && body.split(is_joint).any(is_random)
}

/// Whether most of it is runs of three or more small letters, as it is in `toBase64UrlEncoded`.
fn is_wordy(part: &[u8]) -> bool {
    let runs = part.split(|byte| !byte.is_ascii_lowercase()).map(<[u8]>::len);
    let in_words: usize = runs.filter(|len| *len >= 3).sum();
    let has_capitals = part.iter().any(u8::is_ascii_uppercase);
    if has_capitals { in_words * 5 > part.len() * 3 } else { in_words == part.len() }
}

/// A token may go on in base64's other characters, which also separate the parts of a path.
fn with_base64_tail(text: &[u8], end: usize) -> usize {
    if !matches!(text.get(end), Some(b'+' | b'/' | b'=')) {
        return end;
    }
    let near = &text[..text.len().min(end + 1024)];
    let tail_end = run_end(near, end, |byte| is_plain(byte) || b"+/=".contains(&byte));
    if looks_random(&text[end..tail_end]) { tail_end } else { end }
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
