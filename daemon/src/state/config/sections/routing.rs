//! Settings for routing, escalation and the guard.

use std::{collections::BTreeMap, time::Duration};

use serde::{Deserialize, Serialize};
use tommy_proto::{
    Result,
    ops::routing::{Kind, Tier},
    text::one_line,
};

use crate::state::config::{Reader, glob};

const DEFAULT_TABLE: [(Kind, Tier); 12] = [
    (Kind::Typo, Tier::Low),
    (Kind::Docs, Tier::Low),
    (Kind::Search, Tier::Low),
    (Kind::Chore, Tier::Low),
    (Kind::Test, Tier::Low),
    (Kind::Fix, Tier::Medium),
    (Kind::Implement, Tier::Medium),
    (Kind::Refactor, Tier::Medium),
    (Kind::Review, Tier::Medium),
    (Kind::Investigate, Tier::Medium),
    (Kind::Design, Tier::High),
    (Kind::Other, Tier::Medium),
];

#[derive(Debug, Clone)]
pub struct Settings {
    /// `routing.table.<kind>` in config.yaml: a tier, or `{tier, harness}`.
    table: BTreeMap<Kind, Row>,
    /// `HIGH_STAKES_FLOOR`: the lowest tier for work on security, payments or users' data.
    pub high_stakes_floor: Tier,
    /// `ESCALATION_LADDER`: the tiers that follow a failed check, or `none`.
    pub ladder: Vec<Tier>,
    /// `ESCALATION_BUDGET_USD`: no further attempt starts once a run would cost more than this.
    pub budget_usd: Option<f64>,
    /// `FAILOVER`: the harnesses that a run may move to at a usage limit, in order.
    pub failover: Vec<String>,
    /// `FAILOVER_REST`: how long a limited harness rests if it does not say when its limit ends.
    pub rest: Duration,
    /// `tommy.sensitive` in tommy.yaml: all work in the project goes only to a local harness.
    pub sensitive: bool,
    /// `routing_policy.mode` in config.yaml.
    mode: Policy,
    /// `routing_policy.shells.<host>.mode` in config.yaml.
    shells: BTreeMap<String, Shell>,
    /// `routing_exceptions.filetypes` in config.yaml: extensions that the guard never blocks.
    pub exempt_filetypes: Vec<String>,
    /// `routing_exceptions.paths` in config.yaml: folders, files or globs that the guard never blocks.
    pub exempt_paths: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Row {
    pub tier: Tier,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub harness: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged, expecting = "low, medium or high, or a map of `tier` and `harness`")]
enum WrittenRow {
    Tier(Tier),
    Whole(Row),
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Policy {
    #[default]
    Default,
    Advisory,
    #[serde(alias = "strict")]
    Guarded,
    Custom,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Shell {
    #[serde(default)]
    mode: Policy,
}

pub fn read(r: &mut Reader) -> Result<Settings> {
    let settings = Settings {
        table: table(r)?,
        high_stakes_floor: r.parsed("HIGH_STAKES_FLOOR", Tier::Medium)?,
        ladder: ladder(r)?,
        budget_usd: r.conf("ESCALATION_BUDGET_USD", None)?,
        failover: r.conf("FAILOVER", Vec::new())?,
        rest: r.conf("FAILOVER_REST", Duration::from_secs(3600))?,
        sensitive: r.tightening("sensitive")?,
        mode: r.yaml("routing_policy.mode", Policy::Default)?,
        shells: r.yaml("routing_policy.shells", BTreeMap::new())?,
        exempt_filetypes: r.yaml("routing_exceptions.filetypes", Vec::new())?,
        exempt_paths: r.yaml("routing_exceptions.paths", Vec::new())?,
    };
    match settings.exempt_paths.iter().find_map(|path| Some((one_line(path, 80), glob(path, true).err()?))) {
        Some((path, why)) => Err(r.invalid("routing_exceptions.paths", format!("has a bad pattern, `{path}`: {why}"))),
        None => Ok(settings),
    }
}

impl Settings {
    pub fn row(&self, kind: Kind) -> &Row {
        &self.table[&kind]
    }

    /// Whether the user has changed the tier for this kind.
    pub(crate) fn has_own_tier(&self, kind: Kind) -> bool {
        !DEFAULT_TABLE.contains(&(kind, self.row(kind).tier))
    }

    /// For a host, under any of its names.
    pub fn is_guarded(&self, names: &[&str]) -> bool {
        let own = names.iter().find_map(|name| self.shells.get(*name)).map(|shell| shell.mode);
        own.filter(|mode| *mode != Policy::Default).unwrap_or(self.mode) == Policy::Guarded
    }

    pub fn guards_any_host(&self) -> bool {
        self.mode == Policy::Guarded || self.shells.values().any(|shell| shell.mode == Policy::Guarded)
    }
}

fn table(r: &mut Reader) -> Result<BTreeMap<Kind, Row>> {
    let defaults = || DEFAULT_TABLE.into_iter().map(|(kind, tier)| (kind, WrittenRow::Tier(tier)));
    let written: BTreeMap<Kind, WrittenRow> = r.yaml("routing.table", defaults().collect())?;
    let rows = defaults().chain(written).map(|(kind, row)| match row {
        WrittenRow::Tier(tier) => (kind, Row { tier, harness: None }),
        WrittenRow::Whole(row) => (kind, row),
    });
    Ok(rows.collect())
}

fn ladder(r: &mut Reader) -> Result<Vec<Tier>> {
    const KEY: &str = "ESCALATION_LADDER";
    let names = r.conf(KEY, vec!["high".to_owned()])?;
    if names == ["none"] || names == ["off"] {
        return Ok(Vec::new());
    }
    let tiers = names.iter().map(|name| name.parse().ok()).collect::<Option<Vec<Tier>>>();
    let rising = tiers.filter(|tiers| tiers.is_sorted());
    rising.ok_or_else(|| r.invalid(KEY, "must be `none`, or tiers from cheap to dear, such as medium,high"))
}

pub(crate) fn review(r: &mut Reader) -> Result<Option<Tier>> {
    const KEY: &str = "REVIEW";
    match r.conf(KEY, "off".to_owned())?.to_ascii_lowercase().as_str() {
        "off" => Ok(None),
        "on" => Ok(Some(Tier::Medium)),
        tier => {
            tier.parse().map(Some).map_err(|_| r.invalid(KEY, "must be off, or the reviewer's tier, such as medium"))
        }
    }
}
