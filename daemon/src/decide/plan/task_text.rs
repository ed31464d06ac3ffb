//! Tells what a task says from what it only quotes.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum LineKind {
    /// The author's own words, or a blank line among them.
    Prose,
    /// Output, a log, a code sample or a quotation. It is evidence, and never an instruction.
    Quoted,
    /// What a report's template supplies: headings, comments and ticked boxes.
    Template,
}

/// How the lines of a terminal session or a traceback begin, where nobody has put a fence around them.
const OUTPUT_STARTS: [&str; 6] = [">", "$ ", "Traceback (", "File \"", "E  ", "In ["];

/// Each line with its ending, so that together they are the task.
pub(super) fn lines(task: &str) -> Vec<(&str, LineKind)> {
    let mut lines: Vec<(&str, LineKind)> = Vec::new();
    // The text that ends the open block, and the kind of that block's lines.
    let mut open: Option<(&str, LineKind)> = None;
    for line in task.split_inclusive('\n') {
        let text = line.trim();
        let kind = if let Some((end, kind)) = open {
            open.take_if(|_| text.contains(end));
            kind
        } else if let Some((start, end, kind)) = block_opened_by(text) {
            if !text[start.len()..].contains(end) {
                open = Some((end, kind));
            }
            kind
        } else if is_indented(line) || OUTPUT_STARTS.iter().any(|start| text.starts_with(start)) {
            LineKind::Quoted
        } else if is_from_template(text) && !lines.is_empty() {
            LineKind::Template
        } else {
            LineKind::Prose
        };
        lines.push((line, kind));
    }
    lines
}

/// The task with blank lines in place of all but its prose. Every word keeps its offset.
pub(super) fn prose(task: &str) -> String {
    let kept = |(line, kind): (&str, LineKind)| match kind {
        LineKind::Prose => line.to_owned(),
        LineKind::Quoted | LineKind::Template => "\n".repeat(line.len()),
    };
    lines(task).into_iter().map(kept).collect()
}

fn block_opened_by(text: &str) -> Option<(&'static str, &'static str, LineKind)> {
    let blocks = [
        ("```", "```", LineKind::Quoted),
        ("~~~", "~~~", LineKind::Quoted),
        ("{{{", "}}}", LineKind::Quoted),
        ("<details", "</details", LineKind::Quoted),
        ("<pre", "</pre", LineKind::Quoted),
        ("<!--", "-->", LineKind::Template),
    ];
    blocks.into_iter().find(|(start, ..)| text.starts_with(start))
}

fn is_indented(line: &str) -> bool {
    let text = line.trim_start();
    let is_list_item = text.starts_with("- ") || text.starts_with("* ");
    (line.starts_with("    ") || line.starts_with('\t')) && !text.is_empty() && !is_list_item
}

fn is_from_template(text: &str) -> bool {
    let is_heading = text.starts_with('#') && text.trim_start_matches('#').starts_with(' ');
    let is_bold = text.starts_with("**") && text.trim_end_matches(':').ends_with("**");
    is_heading || is_bold || text.starts_with("- [x]") || text.starts_with("- [X]")
}
