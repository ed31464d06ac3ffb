//! Whether a memory is so clearly about a prompt that it should be offered unasked. No I/O.
//!
//! A ranking always has a best hit. This asks how much of the prompt that hit accounts for, counting the words that the
//! project has never seen, since those are the surest sign that the prompt is about something else.

use std::{collections::HashSet, sync::LazyLock};

use super::{
    query::{Query, QueryTerm},
    rank::{Statistics, saturated},
    search::Found,
    terms::Form,
};
use crate::base::words;

/// Words that steer any piece of work. However rare they are among a project's notes, they name no subject.
const STEERING: &str = "able actually agree ahead almost already alright always answer anybody anyone anyway apply \
    approach bit branch break brief bug build bump case check clean clear clearer code comment commit cool correct \
    current detail diff doc docstring earlier easy edit else end enough error everybody everyone exactly example \
    explain extract fail far fast feel file fine finish follow forget full function further guess hard helper hmm \
    hold idea implement instead issue later latest leave less lgtm line main matter mention merge method mind minute \
    moment morning name nice nobody nope nothing open option output part pass perfect plan point possible pr prefer \
    pretty previous probably problem proceed pull push question quick quite rather read readme ready reason redo \
    refactor remove rename repeat request rerun rest result resume revert review rewrite seem sense ship short simple \
    simplify skip slow small somebody someone soon sorry sound split status step stop stuff suggest summarise \
    summarize summary suppose test though tidy todo typo understand undo unused wait whole wonder worry wrong yeah \
    yep yesterday";
/// What such a word, or a general one, counts for.
const VAGUE_WEIGHT: f32 = 0.25;
/// A few memories cannot say how rare a word is, so every collection counts as having this many more that lack it.
const IMAGINED_MEMORIES: f32 = 300.0;

/// The evidence that a prompt needs. It grows slowly with the prompt, since no note covers a long one.
const NEEDED: f32 = 1.55;
const NEEDED_GROWTH: f32 = 0.2;
/// Among many memories some fit by chance, so this share more is needed.
const CROWD_PENALTY: f32 = 0.35;
/// A prompt made only of words that no memory holds would need this share more.
const UNSEEN_PENALTY: f32 = 2.0;
/// Both texts name their subject first, so evidence counts for more if it covers the memory's opening, or this many of
/// the prompt's heaviest terms.
const MEMORY_OPENING_BONUS: f32 = 1.2;
const PROMPT_OPENING_BONUS: f32 = 0.65;
const PROMPT_OPENING: usize = 6;

/// Holding this share of a prompt is enough too, unless that adds up to less than one fairly rare word.
const MOST_OF_THE_PROMPT: f32 = 0.6;
const FAIRLY_RARE: f32 = 0.6;
/// So is holding a rare identifier or a ticket key that is this share of the prompt.
const IDENTIFIER_SHARE: f32 = 0.15;
/// What either of those is worth, where 1 is just enough for the best hit.
const ENOUGH: f32 = 1.05;

/// The hit at this place shows what sharing words by chance scores. With fewer hits, that is put at a share of the best.
const CHANCE_PLACE: usize = 10;
const CHANCE_SHARE: f32 = 0.67;
const MOST_TIMES_CHANCE: f32 = 3.0;
/// How much it matters to be near the best hit, and to be above chance.
const NEAR_BEST_POWER: f32 = 0.67;
const ABOVE_CHANCE_POWER: f32 = 0.25;

/// A briefing is read once, so it takes hits of this strength, and weaker ones that score this share of the best.
const BRIEFING_STRENGTH: f32 = 0.5;
const BRIEFING_NEAR_BEST: f32 = 0.6;

/// What a prompt asks of a memory.
pub(super) struct Bar {
    /// In the query's order, which is the heaviest first.
    terms: Vec<WeighedTerm>,
    total: f32,
    needed: f32,
    has_few_memories: bool,
}

struct WeighedTerm {
    /// About 1 for an early word that no memory holds.
    weight: f32,
    names_a_subject: bool,
    is_rare_identifier: bool,
}

impl Bar {
    pub(super) fn of(query: &Query, statistics: Statistics) -> Self {
        let memories = statistics.memories + IMAGINED_MEMORIES;
        let rarity = |frequency: f32| (1.0 + memories / (frequency + 0.5)).ln();
        let weighed = |term: &QueryTerm| {
            let names_a_subject = is_subject(term);
            let factor = if names_a_subject { 1.0 } else { VAGUE_WEIGHT };
            let rarity = rarity(term.frequency) / rarity(0.0);
            let is_rare_identifier = term.form == Form::Identifier && rarity >= FAIRLY_RARE;
            WeighedTerm { weight: factor * term.weight * rarity, names_a_subject, is_rare_identifier }
        };
        let terms: Vec<WeighedTerm> = query.terms.iter().map(weighed).collect();
        let total: f32 = terms.iter().map(|term| term.weight).sum();
        let unseen =
            terms.iter().zip(&query.terms).filter(|(term, asked)| term.names_a_subject && asked.frequency == 0.0);
        let unseen_share = unseen.map(|(term, _)| term.weight).sum::<f32>() / total;
        // A small collection lacks most words, so there a missing one says little.
        let fullness = statistics.memories / memories;
        let penalty = (1.0 + CROWD_PENALTY * fullness) * (1.0 + UNSEEN_PENALTY * unseen_share * fullness);
        let needed = NEEDED * total.powf(NEEDED_GROWTH) * penalty;
        Self { terms, total, needed, has_few_memories: statistics.memories < IMAGINED_MEMORIES }
    }

    /// The evidence that a memory is about the prompt, as a multiple of what is needed. `counts` says how often it has
    /// each of the prompt's terms, normalised by its length, and `opening_share` how much of its opening they make up.
    pub(super) fn strength(&self, counts: &[f32], opening_share: f32, is_turn: bool) -> f32 {
        let shared = || self.terms.iter().zip(counts).filter(|(_, count)| **count > 0.0);
        let evidence: f32 = shared().map(|(term, &count)| term.weight * saturated(count)).sum();
        let bonus = (1.0 + MEMORY_OPENING_BONUS * opening_share)
            * (1.0 + PROMPT_OPENING_BONUS * self.share_of_opening_in(counts));
        let strength = evidence * bonus / self.needed;
        let covered: f32 = shared().map(|(term, _)| term.weight).sum();
        let covers_most = covered >= FAIRLY_RARE.max(MOST_OF_THE_PROMPT * self.total);
        let is_named =
            shared().any(|(term, _)| term.is_rare_identifier && term.weight >= IDENTIFIER_SHARE * self.total);
        match shared().filter(|(term, _)| term.names_a_subject).count() {
            _ if is_named => strength.max(ENOUGH),
            2.. if covers_most => strength.max(ENOUGH),
            2.. => strength,
            // One word in common is chance, unless it is what the prompt is about and it picks out a note.
            1 if covers_most && !is_turn && self.has_few_memories => strength.max(ENOUGH),
            1 if covers_most && !is_turn => strength,
            _ => 0.0,
        }
    }

    fn share_of_opening_in(&self, counts: &[f32]) -> f32 {
        let opening = || self.terms.iter().zip(counts).take(PROMPT_OPENING);
        let held: f32 = opening().filter(|(_, count)| **count > 0.0).map(|(term, _)| term.weight).sum();
        held / opening().map(|(term, _)| term.weight).sum::<f32>()
    }
}

/// A hit is offered if it is strong, near the `best` score, and well above most of `all`.
pub(super) fn stands_out(hit: &Found, best: f32, all: &[Found]) -> bool {
    let mut scores: Vec<f32> = all.iter().map(|found| found.score).collect();
    scores.sort_by(|a, b| b.total_cmp(a));
    let chance = scores.get(CHANCE_PLACE - 1).copied().unwrap_or(CHANCE_SHARE * best);
    let near_best = (hit.score / best).powf(NEAR_BEST_POWER);
    let above_chance = (hit.score / chance).min(MOST_TIMES_CHANCE).powf(ABOVE_CHANCE_POWER);
    hit.strength * near_best * above_chance >= 1.0
}

/// Drops the hits for a task that only share a stray word with it. `found` has the best first.
pub(super) fn worth_briefing(query: &Query, mut found: Vec<Found>) -> Vec<Found> {
    let whole_task = query.those(|_| true);
    let subjects = query.those(is_subject);
    let best = found.first().map_or(0.0, |hit| hit.score);
    let several = found.iter().map(|hit| hit.matched & subjects).filter(|shared| shared.count_ones() > 1);
    let better_covered = several.fold(0, |all, shared| all | shared);
    let mut covered = 0;
    found.retain(|hit| {
        let shared = hit.matched & subjects;
        // In a small project, words such as "someone" are rare enough to lift a hit that has only one subject.
        if shared.count_ones() == 1 && shared & better_covered != 0 && hit.matched != shared {
            return hit.strength >= BRIEFING_STRENGTH;
        }
        let is_near_best = hit.score >= BRIEFING_NEAR_BEST * best;
        // A task may have several subjects, and the best hit for each is wanted.
        let adds_a_subject = shared & !covered != 0;
        covered |= shared;
        hit.strength >= BRIEFING_STRENGTH
            || hit.matched == whole_task
            || adds_a_subject
            || (shared != 0 && is_near_best)
    });
    found
}

/// Whether any memory could meet the bar. Most replies to an agent name no subject, and so need no search.
pub(super) fn names_a_subject(query: &Query) -> bool {
    query.terms.iter().any(is_subject)
}

fn is_subject(term: &QueryTerm) -> bool {
    static TERMS: LazyLock<HashSet<String>> = LazyLock::new(|| STEERING.split_whitespace().map(words::stem).collect());
    // As in "go on with step 3".
    let is_small_number = term.text.len() <= 2 && term.text.bytes().all(|byte| byte.is_ascii_digit());
    term.is_telling && !is_small_number && !TERMS.contains(&term.text)
}
