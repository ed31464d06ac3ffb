//! Reads an English task into steps, and tells what is to be changed from what is only cited or is off limits.

use std::ops::Range;

use super::{
    sentences,
    words::{Gap, Word, is_identifier, listed, words},
};
use crate::decide::plan::task_text;

const EDIT_VERBS: &str = "add adjust backfill build bump change clean convert correct cover create delete deprecate \
    document drop edit expose extend extract fix handle implement improve introduce make merge migrate modify move \
    optimise optimize patch port refactor register remove rename replace rewrite simplify speed split switch test \
    update upgrade wire write call use allow disable display enable ensure generate prevent render show validate \
    tidy paginate export send enforce integrate configure rework redesign restructure reorganise reorganize translate \
    reduce increase hide describe put give turn revert restore combine decouple append insert emit teach \
    set install support scaffold";
/// In a report, these tell how the product is used more often than what to change in it.
const USAGE_VERBS: &str =
    "call use create write test generate render show display enable disable build validate set install";
const READ_VERBS: &str =
    "analyse analyze audit diagnose explain find how investigate locate review search what where why";
const SEQUENCE_WORDS: &str = "then afterwards finally lastly";
const OPENERS: &str = "and also please first next now only but so just instead";
const NEGATIONS: &str = "not don't dont never without avoid no";
const TOUCH_STEMS: [&str; 10] =
    ["touch", "add", "chang", "modif", "edit", "alter", "updat", "delet", "remov", "rewrit"];
/// Words that may stand inside a list of files without ending it.
const FILLERS: &str =
    "the a any anything everything file files folder directory dir existing in under inside to or nor and for";
// The lists from here on hold phrases, with commas between them.
const EXCLUSIONS: &str = "except, excluding, but not, other than, apart from, stay out of";
const CITATIONS: &str = "like, similar to, as in, as done in, same as, same way, see, following, follow, mirroring, \
    mirror, based on, modelled on, modeled on, modeled after, e.g, for example, such as, pattern, style of, \
    according to, described in, example in, cf";
const PROTECTED_AFTER: &str = "alone, untouched, unchanged, intact, as is, as it is, as they are, is off limits, \
    is off-limits, is read-only, must not change, must not be, must stay, should not be";
const CITED_AFTER: &str = "as a reference, as reference, for reference, as an example, for an example, as a template, \
    as the template, as a model, as a guide, is an example";

#[derive(Debug, Default)]
pub(super) struct ParsedTask {
    pub steps: Vec<Step>,
    /// Paths, and plain words such as "tests".
    pub protected: Vec<String>,
    /// Paths that are given as examples or background.
    pub cited: Vec<String>,
    pub form: Form,
    /// The paths in a first sentence that is no instruction, such as "Crash in cart.py".
    pub title_paths: Vec<String>,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Form {
    /// Nothing but instructions.
    #[default]
    Request,
    /// Mostly instructions, with some background.
    Explained,
    /// It describes or quotes, and leaves the work to be found out.
    Report,
}

#[derive(Debug, Default)]
pub(super) struct Step {
    pub span: Range<usize>,
    pub link: Link,
    /// Its verb is in the task's first sentence.
    pub starts_the_task: bool,
    /// In lower case. Of "find and fix", the one that edits.
    pub verb: String,
    pub paths: Vec<String>,
    pub symbols: Vec<Symbol>,
    /// The other words, in lower case.
    pub words: Vec<String>,
}

/// How a step is tied to the one before.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    #[default]
    Sentence,
    And,
    Then,
}

#[derive(Debug)]
pub(super) struct Symbol {
    pub name: String,
    /// The verb acts on it, as in "remove X", and not on something in it, as in "remove the retry from X".
    pub is_object: bool,
    /// A search for the name finds its uses and little else, as one for the `local` of `py.path.local` would not.
    pub is_distinct: bool,
}

/// What the task means by a word: a thing to change, an example, or a thing to leave alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Role {
    Wanted,
    Cited,
    Protected,
    /// Part of a phrase that sets one of the others.
    Cue,
}

impl Step {
    pub(super) fn has(&self, any_of: &str) -> bool {
        self.words.iter().any(|word| listed(any_of, word))
    }

    pub(super) fn is_read_only(&self) -> bool {
        listed(READ_VERBS, &self.verb)
    }

    pub(super) fn surely_edits(&self) -> bool {
        listed(EDIT_VERBS, &self.verb) && !listed(USAGE_VERBS, &self.verb)
    }

    /// "All callers" says so, but "all" alone is just a word.
    pub(super) fn applies_everywhere(&self) -> bool {
        let covers_all = |pair: &[String]| {
            listed("all every each", &pair[0]) && listed("use uses call calls caller file files modules", &pair[1])
        };
        self.has("everywhere throughout callers usages occurrences codebase")
            || self.verb == "change" && self.has("signature")
            || self.words.windows(2).any(covers_all)
    }
}

pub(super) fn parse(text: &str) -> ParsedTask {
    let prose = task_text::prose(text);
    let words = words(&prose);
    let roles = roles(&words);
    let are_instructions = sentences::instructions(&words);
    let title_length = words.iter().skip(1).take_while(|word| word.gap < Gap::Sentence).count() + 1;
    let mut parsed = ParsedTask { form: form(prose != text, &are_instructions), ..ParsedTask::default() };
    let mut step = Step::default();
    // The wanted words since the step's verb.
    let mut since_verb: Vec<&str> = Vec::new();
    for (at, word) in words.iter().enumerate() {
        if !are_instructions[at] {
            match roles[at] {
                Role::Protected => parsed.protected.extend(word.path().map(str::to_owned)),
                Role::Wanted if at < title_length => parsed.title_paths.extend(word.path().map(str::to_owned)),
                _ => {}
            }
        } else if roles[at] == Role::Wanted && starts_step(&words, at) {
            // In "find and fix the bug", the first verb has no object of its own.
            if !step.verb.is_empty() && since_verb.iter().any(|word| !listed(OPENERS, word)) {
                let (link, start) = link_before(&words, at);
                step.span.end = words[start.max(1) - 1].span.end.max(step.span.end);
                let next = Step { span: word.span.clone(), link, ..Step::default() };
                parsed.steps.push(std::mem::replace(&mut step, next));
            }
            if step.verb.is_empty() || step.is_read_only() {
                step.verb.clone_from(&word.lower);
                step.starts_the_task = at < title_length;
            }
            since_verb.clear();
        } else if roles[at] == Role::Wanted {
            note_wanted(&mut step, word, &since_verb);
            since_verb.push(&word.lower);
        } else if roles[at] == Role::Protected && !listed(FILLERS, &word.lower) {
            parsed.protected.push(word.path().unwrap_or(&word.lower).to_owned());
        } else if roles[at] == Role::Cited {
            parsed.cited.extend(word.path().map(str::to_owned));
        }
    }
    step.span.end = text.len();
    parsed.steps.push(step);
    parsed
}

fn form(has_quotations: bool, are_instructions: &[bool]) -> Form {
    let described = are_instructions.iter().filter(|&&is_instruction| !is_instruction).count();
    if has_quotations || described * 2 > are_instructions.len() {
        Form::Report
    } else if described > 0 {
        Form::Explained
    } else {
        Form::Request
    }
}

/// Whether it protects or cites a file, as "api.py must not change" does.
pub(super) fn sets_a_condition(sentence: &[Word]) -> bool {
    let mut cues = PROTECTED_AFTER.split(", ").chain(CITED_AFTER.split(", "));
    cues.any(|cue| (0..sentence.len()).any(|at| phrase(sentence, at, cue)))
}

fn note_wanted(step: &mut Step, word: &Word, since_verb: &[&str]) {
    let passed = |any_of: &str| since_verb.iter().any(|word| listed(any_of, word));
    let is_new_name = listed("rename replace migrate switch convert", &step.verb) && passed("to with by");
    let is_kind = listed("the all every function method class type struct variable field constant", &word.lower);
    let is_renamed = step.verb == "rename" && step.symbols.is_empty() && step.paths.is_empty() && word.path().is_none();
    let symbol = word.symbol().or((is_renamed && !is_kind && is_identifier(word.text)).then_some(word.text));
    step.paths.extend(word.path().map(str::to_owned));
    if let [replaced] = since_verb
        && step.verb == "replace"
        && word.lower == "with"
        && step.symbols.is_empty()
        && is_identifier(replaced)
    {
        step.symbols.push(Symbol { name: (*replaced).to_owned(), is_object: true, is_distinct: true });
    }
    // "Use X in the parser" changes the parser, and not X.
    let preposition = since_verb.iter().rev().find(|word| listed("from in inside within of on to for using via", word));
    let is_means = preposition.map_or(listed("use call", &step.verb), |word| listed("using via", word));
    if !is_new_name
        && !is_means
        && let Some(name) = symbol
    {
        let is_object = !passed("from in inside within of on");
        let is_distinct = word.text.starts_with(name) || !name.chars().all(char::is_lowercase);
        step.symbols.push(Symbol { name: name.to_owned(), is_object, is_distinct });
    } else if !word.is_path_or_symbol() && !word.is_quoted {
        step.words.push(word.lower.clone());
    }
}

pub(super) fn is_connective(word: &Word) -> bool {
    [OPENERS, SEQUENCE_WORDS, "after that"].iter().any(|list| listed(list, &word.lower))
}

pub(super) fn is_verb(word: &Word) -> bool {
    !word.is_quoted && (listed(EDIT_VERBS, &word.lower) || listed(READ_VERBS, &word.lower))
}

/// No list holds every verb, but a numbered item or a "then" starts a step whatever its first word is.
pub(super) fn starts_step(words: &[Word], at: usize) -> bool {
    let word = &words[at];
    let is_announced = word.gap == Gap::Number || at > 0 && listed(SEQUENCE_WORDS, &words[at - 1].lower);
    let may_be_verb = !word.is_path_or_symbol() && !is_connective(word);
    is_verb(word) && opens_clause(words, at) || is_announced && may_be_verb
}

fn opens_clause(words: &[Word], at: usize) -> bool {
    let leads_in = |word: &Word| listed(OPENERS, &word.lower) || listed(SEQUENCE_WORDS, &word.lower);
    let follows_request = at > 0 && listed("you let's", &words[at - 1].lower)
        || at >= 2 && ["you to", "need to", "we should"].iter().any(|text| phrase(words, at - 2, text));
    follows_request
        || words[at].gap > Gap::Space
        || at == 0
        || leads_in(&words[at - 1])
        || at >= 2 && phrase(words, at - 2, "after that")
}

/// The link before the verb at `at`, and the first of the words that make it.
fn link_before(words: &[Word], at: usize) -> (Link, usize) {
    let mut start = at;
    while start > 0 && words[start].gap < Gap::Sentence && is_connective(&words[start - 1]) {
        start -= 1;
    }
    let is_sequence = |word: &Word| listed(SEQUENCE_WORDS, &word.lower) || listed("after next", &word.lower);
    let link = match words[start].gap {
        Gap::Number => Link::Then,
        _ if words[start..at].iter().any(is_sequence) => Link::Then,
        Gap::Sentence => Link::Sentence,
        Gap::Space | Gap::Pause => Link::And,
    };
    (link, start)
}

fn roles(words: &[Word]) -> Vec<Role> {
    let mut roles = vec![Role::Wanted; words.len()];
    let mut at = 0;
    while at < words.len() {
        let any =
            |list: &str| list.split(", ").find(|text| phrase(words, at, text)).map(|text| text.split(' ').count());
        let before = at;
        let exclusion = prohibition(words, at).or(any(EXCLUSIONS));
        if let Some(length) = any(PROTECTED_AFTER) {
            at += length;
            mark_list_before(words, &mut roles, before, Role::Protected);
        } else if let Some(length) = any(CITED_AFTER) {
            at += length;
            mark_list_before(words, &mut roles, before, Role::Cited);
        } else if let Some(length) = exclusion {
            roles[at..at + length].fill(Role::Cue);
            at = mark_protected(words, &mut roles, before, at + length);
        } else if let Some(length) = any(CITATIONS)
            && cites(words, at)
        {
            at = mark_cited(words, &mut roles, at + length);
        } else if is_source_of_import(words, at) {
            at = mark_cited(words, &mut roles, at + 1);
        } else {
            at += 1;
        }
    }
    roles
}

pub(super) fn phrase(words: &[Word], at: usize, text: &str) -> bool {
    text.split(' ').enumerate().all(|(offset, part)| words.get(at + offset).is_some_and(|word| word.lower == part))
}

/// The length of a "do not touch", "without changing" or the like.
fn prohibition(words: &[Word], at: usize) -> Option<usize> {
    let touches =
        |word: &Word| !word.is_path_or_symbol() && TOUCH_STEMS.iter().any(|stem| word.lower.starts_with(stem));
    // "It does not update X" is a complaint.
    let is_statement = at > 0 && listed("does did is are was were will can i", &words[at - 1].lower);
    if !listed(NEGATIONS, &words[at].lower) || is_statement {
        return None;
    }
    let rest = &words[at + 1..];
    let first = rest.iter().take(2).position(touches)?;
    // "Do not touch or modify".
    let more = rest[first + 1..].chunks_exact(2).take_while(|pair| pair[0].lower == "or" && touches(&pair[1]));
    Some(first + 2 + 2 * more.count())
}

/// "I would like" and "the following files" cite nothing, and "fix the pattern in X" is about X.
fn cites(words: &[Word], at: usize) -> bool {
    let earlier = |any_of: &str| words[at.saturating_sub(3)..at].iter().any(|word| listed(any_of, &word.lower));
    match words[at].lower.as_str() {
        "like" => !earlier("would i'd we'd"),
        "following" => at == 0 || words[at - 1].lower != "the",
        "pattern" => earlier("same use using copy"),
        _ => true,
    }
}

/// The "from" of "use the helper from X".
fn is_source_of_import(words: &[Word], at: usize) -> bool {
    // In "remove its import from X" the word is a noun, and X is to be changed.
    let is_noun = |at: usize| at > 0 && listed("the an its their this that unused old", &words[at - 1].lower);
    let borrows = |at: usize| listed("use using reuse import importing", &words[at].lower) && !is_noun(at);
    words[at].lower == "from" && (at.saturating_sub(4)..at).any(borrows)
}

fn ends_clause(words: &[Word], at: usize) -> bool {
    let Some(word) = words.get(at) else { return true };
    word.gap >= Gap::Sentence || listed("but then while when", &word.lower) || starts_step(words, at)
}

/// Marks what follows a prohibition, and gives the first word after it.
fn mark_protected(words: &[Word], roles: &mut [Role], cue: usize, mut at: usize) -> usize {
    let is_pronoun = |at: usize| words.get(at).is_some_and(|word| listed("it them that this those", &word.lower));
    if ends_clause(words, at) || is_pronoun(at) && ends_clause(words, at + 1) {
        mark_list_before(words, roles, cue, Role::Protected);
        return at;
    }
    let first = at;
    let mut role = Role::Protected;
    while !ends_clause(words, at) {
        let word = &words[at];
        if !word.is_path_or_symbol() && !listed(FILLERS, &word.lower) {
            // "The tests" is a thing to protect. Of "the behaviour of X", X is only background.
            let stands_alone = ends_clause(words, at + 1)
                || words[at + 1].gap > Gap::Space
                || listed("or and folder directory", &words[at + 1].lower);
            if words[first..at].iter().any(Word::is_path_or_symbol) && !stands_alone {
                break;
            }
            role = if stands_alone { role } else { Role::Cited };
        }
        roles[at] = role;
        at += 1;
    }
    at
}

/// Marks the list of files after a citation, and gives the first word after it.
fn mark_cited(words: &[Word], roles: &mut [Role], from: usize) -> usize {
    const REACH: usize = 7;
    let in_clause = |&at: &usize| !ends_clause(words, at);
    let Some(first) = (from..from + REACH).take_while(in_clause).find(|&at| words[at].is_path_or_symbol()) else {
        return from;
    };
    let in_list = |&at: &usize| {
        let is_link = listed("and or", &words[at].lower) || words[at].lower == "in" && words[at - 1].path().is_none();
        words[at].is_path_or_symbol() || is_link && words.get(at + 1).is_some_and(Word::is_path_or_symbol)
    };
    let end = first + (first..).take_while(in_clause).take_while(in_list).count();
    roles[from..end].fill(Role::Cited);
    end
}

/// Marks the list of files just before the cue at `cue`, as in "leave X and Y alone".
fn mark_list_before(words: &[Word], roles: &mut [Role], cue: usize, role: Role) {
    let in_sentence = |&at: &usize| words[at + 1].gap < Gap::Sentence;
    let is_link = |at: usize| listed("do please but remain stay stays remains must should are is", &words[at].lower);
    let Some(last) = (0..cue).rev().take_while(in_sentence).find(|&at| !is_link(at)) else { return };
    let in_list = |&at: &usize| words[at].is_path_or_symbol() || listed("and or", &words[at].lower);
    let first = (0..last).rev().take_while(in_sentence).take_while(in_list).last().unwrap_or(last);
    let lead =
        (first.saturating_sub(2)..first).find(|&at| listed("leave leaving keep keeping use using", &words[at].lower));
    match lead {
        // Without "leave" or "use", the list may start with what is to be changed: "fix X, Y must not change".
        None if words[first].gap < Gap::Sentence && words[last].is_path_or_symbol() => roles[last] = role,
        None if !words[last].is_path_or_symbol() => {}
        _ => roles[first..=last].fill(role),
    }
    if let Some(lead) = lead {
        roles[lead..first].fill(Role::Cue);
    }
}
