//! Secret Shield: fills a harness's variables from memnos's vault, and knows which values must be masked.

use std::{collections::HashMap, sync::Mutex, time::Duration};

use serde::Deserialize;
use serde_json::json;
use tommy_proto::{Code, Error, Result};

use crate::{
    base::{redact::Redactor, service::lock},
    state::config::Scope,
    team::memnos::{Cause, Client},
};

#[derive(Default)]
pub(crate) struct InMemory {
    /// Every value that each secret has had since the daemon started, for masking. A launch never reads from here.
    values: Mutex<HashMap<String, Vec<String>>>,
}

/// How long a secret is waited for when it is needed only for masking, which must not hold up a tool call for long.
const MASKING_DEADLINE: Duration = Duration::from_secs(2);

/// Each variable with its value. It fails unless every reference resolves, and then names all that did not.
pub async fn resolve(scope: &Scope) -> Result<Vec<(String, String)>> {
    let references = &scope.config.secrets;
    if references.is_empty() {
        return Ok(Vec::new());
    }
    let Some(client) = Client::if_configured(scope)? else {
        let variables: Vec<&str> = references.iter().map(|(variable, _)| variable.as_str()).collect();
        let message =
            format!("cannot resolve {}: secrets come from memnos, and there is no token for it", variables.join(", "));
        return Err(Error::new(Code::Config, message).next("set MEMNOS_TOKEN, or remove the secret:// references"));
    };
    let client = client.insisting();
    let values = futures_util::future::join_all(references.iter().map(|(_, name)| fetch(scope, &client, name))).await;
    let mut filled = Vec::new();
    let mut problems = String::new();
    let mut first_error = None;
    for ((variable, name), value) in references.iter().zip(values) {
        match value {
            Ok(value) => filled.push((variable.clone(), value)),
            Err(error) => {
                problems.push_str(&format!("\n  {variable} (secret://{name}): {}", error.message));
                first_error.get_or_insert(error);
            }
        }
    }
    let Some(error) = first_error else { return Ok(filled) };
    Err(Error { message: format!("nothing was started, because a secret is missing:{problems}"), ..error })
}

/// For text that the caller wants stored or sent: it also masks the secrets that its harness was given.
pub async fn redactor(scope: &Scope) -> Redactor {
    let env = &scope.caller.process.env;
    let resolved = &scope.core.in_memory.secret.values;
    let references = &scope.config.secrets;
    // After a restart the daemon has forgotten them, and a harness may hide its environment from its MCP server.
    let is_unknown =
        |(variable, name): &&(String, String)| env.get(variable).is_none() && !lock(resolved).contains_key(name);
    let unknown: Vec<_> = references.iter().filter(is_unknown).collect();
    if !unknown.is_empty()
        && scope.caller.session().is_some()
        && let Ok(Some(client)) = Client::if_configured(scope)
    {
        let client = client.within(MASKING_DEADLINE);
        futures_util::future::join_all(unknown.into_iter().map(|(_, name)| fetch(scope, &client, name))).await;
    }
    let inherited = references.iter().filter_map(|(variable, _)| env.get(variable));
    let resolved = lock(resolved);
    let known = resolved.values().flatten().map(String::as_str);
    Redactor::for_env(env).with(known.chain(inherited).chain(scope.config.memnos_token.as_deref()))
}

async fn fetch(scope: &Scope, client: &Client, name: &str) -> Result<String> {
    #[derive(Deserialize)]
    struct Secret {
        value: String,
    }
    let Secret { value } =
        client.ask("/secret/resolve", json!({ "name": name })).await.map_err(|failure| match failure.cause {
            Cause::NotFound => {
                Error::new(Code::NotFound, "secret not found in memnos").next(format!("`memnos secret set {name}`"))
            }
            Cause::Forbidden => {
                Error::new(Code::Refused, format!("the memnos token may not read secret:{name} (403 forbidden)"))
                    .next("ask a memnos admin for a read grant on it")
            }
            // The vault is locked, or the like: nothing that the caller's arguments could mend.
            Cause::Rejected => Error::new(Code::Unavailable, failure.message),
            _ => failure.into(),
        })?;
    if value.contains('\0') {
        return Err(Error::new(Code::Config, "its value holds a NUL, which no environment variable can"));
    }
    let mut resolved = lock(&scope.core.in_memory.secret.values);
    let values = resolved.entry(name.to_owned()).or_default();
    if !values.contains(&value) {
        values.push(value.clone());
    }
    Ok(value)
}
