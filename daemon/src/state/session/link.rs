//! The daemon's calls to a keeper.

use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use tommy_proto::{
    Caller, Code, Empty, Error, Op, Result, SessionId, op,
    ops::{
        keeper::{Exec, Executed, Origin},
        session::{Session, Steered, Steering},
    },
};

use super::{project_command::is_in_project_command, records};
use crate::base::{
    platform,
    service::{Context, Core},
    wire::Wire,
};

/// A keeper answers these calls from memory, so only a stopped one takes this long.
const DEADLINE: Duration = Duration::from_secs(15);

#[derive(Debug, Serialize, Deserialize)]
pub struct SteerKeeper {
    pub steering: Steering,
    /// Only a person may grant a permission request.
    pub by_person: bool,
}
op!(SteerKeeper, "keeper.steer" => Steered);

/// The daemon is stopping on purpose.
#[derive(Debug, Serialize, Deserialize)]
pub struct Goodbye {}
op!(Goodbye, "keeper.goodbye" => Empty);

/// Reaches the keeper of one session or swarm. Each call has a connection of its own.
#[derive(Clone)]
pub struct Link {
    id: SessionId,
    socket: PathBuf,
}

impl Link {
    pub fn new(core: &Core, id: &SessionId) -> Self {
        Self { id: id.clone(), socket: core.paths.keeper_socket(id) }
    }

    pub async fn connect(&self) -> Result<Wire> {
        Wire::connect(&self.socket).await.map_err(|_| self.no_answer())
    }

    pub async fn call<O: Op>(&self, op: &O) -> Result<O::Reply> {
        let call = async { self.connect().await?.call(op).await };
        tokio::time::timeout(DEADLINE, call).await.map_err(|_| self.no_answer())?
    }

    /// Who started the session, with their environment. It fails once the keeper has gone.
    pub async fn origin(&self) -> Result<Caller> {
        self.call(&Origin {}).await
    }

    /// Dropping the future ends the command.
    pub async fn exec(&self, command: &Exec) -> Result<Executed> {
        self.connect().await?.call(command).await
    }

    pub async fn steer(&self, steering: Steering, by_person: bool) -> Result<Steered> {
        self.call(&SteerKeeper { steering, by_person }).await
    }

    fn no_answer(&self) -> Error {
        Error::new(Code::Unavailable, format!("the keeper of {} does not answer", self.id))
            .next("`tommy ps --all` shows whether it has ended")
    }
}

/// The unfinished session that the caller runs inside. Ancestry decides, so unsetting `TOMMY_SESSION` is no way out.
pub async fn enclosing(cx: &Context) -> Result<Option<Session>> {
    let ancestors = cx.peer_pid.map(platform::ancestors).unwrap_or_default();
    let by_ancestry = ancestors.iter().find_map(|process| Some((*process, platform::session_of_keeper(process.pid)?)));
    if let Some((keeper, id)) = by_ancestry
        && records::keeper(&cx.core, &id).await.is_ok_and(|recorded| recorded == keeper)
    {
        return records::get_unfinished(&cx.core, &id).await;
    }
    let Some(id) = cx.caller.session() else { return Ok(None) };
    records::get_unfinished(&cx.core, &id).await
}

/// Guards what only a person may do. `action` completes "Only a person may …".
pub async fn refuse_inside_session(cx: &Context, action: &str) -> Result<()> {
    let is_outside = !cx.caller.is_mcp()
        && cx.caller.session().is_none()
        && !is_in_project_command(cx)
        && enclosing(cx).await?.is_none();
    // A caller that has exited has no ancestors left to show where it came from. One outside a container has the id 0.
    if is_outside && cx.peer_pid.is_none_or(|pid| pid == 0 || platform::ProcessId::of(pid).is_some()) {
        return Ok(());
    }
    Err(Error::new(Code::Refused, format!("only a person may {action}, and this call comes from an agent's session"))
        .next("run the command yourself, in a terminal outside the session"))
}
