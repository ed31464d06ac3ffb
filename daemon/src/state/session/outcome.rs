//! Reads the outcome that an agent is asked to begin its closing report with: done, partly done or not done.

use std::sync::LazyLock;

use regex::Regex;
use tommy_proto::text::one_line;

/// A closing report is no longer than this.
pub(crate) const REPORT_LINES: usize = 100;
const REPORTED: &str = "the agent reported";

/// A line that states an outcome, under any Markdown. With no label, the outcome has to be a sentence of its own.
static OUTCOME: LazyLock<Regex> = LazyLock::new(|| {
    let label = r"(?<label>(?:the |final )?(?:outcome|status|result)(?: is)?[\W_]+)?";
    let outcome = r"(?<short>(?:not|partly|partially) )?done";
    let end = r"(?<end>[*_`]*\s*(?:$|[.,:;!(—–-]|because\b))?";
    Regex::new(&format!(r"(?i)^[\W\d_]*{label}{outcome}{end}")).expect("the pattern is valid")
});

/// Why the work is not done, if the agent says so itself. `output` is the end of a session's output.
pub(crate) fn admission(output: &str) -> Option<String> {
    let is_of_last_attempt = |line: &&str| !line.starts_with("[tommy] attempt ");
    let newest_first: Vec<&str> = output.lines().rev().take(REPORT_LINES).take_while(is_of_last_attempt).collect();
    let read = |line: &&str| {
        let found = OUTCOME.captures(line)?;
        let [label, short, end] = ["label", "short", "end"].map(|name| found.name(name).is_some());
        // Some harnesses print their prompt, which lists all three outcomes.
        let is_outcome = (label || end) && !line.contains("partly done or not done");
        is_outcome.then(|| (label, short.then(|| one_line(&line.replace("**", ""), 200))))
    };
    let labelled = newest_first.iter().filter_map(read).find(|(has_label, _)| *has_label);
    // The first one counts, since a report that opens with "Done" may go on to list what it left.
    let last_message = newest_first.iter().take_while(|line| !line.starts_with("[tool] "));
    let (_, shortfall) = labelled.or_else(|| last_message.filter_map(read).last())?;
    Some(format!("{REPORTED} \"{}\"", shortfall?))
}

/// Whether a session's reason for failing came from `admission`.
pub(crate) fn is_admission(reason: &str) -> bool {
    reason.starts_with(REPORTED)
}
