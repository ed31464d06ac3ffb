//! Whether the caller's memnos can be used, and if not, why.

use std::time::Duration;

use serde_json::json;
use tommy_proto::{
    Code, Error, Result,
    ops::memnos::{CheckMemnosExtended, ExtendedHealth, Namespaces},
};

use super::{
    Cause, Client, Failure,
    access::{Installation, is_same_server},
    namespaces, outbox,
};
use crate::{base::service::Context, state::config::Scope};

const DEADLINE: Duration = Duration::from_secs(6);

pub(super) async fn check(cx: Context, _: CheckMemnosExtended) -> Result<ExtendedHealth> {
    let scope = Scope::of(&cx).await?;
    scope.show_warnings(&cx);
    let mut health = ExtendedHealth::default();
    match Client::if_configured(&scope) {
        Ok(Some(client)) => {
            let namespaces = namespaces::resolve(&scope, client.address());
            if !cx.caller.no_memnos_check {
                health.problem = probe(&client.insisting().within(DEADLINE), &namespaces).await.err().map(Error::from);
            }
            health.added.for_other_servers = outbox::for_other_servers(&cx.core, client.url()).await?;
            health.configured = true;
            health.url = Some(client.url().into());
            health.namespaces = Some(namespaces);
        }
        Ok(None) => health.problem = missing_token(&scope),
        Err(error) => {
            health.configured = true;
            health.problem = Some(error);
        }
    }
    health.outbox = outbox::summary(&cx.core).await?;
    Ok(health)
}

/// An error if the user meant to use memnos. Many a tommy.conf has the default address though its owner has no memnos.
pub(super) fn missing_token(scope: &Scope) -> Option<Error> {
    let defaults = [Installation::default().url(), Installation::read(&scope.core.paths).url()];
    let url = scope.config.memnos_url.as_deref().filter(|url| !url.is_empty())?;
    if defaults.iter().any(|default| is_same_server(url, default)) {
        return None;
    }
    let error = Error::new(Code::Config, "MEMNOS_URL is set, but there is no token for it");
    Some(error.next("set MEMNOS_TOKEN, in tommy.conf or the environment"))
}

async fn probe(client: &Client, namespaces: &Namespaces) -> Result<(), Failure> {
    if client.get("/readyz").await?["ready"] != true {
        return Err(Failure::new(Cause::NotMemnos, format!("{} does not answer as memnos does", client.url())));
    }
    let mut written = vec![&namespaces.notes, &namespaces.team];
    written.dedup();
    for namespace in written.into_iter().chain(&namespaces.journal) {
        // Renewing a lease that nobody holds needs a write grant, and stores nothing.
        let body = json!({ "namespace": namespace, "key": "probe", "holder_id": "nobody" });
        client.post("/lease/heartbeat", body).await?;
    }
    Ok(())
}
