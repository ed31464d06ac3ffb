//! Gathers what a project says about routing, so that the plain functions of `policy` can judge any number of tasks.

use std::sync::Arc;

use tommy_proto::{Result, ops::routing::Tier};

use super::{
    evidence::Evidence,
    lessons::{self, Lessons},
    policy::{self, Choice, Guess},
    records,
    rules::{self, Effect, Rule},
    signals,
    words::Words,
};
use crate::{knowledge::corpus, state::config::Scope};

pub struct Router<'a> {
    scope: &'a Scope,
    rules: Vec<Rule>,
    /// `None` if the project does not learn.
    lessons: Option<Arc<Lessons>>,
    is_in_sensitive_session: bool,
    pub(super) warnings: Vec<String>,
}

/// What is known of one task before a tier is chosen.
pub(super) struct Assessment {
    pub guess: Guess,
    /// Why the work is sensitive, if it is.
    pub sensitive: Option<String>,
    pub harness: Option<Preference>,
}

pub(super) struct Preference {
    pub name: String,
    pub cause: String,
    pub is_binding: bool,
}

pub async fn tier_for(scope: &Scope, task: &str) -> Result<Tier> {
    Router::load(scope).await?.tier(task)
}

/// Whether the task may go only to a local model. When in doubt, the answer is yes.
pub async fn is_sensitive(scope: &Scope, task: &str) -> bool {
    Router::load(scope).await.map_or(true, |router| router.assess(task).sensitive.is_some())
}

impl<'a> Router<'a> {
    pub async fn load(scope: &'a Scope) -> Result<Self> {
        scope.config.check_readable()?;
        let is_in_sensitive_session = match scope.caller.session() {
            Some(session) => records::was_sensitive(&scope.core, &session).await?,
            None => false,
        };
        let mut router =
            Self { scope, is_in_sensitive_session, rules: Vec::new(), lessons: None, warnings: Vec::new() };
        for text in corpus::rules_starting(scope, rules::PREFIX).await?.into_iter().map(|rule| rule.content) {
            match Rule::parse(&text).or_else(|| Rule::guess_stay_local(&text)) {
                Some(rule) => router.rules.push(rule),
                None => router.warnings.push(format!(
                    "the rule \"{text}\" is ignored: write it like \"{} tasks about billing MUST use the high tier\"",
                    rules::PREFIX
                )),
            }
        }
        if scope.config.smart_routing {
            router.lessons =
                Some(lessons::of(&scope.core, &scope.project.id).await?).filter(|it| it.tuning.learning_enabled);
        } else {
            router.rules.retain(Rule::limits_who_sees_the_work);
        }
        Ok(router)
    }

    /// The tier for work that no check will judge.
    pub fn tier(&self, task: &str) -> Result<Tier> {
        Ok(self.choose(&self.assess(task).guess, None, false)?.tier)
    }

    /// Refuses a tier that is below the task's floor, as a launch would.
    pub fn check_tier(&self, task: &str, tier: Tier) -> Result<()> {
        self.choose(&self.assess(task).guess, Some(tier), false).map(drop)
    }

    pub(super) fn assess(&self, task: &str) -> Assessment {
        let config = &self.scope.config;
        let reading = signals::read(task);
        let rules: Vec<&Rule> = self.rules.iter().filter(|rule| rule.applies_to(&reading.words)).collect();
        let sensitive = if config.routing.sensitive {
            Some("tommy.yaml marks the project as sensitive".to_owned())
        } else if self.is_in_sensitive_session {
            Some("it comes from a sensitive session".to_owned())
        } else if signals::is_marked_sensitive(task) {
            Some("the task is marked as sensitive".to_owned())
        } else {
            self.keeps_local(task).map(|rule| rule.citation.clone())
        };
        let by_rule = rules.iter().rev().filter_map(|rule| match &rule.effect {
            Effect::Harness(name) => {
                Some(Preference { name: name.clone(), cause: rule.citation.clone(), is_binding: rule.is_binding })
            }
            _ => None,
        });
        let by_table = config.routing.row(reading.kind).harness.clone();
        let by_table = by_table.map(|name| Preference { name, cause: "the table names it".into(), is_binding: false });
        Assessment {
            guess: policy::guess(&reading, &rules, &config.routing, config.smart_routing),
            sensitive,
            harness: by_rule.max_by_key(|preference| preference.is_binding).or(by_table),
        }
    }

    /// Searches the whole task, unlike other rules, because all of it would be sent to the model.
    fn keeps_local(&self, task: &str) -> Option<&Rule> {
        let mut rules = self.rules.iter().filter(|rule| rule.effect == Effect::StayLocal).peekable();
        rules.peek()?;
        let words = Words::of(task);
        rules.find(|rule| rule.applies_to(&words))
    }

    pub(super) fn choose(&self, guess: &Guess, explicit: Option<Tier>, is_checked: bool) -> Result<Choice> {
        let evidence = self.lessons.as_ref().and_then(|lessons| lessons.groups.get(&(guess.kind, guess.tier)));
        policy::choose(guess, evidence.unwrap_or(&Evidence::default()), explicit, is_checked)
    }
}
