//! What holds for any task.

use std::collections::HashMap;

use super::{draft, finder::Finder, steps, symbols::Occurrences};
use crate::decide::plan::{
    invariants::{ROOT, can_be_run},
    listing::Listing,
    validate::validate,
};

/// Sorted, as a listing is.
const FILES: [&str; 8] = [
    "README.md",
    "api/user.go",
    "docs/guide.md",
    "src/a.py",
    "src/b.py",
    "tests/test_a.py",
    "web/a.py",
    "web/user.tsx",
];

/// Its steps follow the text, and make a plan that can be run.
pub(crate) fn task(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let goal = text.trim();
    if goal.is_empty() {
        return;
    }
    let parsed = steps::parse(goal);
    assert!(parsed.steps.iter().all(|step| goal.get(step.span.clone()).is_some()));
    assert!(parsed.steps.is_sorted_by(|a, b| a.span.end <= b.span.start), "{parsed:#?}");

    let listing = Listing { root: ROOT.into(), files: FILES.map(str::to_owned).into() };
    let defined_in = vec![FILES[3].to_owned()];
    let used_in = listing.files[3..6].to_vec();
    let symbols = &HashMap::from([("get_user".to_owned(), Occurrences { defined_in, used_in })]);
    let mut plan = draft::draft(goal, parsed, Vec::new(), &Finder { listing: &listing, symbols, here: "" }).plan;
    assert_eq!(validate(&mut plan, &listing.root), Ok(()));
    can_be_run(&plan);
}
