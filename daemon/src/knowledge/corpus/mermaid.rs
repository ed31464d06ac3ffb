//! Reads a Mermaid sequence diagram as rules, and warns of every line that it cannot.

use std::collections::HashMap;

use tommy_proto::{Result, text::one_line};

use super::rules::{Draft, check_size, extract::fence_of, wording};

/// Limit (rules): Bytes in a label, message or note of a diagram. It is cut.
const LONGEST_LABEL: usize = 1000;
/// Where two start at one place, the longer comes first.
const ARROWS: [&str; 10] = ["<<-->>", "<<->>", "-->>", "->>", "-->", "->", "--)", "-)", "--x", "-x"];
const SILENT: [&str; 9] =
    ["autonumber", "title", "activate", "deactivate", "destroy", "link", "links", "acctitle", "accdescr"];
/// Limit (rules): Warnings about a diagram's lines. The rest are counted.
const MOST_WARNINGS: usize = 100;
/// Each rule repeats the conditions around it, so depth multiplies the text.
/// Limit (rules): Depth of blocks in a diagram. Each deeper message gives a warning and no rule.
const DEEPEST_NESTING: usize = 32;

#[derive(Default)]
pub(super) struct Flow {
    pub rules: Vec<Draft>,
    pub warnings: Vec<String>,
}

pub(super) fn read(text: &str) -> Result<Flow> {
    let mut reader = Reader::default();
    let mut unread_lines = 0;
    for (line, number) in diagram_lines(text) {
        if let Err(problem) = reader.line(line, number) {
            unread_lines += 1;
            if unread_lines <= MOST_WARNINGS {
                reader.flow.warnings.push(format!("line {number}: {problem}: {}", one_line(line, 120)));
            }
        }
        check_size(reader.flow.rules.len(), reader.rule_bytes)?;
    }
    let Reader { mut flow, blocks, .. } = reader;
    if unread_lines > MOST_WARNINGS {
        flow.warnings.push(format!("{} more lines were not understood", unread_lines - MOST_WARNINGS));
    }
    if !blocks.is_empty() {
        let place = |block: &Block| format!("{} (line {})", block.keyword, block.line);
        let open: Vec<String> = blocks.iter().take(DEEPEST_NESTING).map(place).collect();
        flow.warnings.push(format!("unclosed block, with no `end`: {}", open.join(", ")));
    }
    if !has_header(text) {
        flow.warnings.push("there is no `sequenceDiagram` header, so this may be another kind of diagram".into());
    }
    Ok(flow)
}

pub(super) fn has_header(text: &str) -> bool {
    text.lines().any(is_header)
}

fn is_header(line: &str) -> bool {
    line.trim().trim_end_matches(';').eq_ignore_ascii_case("sequenceDiagram")
}

/// The lines that matter, numbered. Of a Markdown page, those are in the code blocks that hold a sequence diagram.
fn diagram_lines(text: &str) -> Vec<(&str, u32)> {
    let mut lines: Vec<(&str, u32)> = text.trim_start_matches('\u{feff}').lines().map(str::trim).zip(1..).collect();
    let parts: Vec<_> = lines.split(|(line, _)| fence_of(line).is_some()).collect();
    let diagrams = parts.iter().skip(1).step_by(2).filter(|part| part.iter().any(|(line, _)| is_header(line)));
    let fenced: Vec<_> = diagrams.flat_map(|part| part.iter().copied()).collect();
    if !fenced.is_empty() {
        lines = fenced;
    }
    let mut in_front_matter = false;
    lines.retain(|(line, _)| {
        in_front_matter ^= *line == "---";
        in_front_matter &= !is_header(line);
        !(in_front_matter || line.is_empty() || *line == "---" || line.starts_with("%%") || is_header(line))
    });
    lines
}

#[derive(Default)]
struct Reader {
    flow: Flow,
    labels: HashMap<String, String>,
    blocks: Vec<Block>,
    rule_bytes: usize,
}

struct Block {
    keyword: String,
    /// The condition of the present branch, or a loop's label.
    label: String,
    line: u32,
}

impl Reader {
    fn line(&mut self, line: &str, number: u32) -> Result<(), &'static str> {
        let line = line.trim_end_matches(';');
        let (word, rest) = line.split_at(line.find(|c: char| c.is_whitespace() || c == ':').unwrap_or(line.len()));
        let keyword = word.to_ascii_lowercase();
        let rest = rest.trim();
        let or = |fallback: &str| if rest.is_empty() { fallback.to_owned() } else { plain(rest) };
        // An actor may be called Title or Loop, and then an arrow follows at once.
        let keyword = if ARROWS.iter().any(|arrow| rest.starts_with(arrow)) { "" } else { keyword.as_str() };
        match keyword {
            "participant" | "actor" => self.declare(rest),
            "create" => self.declare(rest.split_once(char::is_whitespace).ok_or("nothing is created")?.1),
            "alt" | "opt" | "break" | "loop" | "par" | "par_over" | "critical" | "rect" | "box" => {
                let label = or(if keyword == "loop" { "" } else { "the following condition" });
                self.blocks.push(Block { keyword: keyword.to_owned(), label, line: number });
            }
            "else" => self.innermost(&["alt"]).ok_or("`else` outside an `alt`")?.label = or("otherwise"),
            "and" => drop(self.innermost(&["par", "par_over"]).ok_or("`and` outside a `par`")?),
            "option" => {
                let block = self.innermost(&["critical", "option"]).ok_or("`option` outside a `critical`")?;
                block.keyword = "option".into();
                block.label = or("the following condition");
            }
            "end" => drop(self.blocks.pop().ok_or("`end` with no block to close")?),
            "note" => {
                let text = plain(rest.split_once(':').ok_or("a note needs a colon before its text")?.1);
                if wording::kind(&text).is_some() {
                    let stop = if text.ends_with(['.', '!', '?']) { "" } else { "." };
                    self.add(&format!("{text}{stop}"), number)?;
                }
            }
            _ if SILENT.contains(&keyword) => {}
            _ => self.message(line, number)?,
        }
        Ok(())
    }

    fn innermost(&mut self, keywords: &[&str]) -> Option<&mut Block> {
        self.blocks.last_mut().filter(|block| keywords.contains(&block.keyword.as_str()))
    }

    fn declare(&mut self, declaration: &str) {
        let alias = declaration.to_ascii_lowercase().find(" as ");
        let (id, label) = alias.map_or((declaration, ""), |at| (&declaration[..at], &declaration[at + 4..]));
        let id = id.split("@{").next().unwrap_or(id).trim();
        let label = plain(label.trim().trim_matches('"'));
        self.labels.insert(id.to_owned(), if label.is_empty() { plain(id) } else { label });
    }

    fn message(&mut self, line: &str, number: u32) -> Result<(), &'static str> {
        let (from, arrow, to) = self.ends(line.split(':').next().unwrap_or(line)).ok_or("not understood")?;
        let text = line.split_once(':').map(|(_, text)| plain(text)).filter(|text| !text.is_empty());
        let text = text.ok_or("the message has no text")?;
        let [from, to] = [from, to].map(|id| self.labels.entry(id.to_owned()).or_insert_with(|| id.to_owned()).clone());
        self.add(&format!("{from} SHALL send \"{text}\" to {to}."), number)?;
        if arrow.starts_with('<') {
            self.add(&format!("{to} SHALL send \"{text}\" to {from}."), number)?;
        }
        Ok(())
    }

    /// `-x` is both an arrow and part of ids such as `tax-xml`, so a reading with known ids wins.
    fn ends<'a>(&self, head: &'a str) -> Option<(&'a str, &'static str, &'a str)> {
        let is_id = |id: &str| {
            let is_id_char = |c: char| c.is_alphanumeric() || matches!(c, '_' | '.' | '-' | ' ');
            self.labels.contains_key(id) || !id.is_empty() && !id.ends_with('-') && id.chars().all(is_id_char)
        };
        let readings = ARROWS.iter().flat_map(|&arrow| {
            head.match_indices(arrow).take(8).map(move |(at, _)| {
                let to = head[at + arrow.len()..].trim();
                (head[..at].trim(), arrow, to.strip_prefix(['+', '-']).unwrap_or(to).trim_start())
            })
        });
        let unknown = |id: &str| u8::from(!self.labels.contains_key(id));
        readings
            .filter(|(from, _, to)| is_id(from) && is_id(to))
            .min_by_key(|(from, _, to)| unknown(from) + unknown(to))
    }

    fn add(&mut self, sentence: &str, number: u32) -> Result<(), &'static str> {
        if self.blocks.len() > DEEPEST_NESTING {
            return Err("nested too deeply");
        }
        let labels = |keywords: &[&str]| -> Vec<&str> {
            let blocks = self.blocks.iter().filter(|block| keywords.contains(&block.keyword.as_str()));
            blocks.map(|block| block.label.as_str()).collect()
        };
        let conditions = labels(&["alt", "opt", "break", "option"]);
        let mut content =
            if conditions.is_empty() { String::new() } else { format!("When {}, ", conditions.join(" and ")) };
        for label in labels(&["loop"]) {
            content += if content.is_empty() { "On each pass of the loop" } else { "on each pass of the loop" };
            content += &if label.is_empty() { ", ".to_owned() } else { format!(" \"{label}\", ") };
        }
        self.rule_bytes += content.len() + sentence.len();
        self.flow.rules.push(Draft { content: content + sentence, line: Some(number), check: None });
        Ok(())
    }
}

fn plain(text: &str) -> String {
    let text = text.replace("<br/>", " ").replace("<br />", " ").replace("<br>", " ");
    one_line(&text, LONGEST_LABEL)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn a_closed_block_never_changes_the_condition_of_what_follows(
            inner in prop::collection::vec("(alt|opt|loop|par|critical|break|rect|box) [a-z]{1,5}", 0..8),
        ) {
            let nest = inner.iter().fold("C->>D: inner".to_owned(), |body, opening| format!("{opening}\n{body}\nend"));
            let flow = read(&format!("sequenceDiagram\nalt paid\n{nest}\nA->>B: ship\nend\nA->>B: log")).unwrap();
            prop_assert!(flow.warnings.is_empty() && flow.rules[0].content.starts_with("When paid"));
            prop_assert_eq!(&flow.rules[1].content, "When paid, A SHALL send \"ship\" to B.");
            prop_assert_eq!(&flow.rules[2].content, "A SHALL send \"log\" to B.");
        }

        #[test]
        fn every_message_is_one_rule_on_its_own_line(
            messages in prop::collection::vec(("[A-Z][a-w]{0,5}", prop::sample::select(&ARROWS[2..]), "[a-zé][a-z:>é-]{0,9}"), 1..9),
            line_end in "\r?\n",
        ) {
            let lines = messages.iter().map(|(from, arrow, text)| format!("{line_end}  {from}_{arrow}B: {text}"));
            let flow = read(&format!("sequenceDiagram{}", lines.collect::<String>())).unwrap();
            let rule = |((from, _, text), line)| {
                Draft { content: format!("{from}_ SHALL send \"{text}\" to B."), line: Some(line), check: None }
            };
            prop_assert_eq!(flow.rules, messages.into_iter().zip(2..).map(rule).collect::<Vec<_>>());
        }

        #[test]
        fn any_text_keeps_the_invariants(text in "(alt|else|end|note|participant| as |->>|-x|```|---|[A é:;+\n-]){0,50}") {
            crate::knowledge::corpus::invariants::mermaid(text.as_bytes());
        }
    }
}
