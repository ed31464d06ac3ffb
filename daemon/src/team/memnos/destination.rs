//! Where a record is to be delivered, in a form that can be stored.

use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use tommy_proto::{Result, SessionId};

use super::{Client, Credential, check_namespace, digest, namespaces};
use crate::{
    base::service::Core,
    state::{config::Scope, project::Project},
};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Destination {
    pub namespace: String,
    pub(super) credential: Credential,
    pub(super) project_id: String,
    pub(super) project_tag: String,
    pub(super) is_journal: bool,
}

impl Destination {
    /// An empty `namespace` means the project's. None if memnos is not in use.
    pub fn for_notes(scope: &Scope, namespace: &str) -> Result<Option<Self>> {
        let Some(client) = Client::of(scope)? else { return Ok(None) };
        let namespace = match namespace.trim() {
            "" => namespaces::resolve(scope, client.address()).notes,
            named => check_namespace(named)?.to_owned(),
        };
        let [project_tag, _] = project_tags(&scope.project);
        let project_id = scope.project.id.clone();
        Ok(Some(Self { namespace, credential: client.credential(), project_id, project_tag, is_journal: false }))
    }

    /// As settled when the session was launched. None if its journal stays on this machine.
    pub async fn for_journal(core: &Core, session: &SessionId) -> Result<Option<Self>> {
        Ok(of_session(core, session).await?.and_then(|(_, journal)| journal))
    }
}

/// The project's two tags. New records get the first, which is the same on every machine if the project has an origin.
/// Records from before it had an origin have the second.
pub(super) fn project_tags(project: &Project) -> [String; 2] {
    [project.origin.as_ref().unwrap_or(&project.id), &project.id].map(|name| digest(&["project", name]))
}

/// Where the session's notes and its journal go.
pub(super) async fn of_session(core: &Core, id: &SessionId) -> Result<Option<(Destination, Option<Destination>)>> {
    let query = sqlx::query_as("SELECT notes, journal FROM memnos_sessions WHERE session_id = ?").bind(id.as_str());
    let row: Option<(Json<Destination>, Option<Json<Destination>>)> = query.fetch_optional(core.store.reader()).await?;
    Ok(row.map(|(notes, journal)| (notes.0, journal.map(|journal| journal.0))))
}
