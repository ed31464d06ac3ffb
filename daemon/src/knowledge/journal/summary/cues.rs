//! The wordings by which a sentence shows what it does.

use std::sync::LazyLock;

use regex::Regex;

/// Opens a sentence that is a decision whatever follows.
pub(super) static LABELS: Cues = cues!("decision, decided, chose");

/// Says in so many words that something was decided.
pub(super) static DECLARED: Cues = cues!(
    "decision, decisions, decided, decide to, decide on, agreed, we agree, settled on, settle on, chose, chosen, \
     opted, opting for, going with, go with, went with, stick with, sticking with, from now on, going forward, \
     remember that, remember to, for the record, conclusion, concluded, standardise on, standardize on, \
     决定, 決定, 採用, 采用"
);

/// Commits to a course.
pub(super) static COMMITTED: Cues = cues!(
    "we will, we'll, we won't, we use, we are using, we're using, we are going to, we're going to, we should, \
     we never, we always, we don't, we do not, we keep, we store, we picked, i picked, i selected, let's use, \
     lets use, let us use, let's keep, let's not, let's make, let's store, let's do, switched to, switch to, \
     switching to, migrate to, moving to, moving off, instead of, rather than, in favour of, in favor of, the fix is, \
     the plan is, the rule is, convention, policy is, must, will use, will be stored, will live, are to be, is to be, \
     source of truth"
);

/// Says why something happens.
pub(super) static FINDINGS: Cues = cues!(
    "root cause, caused by, the cause, real cause, due to, the culprit, the bug is, the problem is, the issue is, \
     comes from, to blame"
);

/// May be a decision, and is kept if there is room.
pub(super) static HINTED: Cues = cues!(
    "i'll use, i will, i'll keep, i used, i kept, i went, let's, now uses, now use, will be, should, because, since, \
     prefer, on purpose, deliberately, by design, default is, has to, have to, needs to be, need to be"
);

/// Opens a sentence that lays down a rule.
pub(super) static ORDERS: Cues = cues!(
    "use, always, never, don't, do not, avoid, keep, prefer, only, stop using, no more, store, remember, note, \
     important, rule, constraint, make sure, i want, i prefer, i don't want, name the, name it, call it, set the"
);

/// Lays down a rule from anywhere in a sentence.
pub(super) static RULES: Cues = cues!("always, never, please use, use only, and use, but use, but don't, but do not");

/// May stand before the opening of a sentence.
pub(super) static LEADS: Cues = cues!("please, ok, okay, so, and, also, actually, no, yes, just, then, hmm, right");

pub(super) static UNSURE: Cues = cues!(
    "maybe, perhaps, might, could, not sure, whether, not decided, haven't decided, undecided, not yet, no decision, \
     need to decide, let me, looks like, seems, probably, i suspect, my guess"
);

pub(super) static PROPOSING: Cues = cues!("i suggest, i recommend, i propose, i'd suggest, i'd recommend, we could");

pub(super) static VERDICTS: Cues = cues!(
    "yes, yep, yeah, sure, ok, okay, agreed, approved, go ahead, go for it, do it, do that, sounds good, lgtm, \
     please do, no, nope, option, the first, the second, the former, the latter, thanks, thank you"
);

/// Gives up an earlier claim, in words other than those that memory knows as a correction.
pub(super) static CONCEDING: Cues = cues!(
    "you're right, you are right, my earlier, my previous, my first, my diagnosis, my theory, my guess was, \
     on closer, on reflection, in fact, misspoke, mistaken, spoke too soon, i apologize, i apologise, sorry, \
     doesn't hold, does not hold, disproved, disproves, wrong, withdraw, change of plan, scrap, oops"
);

/// Changes course without calling the old one wrong.
pub(super) static REPLACING: Cues = cues!(
    "switch to, switching to, switched to, moving off, moving to, instead, not anymore, wait, didn't work, \
     doesn't work, did not work, does not work, won't work, is not the, isn't the, was not the, wasn't the, is fine, \
     was fine, is correct, not right, drop that, undo, replaced, abandon, abandoned, unrelated, nothing to do with"
);

pub(super) static DENYING: Cues = cues!("not, no, never, only, still, cannot, nothing, neither, without");

/// Points at something that was said.
pub(super) static REFERRING: Cues = cues!(
    "i was, i said, i thought, you're right, you are right, earlier, previous, that was, that's, that is, \
     scratch that, take that, ignore that, forget that, disregard, correction, retract, never mind, change of plan, \
     diagnosis, theory, guess, on closer, second thought, my mind"
);

/// Says nothing about a sentence's subject.
pub(super) static FILLER: Cues = cues!(
    "the, and, for, that, this, with, was, were, are, not, but, you, use, will, have, has, from, now, all, our, its, \
     into, then, than, there, they, them, what, when, which, should, would, could, can, let, actually, instead, \
     decision, decided, because, since, after, before, out, also, only, still, don, doesn, didn, isn"
);

/// Phrases, which match whole words of a text that is in lower case and has one space after each word.
pub(super) struct Cues {
    anywhere: LazyLock<Regex>,
    phrases: LazyLock<Vec<&'static str>>,
}

macro_rules! cues {
    ($list:literal) => {
        Cues { anywhere: LazyLock::new(|| pattern($list)), phrases: LazyLock::new(|| $list.split(", ").collect()) }
    };
}
use cues;

impl Cues {
    pub(super) fn holds(&self, word: &str) -> bool {
        self.phrases.contains(&word)
    }

    pub(super) fn starts(&self, words: &str) -> bool {
        self.phrases.iter().any(|phrase| words.strip_prefix(phrase).is_some_and(|rest| rest.starts_with(' ')))
    }

    /// `words` also starts with a space.
    pub(super) fn is_in(&self, words: &str) -> bool {
        self.anywhere.is_match(words)
    }
}

/// Chinese and Japanese have no spaces to match.
fn pattern(list: &str) -> Regex {
    let whole = |phrase: &str| if phrase.is_ascii() { format!(" {phrase} ") } else { phrase.to_owned() };
    Regex::new(&list.split(", ").map(whole).collect::<Vec<_>>().join("|")).expect("cues are plain words")
}
