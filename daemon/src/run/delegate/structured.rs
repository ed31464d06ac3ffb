//! Asks the user's own harness for an answer in JSON, in a session that may look but not change.

use std::{path::Path, time::Duration};

use serde_json::{Deserializer, Map, Value};
use tommy_proto::{
    Code, Error, IoContext, OsText, Result, SessionId,
    ops::{
        routing::Tier,
        session::{ExtendedLaunch, Launch, Session},
    },
};

use super::utility;
use crate::{
    base::service::{Context, Core},
    harness::{DriverKind, Profile, Registry},
    run::launch,
    state::{config::Scope, session, spend},
};

/// Usage wakes nobody, and a model's request takes longer than this.
const COST_CHECK_PAUSE: Duration = Duration::from_millis(250);
const SEARCHED_LINES: usize = 2000;

pub(crate) struct JsonRequest<'a> {
    /// Empty for the caller's folder.
    pub workspace: &'a str,
    /// By default, the user's usual one.
    pub harness: Option<&'a str>,
    pub tier: Option<Tier>,
    pub sensitive: bool,
    /// For the system prompt. Routing, recall and the hints of likely files go by `prompt` alone.
    pub instructions: String,
    pub prompt: String,
    /// Of an object. For Codex it has to require every property, and allow no others.
    pub schema: &'a Value,
    /// The request that crosses it is still paid for.
    pub budget_usd: f64,
    pub timeout: Duration,
    pub with_briefing: bool,
    /// Without it Claude Code and Codex can read nothing but the prompt. Other harnesses keep their read-only tools.
    pub with_tools: bool,
    pub parent: Option<SessionId>,
    /// The session's name, as for `launch::start_as`.
    pub chore: String,
}

pub(crate) struct JsonAnswer {
    /// The JSON object, or else the agent's last message. Not every harness holds it to the schema.
    pub text: String,
    pub session: Session,
    pub cost_usd: Option<f64>,
}

pub(crate) async fn ask_for_json(cx: &Context, request: JsonRequest<'_>) -> Result<JsonAnswer> {
    let core = &cx.core;
    let scope = Scope::at(cx, request.workspace).await?;
    let registry = Registry::load(&core.paths)?;
    let profile = registry.pick(request.harness.unwrap_or(&scope.config.harness), &scope.caller.process.env)?;
    let scratch = tempfile::tempdir_in(core.paths.state()).doing("write in", core.paths.state())?;
    let mut args = arguments(profile, &request, scratch.path())?;
    if !request.with_tools {
        args.extend(without_tools(profile.headless_driver()));
    }
    let launch = Launch {
        args,
        task: Some(request.prompt),
        workspace: Some(request.workspace.to_owned()),
        harness: Some(profile.name.clone()),
        tier: request.tier,
        sensitive: request.sensitive,
        timeout_seconds: Some(request.timeout.as_secs()),
        skip_briefing: !request.with_briefing,
        ..Launch::default()
    };
    let mut op = ExtendedLaunch { released: launch, added: Default::default() };
    op.added.no_memory = !request.with_briefing;
    op.added.no_wait = true;
    let instructions = format!(
        "{}\n\nIn place of a closing report, give one JSON object and nothing else. It has to fit this schema:\n{}",
        request.instructions, request.schema
    );
    let extras = launch::Extras {
        layers: vec![("answer".to_owned(), instructions)],
        skip_verify: true,
        parent: request.parent,
        read_only: true,
        // The arguments are for this harness alone, so the run must not move to another.
        barred_harnesses: registry.profiles().map(|it| it.name.clone()).filter(|name| *name != profile.name).collect(),
        ..launch::Extras::default()
    };
    let id = launch::start_as(cx, op, extras, Some(request.chore)).await?.session.id;
    let answering = async {
        tokio::select! {
            answer = utility::answer(core, &id, scratch.path()) => answer,
            over_budget = watch_cost(core, &id, request.budget_usd) => over_budget,
        }
    };
    let answer = cx.unless_cancelled(answering).await.flatten();
    if answer.is_err() {
        utility::end(core, Some(&id)).await;
    }
    let message = answer?;
    let session = session::find(core, id.as_str()).await?;
    let object = match last_object(&message, request.schema) {
        Some(object) => Some(object),
        // A model may add a remark after its answer.
        None => last_object(&session::output::tail(core, &session, SEARCHED_LINES).await?, request.schema),
    };
    Ok(JsonAnswer { text: object.unwrap_or(message), session, cost_usd: spend::session_cost(core, &id).await? })
}

/// Claude Code and Codex can hold the model to a schema, and Claude Code keeps to a budget by itself.
fn arguments(profile: &Profile, request: &JsonRequest, scratch: &Path) -> Result<Vec<OsText>> {
    let schema = request.schema.to_string();
    Ok(match profile.headless_driver() {
        DriverKind::Claude => {
            let budget = request.budget_usd.to_string();
            ["--json-schema", &schema, "--max-budget-usd", &budget].map(OsText::from).into()
        }
        DriverKind::Codex => {
            let file = scratch.join("schema.json");
            std::fs::write(&file, schema).doing("write", &file)?;
            vec!["--output-schema".into(), file.into()]
        }
        DriverKind::Plain | DriverKind::Acp => utility::arguments(&profile.name, None, scratch),
    })
}

/// Takes away the tools that a read-only run still has. Codex keeps `apply_patch`, which its sandbox refuses.
fn without_tools(driver: DriverKind) -> Vec<OsText> {
    const CODEX_FEATURES: &str =
        "shell_tool unified_exec view_image image_generation apps goals browser_use computer_use";
    match driver {
        DriverKind::Claude => vec!["--disallowedTools=Read,Grep,Glob,WebFetch,WebSearch,mcp__tommy".into()],
        DriverKind::Codex => {
            let features = CODEX_FEATURES.split(' ').map(|feature| format!("features.{feature}=false"));
            let others = ["web_search=\"disabled\"", "agents.enabled=false", "mcp_servers.tommy.enabled=false"];
            features.chain(others.map(String::from)).flat_map(|setting| ["-c".into(), setting.into()]).collect()
        }
        DriverKind::Plain | DriverKind::Acp => Vec::new(),
    }
}

/// Ends only with an error, once the session has cost more than the budget.
async fn watch_cost<T>(core: &Core, id: &SessionId, budget_usd: f64) -> Result<T> {
    loop {
        tokio::time::sleep(COST_CHECK_PAUSE).await;
        if let Some(cost) = spend::session_cost(core, id).await?.filter(|&cost| cost > budget_usd) {
            let problem = format!("session {id} was stopped at ${cost:.4}, over its budget of ${budget_usd:.4}");
            return Err(Error::new(Code::Refused, problem).next("allow it a larger budget"));
        }
    }
}

/// The last JSON object in a text that has the properties which the schema requires.
fn last_object(mut text: &str, schema: &Value) -> Option<String> {
    let required = || schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str);
    let mut last = None;
    while let Some(start) = text.find('{') {
        text = &text[start..];
        let mut objects = Deserializer::from_str(text).into_iter::<Map<String, Value>>();
        let object = objects.next().and_then(Result::ok);
        let (read, rest) = text.split_at(if object.is_some() { objects.byte_offset() } else { 1 });
        if object.is_some_and(|object| required().all(|name| object.contains_key(name))) {
            last = Some(read.to_owned());
        }
        text = rest;
    }
    last
}
