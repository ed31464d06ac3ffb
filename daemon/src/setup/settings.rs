//! `tommy config set`: who may change a setting, and the values that only other parts of the daemon can judge.

use reqwest::Url;
use tommy_proto::{
    Code, Error, Result,
    ops::config::{Saved, Set},
};

use crate::{
    base::service::Context,
    harness::Registry,
    state::{
        config::{Scope, edit::Setting},
        session,
    },
    team::memnos,
};

/// Turning one of these off only takes something away, so an agent may do it.
const GRANTS: [&str; 2] = ["SKIP_PERMISSIONS", "DISPATCH"];

pub(super) async fn handle_set(cx: Context, op: Set) -> Result<Saved> {
    let setting = Setting::parse(&cx.core.paths, &op.key, &op.value)?;
    let only_tightens = GRANTS.contains(&setting.key.as_str()) && setting.shown == false && cx.caller.conf.is_none();
    if !only_tightens {
        session::refuse_inside_session(&cx, &format!("set {}", setting.key)).await?;
    }
    let path = cx.caller.conf.as_ref().map_or_else(|| cx.core.paths.conf(), |conf| conf.as_path().to_owned());
    let save = {
        let cx = cx.clone();
        move || {
            check_names(&cx, &setting)?;
            setting.save(&path)?;
            Ok::<_, Error>(Saved { key: setting.key, value: setting.shown, path })
        }
    };
    let saved = tokio::task::spawn_blocking(save).await??;
    match Scope::of(&cx).await {
        Ok(scope) => {
            if let Some(source) = scope.config.overrider_of(&saved.key) {
                cx.warn(format!("{source} sets {} too, and wins here", saved.key));
            }
        }
        Err(error) => cx.warn(format!("the settings still have a fault: {}", error.message)),
    }
    Ok(saved)
}

fn check_names(cx: &Context, setting: &Setting) -> Result<()> {
    match setting.key.as_str() {
        _ if setting.text.is_empty() => Ok(()),
        "HARNESS" if setting.text.eq_ignore_ascii_case("auto") => Ok(()),
        "HARNESS" => check_harness(cx, &setting.text),
        "FAILOVER" => {
            let mut names = setting.shown.as_array().into_iter().flatten().filter_map(|name| name.as_str());
            names.try_for_each(|name| check_harness(cx, name))
        }
        "DEFAULT_NS" | "TOMMY_NS" => memnos::check_namespace(&setting.text).map(drop),
        "MEMNOS_URL" if !Url::parse(&setting.text).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) => {
            Err(Error::new(Code::Usage, "MEMNOS_URL must be an address that starts with http:// or https://"))
        }
        _ => Ok(()),
    }
}

/// Accepts a harness that Tommy knows, even if it is not installed yet.
fn check_harness(cx: &Context, name: &str) -> Result<()> {
    let registry = Registry::load(&cx.core.paths)?;
    let env = &cx.caller.process.env;
    match registry.get(name) {
        Some(profile) if !profile.detect_only => {
            if !profile.is_installed(env) {
                cx.warn(format!("{} is not installed", profile.name));
            }
            Ok(())
        }
        _ => registry.pick(name, env).map(drop).map_err(|error| Error { code: Code::Usage, ..error }),
    }
}
