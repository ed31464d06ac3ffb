//! What a format's parser reports to, and the helpers that the parsers share.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};
use tommy_proto::text;

use super::rewind::{Branch, Rewind};
use crate::{
    base::{agent::Usage, words},
    knowledge::journal::Format,
    state::spend::{self, Terms, Witness},
};

/// One batch is one transaction, and other writers wait for it.
const BATCH_ITEMS: usize = 400;
const BATCH_TEXT_BYTES: usize = 1 << 20;

/// Starts the turn that holds an agent's plan. It is decided only if the user's next turn approves it.
pub(crate) const PROPOSED_PLAN: &str = "Proposed plan:";
/// The answer to a multiple-choice question is a line of the user's turn, as in `Chose "B" for: Which?`.
const CHOSE: &str = "Chose \"";
const CHOSEN_FOR: &str = "\" for: ";
/// The user's turn for approving a plan, which they do with a key.
const APPROVAL: &str = "Approved the plan.";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Speaker {
    User,
    Assistant,
}

impl Speaker {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::User => "user",
            Self::Assistant => "assistant",
        }
    }

    pub(crate) fn of_role(role: &str) -> Option<Self> {
        [Self::User, Self::Assistant].into_iter().find(|speaker| speaker.as_str() == role)
    }
}

/// The `id` of what was said is empty if the format has none.
#[derive(Debug, Clone, PartialEq)]
pub(crate) enum Item {
    Said {
        speaker: Speaker,
        id: String,
        text: String,
        at: Option<i64>,
    },
    /// What was said, and has now been rewound.
    Unsaid {
        speaker: Speaker,
        id: String,
        text: String,
        at: Option<i64>,
    },
    /// What follows happened in this folder.
    Moved {
        folder: String,
    },
    Edited {
        call: String,
        path: String,
    },
    CallFailed {
        call: String,
    },
    Used {
        witness: Witness,
        key: String,
        usage: Usage,
        terms: Terms,
        at: Option<i64>,
    },
}

impl Item {
    pub(crate) fn is_speech(&self) -> bool {
        matches!(self, Self::Said { .. } | Self::Unsaid { .. })
    }
}

/// All that is needed to go on reading later.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Cursor {
    pub format: Option<Format>,
    /// The end of what was read from a file.
    pub offset: u64,
    /// A digest of the bytes before `offset`, which shows that the file was not replaced.
    #[serde(rename = "seal")]
    pub tail_digest: String,
    /// The last row that each of a database's queries gave.
    pub rows: Vec<i64>,
    /// The latest time seen, in milliseconds.
    pub at: Option<i64>,
    /// What a format says once and then takes for granted, such as the model.
    pub context: String,
    pub totals: BTreeMap<String, Usage>,
    /// Where the latest prompt was given, if the format says.
    pub folder: String,
    /// A digest of the plan that was last proposed.
    pub plan: u32,
    pub branch: Branch,
}

pub(crate) struct Reader {
    pub cursor: Cursor,
    pub items: Vec<Item>,
    /// Records that were too long, torn or not understood as JSON.
    pub skipped: u64,
    /// The batch ended before the transcript did.
    pub has_more: bool,
    pub(super) is_over: bool,
    /// Set by a record that may have rewound the conversation.
    pub(super) rewind: Option<Rewind>,
    text_bytes: usize,
}

impl Reader {
    pub(super) fn new(cursor: Cursor, format: Option<Format>, is_over: bool) -> Self {
        let cursor = Cursor { format: cursor.format.or(format), ..cursor };
        Self { cursor, items: Vec::new(), skipped: 0, has_more: false, is_over, rewind: None, text_bytes: 0 }
    }

    pub(super) fn is_full(&self) -> bool {
        self.items.len() >= BATCH_ITEMS || self.text_bytes >= BATCH_TEXT_BYTES
    }

    /// Dates the items that follow.
    pub(super) fn time(&mut self, time: &Value) {
        self.cursor.at = millis(time).or(self.cursor.at);
    }

    pub(super) fn said(&mut self, speaker: Speaker, id: &Value, text: &str) {
        if !text.trim().is_empty() {
            self.text_bytes += text.len();
            let id = name(id).unwrap_or_default();
            self.items.push(Item::Said { speaker, id, text: text.trim().to_owned(), at: self.cursor.at });
        }
    }

    /// `said`, if `role` names the user or the assistant.
    pub(super) fn said_by(&mut self, role: &Value, id: &Value, text: &str) {
        if let Some(speaker) = Speaker::of_role(string(role)) {
            self.said(speaker, id, text);
        }
    }

    /// A plan that is given again when it is approved is one turn, unless the user has edited it.
    pub(super) fn proposed(&mut self, id: &Value, plan: &str) {
        let digest = short_digest(plan.trim());
        if !plan.trim().is_empty() && digest != self.cursor.plan {
            self.cursor.plan = digest;
            self.said(Speaker::Assistant, id, &format!("{PROPOSED_PLAN}\n{}", plan.trim()));
        }
    }

    pub(super) fn approved(&mut self, id: &Value, plan: &str) {
        self.proposed(id, plan);
        self.said(Speaker::User, id, APPROVAL);
    }

    /// The answers to multiple-choice questions, each after its question. `split_pick` reads them back.
    pub(super) fn chose<'a>(&mut self, id: &Value, answers: impl Iterator<Item = (&'a str, &'a str)>) {
        let line = |(question, answer)| text::one_line(&format!("{CHOSE}{answer}{CHOSEN_FOR}{question}"), usize::MAX);
        self.said(Speaker::User, id, &answers.map(line).collect::<Vec<_>>().join("\n"));
    }

    pub(super) fn moved(&mut self, folder: &Value) {
        if let Some(folder) = folder.as_str().filter(|folder| *folder != self.cursor.folder) {
            self.cursor.folder = folder.to_owned();
            self.items.push(Item::Moved { folder: folder.to_owned() });
        }
    }

    pub(super) fn edited(&mut self, call: &Value, path: &str) {
        if !path.is_empty() {
            self.items.push(Item::Edited { call: name(call).unwrap_or_default(), path: path.to_owned() });
        }
    }

    /// Notes the files that a tool call writes, if it is one of the editing tools that harnesses commonly have.
    pub(super) fn tool(&mut self, call: &Value, tool: &Value, input: &Value) {
        const EDITORS: &str = "write edit multiedit notebookedit writefile editfile replace strreplace searchreplace \
            create patch applypatch texteditor strreplaceeditor";
        let tool = string(tool).rsplit('.').next().unwrap_or_default().trim_start_matches("developer__");
        if !words::listed(EDITORS, &tool.to_lowercase().replace('_', "")) || input["command"] == "view" {
            return;
        }
        let named = ["file_path", "filePath", "path", "notebook_path"].into_iter().find_map(|key| input[key].as_str());
        let patch = [input, &input["patch"], &input["patchText"], &input["input"]].into_iter().find_map(Value::as_str);
        let patched = patch.unwrap_or_default().lines().filter_map(|line| {
            let headers = ["*** Add File: ", "*** Update File: ", "*** Delete File: ", "*** Move to: "];
            headers.into_iter().find_map(|header| line.strip_prefix(header))
        });
        named.into_iter().chain(patched).for_each(|path| self.edited(call, path.trim()));
    }

    pub(super) fn failed(&mut self, call: &Value) {
        self.items.extend(name(call).map(|call| Item::CallFailed { call }));
    }

    /// One model call. Records with one `id` are the same call.
    pub(super) fn call(&mut self, id: &Value, usage: Usage) {
        self.call_on(id, usage, Terms::default());
    }

    pub(super) fn call_on(&mut self, id: &Value, usage: Usage, terms: Terms) {
        let key = name(id).unwrap_or_else(|| format!("@{}", self.cursor.offset));
        self.used(Witness::Calls, key, usage, terms);
    }

    /// The running total of one `counter`. One that has shrunk is stale, unless the counter `may_restart`.
    pub(super) fn total(&mut self, counter: &str, total: Usage, may_restart: bool) {
        let mut before = self.cursor.totals.get(counter).cloned().unwrap_or_default();
        if spend::tokens(&total) < spend::tokens(&before) {
            if !may_restart {
                return;
            }
            before = Usage::default();
        }
        let growth = Usage {
            input_tokens: total.input_tokens.saturating_sub(before.input_tokens),
            cache_read_tokens: total.cache_read_tokens.saturating_sub(before.cache_read_tokens),
            cache_write_tokens: total.cache_write_tokens.saturating_sub(before.cache_write_tokens),
            output_tokens: total.output_tokens.saturating_sub(before.output_tokens),
            cost_usd: total.cost_usd.map(|cost| (cost - before.cost_usd.unwrap_or(0.0)).max(0.0)),
            ..total.clone()
        };
        self.used(
            Witness::Totals,
            format!("{counter}@{}:{}", self.cursor.offset, spend::tokens(&total)),
            growth,
            Terms::default(),
        );
        self.cursor.totals.insert(counter.to_owned(), total);
    }

    /// A total that is overwritten in place. The first one seen may be as old as the conversation.
    pub(super) fn current_total(&mut self, counter: &str, total: Usage, began: &Value) {
        let latest = self.cursor.at;
        self.cursor.at = if self.cursor.totals.is_empty() { millis(began) } else { None };
        self.total(counter, total, false);
        self.cursor.at = latest;
    }

    fn used(&mut self, witness: Witness, key: String, usage: Usage, terms: Terms) {
        if spend::tokens(&usage) > 0 {
            self.items.push(Item::Used { witness, key, usage, terms, at: self.cursor.at });
        }
    }
}

/// Reads the counts under the names for input, cache reads, cache writes and output.
pub(super) fn usage(model: &Value, counts: &Value, names: [&str; 4]) -> Usage {
    let [input_tokens, cache_read_tokens, cache_write_tokens, output_tokens] = names.map(|name| count(&counts[name]));
    Usage { model: name(model), input_tokens, cache_read_tokens, cache_write_tokens, output_tokens, ..Usage::default() }
}

/// For the formats whose input count includes the cached tokens.
pub(super) fn less_cached(usage: Usage) -> Usage {
    let cached = usage.cache_read_tokens.saturating_add(usage.cache_write_tokens);
    Usage { input_tokens: usage.input_tokens.saturating_sub(cached), ..usage }
}

pub(super) fn count(tokens: &Value) -> u64 {
    tokens.as_u64().unwrap_or(0).min(u64::from(u32::MAX) << 8)
}

/// Harnesses write 0 when they do not know the price.
pub(super) fn price(cost: &Value) -> Option<f64> {
    cost.as_f64().filter(|&cost| cost > 0.0)
}

/// The text of a message's content, which is a string or a list of blocks.
pub(super) fn prose(content: &Value) -> String {
    let is_text = |block: &&Value| matches!(string(&block["type"]), "" | "text" | "Text") && block["thought"] != true;
    let texts = list(content).iter().filter(is_text).filter_map(|block| block["text"].as_str());
    content.as_str().into_iter().chain(texts).collect::<Vec<_>>().join("\n")
}

/// Without the elements that a harness wraps its own additions in.
pub(super) fn without_elements(text: &str, tags: &[&str]) -> String {
    tags.iter().fold(text.to_owned(), |text, tag| {
        let open = format!("<{tag}>");
        let close = format!("</{tag}>");
        let mut kept = String::new();
        let mut rest = text.as_str();
        while let Some((before, inside)) = rest.split_once(&open)
            && let Some((_, after)) = inside.split_once(&close)
        {
            kept.push_str(before);
            rest = after;
        }
        kept + rest
    })
}

/// What lies between `<tag>` and `</tag>`.
pub(super) fn element<'a>(text: &'a str, tag: &str) -> Option<&'a str> {
    let (_, inside) = text.split_once(&format!("<{tag}>"))?;
    Some(inside.split_once(&format!("</{tag}>"))?.0.trim())
}

/// Stands for a text in the cursor, which is stored with no secrets removed.
pub(super) fn short_digest(text: &str) -> u32 {
    let hash = Sha256::digest(text);
    u32::from_le_bytes(std::array::from_fn(|at| hash[at]))
}

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// From a date, or from seconds or milliseconds since the epoch.
pub(super) fn millis(time: &Value) -> Option<i64> {
    match time {
        Value::String(date) => Some(date.parse::<Timestamp>().ok()?.as_millisecond()),
        _ => time.as_f64().map(|number| if number < 1e11 { number * 1e3 } else { number } as i64),
    }
}

fn name(id: &Value) -> Option<String> {
    match id {
        Value::String(id) if !id.is_empty() => Some(tommy_proto::text::one_line(id, 200)),
        Value::Number(id) => Some(id.to_string()),
        _ => None,
    }
}

/// The answer and the question, if the line is one that `Reader::chose` wrote.
pub(crate) fn split_pick(line: &str) -> Option<(&str, &str)> {
    line.strip_prefix(CHOSE)?.split_once(CHOSEN_FOR)
}
