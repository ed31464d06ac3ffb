//! What holds for any text that files are ranked by.

use super::{mentions, query::Query, terms::WordTerms};
use crate::decide::plan::{definitions, invariants::ROOT, listing::Listing, task_text};

const FILES: [&str; 7] = ["a.c", "a.go", "lib/A.java", "lib/a.js", "src/a.py", "src/a.rs", "web/a.tsx"];

/// It is read as a bug report, and as source in one of the languages.
pub(crate) fn report(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    assert_eq!(task_text::lines(&text).into_iter().map(|(line, _)| line).collect::<String>(), text);
    assert_eq!(task_text::prose(&text).len(), text.len());

    let query = Query::of(&text);
    assert!(query.terms.iter().all(|term| term.weight.is_finite() && term.weight > 0.0));
    assert!(query.terms.iter().all(|term| query.terms[query.places[&term.term]].term == term.term));
    let listing = Listing { root: ROOT.into(), files: FILES.map(str::to_owned).into() };
    for (file, sureness) in mentions::files(&text, &listing) {
        assert!(file < FILES.len() && sureness > 0.0 && sureness <= 1.0);
    }
    for name in definitions::names(FILES[bytes.len() % FILES.len()], &text) {
        assert!(text.contains(name));
        WordTerms::of(name);
    }
}
