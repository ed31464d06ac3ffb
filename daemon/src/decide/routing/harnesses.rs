//! The choice of a harness, and which ones are resting after a usage limit.

use jiff::Timestamp;
use tommy_proto::{Code, Error, Result, text::span};

use super::{
    room::{self, Pause, Pauses},
    router::Assessment,
};
use crate::{
    base::{service::Core, store},
    harness::{Profile, Registry},
    state::config::Scope,
};

pub(super) struct HarnessPicker<'a> {
    pub scope: &'a Scope,
    pub registry: &'a Registry,
    /// A launch needs an installed harness, whereas `tommy route` may advise one that is not installed.
    pub must_start: bool,
    /// Headless work leaves the reserve of each window alone.
    pub is_headless: bool,
}

impl<'a> HarnessPicker<'a> {
    /// `usual` is the harness for work that nothing else applies to.
    pub(super) async fn choose(
        &self,
        task: &Assessment,
        explicit: Option<&str>,
        usual: &str,
        reasons: &mut Vec<String>,
    ) -> Result<&'a Profile> {
        let required = task.harness.as_ref().filter(|preference| preference.is_binding);
        let fixed = explicit.or(required.map(|rule| rule.name.as_str())).map(|name| self.named(name)).transpose()?;
        if let (Some(profile), Some(rule)) = (fixed, required) {
            if !profile.name.eq_ignore_ascii_case(&rule.name) {
                let problem = format!("{} may not do this task: {}", profile.name, rule.cause);
                let next = format!("use --harness {}, or change the rule", rule.name);
                return Err(Error::new(Code::Refused, problem).next(next));
            }
            reasons.push(rule.cause.clone());
        }
        let mut advised = None;
        if fixed.is_none()
            && let Some(preference) = &task.harness
        {
            advised = self.startable(&preference.name).filter(|profile| profile.local || task.sensitive.is_none());
            reasons.push(match advised {
                Some(profile) => format!("it goes to {}, as {}", profile.name, preference.cause),
                None => format!("{} cannot take it, although {}", preference.name, preference.cause),
            });
        }
        let profile = match &task.sensitive {
            Some(cause) => {
                reasons.push(format!("{cause}, so it stays on a local harness"));
                self.local(fixed.or(advised), usual, cause)?
            }
            None => fixed.or(advised).map_or_else(|| self.named(usual), Ok)?,
        };
        if fixed.is_some() || self.scope.config.routing.failover.is_empty() {
            return Ok(profile);
        }
        let pauses = self.pauses().await?;
        let Some(pause) = pauses.get(&profile.name) else { return Ok(profile) };
        let candidates = [profile].into_iter().chain(self.others(&profile.name, task.sensitive.is_some()));
        // A harness with no pause comes first, and else the one that will have room soonest.
        let chosen = candidates.min_by_key(|it| pauses.get(&it.name).map(|pause| pause.until)).unwrap_or(profile);
        reasons.push(format!("{}, for {} more", pause.why, time_left(pause.until)));
        Ok(chosen)
    }

    pub(super) async fn pauses(&self) -> Result<Pauses> {
        room::pauses(self.scope, if self.is_headless { self.scope.config.quota.reserve } else { 0.0 }).await
    }

    /// The harnesses of the failover list that could take the work, from the one after `limited`.
    pub(super) fn others(&self, limited: &str, is_sensitive: bool) -> impl Iterator<Item = &'a Profile> {
        let list = &self.scope.config.routing.failover;
        let start = list.iter().position(|name| name.eq_ignore_ascii_case(limited)).map_or(0, |at| at + 1);
        let candidates = list[start..].iter().chain(&list[..start]).filter_map(|name| self.startable(name));
        candidates.filter(move |profile| profile.name != limited && (profile.local || !is_sensitive))
    }

    fn local(&self, chosen: Option<&'a Profile>, usual: &str, cause: &str) -> Result<&'a Profile> {
        let names =
            [usual].into_iter().chain(self.registry.profiles().filter(|it| it.local).map(|it| it.name.as_str()));
        let found = chosen.or_else(|| names.filter_map(|name| self.startable(name)).find(|profile| profile.local));
        found.filter(|profile| profile.local).ok_or_else(|| {
            let problem = match chosen {
                Some(profile) => format!("{cause}, and {} is not declared local", profile.name),
                None => format!("{cause}, and no installed harness is declared local"),
            };
            let drop_ins = self.scope.core.paths.harness_drop_ins();
            Error::new(Code::Refused, problem).next(format!(
                "if a harness sends nothing off this machine, give it `local = true` in a file in {}",
                drop_ins.display()
            ))
        })
    }

    fn named(&self, name: &str) -> Result<&'a Profile> {
        match self.registry.pick(name, &self.scope.caller.process.env) {
            Err(error) if !self.must_start && name == "auto" => self.registry.profiles().next().ok_or(error),
            Err(error) if !self.must_start => self.registry.get(name).ok_or(error),
            picked => picked,
        }
    }

    fn startable(&self, name: &str) -> Option<&'a Profile> {
        self.registry.get(name).filter(|profile| profile.is_launchable(&self.scope.caller.process.env))
    }
}

pub(super) async fn resting(core: &Core) -> Result<Vec<Pause>> {
    let query = sqlx::query_as("SELECT harness, until, is_known FROM resting_harnesses WHERE until > ?");
    let rows: Vec<(String, i64, bool)> = query.bind(store::now()).fetch_all(core.store.reader()).await?;
    let pause = |(harness, until, is_known)| {
        let why = format!("{harness} is resting after a usage limit");
        Pause { harness, until: store::timestamp(until), is_known, why }
    };
    Ok(rows.into_iter().map(pause).collect())
}

/// `is_known` says that the harness named the time itself.
pub(super) async fn rest(core: &Core, harness: &str, until: Timestamp, is_known: bool) -> Result<()> {
    let query = sqlx::query("INSERT OR REPLACE INTO resting_harnesses (harness, until, is_known) VALUES (?, ?, ?)");
    query.bind(harness).bind(until.as_millisecond()).bind(is_known).execute(core.store.writer()).await?;
    Ok(())
}

pub(super) fn time_left(until: Timestamp) -> String {
    span(until.as_second() - Timestamp::now().as_second())
}
