//! What memnos is asked and told when a session starts and ends.

use std::{
    process::Stdio,
    time::{Duration, Instant},
};

use sqlx::types::Json;
use tokio::time::timeout;
use tommy_proto::{
    Error, Result, SessionId,
    ops::session::{Mode, Session},
};

use super::{
    Access, Cause, Client, Destination,
    access::{DEFAULT_PORT, Installation, chosen_url},
    destination, health, keyring, namespaces,
    outbox::{self, Record},
    rows::SESSION_FACT,
    within_allowance,
};
use crate::{
    base::{
        disk,
        service::{Context, Core, lock},
    },
    state::config::Scope,
};

/// Long enough for a refused connection or a healthy reply. A launch does not wait for a slow server.
const HEALTH_WAIT: Duration = Duration::from_millis(60);
const HEADLESS_HEALTH_WAIT: Duration = Duration::from_millis(500);
/// memnos needs about this long to load its models.
const BETWEEN_STARTS: Duration = Duration::from_secs(60);

/// Stores where a session's writes go. Call it before the session is recorded, after which no failure stops it.
pub async fn register_session(scope: &Scope, session: &SessionId) -> Result<()> {
    let Ok(Some(client)) = Client::of(scope) else { return Ok(()) };
    let Some(notes) = Destination::for_notes(scope, "")? else { return Ok(()) };
    let journal = namespaces::resolve(scope, client.address()).journal;
    let journal = journal.map(|namespace| Json(Destination { namespace, is_journal: true, ..notes.clone() }));
    let sql = "INSERT OR IGNORE INTO memnos_sessions (session_id, notes, journal) VALUES (?, ?, ?)";
    sqlx::query(sql).bind(session.as_str()).bind(Json(&notes)).bind(journal).execute(scope.core.store.writer()).await?;
    Ok(())
}

/// Tells memnos of a registered session, and checks the server without holding up the launch.
pub async fn on_launch(cx: &Context, scope: &Scope, session: &Session) -> Result<()> {
    let core = &scope.core;
    let client = match Client::of(scope) {
        Ok(Some(client)) => client,
        Ok(None) if scope.caller.no_memnos_check => return Ok(()),
        unusable => {
            let problem = unusable.err().or_else(|| health::missing_token(scope));
            problem.inspect(|problem| cx.warn(format!("memnos is left out: {}", problem.message)));
            return Ok(());
        }
    };
    keyring::set_for_session(core, &session.id, Access::of(scope)?);

    let check = tokio::spawn(disk::may_block(check_health(scope.clone(), client)));
    if let Some(journal) = Destination::for_journal(core, &session.id).await? {
        let Session { id, harness, model, .. } = session;
        let text = format!(
            "Tommy session started: run_id={id} harness={harness} model={} smart_routing={} project={}",
            model.as_ref().unwrap_or(&scope.config.default_model),
            scope.config.smart_routing,
            project_name(session),
        );
        let mut tx = core.store.begin().await?;
        outbox::enqueue(core, &mut tx, &journal, fact(&format!("{id}-start"), &text, session)).await?;
        tx.commit().await?;
    }
    let checked = match session.mode {
        Mode::Interactive => within_allowance(scope, timeout(HEALTH_WAIT, check)).await,
        Mode::Headless => Some(timeout(HEADLESS_HEALTH_WAIT, check).await),
    };
    if let Some(Ok(Ok(Some(warning)))) = checked {
        cx.warn(warning);
    }
    outbox::warn_of_parked(cx).await
}

/// Queues the "session ended" fact and a consolidation behind the session's journal.
pub async fn on_end(core: &Core, session: &Session) -> Result<()> {
    keyring::set_for_session(core, &session.id, None);
    let Some((notes, journal)) = destination::of_session(core, &session.id).await? else { return Ok(()) };
    let id = &session.id;
    let mut tx = core.store.begin().await?;
    if let Some(journal) = &journal {
        let text = format!("Tommy session ended: run_id={id} project={}", project_name(session));
        outbox::enqueue(core, &mut tx, journal, fact(&format!("{id}-end"), &text, session)).await?;
        outbox::consolidate(core, &mut tx, journal).await?;
    }
    if outbox::has_unconsolidated(core, &notes) {
        outbox::consolidate(core, &mut tx, &notes).await?;
    }
    sqlx::query("DELETE FROM memnos_told WHERE session_id = ?").bind(id.as_str()).execute(&mut *tx).await?;
    Ok(tx.commit().await?)
}

/// The server and the namespaces, for tommy-orchestrator's prompts and for memnos's own hooks and MCP server.
pub fn harness_env(scope: &Scope) -> Vec<(String, String)> {
    let config = &scope.config;
    let url = chosen_url(config, &Installation::read(&scope.core.paths));
    let mut env = vec![("MEMNOS_URL", &url), ("TOMMY_NS", &config.tommy_ns), ("TOMMY_DEFAULT_NS", &config.default_ns)];
    if let Some(namespace) = &config.namespace {
        env.extend([("MEMNOS_NS", namespace), (namespaces::SCOPED_VARIABLE, namespace)]);
        env.extend(config.memnos_token.as_ref().map(|token| ("MEMNOS_TOKEN", token)));
    }
    env.into_iter().map(|(name, value)| (name.to_owned(), value.clone())).collect()
}

fn fact<'a>(id: &'a str, text: &'a str, session: &'a Session) -> Record<'a> {
    Record { id, kind: SESSION_FACT, text, session: Some(session.id.as_str()), speaker: Some("tommy"), subject: None }
}

fn project_name(session: &Session) -> String {
    session.workspace.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

/// A warning, if there is cause for one.
async fn check_health(scope: Scope, client: Client) -> Option<String> {
    let client = client.once();
    let Err(failure) = client.get("/healthz").await else {
        // The cheapest route that looks at the token.
        let refusal = client.get("/bindings").await.err().filter(|failure| failure.cause == Cause::BadToken);
        return refusal.map(|failure| Error::from(failure).to_string());
    };
    let is_starting = failure.cause == Cause::Unreachable && start_installed(&scope, &client).is_some();
    let outlook = if is_starting { "Tommy is starting it, and" } else { "Until it is back," };
    Some(format!("{failure}. {outlook} notes and journals wait on this machine"))
}

/// Starts this machine's memnos if that is the server that was asked for.
fn start_installed(scope: &Scope, client: &Client) -> Option<()> {
    if !client.address().is_loopback || !client.url().starts_with("http:") {
        return None;
    }
    let env = &scope.caller.process.env;
    let paths = &scope.core.paths;
    let port = client.address().port()?;
    let own_port = Installation::read(paths).port;
    // Another port is some other server, such as a tunnel, and `--port` would rewrite memnos's config.
    if own_port.is_some_and(|own| own != port) {
        return None;
    }
    let program = which::which_in("memnos", env.get_os("PATH"), paths.user_home()).ok()?;
    let mut last_start = lock(&scope.core.in_memory.memnos.last_start);
    if last_start.is_none_or(|at| at.elapsed() > BETWEEN_STARTS) {
        let mut start = tokio::process::Command::new(program);
        start.arg("start");
        if own_port.unwrap_or(DEFAULT_PORT) != port {
            start.args(["--port", &port.to_string()]);
        }
        // The server reads .env files and Python modules from its folder, so that must not be a repository.
        start.env_clear().envs(env.iter()).env_remove("TOMMY_SESSION").current_dir(paths.home()).process_group(0);
        start.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut child = start.spawn().inspect_err(|error| tracing::warn!("cannot start memnos: {error}")).ok()?;
        tokio::spawn(async move { child.wait().await });
        *last_start = Some(Instant::now());
    }
    Some(())
}
