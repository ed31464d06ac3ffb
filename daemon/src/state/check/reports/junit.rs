//! JUnit XML, which nearly every test runner can write.

use std::{fs, path::Path, time::SystemTime};

use quick_xml::{
    Reader, XmlVersion,
    events::{BytesStart, Event},
};
use tommy_proto::text::decode;

use super::Tests;
use crate::state::check::files;

const LARGEST_REPORT: u64 = 64 << 20;

/// All the reports under `work` that were written since `began`, as one. It blocks.
pub(super) fn read(work: &Path, began: SystemTime) -> Option<Tests> {
    let is_fresh = |file: fs::Metadata| file.len() <= LARGEST_REPORT && file.modified().is_ok_and(|time| time >= began);
    let reports = files::under(work)
        .filter(|path| path.extension().is_some_and(|kind| kind == "xml") && path.metadata().is_ok_and(is_fresh));
    let mut tests = Tests::default();
    for path in reports {
        let content = fs::read(&path).unwrap_or_default();
        let xml = decode(&content);
        if xml.contains("<testsuite") && add_cases(&mut tests, &xml).is_none() {
            let name = path.strip_prefix(work).unwrap_or(&path).display();
            tests.unfinished = Some(format!("its report {name} is cut short or malformed"));
        }
    }
    (tests.passed.is_some() || tests.unfinished.is_some()).then_some(tests)
}

/// `None` if the report is not whole.
fn add_cases(tests: &mut Tests, xml: &str) -> Option<()> {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let mut depth = 0_usize;
    // The name of the open test case, until something says that it did not pass.
    let mut case: Option<String> = None;
    let passed = tests.passed.get_or_insert(0);
    loop {
        match reader.read_event().ok()? {
            Event::Start(tag) => {
                depth += 1;
                match tag.name().0 {
                    "testcase" => case = Some(case_name(&tag)),
                    "skipped" => case = None,
                    "error" if attribute(&tag, "message").starts_with("collection failure") => {
                        tests.unfinished = Some(format!("cannot load {}", case.take().unwrap_or_default()));
                    }
                    "failure" | "error" => tests.failed.extend(case.take()),
                    _ => {}
                }
            }
            Event::End(tag) => {
                depth = depth.checked_sub(1)?;
                if tag.name().0 == "testcase" && case.take().is_some() {
                    *passed += 1;
                }
            }
            Event::Eof => return (depth == 0).then_some(()),
            _ => {}
        }
    }
}

fn case_name(tag: &BytesStart) -> String {
    format!("{}.{}", attribute(tag, "classname"), attribute(tag, "name")).trim_start_matches('.').to_owned()
}

fn attribute(tag: &BytesStart, name: &str) -> String {
    let value = tag.try_get_attribute(name).ok().flatten();
    value.and_then(|value| Some(value.normalized_value(XmlVersion::Implicit1_0).ok()?.into_owned())).unwrap_or_default()
}
