//! Turns the steps of a task, and the files found for them, into subtasks.

use std::collections::BTreeSet;

use tommy_proto::ops::plan::{Plan, Subtask};

use super::{
    finder::{Finder, Found},
    fullstack, layout,
    steps::{Form, Link, ParsedTask, Step},
    words::listed,
};
use crate::decide::plan::{
    Graph, MAX_SUBTASKS, file_kind, pack,
    paths::{self, PathSet},
    topology::free_id,
};

/// Up to this many files, one agent with the whole picture does better than several.
/// Limit (plans): Files for one agent in a planned step. The step is shared among several agents.
const FILES_PER_AGENT: usize = 12;
/// Limit (plans): Agents in a planned step. Each gets more files.
const MAX_AGENTS_PER_STEP: usize = 4;
const TEST_WORDS: &str = "test tests specs coverage";
const PRONOUNS: &str = "it them its their this that these those";

pub(crate) struct Drafted {
    pub plan: Plan,
    pub dropped_paths: Vec<String>,
    /// The task asks for several things, whether or not their files are known.
    pub has_several_parts: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    ReadOnly,
    Code,
    Tests,
    Docs,
}

/// One step of the task, with its files.
struct Work {
    step: Step,
    found: Found,
    kind: Kind,
}

impl Work {
    fn new(found: Found, step: Step) -> Self {
        Self { kind: kind_of(&step, &found), step, found }
    }
}

pub(super) fn draft(goal: &str, parsed: ParsedTask, mut do_not_touch: Vec<String>, finder: &Finder) -> Drafted {
    do_not_touch.extend(parsed.protected.iter().flat_map(|mention| finder.protected(mention)));
    let mut plan = Plan { goal: goal.to_owned(), do_not_touch, ..Plan::default() };
    let is_request = parsed.form == Form::Request;
    let mut works = match is_request {
        true => parsed.steps.into_iter().map(|step| Work::new(finder.files_of(&step), step)).collect(),
        false => named_work(parsed.steps, &parsed.title_paths, parsed.form, finder),
    };
    let count = |kinds: &[Kind]| works.iter().filter(|it| !it.step.verb.is_empty() && kinds.contains(&it.kind)).count();
    let has_several_steps = count(&[Kind::Code]) > 1 || count(&[Kind::Code, Kind::Tests, Kind::Docs]) > 2;
    let has_long_list = works.iter().any(|work| work.kind == Kind::Code && lists_three_things(goal, &work.step));
    let mut has_several_parts = parsed.form != Form::Report && (has_several_steps || has_long_list);
    works = join_continuations(works);
    let named: Vec<String> =
        works.iter().flat_map(|work| &work.step.paths).flat_map(|path| finder.protected(path)).collect();
    let cited: Vec<String> =
        parsed.cited.iter().flat_map(|path| finder.protected(path)).filter(|path| !named.contains(path)).collect();
    let protected = PathSet::new(&plan.do_not_touch);
    let cited = PathSet::new(&cited);
    let mut dropped_paths = Vec::new();
    if is_request {
        retarget_tests_and_docs(&mut works, finder, &protected);
    }
    for Work { found, kind, .. } in &mut works {
        let must_not_change = |path: &String| protected.holds(path) || !found.changes_every_use && cited.holds(path);
        found.files.retain(|path| *kind == Kind::ReadOnly || !must_not_change(path));
        plan.notes.append(&mut found.notes);
        dropped_paths.append(&mut found.outside);
    }
    plan.notes.extend(dropped_paths.iter().map(|path| format!("{path} is outside the workspace, and was dropped.")));
    let steps: Vec<_> = works.iter().map(|work| (&work.step, &work.found)).collect();
    if is_request && let Some(subtasks) = fullstack::subtasks(goal, &steps, finder.listing, &protected) {
        plan.subtasks = subtasks;
        has_several_parts = true;
    } else if is_request && is_clear_split(&works) {
        add_subtasks(&mut plan, &works);
    } else {
        plan.subtasks.push(whole_goal(goal, &works));
    }
    Drafted { plan, dropped_paths, has_several_parts }
}

/// Subtasks for one change to these files, whose ids differ from those in `existing`. Tests follow their code.
pub(crate) fn split_among_agents(existing: &[Subtask], description: &str, files: &[String]) -> Vec<Subtask> {
    let mut files = files.to_vec();
    files.sort();
    let (tests, code): (Vec<String>, Vec<String>) = files.into_iter().partition(|path| file_kind::is_test(path));
    let mut all = existing.to_vec();
    let mut code_ids = Vec::new();
    for (files, are_tests) in [(&code, false), (&tests, true)] {
        let agents = files.len().div_ceil(FILES_PER_AGENT).clamp(1, MAX_AGENTS_PER_STEP);
        let is_whole_change = !are_tests && code.is_empty() && tests.is_empty();
        // Sorted paths keep a folder's files together.
        let shares = files.chunks(files.len().div_ceil(agents).max(1)).chain(is_whole_change.then_some(&[][..]));
        for share in shares {
            let id = free_id(&all, &if are_tests { "tests".to_owned() } else { name_for(share, description) });
            let depends_on = if are_tests { code_ids.clone() } else { Vec::new() };
            if !are_tests {
                code_ids.push(id.clone());
            }
            let description = description.to_owned();
            all.push(Subtask { id, description, depends_on, target_files: share.to_vec(), ..Subtask::default() });
        }
    }
    all.split_off(existing.len())
}

/// As "add a model, a route and a page" does.
fn lists_three_things(goal: &str, step: &Step) -> bool {
    let text = goal.get(step.span.clone()).unwrap_or_default();
    let has_item_after = |link: &str| ["a", "an"].iter().any(|article| text.contains(&format!("{link} {article} ")));
    has_item_after(",") && has_item_after(" and")
}

/// The work in a task that is not all instructions. It has only the files that are named, and asked to be changed.
fn named_work(steps: Vec<Step>, title_paths: &[String], form: Form, finder: &Finder) -> Vec<Work> {
    // "Why does it crash?" asks for a fix here, and so does a remark such as "Review is welcome".
    let asks_to_read = |step: &Step| {
        step.starts_the_task && listed("review audit explain investigate diagnose analyse analyze", &step.verb)
    };
    let is_work = |step: &Step| asks_to_read(step) || !step.verb.is_empty() && !step.is_read_only();
    let work = |step: Step| {
        let assigns = step.starts_the_task || step.surely_edits();
        Work::new(finder.existing(if assigns { &step.paths } else { &[] }), step)
    };
    let mut works: Vec<Work> = steps.into_iter().filter(is_work).map(work).collect();
    // A report asks for more than its passing remarks, such as "Add a test", do.
    let has_unstated_work = form == Form::Report && !works.iter().any(|work| work.step.starts_the_task);
    if works.is_empty() || has_unstated_work || !title_paths.is_empty() {
        works.push(Work { step: Step::default(), found: finder.existing(title_paths), kind: Kind::Code });
    }
    works
}

/// A clause with no files of its own is taken as more about its neighbour.
fn join_continuations(separate: Vec<Work>) -> Vec<Work> {
    let mut works: Vec<Work> = Vec::new();
    for work in separate {
        match works.last_mut().filter(|last| last.kind == work.kind && continues(last, &work)) {
            Some(last) => {
                last.step.span.end = work.step.span.end;
                last.step.words.extend(work.step.words);
                last.step.paths.extend(work.step.paths);
                last.found.files.extend(work.found.files);
                last.found.changes_every_use |= work.found.changes_every_use;
                last.found.outside.extend(work.found.outside);
                last.found.notes.extend(work.found.notes);
            }
            None => works.push(work),
        }
    }
    works
}

fn continues(last: &Work, next: &Work) -> bool {
    match next.step.link {
        _ if last.found.files == next.found.files => true,
        Link::And => last.found.files.is_empty() || next.found.files.is_empty(),
        Link::Sentence => next.found.files.is_empty() && next.step.has(PRONOUNS),
        Link::Then => false,
    }
}

fn kind_of(step: &Step, found: &Found) -> Kind {
    let is_small = |word: &&String| !listed("a an the some more unit integration regression missing its their", word);
    let object = step.words.iter().find(is_small).map_or("", String::as_str);
    let names_only =
        |is_kind: fn(&str) -> bool| !found.files.is_empty() && found.files.iter().all(|path| is_kind(path));
    if step.is_read_only() {
        Kind::ReadOnly
    } else if listed("test cover", &step.verb)
        || listed(TEST_WORDS, object) && listed("add write create update extend", &step.verb)
        || names_only(file_kind::is_test)
    {
        Kind::Tests
    } else if names_only(file_kind::is_documentation) || listed("docs documentation readme", object) {
        Kind::Docs
    } else {
        Kind::Code
    }
}

/// In "add tests for X" and "update the docs for X", X is the subject and not the file to change.
fn retarget_tests_and_docs(works: &mut [Work], finder: &Finder, protected: &PathSet) {
    let files_of_code = works.iter().filter(|work| work.kind == Kind::Code).flat_map(|work| &work.found.files);
    let changed: BTreeSet<String> = files_of_code.filter(|path| !protected.holds(path)).cloned().collect();
    for Work { step, found, kind } in works {
        if *kind == Kind::Docs && !found.files.iter().any(|path| file_kind::is_documentation(path)) {
            let folder = if step.has("readme") { Vec::new() } else { finder.protected("docs") };
            found.files = if folder.is_empty() { finder.protected("README") } else { folder }.into_iter().collect();
            found.notes.clear();
        } else if *kind == Kind::Tests {
            let (tests, subjects): (BTreeSet<_>, _) =
                std::mem::take(&mut found.files).into_iter().partition(|path| file_kind::is_test(path));
            found.files = tests;
            if found.files.is_empty() {
                let all_tests = finder.listing.files.iter().filter(|path| file_kind::is_test(path));
                let existing: Vec<&String> = all_tests.filter(|path| !file_kind::is_vendored(path)).collect();
                let subjects = if subjects.is_empty() { &changed } else { &subjects };
                let sources = subjects.iter().filter(|path| file_kind::is_code(path) && !file_kind::is_test(path));
                let sources = sources.take(FILES_PER_AGENT * MAX_AGENTS_PER_STEP);
                found.files.extend(sources.flat_map(|source| layout::tests_for(finder.listing, &existing, source)));
            }
        }
    }
}

/// Only files that are known to differ show that steps can go to different agents.
fn is_clear_split(works: &[Work]) -> bool {
    let main = || works.iter().filter(|work| work.kind <= Kind::Code);
    let is_wide = works.iter().any(|work| work.found.files.len() > FILES_PER_AGENT);
    // The tests and docs of one change are part of it.
    let is_one_change = main().count() == 1 && main().all(|work| work.kind == Kind::Code);
    main().all(|work| !work.found.files.is_empty()) && (is_wide || works.len() > 1 && !is_one_change)
}

/// One subtask for all of the work.
fn whole_goal(goal: &str, works: &[Work]) -> Subtask {
    let is_read_only = works.iter().all(|work| work.kind == Kind::ReadOnly);
    // With the code still to be found, a list of its tests and docs would seem to be all that may change.
    let is_unsure = works.iter().any(|work| work.kind == Kind::Code && work.found.files.is_empty());
    let counts = |work: &&Work| match work.kind {
        Kind::ReadOnly => is_read_only,
        Kind::Code => true,
        Kind::Tests | Kind::Docs => !is_unsure,
    };
    let files: BTreeSet<&String> = works.iter().filter(counts).flat_map(|work| &work.found.files).collect();
    let target_files: Vec<String> = files.into_iter().cloned().collect();
    let mut subtask =
        Subtask { id: name_for(&target_files, goal), description: goal.to_owned(), target_files, ..Subtask::default() };
    if is_read_only {
        subtask.purpose = works.first().map(|work| reading_purpose(&work.step).to_owned());
    }
    subtask
}

fn reading_purpose(step: &Step) -> &'static str {
    match step.verb.as_str() {
        "review" | "audit" => "review",
        "find" | "locate" | "search" | "where" => "search",
        _ => "investigate",
    }
}

fn add_subtasks(plan: &mut Plan, works: &[Work]) {
    let mut places = Vec::new();
    for (number, work) in works.iter().enumerate() {
        let mut added = subtasks_of(plan, work, works.len() == 1);
        for task in &mut added {
            task.together = work.found.changes_every_use.then(|| format!("step-{}", number + 1));
        }
        places.push(plan.subtasks.len()..plan.subtasks.len() + added.len());
        plan.subtasks.append(&mut added);
        // `validate` refuses such a plan, so there is no use in ordering it.
        if plan.subtasks.len() > MAX_SUBTASKS {
            return;
        }
    }
    let mut last_then = 0;
    for (later, work) in works.iter().enumerate() {
        last_then = if work.step.link == Link::Then { later } else { last_then };
        let earlier = (0..works.len()).filter(|&earlier| must_follow(works, later, earlier, last_then));
        let needed = earlier.flat_map(|earlier| &plan.subtasks[places[earlier].clone()]);
        let ids: Vec<String> = needed.map(|task| task.id.clone()).collect();
        plan.subtasks[places[later].clone()].iter_mut().for_each(|task| task.depends_on.extend_from_slice(&ids));
    }
    give_each_file_one_owner(&mut plan.subtasks);
}

fn subtasks_of(plan: &Plan, work: &Work, is_whole_goal: bool) -> Vec<Subtask> {
    let own_words = plan.goal[work.step.span.clone()].trim().trim_end_matches([',', ';']);
    let description = if is_whole_goal || own_words.is_empty() { &plan.goal } else { own_words };
    let files: Vec<String> = work.found.files.iter().cloned().collect();
    let mut added = split_among_agents(&plan.subtasks, description, &files);
    if work.kind == Kind::ReadOnly {
        added.iter_mut().for_each(|task| task.purpose = Some(reading_purpose(&work.step).to_owned()));
    }
    added
}

/// Tests and docs follow code wherever the text puts them. Otherwise the text's own order counts, where it gives one.
fn must_follow(works: &[Work], later: usize, earlier: usize, last_then: usize) -> bool {
    let rank = |at: usize| (works[at].kind.min(Kind::Tests), at);
    let this = &works[later];
    let that = &works[earlier];
    if rank(earlier) >= rank(later) || that.kind == Kind::ReadOnly && earlier > later {
        return false;
    }
    let shares_a_symbol =
        this.step.symbols.iter().any(|own| that.step.symbols.iter().any(|other| other.name == own.name));
    rank(earlier).0 < rank(later).0
        || earlier < last_then
        || shares_a_symbol
        || earlier + 1 == later && this.step.has(PRONOUNS)
}

fn give_each_file_one_owner(subtasks: &mut Vec<Subtask>) {
    loop {
        let graph = Graph::of(subtasks);
        let writes = |at: &usize| !subtasks[*at].is_read_only();
        let co_writers = |at: usize| graph.clashes[at].iter().copied().filter(writes).chain([at]).collect::<Vec<_>>();
        let Some(owners) = (0..subtasks.len()).filter(writes).map(co_writers).find(|it| it.len() > 1) else { return };
        pack::join_with_all_between(subtasks, &owners);
    }
}

fn name_for(files: &[String], description: &str) -> String {
    let name = match files {
        [] => paths::slug(description, 3),
        [only] => paths::slug(file_kind::stem(only.trim_end_matches('/')), 3),
        [first, ..] => {
            let main = files.iter().find(|path| file_kind::is_source(path)).unwrap_or(first);
            paths::slug(paths::split(paths::area(main)).1, 3)
        }
    };
    if name.is_empty() { "change".to_owned() } else { name }
}
