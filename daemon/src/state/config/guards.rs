//! Which settings are guards, and what happens to a tommy.yaml's guards once the file
//! differs from the one that the user trusted.

use serde_json::Value;
use tommy_proto::{Result, ops::config::Source};

use super::{Config, yaml::Document};

/// Each switch with its name in `config show`, and the position in which it guards.
const SWITCHES: [(&str, &str, bool); 4] = [
    ("tommy.sensitive", "tommy.sensitive", true),
    ("merge_gate", "merge_gate", true),
    ("corpus.corpus_gate", "corpus_gate", true),
    ("agents.skip_permissions", "skip_permissions", false),
];

/// The guards that apply only with trust: the checks, and where the rules come from.
const NEEDING_TRUST: [&str; 4] = ["tommy.verify", "design_docs", "corpus.auto_ingest", "memnos.namespace"];

/// The keys of the guards that the file sets.
pub(super) fn guards_in(yaml: &Document) -> Result<Vec<String>> {
    let mut guards = Vec::new();
    for (key, _, position) in SWITCHES {
        if yaml.get::<bool>(key)? == Some(position) {
            guards.push(key.to_owned());
        }
    }
    for key in NEEDING_TRUST {
        let is_empty = |value: &Value| match value {
            Value::Object(entries) => entries.is_empty(),
            Value::Array(entries) => entries.is_empty(),
            other => *other == false,
        };
        if yaml.find(key)?.is_some_and(|value| !is_empty(value)) {
            guards.push(key.to_owned());
        }
    }
    Ok(guards)
}

impl Config {
    /// Notes that an earlier version of the file was trusted, with these guards. Its switches stay as they were.
    pub(super) fn keep_trusted_guards(&mut self, trusted_guards: &[String]) {
        self.removed_guards = trusted_guards.iter().filter(|key| !self.guards.contains(key)).cloned().collect();
        let withheld = NEEDING_TRUST.into_iter().filter(|key| self.ignores(key)).map(str::to_owned);
        let mut lapsed: Vec<String> = withheld.chain(self.removed_guards.iter().cloned()).collect();
        lapsed.sort();
        lapsed.dedup();
        self.lapsed_guards = lapsed;
        for (key, name, position) in SWITCHES {
            if self.removed_guards.iter().any(|removed| removed == key) {
                self.force_switch(name, position);
            }
        }
    }

    /// Sets one of `SWITCHES`, unless the environment has.
    pub(super) fn force_switch(&mut self, name: &str, position: bool) {
        let mut fields = self.notes.fields.iter_mut();
        let Some((_, field)) = fields.find(|(it, field)| it == name && field.source != Source::Env) else { return };
        field.value = position.into();
        field.source = Source::TommyYaml;
        match name {
            "tommy.sensitive" => self.routing.sensitive = position,
            "merge_gate" => self.merge_gate = position,
            "corpus_gate" => self.corpus_gate = position,
            _ => self.skip_permissions = position,
        }
    }
}
