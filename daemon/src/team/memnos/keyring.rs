//! Finds a token again for work that outlives its caller, without ever storing the token.

use std::{collections::HashMap, sync::Mutex};

use serde::{Deserialize, Serialize};
use tokio::sync::{Notify, OnceCell};
use tommy_proto::{Caller, OsText, Result, SessionId};

use super::{
    access::Access,
    digest,
    failure::{Cause, Failure},
};
use crate::{
    base::service::{Core, lock},
    state::{
        config::{Config, Scope},
        session::{self, Link},
    },
};

/// Names a token without revealing it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Credential {
    pub url: String,
    pub(super) fingerprint: String,
    /// The token came from a settings file, so one that has replaced it there may be used too.
    pub(super) is_in_a_file: bool,
    /// The caller's `--conf`.
    pub(super) conf: Option<OsText>,
}

#[derive(Default)]
pub(super) struct Keyring {
    /// By address and fingerprint.
    seen: Mutex<HashMap<(String, String), Access>>,
    sessions: Mutex<HashMap<SessionId, Access>>,
    recovered: OnceCell<()>,
    /// Told when a token is seen for the first time.
    pub arrivals: Notify,
}

impl Access {
    /// The caller's memnos, even with `--no-memnos-check`. None if there is no token.
    pub fn of(scope: &Scope) -> Result<Option<Self>> {
        let core = &scope.core;
        let found = Self::find(&core.paths, &scope.config, &scope.caller.process.env)?;
        // Some harnesses strip the environment of their MCP servers, and a token with it.
        let of_session = || lock(&core.in_memory.memnos.keyring.sessions).get(&scope.caller.session()?).cloned();
        Ok(found.or_else(of_session).inspect(|access| remember(core, access)))
    }
}

impl Credential {
    pub(super) fn of(access: &Access, conf: Option<OsText>) -> Self {
        let (url, fingerprint) = key(access);
        Self { url, fingerprint, is_in_a_file: access.is_token_in_a_file, conf }
    }
}

pub(super) async fn find(core: &Core, credential: &Credential) -> Result<Access, Failure> {
    let keyring = &core.in_memory.memnos.keyring;
    let in_memory = || lock(&keyring.seen).get(&(credential.url.clone(), credential.fingerprint.clone())).cloned();
    let in_files = in_files(core, credential);
    if in_files.is_none() && in_memory().is_none() {
        keyring.recovered.get_or_init(|| ask_keepers(core)).await;
    }
    match (in_files, in_memory()) {
        // Only the caller's environment knew how to reach the server, such as through a proxy.
        (Some(filed), Some(seen)) => Ok(Access { address: seen.address, ..filed }),
        (Some(access), None) | (None, Some(access)) => Ok(access),
        (None, None) => {
            let why = match credential.is_in_a_file {
                true => "it is no longer in tommy.conf",
                false => "it came from the environment, and the daemon has restarted since",
            };
            Err(Failure::new(Cause::NoToken, format!("there is no token for {}: {why}", credential.url)))
        }
    }
}

fn remember(core: &Core, access: &Access) {
    let keyring = &core.in_memory.memnos.keyring;
    if lock(&keyring.seen).insert(key(access), access.clone()).is_none() {
        keyring.arrivals.notify_one();
    }
}

/// `access` is None when the session has ended.
pub(super) fn set_for_session(core: &Core, id: &SessionId, access: Option<Access>) {
    let keyring = &core.in_memory.memnos.keyring;
    match access {
        Some(access) => lock(&keyring.sessions).insert(id.clone(), access),
        None => lock(&keyring.sessions).remove(id),
    };
}

pub(super) async fn recover_from_sessions(core: Core) -> Result<()> {
    core.in_memory.memnos.keyring.recovered.get_or_init(|| ask_keepers(&core)).await;
    Ok(())
}

/// Each keeper still holds its caller's environment. Their sockets are listed because a swarm has no session record.
async fn ask_keepers(core: &Core) {
    let ids = session::keepers(core);
    futures_util::future::join_all(ids.iter().map(|id| ask_keeper(core, id))).await;
}

async fn ask_keeper(core: &Core, id: &SessionId) {
    let Ok(caller) = Link::new(core, id).origin().await else { return };
    if let Some(access) = access_of(core, &caller) {
        remember(core, &access);
        set_for_session(core, id, Some(access));
    }
}

/// A token that has replaced the credential's is taken only if the files still name the same server.
fn in_files(core: &Core, credential: &Credential) -> Option<Access> {
    let mut caller = Caller { conf: credential.conf.clone(), ..Caller::default() };
    caller.process.env.set("HOME", core.paths.user_home());
    let is_the_same_token = |access: &Access| key(access).1 == credential.fingerprint;
    if let Some(access) = access_of(core, &caller).filter(|access| access.address.url == credential.url) {
        return Some(access).filter(|access| credential.is_in_a_file || is_the_same_token(access));
    }
    caller.process.env.set("MEMNOS_URL", &credential.url);
    access_of(core, &caller).filter(is_the_same_token)
}

/// Reads only the user's own settings: no project can change the server or the token, and the project may be gone.
fn access_of(core: &Core, caller: &Caller) -> Option<Access> {
    Access::find(&core.paths, &Config::of_user(&core.paths, caller).ok()?, &caller.process.env).ok()?
}

fn key(access: &Access) -> (String, String) {
    (access.address.url.clone(), digest(&["token", &access.token]))
}
