//! Which Latin key lies under a letter of another script, for terminals that do not say.

/// The letters of each script's usual layout, and the keys of a US keyboard that they are on.
const LAYOUTS: [(&str, &str); 7] = [
    // Russian, and the Ukrainian and Belarusian letters that differ from it.
    ("йцукенгшщзхъфывапролдячсмить", "qwertyuiop[]asdfghjklzxcvbnm"),
    ("їіґў", "]s\\o"),
    ("ςερτυθιοπασδφγηξκλζχψωβνμ", "wertyuiopasdfghjklzxcvbnm"),
    ("קראטוןםפשדגכעיחלךזסבהנמצ", "ertyuiopasdfghjklzxcvbnm"),
    // Arabic, and the Persian letters that differ from it.
    ("ضصثقفغعهخحجدشسيبلاتنمئءؤرىة", "qwertyuiop[]asdfghjklzxcvnm"),
    ("چی", "]d"),
    ("ๆไำพะรนยบลฃฟหกดเาสผปแอท", "qwertiop[]\\asdfgklzxcvm"),
];

/// `reported` is the US key that the terminal says was pressed. A Latin layout has keys of its own for Ctrl to go
/// with, so there a key is what its label says.
pub(super) fn latin_key(typed: char, reported: Option<char>) -> Option<char> {
    let is_latin = typed < '\u{370}' || ('\u{1e00}'..='\u{1eff}').contains(&typed);
    if is_latin {
        return Some(typed);
    }
    let mut pairs = LAYOUTS.iter().flat_map(|(letters, keys)| letters.chars().zip(keys.chars()));
    reported.or_else(|| pairs.find(|(letter, _)| *letter == typed).map(|(_, key)| key))
}
