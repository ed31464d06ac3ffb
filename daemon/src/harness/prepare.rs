//! Turns a profile and a launch into a command line, and writes the files that it names.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use tommy_proto::{Code, Env, Error, OsText, Result, ops::session::Mode};

use super::{
    driver::{self, Extras, acp, claude, codex, plain},
    hooks,
    profile::{DriverKind, Form, Grant, Permissions, Profile},
    request::{KICKOFF, Request, Style},
    template::{Argument, Placeholders, has_flag, merge_json, parse_json},
};
use crate::{base::agent::as_message, base::platform, knowledge::journal::Source};

/// Linux refuses an argument or a variable of this many bytes.
/// Limit (harnesses): Bytes in one argument or variable, such as `{task}` in a drop-in. The launch is refused.
const TOO_LONG_FOR_EXEC: usize = 128 << 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Invocation {
    pub program: PathBuf,
    pub args: Vec<OsText>,
    pub env: Vec<(String, OsText)>,
    /// There is one whenever the run is headless.
    pub driver: Option<driver::Spec>,
    pub journal: Option<Source>,
    pub has_hooks: bool,
    pub control_channel: bool,
}

/// For programs that use this crate. They make their driver with `driver::new`, which takes no extras.
pub fn prepare(profile: &Profile, request: Request) -> Result<Invocation> {
    let (mut invocation, extras) = prepare_as(Style::Full, profile, request, None)?;
    if !extras.profile.is_empty() || !extras.added_dirs.is_empty() || !extras.images.is_empty() {
        return Err(Error::new(Code::Usage, "Codex's app-server does not take --profile, --add-dir or --image"));
    }
    if extras.accepts_edits {
        invocation.args.splice(..0, ["--permission-mode".into(), "acceptEdits".into()]);
    }
    Ok(invocation)
}

/// The harness with the user's arguments, and with only those of its profile's variables that need no run.
pub(crate) fn passthrough(profile: &Profile, args: &[OsText], env: &Env) -> Result<Invocation> {
    let mut fixed = profile.env.clone();
    for value in fixed.values_mut() {
        if let Value::Object(fields) = value {
            fields.retain(|_, field| !has_placeholder(field));
        }
    }
    fixed.retain(|_, value| !has_placeholder(value) && value.as_object().is_none_or(|fields| !fields.is_empty()));
    Ok(Invocation {
        program: locate(profile.binary(), profile, env, None)?,
        args: args.to_vec(),
        env: variables([&fixed], env, &mut Placeholders::default()),
        ..Invocation::default()
    })
}

fn has_placeholder(template: &Value) -> bool {
    match template {
        Value::String(text) => text.split('{').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_lowercase())),
        Value::Array(items) => items.iter().any(has_placeholder),
        Value::Object(fields) => fields.values().any(has_placeholder),
        _ => false,
    }
}

/// `budget_usd` is what this attempt may spend.
pub(crate) fn prepare_as(
    style: Style,
    profile: &Profile,
    request: Request,
    budget_usd: Option<f64>,
) -> Result<(Invocation, Extras)> {
    let mut extras = Extras::default();
    let form = match &profile.headless_read_only {
        Some(form) if request.read_only && request.mode == Mode::Headless => Some(form),
        _ => profile.form(request.mode),
    };
    let invocation = match form {
        Some(form) => from_form(style, profile, form, &request, budget_usd, &mut extras)?,
        None => from_launch_template(style, profile, &request)?,
    };
    let mut texts = invocation.args.iter().chain(invocation.env.iter().map(|(_, value)| value));
    if let Some(long) = texts.find(|text| text.0.len() + 256 >= TOO_LONG_FOR_EXEC) {
        let cause =
            format!("{} would get an argument of {} KB, over the system's limit", profile.name, long.0.len() >> 10);
        return Err(Error::new(Code::TooLarge, cause).next("put the long text in a file, and name the file instead"));
    }
    Ok((invocation, extras))
}

/// Starts a harness as tommy-orchestrator does, where `{prompt_file}` is the only placeholder.
fn from_launch_template(style: Style, profile: &Profile, request: &Request) -> Result<Invocation> {
    let prompt_file = request.run_dir().join("prompt.md");
    let default = [profile.name.clone(), "{prompt_file}".to_owned()];
    let template = profile.launch_template.as_deref().unwrap_or(&default);
    let mut argv = template.iter().map(|word| word.replace("{prompt_file}", &prompt_file.to_string_lossy()));
    let mut placeholders = placeholders(style, request, &request.instructions())?;
    write_files(profile, request, &mut placeholders)?;
    let env = variables([&profile.env], request.env, &mut placeholders);
    Ok(Invocation {
        program: locate(&argv.next().unwrap_or_default(), profile, request.env, Some(request.dir))?,
        args: argv.map(OsText::from).chain(request.args.iter().cloned()).collect(),
        driver: (request.mode == Mode::Headless).then(|| driver::Spec::Plain(plain::Options::default())),
        journal: journal_source(profile, request, &env, &mut placeholders),
        env,
        has_hooks: false,
        control_channel: profile.control_channel.unwrap_or(true),
    })
}

fn from_form(
    style: Style,
    profile: &Profile,
    form: &Form,
    request: &Request,
    budget_usd: Option<f64>,
    extras: &mut Extras,
) -> Result<Invocation> {
    let program = locate(form.binary.as_deref().unwrap_or(profile.binary()), profile, request.env, Some(request.dir))?;
    let mut forwarded = match &profile.command_line {
        Some(command_line) if style != Style::Full => command_line.without_session_command(request.args),
        _ => request.args.to_vec(),
    };
    let mut instructions = request.instructions();
    let is_conversation =
        request.mode == Mode::Interactive && profile.holds_conversation(request.args, request.has_terminal);
    let hook_args = match profile.hooks {
        Some(dialect) => hooks::install(dialect, style, is_conversation, request, &mut forwarded, &mut instructions)?,
        None => Vec::new(),
    };
    let mut placeholders = placeholders(style, request, &instructions)?;
    // A cap has to be above zero. A budget of zero only forbids a second attempt.
    placeholders
        .set("budget", budget_usd.filter(|usd| *usd > 0.0).map(|usd| ((usd * 1e6).round().max(1.0) / 1e6).to_string()));
    placeholders.set_list("hooks", hook_args);
    placeholders.set_list("args", forwarded);
    write_files(profile, request, &mut placeholders)?;

    let none = Grant::default();
    let grant = match request.permissions() {
        Permissions::ReadOnly => [Permissions::ReadOnly, Permissions::Ask].iter().find_map(|p| form.permissions.get(p)),
        wanted => form.permissions.get(&wanted),
    };
    let grant = grant.unwrap_or(&none);
    let grant_args = placeholders.arguments(&grant.args);
    placeholders.set_list("permissions", grant_args);

    let mut templates = form.args.clone();
    for list in ["{hooks}", "{permissions}", "{args}"] {
        if !form.args.iter().flat_map(Argument::words).any(|word| word == list) {
            templates.push(Argument::One(list.to_owned()));
        }
    }
    let mut args = placeholders.arguments(&templates);
    let env = variables([&profile.env, &form.env, &grant.env], request.env, &mut placeholders);
    let driver = match request.mode {
        Mode::Headless => Some(driver_spec(form, grant, request, instructions, &mut placeholders, &mut args, extras)?),
        Mode::Interactive => None,
    };
    Ok(Invocation {
        program,
        args,
        driver,
        journal: journal_source(profile, request, &env, &mut placeholders),
        env,
        has_hooks: profile.hooks.is_some(),
        control_channel: profile.control_channel.unwrap_or(profile.launch_template.is_some()),
    })
}

fn placeholders(style: Style, request: &Request, instructions: &str) -> Result<Placeholders> {
    let mut all = Placeholders::default();
    let run_dir = request.run_dir();
    let paths = [
        ("prompt_file", run_dir.join("prompt.md")),
        ("instructions_file", request.write("instructions.md", instructions)?),
        ("run_dir", run_dir.clone()),
        ("workspace", request.dir.to_owned()),
        ("tommy_home", request.paths.home().to_owned()),
        ("mcp_command", tommy_proto::sibling_binary("tommy-mcp")?),
    ];
    paths.into_iter().for_each(|(name, path)| all.set(name, Some(path.to_string_lossy())));
    let is_headless = request.mode == Mode::Headless;
    let task = is_headless.then(|| request.first_message());
    let write = |name: &str, text: &str| request.write(name, text).map(|path| path.to_string_lossy().into_owned());
    all.set("task", task);
    all.set("task_file", task.map(|task| write("message.md", task)).transpose()?);
    all.set("message_file", task.map(|task| write("first.md", &as_message(task))).transpose()?);
    all.set("instructions", Some(instructions));
    all.set("model", request.model);
    all.set("title", Some(request.title));
    all.set("session", Some(request.id.as_str()));
    all.set("resume", request.resume);
    all.set("new_id", (request.resume.is_none() && style != Style::OneShot).then(random_uuid));
    all.set("new_name", request.resume.is_none().then(|| format!("tommy-{}-{:04x}", request.id, fastrand::u16(..))));
    let is_drop_in = style != Style::Full;
    let nobody_will_type = !is_headless && !request.has_terminal && request.args.is_empty();
    all.set("kickoff", (nobody_will_type && !is_drop_in).then_some(KICKOFF));
    if is_drop_in && instructions.is_empty() {
        // aider would show even an empty file, to the user and to the model.
        all.set("instructions_file", None::<&str>);
    }
    all.set("lean", is_drop_in.then_some("lean"));
    all.set("mcp_tools", Some(if is_drop_in { "lean" } else { "core" }));
    Ok(all)
}

fn write_files(profile: &Profile, request: &Request, placeholders: &mut Placeholders) -> Result<()> {
    for (name, template) in &profile.files {
        if let Some(content) = placeholders.json(template) {
            request.write(name, &as_text(&content))?;
        }
    }
    Ok(())
}

/// JSON is merged into what the variable holds already, since that is the user's own configuration.
fn variables<const N: usize>(
    layers: [&BTreeMap<String, Value>; N],
    inherited: &Env,
    placeholders: &mut Placeholders,
) -> Vec<(String, OsText)> {
    let mut variables = BTreeMap::new();
    for (name, template) in layers.into_iter().flatten() {
        let before = inherited.get(name).unwrap_or_default();
        placeholders.set("inherited", Some(before));
        if let Some(value) = placeholders.json(template) {
            let parsed = || parse_json(before).unwrap_or_default();
            merge_json(variables.entry(name.clone()).or_insert_with(parsed), value);
        }
    }
    variables.into_iter().map(|(name, value)| (name, as_text(&value).into())).collect()
}

/// A string without its quotes, and anything else as JSON.
pub(crate) fn as_text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn driver_spec(
    form: &Form,
    grant: &Grant,
    request: &Request,
    instructions: String,
    placeholders: &mut Placeholders,
    args: &mut Vec<OsText>,
    extras: &mut Extras,
) -> Result<driver::Spec> {
    let task = as_message(request.first_message());
    let dir = request.dir.to_owned();
    let resume = request.resume.map(str::to_owned);
    let model = request.model.map(str::to_owned);
    let read_only = request.read_only;
    Ok(match form.driver {
        DriverKind::Plain => {
            let stdin = form.plain.stdin.as_ref().and_then(|template| placeholders.text(template));
            driver::Spec::Plain(plain::Options { stdin, ..form.plain.clone() })
        }
        DriverKind::Claude => {
            let has_mode = has_flag(args, "--permission-mode") || has_flag(args, "--dangerously-skip-permissions");
            extras.accepts_edits = !has_mode && !read_only;
            extras.has_model_flag = has_flag(request.args, "--model");
            extras.model_variable = request.env.get("ANTHROPIC_MODEL").filter(|it| !it.is_empty()).map(str::to_owned);
            driver::Spec::Claude(claude::Spec { task, read_only })
        }
        DriverKind::Codex => {
            extras.denied_file = Some(request.run_dir().join("prompt.md"));
            extras.instructions = instructions;
            codex::flags::translate(args, extras, &dir, request.env)?;
            driver::Spec::Codex(codex::Spec { task, dir, model, resume, read_only })
        }
        DriverKind::Acp => {
            extras.commands_are_prompts = form.acp.added.commands_are_prompts;
            let carriers = ["instructions", "instructions_file", "prompt_file"];
            let has_instructions = carriers.iter().any(|name| placeholders.used(name).is_some());
            driver::Spec::Acp(Box::new(acp::Spec {
                task,
                dir,
                resume,
                instructions: (form.acp.instructions_in_prompt || !has_instructions).then_some(instructions),
                model: if placeholders.used("model").is_some() { None } else { model },
                mode: grant.mode.clone(),
                mcp_server: if form.acp.mcp_in_session { placeholders.json(&acp::mcp_server()) } else { None },
                access: match request.permissions() {
                    Permissions::Ask => acp::Access::Workspace,
                    Permissions::Skip => acp::Access::Everything,
                    Permissions::ReadOnly => acp::Access::ReadOnly,
                },
                options: form.acp.released.clone(),
            }))
        }
    })
}

fn journal_source(
    profile: &Profile,
    request: &Request,
    added: &[(String, OsText)],
    placeholders: &mut Placeholders,
) -> Option<Source> {
    let mut env = request.env.clone();
    added.iter().for_each(|(name, value)| env.set(name, value.clone()));
    let mut source = Source::new(profile.transcript?, &env);
    let mut path = |template: &Option<String>| placeholders.text(template.as_ref()?).map(PathBuf::from);
    source.path = path(&profile.transcript_file).or(source.path);
    source.usage_path = path(&profile.usage_file);
    source.native_id = request.resume.or(placeholders.used("new_id")).map(str::to_owned);
    source.title = placeholders.used("new_name").map(str::to_owned);
    Some(source)
}

fn locate(program: &str, profile: &Profile, env: &Env, dir: Option<&Path>) -> Result<PathBuf> {
    platform::find_program(program, env, dir).ok_or_else(|| {
        Error::new(Code::Unavailable, format!("the harness {} needs `{program}`, which is not on PATH", profile.name))
            .next(profile.install.as_deref().unwrap_or("install it, or correct the harness's profile"))
    })
}

fn random_uuid() -> String {
    let hex = format!("{:032x}", fastrand::u128(..) ^ u128::from(ulid::Ulid::generate()));
    format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..])
}
