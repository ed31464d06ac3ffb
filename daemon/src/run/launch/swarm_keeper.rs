//! A keeper with no harness. It holds a swarm's environment, and runs its commands.

use std::{fs, path::PathBuf, time::Duration};

use tommy_proto::{Caller, IoContext, Result, SessionId};

use crate::{
    base::{platform, service::Core},
    run::keeper::{
        Starting,
        protocol::{Follow, Order, Spec},
    },
    state::session::Link,
};

/// Starts the keeper, unless it is running.
pub async fn start_swarm_keeper(core: &Core, id: &SessionId, caller: &Caller) -> Result<()> {
    if Link::new(core, id).origin().await.is_err() {
        end_orphans(core, id).await;
        let dir = core.paths.session(id);
        fs::create_dir_all(&dir).and_then(|()| fs::write(marker(core, id), "")).doing("write to", &dir)?;
        let keeper = Starting::spawn(&core.paths, id)?.brief(&Spec { caller: caller.clone(), work: None }).await?;
        if let Err(error) = fs::write(marker(core, id), serde_json::to_vec(&keeper)?) {
            stop_swarm_keeper(core, id).await?;
            return Err(error).doing("write to", &dir);
        }
    }
    follow(core, id);
    Ok(())
}

/// Returns once the keeper has gone, and with it everything that it started.
pub async fn stop_swarm_keeper(core: &Core, id: &SessionId) -> Result<()> {
    if let Ok(mut wire) = Link::new(core, id).connect().await
        && wire.call(&Order::Release).await.is_ok()
    {
        let _ = tokio::time::timeout(Duration::from_secs(15), wire.reader.next()).await;
    }
    end_orphans(core, id).await;
    let _ = fs::remove_file(core.paths.keeper_socket(id));
    Ok(())
}

pub(super) fn exists(core: &Core, id: &SessionId) -> bool {
    marker(core, id).exists()
}

/// Stays connected, so that the keeper notices if the daemon dies.
pub(super) fn follow(core: &Core, id: &SessionId) {
    let link = Link::new(core, id);
    tokio::spawn(async move { link.connect().await?.call(&Follow {}).await });
}

/// Ends the commands of a keeper that was killed. Its pid is then erased, since another process may get it.
async fn end_orphans(core: &Core, id: &SessionId) {
    let Ok(keeper) = serde_json::from_slice(&fs::read(marker(core, id)).unwrap_or_default()) else { return };
    platform::end_all(Duration::from_secs(2), || platform::started_by_keeper(keeper)).await;
    let _ = fs::write(marker(core, id), "");
}

/// The file that marks the keeper as a swarm's, and names its process while it may have one.
fn marker(core: &Core, id: &SessionId) -> PathBuf {
    core.paths.session(id).join("holder")
}
