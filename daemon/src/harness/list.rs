//! Reports the harnesses, and asks those that can say for their models.

use std::{process::Stdio, time::Duration};

use futures_util::future::join_all;
use serde_json::Value;
use tokio::{process::Command, time::timeout};
use tommy_proto::{
    Env, Result,
    ops::{
        harness::{Harness, Harnesses, ListHarnesses},
        routing::Tier,
    },
    text,
};

use super::{Profile, Registry};
use crate::{base::platform, base::service::Context, state::config::Scope};

/// OpenCode, the slowest, takes ten seconds from a cold disk.
/// Limit (harnesses): Time for a harness to list its models. There is a warning.
const LISTING_DEADLINE: Duration = Duration::from_secs(60);

pub(super) async fn list(cx: Context, op: ListHarnesses) -> Result<Harnesses> {
    let scope = Scope::of(&cx).await?;
    let registry = Registry::load(&cx.core.paths)?;
    registry.warnings().iter().for_each(|warning| cx.warn(warning));
    let env = &cx.caller.process.env;
    let wanted = &scope.config.harness;
    let active = registry.get(wanted).or_else(|| registry.pick(wanted, env).ok()).map(|profile| &profile.name);
    let mut harnesses: Vec<_> =
        registry.profiles().map(|profile| describe(profile, env, active == Some(&profile.name))).collect();
    if op.models {
        let reports = cx.unless_cancelled(join_all(registry.profiles().map(|profile| models(profile, env)))).await?;
        for (harness, report) in harnesses.iter_mut().zip(reports) {
            harness.models = report.unwrap_or_else(|problem| {
                cx.warn(format!("{} did not list its models: {problem}", harness.name));
                None
            });
        }
    }
    Ok(Harnesses { harnesses, smart_routing: scope.config.smart_routing })
}

fn describe(profile: &Profile, env: &Env, active: bool) -> Harness {
    Harness {
        name: profile.name.clone(),
        available: profile.is_installed(env),
        description: profile.description.clone(),
        active,
        detect_only: profile.detect_only,
        cost_rank: profile.cost_rank,
        local: profile.local,
        tiers: Tier::ALL.into_iter().filter_map(|tier| Some((tier, profile.model(tier)?.to_owned()))).collect(),
        models: None,
    }
}

async fn models(profile: &Profile, env: &Env) -> Result<Option<Vec<String>>, String> {
    let (Some(args), Some(program)) = (&profile.list_models, platform::find_program(profile.binary(), env, None))
    else {
        return Ok(None);
    };
    let mut command = Command::new(program);
    // It runs outside any repository, because a harness would load that repository's own settings.
    command.args(args).env_clear().envs(env.iter()).current_dir("/").stdin(Stdio::null()).kill_on_drop(true);
    let output = timeout(LISTING_DEADLINE, command.output()).await.map_err(|_| "it did not answer in time")?;
    match output.map_err(|error| error.to_string())? {
        output if output.status.success() => Ok(Some(model_names(&String::from_utf8_lossy(&output.stdout)))),
        output => Err(text::one_line(&crate::base::redact::text(&String::from_utf8_lossy(&output.stderr)), 300)),
    }
}

/// From Codex's JSON catalogue, or from one name on each line.
fn model_names(listing: &str) -> Vec<String> {
    if let Ok(catalogue) = serde_json::from_str::<Value>(listing) {
        let shown = catalogue["models"].as_array().into_iter().flatten().filter(|model| model["visibility"] != "hide");
        return shown.filter_map(|model| Some(text::one_line(model["slug"].as_str()?, 200))).collect();
    }
    let names = listing.lines().map(|line| text::one_line(line.trim_start_matches("- "), 200));
    names.filter(|name| !name.is_empty() && !name.contains(' ')).collect()
}
