//! The commands and tools as a whole: the contracts that they keep, and the reference pages made from them.

mod arguments;
mod calls;
mod commands;
mod manual;
mod privacy;
mod roots;
mod terminal;
mod threnody;
mod tools;

use std::{fs, path::Path};

/// `UPDATE_DOCS=1 cargo test --test e2e surface` rewrites the page.
#[track_caller]
fn assert_page_is_current(name: &str, generated: &str) {
    let page = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/reference").join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        fs::write(&page, generated).unwrap();
    }
    let is_current = fs::read_to_string(&page).is_ok_and(|written| written == generated);
    assert!(is_current, "docs/reference/{name} is out of date; run `UPDATE_DOCS=1 cargo test --test e2e surface`");
}
