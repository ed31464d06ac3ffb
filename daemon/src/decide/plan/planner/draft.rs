//! Turns the steps of a task, and the files found for them, into subtasks.

use std::collections::BTreeSet;

use tommy_proto::ops::plan::{Adds, Plan, Subtask};

use super::{
    file_kind,
    finder::{Finder, Found},
    fullstack, layout,
    steps::{Link, ParsedTask, Step},
    words::listed,
};
use crate::decide::plan::{
    Graph, MAX_SUBTASKS, pack,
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

pub(super) fn draft(goal: &str, parsed: ParsedTask, mut do_not_touch: Vec<String>, finder: &Finder) -> Drafted {
    do_not_touch.extend(parsed.protected.iter().flat_map(|mention| finder.protected(mention)));
    let mut plan = Plan { goal: goal.to_owned(), do_not_touch, ..Plan::default() };
    let mut works = find_files(parsed.steps, finder);
    let named: Vec<String> =
        works.iter().flat_map(|work| &work.step.paths).flat_map(|path| finder.protected(path)).collect();
    let cited: Vec<String> =
        parsed.cited.iter().flat_map(|path| finder.protected(path)).filter(|path| !named.contains(path)).collect();
    let protected = PathSet::new(&plan.do_not_touch);
    let cited = PathSet::new(&cited);
    let mut dropped_paths = Vec::new();
    retarget_tests_and_docs(&mut works, finder, &protected);
    for Work { found, kind, .. } in &mut works {
        let must_not_change = |path: &String| protected.holds(path) || !found.changes_every_use && cited.holds(path);
        found.files.retain(|path| *kind == Kind::ReadOnly || !must_not_change(path));
        plan.notes.append(&mut found.notes);
        dropped_paths.append(&mut found.outside);
    }
    plan.notes.extend(dropped_paths.iter().map(|path| format!("{path} is outside the workspace, and was dropped.")));
    let steps: Vec<_> = works.iter().map(|work| (&work.step, &work.found)).collect();
    match fullstack::subtasks(goal, &steps, finder.index, &protected) {
        Some(subtasks) => plan.subtasks = subtasks,
        None => add_subtasks(&mut plan, &works, finder.index.sources().next().is_some()),
    }
    Drafted { plan, dropped_paths }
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

/// Finds each step's files. A clause with none of its own is taken as more about its neighbour.
fn find_files(steps: Vec<Step>, finder: &Finder) -> Vec<Work> {
    let mut works: Vec<Work> = Vec::new();
    for step in steps {
        let found = finder.files_of(&step);
        let work = Work { kind: kind_of(&step, &found), step, found };
        match works.last_mut().filter(|last| last.kind == work.kind && continues(last, &work)) {
            Some(last) => {
                last.step.span.end = work.step.span.end;
                last.step.words.extend(work.step.words);
                last.step.paths.extend(work.step.paths);
                last.found.files.extend(work.found.files);
                last.found.changes_every_use |= work.found.changes_every_use;
                last.found.is_guess |= work.found.is_guess;
                last.found.candidates.extend(work.found.candidates);
                last.found.outside.extend(work.found.outside);
                last.found.notes.extend(work.found.notes);
            }
            None => works.push(work),
        }
    }
    let wants_tests = |work: &Work| {
        let pairs = work.step.words.windows(2);
        let mut before_tests = pairs.filter(|pair| pair[1] == "tests").map(|pair| &pair[0]);
        work.kind == Kind::Code && before_tests.any(|word| listed("with and plus including unit integration its", word))
    };
    let has_tests =
        |work: &Work| work.kind == Kind::Tests || work.found.files.iter().any(|path| file_kind::is_test(path));
    if works.iter().any(wants_tests) && !works.iter().any(has_tests) {
        works.push(Work { step: Step::default(), found: Found::default(), kind: Kind::Tests });
    }
    works
}

fn continues(last: &Work, next: &Work) -> bool {
    match next.step.link {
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
                let all_tests = finder.index.files.iter().filter(|path| file_kind::is_test(path));
                let existing: Vec<&String> = all_tests.filter(|path| !file_kind::is_vendored(path)).collect();
                let subjects = if subjects.is_empty() { &changed } else { &subjects };
                let sources = subjects.iter().filter(|path| file_kind::is_code(path) && !file_kind::is_test(path));
                let sources = sources.take(FILES_PER_AGENT * MAX_AGENTS_PER_STEP);
                found.files.extend(sources.flat_map(|source| layout::tests_for(finder.index, &existing, source)));
            }
        }
    }
}

fn add_subtasks(plan: &mut Plan, works: &[Work], has_code: bool) {
    let has = |kind: Kind| works.iter().any(|work| work.kind == kind);
    // One guess is cheap to correct, but a chain of them sends several agents astray.
    let has_many_guesses = works.iter().filter(|work| work.kind == Kind::Code && work.found.is_guess).count() > 2;
    let is_unsure = |work: &&Work| {
        let needs_files = work.kind == Kind::Code || work.kind == Kind::Tests && !has(Kind::Code);
        has_code && needs_files && (work.found.files.is_empty() || work.found.is_guess && has_many_guesses)
    };
    let unsure: Vec<&Work> = works.iter().filter(is_unsure).collect();
    if !unsure.is_empty() && !has(Kind::ReadOnly) {
        // With one thing to do, the search's findings become the plan. With several, they guide the steps as written.
        let is_whole_plan = works.iter().all(|work| work.step.link != Link::Then && work.found.files.is_empty());
        plan.notes.push("Unsure which files this concerns, so the plan starts with a read-only look.".to_owned());
        plan.subtasks.push(file_search(&plan.goal, &unsure, is_whole_plan));
        if is_whole_plan {
            return;
        }
    }
    let mut places = Vec::new();
    for (number, work) in works.iter().enumerate() {
        let mut added = subtasks_of(plan, work, works.len() == 1);
        for task in &mut added {
            task.together = work.found.changes_every_use.then(|| format!("step-{}", number + 1));
            if is_unsure(&work) && !has(Kind::ReadOnly) {
                task.depends_on.push("look".to_owned());
            }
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
    let description = match own_words {
        "" if work.kind == Kind::Tests => format!("Write the tests for this change: {}", plan.goal),
        _ if is_whole_goal || own_words.is_empty() => plan.goal.clone(),
        _ => own_words.to_owned(),
    };
    let files: Vec<String> = work.found.files.iter().cloned().collect();
    let mut added = split_among_agents(&plan.subtasks, &description, &files);
    if work.kind == Kind::ReadOnly {
        let purpose = match work.step.verb.as_str() {
            "review" | "audit" => "review",
            "find" | "locate" | "search" | "where" => "search",
            _ => "investigate",
        };
        added.iter_mut().for_each(|task| task.purpose = Some(purpose.to_owned()));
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
    // Only files that are known to differ show that two steps are independent.
    let is_vague = |work: &Work| work.kind == Kind::Code && (work.found.is_guess || work.found.files.is_empty());
    rank(earlier).0 < rank(later).0
        || earlier < last_then
        || is_vague(this) && that.kind == Kind::Code
        || is_vague(that)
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

/// The read-only first subtask, which finds the files that the planner could not.
fn file_search(goal: &str, unsure: &[&Work], is_whole_plan: bool) -> Subtask {
    let candidates: BTreeSet<&str> =
        unsure.iter().flat_map(|work| &work.found.candidates).map(String::as_str).collect();
    let mut description =
        format!("Find the files that must change for this task, and what must change in each: {goal}");
    if !candidates.is_empty() {
        description += &format!("\n\nThese may be relevant: {}", Vec::from_iter(candidates).join(", "));
    }
    let purpose = Some("investigate".to_owned());
    let adds = is_whole_plan.then_some(Adds::Files);
    Subtask { id: "look".to_owned(), description, purpose, adds, ..Subtask::default() }
}

fn name_for(files: &[String], description: &str) -> String {
    let name = match files {
        [] => paths::slug(description, 3),
        [only] => paths::slug(file_kind::stem(only.trim_end_matches('/')), 3),
        [first, ..] => paths::slug(paths::split(paths::area(first)).1, 3),
    };
    if name.is_empty() { "change".to_owned() } else { name }
}
