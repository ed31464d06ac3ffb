//! The English words that routing reacts to. Commas separate a list's entries, and a final `*` stands for any ending.

use tommy_proto::ops::routing::Kind;

/// The first of these in a task's opening line says what kind of work it is.
pub(super) fn kind_of_verb(word: &str) -> Option<Kind> {
    Some(match word {
        "fix" | "correct" | "repair" | "resolve" | "patch" | "solve" | "prevent" => Kind::Fix,
        "add" | "implement" | "create" | "build" | "write" | "make" | "support" | "change" | "update" | "edit"
        | "modify" | "improve" | "optimize" | "optimise" | "speed" | "integrate" | "enable" | "set" | "tweak"
        | "adjust" | "harden" | "handle" => Kind::Implement,
        "refactor" | "restructure" | "extract" | "split" | "simplify" | "migrate" | "port" | "rewrite" | "replace"
        | "convert" | "move" | "remove" | "delete" => Kind::Refactor,
        "rename" | "bump" | "format" | "reformat" | "lint" | "tidy" | "sort" => Kind::Chore,
        "review" | "audit" | "assess" => Kind::Review,
        "investigate" | "debug" | "diagnose" | "why" | "analyze" | "analyse" | "profile" | "research" => {
            Kind::Investigate
        }
        "find" | "search" | "list" | "locate" | "grep" | "where" | "what" | "which" | "show" | "count"
        | "summarize" | "summarise" | "explain" => Kind::Search,
        "document" | "reword" | "proofread" => Kind::Docs,
        "design" | "redesign" | "architect" | "rearchitect" => Kind::Design,
        _ => return None,
    })
}

pub(super) fn is_in(list: &str, word: &str) -> bool {
    list.split(", ").any(|entry| entry == word)
}

pub(super) const PREPOSITIONS: &str = "in, of, on, to, for, from, with, by, when, that, so, about, after, around, at";

pub(super) const TYPO_WORDS: &str =
    "typo, typos, spelling, misspelling, misspelled, misspelt, punctuation, capitalization";
/// After a word for a typo, these name a feature, as in "spelling checker", and not a mistake.
pub(super) const TYPO_FEATURES: &str =
    "checker, check, detection, detector, correction, corrector, tolerant, tolerance, suggestions";

pub(super) const DOCS: &str = "docs, doc, documentation, readme, changelog, docstring, docstrings, comment, comments";
pub(super) const TESTS: &str = "test, tests";

/// Faults that harm users. They count anywhere in a task.
pub(super) const HARMFUL_FAULTS: &str = "sql injection, command injection, shell injection, code injection, \
    template injection, header injection, prompt injection, injection flaw*, injection bug*, injection attack*, sqli, \
    xss, cross site scripting, ssrf, vulnerability, vulnerabilities, vulnerable, cve, path traversal, \
    directory traversal, privilege escalation, remote code execution, auth bypass, authentication bypass, \
    buffer overflow, security flaw*, security hole*, security bug*, data loss, data corruption, high stakes";

/// Areas where a mistake is costly. They count in the opening line, since a long report mentions much in passing.
pub(super) const HIGH_STAKES_AREAS: &str = "security, auth, authentication, authorization, authorisation, \
    access control, oauth*, jwt, csrf, password*, secrets, signing secret*, signing key*, credential*, private key*, \
    api key*, encrypt*, decrypt*, cryptograph*, payment*, billing, production data*";

/// Work that can pass a check by luck.
pub(super) const HARD_TO_CHECK: &str = "deadlock*, livelock*, race condition*, data race*, race in, race between, \
    lock free, use after free, memory corruption, raft, paxos, distributed consensus, consensus algorithm*, \
    consensus protocol*, distributed transaction*, distributed lock*, leader election";

/// Work on how a whole system fits together. These count in the opening line.
pub(super) const STRUCTURE: &str = "architecture, microservices";

pub(super) const HARD: &str = "concurrency, concurrent*, thread safe*, distributed, sharding, replication, \
    multi tenant, zero downtime, memory leak*, intermittent*, flaky, cache invalidation, garbage collect*, \
    type inference, query planner, numerical stability, backward compatib*, backwards compatib*";

pub(super) const WIDE: &str = "across the, across all, whole codebase, entire codebase, every service, all services, \
    all modules, end to end, full stack, from scratch";

pub(super) const SMALL: &str = "one line*, single line, trivial, simple, small, minor, tiny, log line, log message, \
    log statement, error message, unused import*, unused variable*, whitespace, indentation, type hint*, copyright, \
    version number";

/// Words for how something looks. A task that designs one of these is not about architecture.
pub(super) const VISUAL: &str = "button*, icon*, logo, color*, colour*, font*, padding, margin*, tooltip*, css, banner";
