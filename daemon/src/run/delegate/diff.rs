//! The diff that shows a caller or the user what a write changes.

/// The search for a shortest diff takes time in the square of the lines that differ.
/// Limit (delegation): Lines compared for the diff of a write. The change is shown as one hunk.
const MOST_LINES_COMPARED: usize = 20_000;

pub(super) fn unified(path: &str, before: &str, after: &str) -> String {
    let [old, new] = [before, after].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let head = old.iter().zip(&new).take_while(|(a, b)| a == b).count();
    let tail = old[head..].iter().rev().zip(new[head..].iter().rev()).take_while(|(a, b)| a == b).count();
    let [old, new] = [&old, &new].map(|lines| &lines[head..lines.len() - tail]);
    if old.is_empty() || new.is_empty() || old.len() + new.len() <= MOST_LINES_COMPARED {
        let mut options = diffy::DiffOptions::new();
        let options = options.set_original_filename(path.to_owned()).set_modified_filename(path.to_owned());
        return options.create_patch(before, after).to_string();
    }
    let mut diff = format!("--- {path}\n+++ {path}\n@@ -{0},{1} +{0},{2} @@\n", head + 1, old.len(), new.len());
    for (sign, line) in old.iter().map(|line| ("-", line)).chain(new.iter().map(|line| ("+", line))) {
        diff.extend([sign, line, if line.ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" }]);
    }
    diff
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vast_change_is_shown_as_one_hunk_that_still_applies() {
        let before = format!("top\n{}end", "a\n".repeat(9000));
        let after = format!("top\n{}", "b\n".repeat(90_000));
        let diff = unified("f", &before, &after);
        assert_eq!(diffy::apply(&before, &diffy::Patch::from_str(&diff).unwrap()).unwrap(), after);
    }
}
