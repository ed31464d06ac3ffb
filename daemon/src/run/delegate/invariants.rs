//! What holds for any file and any answer about it.

use tommy_proto::ops::delegate::WriteMode;

use super::{diff, edit::apply};
use crate::base::redact::MARK;

/// A form feed parts the file from the answer.
pub(crate) fn edit(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let (file, answer) = text.split_once('\x0c').unwrap_or(("", &text));
    let is_all_crlf = |text: &str| text.matches('\n').count() == text.matches("\r\n").count();
    for mode in [WriteMode::Write, WriteMode::Rewrite, WriteMode::Blocks, WriteMode::Patch] {
        let Ok(after) = apply(mode, file, answer) else { continue };
        assert!(after.matches(MARK).count() <= file.matches(MARK).count());
        assert!(is_all_crlf(&after) || !is_all_crlf(file) || !file.contains('\n'));
        assert!(after.starts_with('\u{feff}') || !file.starts_with('\u{feff}'));
        let mut lines = after.trim_start_matches('\u{feff}').lines().map(str::trim_end);
        assert!(lines.all(|line| file.contains(line) || answer.contains(line)), "a line came from nowhere");
    }

    // Now the answer stands for the text that a model wants, and the model sends a true diff.
    let [before, after] = [file, answer].map(|text| text.replace(['\r', '\u{feff}'], "") + "\n");
    let looks_like_a_second_file = before.contains("-- ") && after.contains("++ ");
    if before != after && !after.contains(MARK) && !looks_like_a_second_file {
        assert_eq!(apply(WriteMode::Patch, &before, &diff::unified("file", &before, &after)), Ok(after));
    }
}
