//! Works out which decisions still hold, given those of other sessions and what this one took back.

use tommy_proto::{ops::memory::kind, text};

use super::{
    Conversation, SessionFacts, cues,
    decisions::{Decision, is_approved_plan, stance_of},
    stance::{self, Stance, Topics},
    statement::Statement,
    wording::{self, Kind, Place},
};
use crate::{
    base::words,
    knowledge::memory::{self, Belief, Inferred, REVERSED},
};

/// A sentence that names nothing, such as "Scratch that", reaches back this many turns, and past questions.
const NEARBY_TURNS: usize = 2;
/// A decision that the user makes on second thoughts replaces one on the same matter from this many turns back.
const RECENT_TURNS: usize = 4;
const REVERSAL_BYTES: usize = 240;
/// A shorter reversal, such as "Reverted.", is quoted with the sentence after it.
const TERSE_BYTES: usize = 24;

#[derive(Default)]
pub(super) struct Outcome {
    /// Each with the statement that it comes from.
    pub inferred: Vec<(usize, Inferred)>,
    /// The id of each decision that no longer holds, and that of its successor.
    pub replaced: Vec<(String, String)>,
}

/// A decision that holds so far.
struct Holding {
    belief: Belief,
    stance: Stance,
    kind: Kind,
    /// `None` if it is another session's.
    turn: Option<usize>,
}

pub(super) fn settle(conversation: &Conversation, decisions: Vec<Decision>, facts: &SessionFacts) -> Outcome {
    let statements = &conversation.statements;
    let mut decisions = decisions.into_iter().peekable();
    let mut others = facts.beliefs.iter().peekable();
    let mut holding = Vec::<Holding>::new();
    let mut outcome = Outcome::default();
    for (index, statement) in statements.iter().enumerate() {
        let decision = decisions.next_if(|decision| decision.index == index);
        while decisions.next_if(|decision| decision.index == index).is_some() {}
        if decision.is_none() && (statement.by_user && facts.is_delegated || !wording::is_reversal(statement)) {
            continue;
        }
        let source = facts.turn(statement.turn);
        let at = facts.time_of(statement.turn);
        while let Some(other) = others.next_if(|other| at.is_none_or(|at| other.created_at <= at)) {
            outcome.take_in(&mut holding, other);
        }
        let turn = source.map(|turn| turn.key.clone());
        let inferred = |text: String, by_user: bool| {
            let id = memory::inferred_id(&facts.session, turn.as_deref(), &text);
            Inferred { id, kind: kind::DECISION, text, turn: turn.clone(), at, by_user, quotation: None }
        };
        let (new, gone) = match decision {
            Some(decision) => {
                let new = inferred(decision.text.clone(), decision.by_user);
                let own = Holding::of_own(&new, decision, statement.turn);
                let is_reconsidered = is_reconsidered(conversation, index);
                let is_gone =
                    |earlier: &mut Holding| own.supersedes(earlier) || is_reconsidered && own.revisits(earlier);
                let gone: Vec<Holding> = holding.extract_if(.., is_gone).collect();
                holding.push(own);
                (new, gone)
            }
            None => {
                let gone = reversed(conversation, index, facts, &mut holding);
                let Some(text) = reversal_line(&gone, &statements[index..]) else { continue };
                (inferred(text, statement.by_user), gone)
            }
        };
        let retired = gone.into_iter().filter(|gone| gone.belief.is_inferred);
        outcome.replaced.extend(retired.map(|gone| (gone.belief.id, new.id.clone())));
        outcome.inferred.push((index, new));
    }
    // History may be imported after the sessions that came later.
    if !outcome.inferred.is_empty() {
        others.for_each(|other| outcome.take_in(&mut holding, other));
    }
    outcome
}

/// The ids of the decisions that a note overturns or says again.
pub(crate) fn overturned_by(note: &str, beliefs: &[Belief]) -> Vec<String> {
    let first_line = text::one_line(note.lines().next().unwrap_or_default(), REVERSAL_BYTES * 2);
    let later = Holding::of_other(&Belief { text: first_line.clone(), by_user: true, ..Belief::default() });
    let is_decision = wording::judge(&Statement::new(true, &first_line), Place::Request, false).is_some();
    let is_superseded =
        |earlier: &Holding| earlier.belief.text == first_line || (is_decision && later.supersedes(earlier));
    let superseded = beliefs.iter().map(Holding::of_other).filter(is_superseded).map(|it| it.belief.id);
    superseded.chain(reversed_by(&first_line, beliefs)).collect()
}

/// The ids of the decisions that a sentence takes back by name.
pub(crate) fn reversed_by(sentence: &str, beliefs: &[Belief]) -> Vec<String> {
    if beliefs.is_empty() {
        return Vec::new();
    }
    let statement = Statement::new(true, sentence);
    if !wording::is_reversal(&statement) {
        return Vec::new();
    }
    let stance = Stance::of(&statement);
    let is_named = |earlier: &Holding| earlier.kind == Kind::Choice && is_reversed(&statement, &stance, earlier);
    beliefs.iter().filter(|it| it.is_inferred).map(Holding::of_other).filter(is_named).map(|it| it.belief.id).collect()
}

/// Whether a text names something that a decision chose and its successor does not.
pub(super) fn rests_on(text: &str, decision: &str, successor: &str) -> bool {
    let successor = Statement::new(true, successor);
    let is_reversal = successor.text.starts_with(REVERSED) || cues::REVERTING.is_match(&successor.words);
    let kept = if is_reversal { Topics::new() } else { stance_of(&successor).affirmed() };
    let dropped = &stance_of(&Statement::new(true, decision)).chosen - &kept;
    !dropped.is_disjoint(&stance::topics(text))
}

impl Outcome {
    /// Adds another session's decision, which may supersede one of this session's.
    fn take_in(&mut self, holding: &mut Vec<Holding>, other: &Belief) {
        let other = Holding::of_other(other);
        let is_superseded =
            |own: &mut Holding| own.turn.is_some() && !other.belief.id.is_empty() && other.supersedes(own);
        self.replaced.extend(holding.extract_if(.., is_superseded).map(|own| (own.belief.id, other.belief.id.clone())));
        holding.push(other);
    }
}

impl Holding {
    fn of_own(new: &Inferred, decision: Decision, turn: usize) -> Self {
        let Inferred { id, text, by_user, .. } = new.clone();
        Self {
            belief: Belief { id, text, by_user, is_inferred: true, ..Belief::default() },
            stance: decision.stance,
            kind: decision.kind,
            turn: Some(turn),
        }
    }

    fn of_other(belief: &Belief) -> Self {
        let statement = Statement::new(true, &belief.text);
        let kind =
            if belief.by_user && !is_approved_plan(&statement) { wording::kind_of(&statement) } else { Kind::Choice };
        Self { belief: belief.clone(), stance: stance_of(&statement), kind, turn: None }
    }

    /// An agent cannot overrule the user.
    fn supersedes(&self, earlier: &Self) -> bool {
        let are_choices = self.kind == Kind::Choice && earlier.kind == Kind::Choice;
        let may_overrule = self.belief.by_user || !earlier.belief.by_user;
        may_overrule
            && (self.belief.text == earlier.belief.text || self.stance.supersedes(&earlier.stance, are_choices))
    }

    /// Whether it comes back to a matter that was decided a few turns ago.
    fn revisits(&self, earlier: &Self) -> bool {
        let is_recent =
            self.turn.zip(earlier.turn).is_some_and(|(now, then)| (1..=RECENT_TURNS).contains(&(now - then)));
        let is_matter = |topic: &String| topic.starts_with(char::is_alphabetic) && !words::is_general(topic);
        let shared = || &stance::topics(&self.belief.text) & &stance::topics(&earlier.belief.text);
        is_recent && shared().iter().any(is_matter)
    }
}

/// Whether the user's turn goes back on something, up to and with this statement.
fn is_reconsidered(conversation: &Conversation, index: usize) -> bool {
    let statement = &conversation.statements[index];
    let mut turn = conversation.statements[..=index].iter().rev().take_while(|it| it.turn == statement.turn);
    statement.by_user && turn.any(|it| cues::RECONSIDERING.is_match(&it.words) || cues::RETRACTING.is_match(&it.words))
}

/// Takes out what the statement at `index` reverses.
fn reversed(
    conversation: &Conversation,
    index: usize,
    facts: &SessionFacts,
    holding: &mut Vec<Holding>,
) -> Vec<Holding> {
    let statement = &conversation.statements[index];
    let stance = Stance::of(statement);
    let named: Vec<Holding> = holding.extract_if(.., |earlier| is_reversed(statement, &stance, earlier)).collect();
    let is_retraction = statement.by_user && cues::RETRACTING.is_match(&statement.words);
    let names_nothing = stance.rejected.is_empty() && cues::REVERTING.is_match(&statement.words);
    if !named.is_empty() || !(is_retraction || names_nothing) {
        return named;
    }
    // If the user asked to revert something by name, that is what the agent is speaking of.
    let request = conversation.request_before(index);
    if !is_retraction && request.iter().any(|it| wording::is_reversal(it) && !Stance::of(it).rejected.is_empty()) {
        return named;
    }
    // Two subjects that are both stated were compared above.
    let is_possible = |earlier: &Holding| {
        earlier.kind == Kind::Choice && (stance.subject.is_empty() || earlier.stance.subject.is_empty())
    };
    let recanted = recanted_topics(conversation, statement);
    let is_nearby = |earlier: &Holding| {
        let is_near = earlier.turn.is_some_and(|turn| {
            statement.turn - turn <= NEARBY_TURNS || conversation.has_only_questions(turn + 1..statement.turn)
        });
        let is_recanted = earlier.turn.is_some() && !recanted.is_disjoint(&earlier.stance.chosen);
        // Where a rule was all that the user said, nothing else can be meant.
        let is_only_request = || earlier.turn.is_some_and(|turn| conversation.sentences_in(turn) == 1);
        (is_near || is_recanted) && (is_retraction || is_possible(earlier) || statement.by_user && is_only_request())
    };
    let mut meant = holding.iter().rposition(is_nearby);
    if meant.is_none() && !is_retraction && conversation.is_in_first_exchange(index) {
        let candidates: Vec<(usize, &Holding)> =
            holding.iter().enumerate().filter(|(_, it)| it.turn.is_none() && is_possible(it)).collect();
        let mut context = telling(request.iter().map(|it| &it.text).chain(&facts.files));
        context.extend(stance.subject.iter().cloned());
        meant = continued(&candidates, &stance, &context);
    }
    Vec::from_iter(meant.map(|position| holding.remove(position)))
}

/// What the user was speaking of in the turn before an "I take it back". For any other statement it is empty.
fn recanted_topics(conversation: &Conversation, statement: &Statement) -> Topics {
    if !cues::RECANTING.is_match(&statement.words) {
        return Topics::new();
    }
    let turn_start = conversation.statements.partition_point(|it| it.turn < statement.turn);
    conversation.request_before(turn_start).iter().flat_map(|it| stance::topics(&it.words)).collect()
}

/// Which earlier choice a session means that opens with "Reverted, it is a list again". `context` is what it is about.
fn continued(candidates: &[(usize, &Holding)], stance: &Stance, context: &Topics) -> Option<usize> {
    let is_named =
        |it: &Holding| !it.stance.affirmed().is_disjoint(context) || !it.stance.rejected.is_disjoint(&stance.chosen);
    let is_related = |it: &Holding| context.is_empty() || !context.is_disjoint(&telling([&it.belief.context]));
    if let Some((position, _)) = candidates.iter().rfind(|(_, it)| is_named(it)) {
        return Some(*position);
    }
    let (position, latest) = candidates.iter().rfind(|(_, it)| is_related(it))?;
    // If its session chose several things, any of them could be meant.
    let is_alone = candidates.iter().filter(|(_, it)| it.belief.context == latest.belief.context).count() == 1;
    (is_alone && !stance.chosen.is_empty()).then_some(*position)
}

fn is_reversed(statement: &Statement, stance: &Stance, earlier: &Holding) -> bool {
    let may_reverse = statement.by_user || earlier.kind == Kind::Choice;
    let goes_back = cues::REVERTING.is_match(&statement.words) && stance.reverts(&earlier.stance);
    may_reverse && (stance.rejects(&earlier.stance) || goes_back)
}

/// What no longer holds, and then the words that took it back, once.
fn reversal_line(gone: &[Holding], from_reversal: &[Statement]) -> Option<String> {
    let (reversal, rest) = from_reversal.split_first()?;
    let mut later = reversal.text.clone();
    if later.len() < TERSE_BYTES
        && let Some(next) = rest
            .first()
            .filter(|next| next.turn == reversal.turn && wording::judge(next, Place::Reply, false).is_none())
    {
        later.extend([" ", &next.text]);
    }
    let texts: Vec<String> =
        gone.iter().take(3).map(|gone| text::one_line(&gone.belief.text, REVERSAL_BYTES)).collect();
    let later = text::one_line(&later, REVERSAL_BYTES);
    (!gone.is_empty()).then(|| format!("{REVERSED} {} [Later: {later}]", texts.join(" ")))
}

/// The topics that two sessions would not share by chance.
fn telling<'a>(texts: impl IntoIterator<Item = &'a String>) -> Topics {
    let is_telling = |topic: &String| topic.len() > 3 && !words::is_general(topic);
    texts.into_iter().flat_map(|text| stance::topics(text)).filter(is_telling).collect()
}
