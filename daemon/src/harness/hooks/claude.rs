//! Claude Code heeds only the last `--settings` and the last appended prompt file, so the user's are merged with ours.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use serde_json::{Value, json};
use tommy_proto::{Code, Error, OsText, Result, ops::hook::WAKE_HOOK, slash_command};

use super::{TIMEOUT, WAITING_TIMEOUT};
use crate::{
    harness::{
        Request, Style,
        template::{merge_json, parse_json},
    },
    state::config,
};

const PLUGIN: &str = "plugin";

pub(super) fn install(
    commands: &[(&str, String)],
    style: Style,
    request: &Request,
    forwarded: &mut Vec<OsText>,
    instructions: &mut String,
) -> Result<Vec<OsText>> {
    if let Some(file) = take_option(forwarded, "--append-system-prompt-file")? {
        *instructions += &format!("\n\n{}", config::read_text(&request.dir.join(file.as_path()))?);
    }
    let mut settings = match take_option(forwarded, "--settings")? {
        Some(given) => read_settings(&given, request.dir)?,
        None => json!({}),
    };
    for (event, command) in commands {
        merge_json(&mut settings, json!({ "hooks": hooks_for(event, command) }));
    }
    merge_json(&mut settings, json!({ "permissions": { "allow": ["mcp__tommy"] } }));
    super::status_line::install(&mut settings, style, request)?;
    let settings = request.write("settings.json", &settings.to_string())?;
    Ok(vec!["--plugin-dir".into(), write_slash_commands(request)?, "--settings".into(), settings.into()])
}

fn hooks_for(event: &str, command: &str) -> Value {
    let waits = event == "PermissionRequest" || event == WAKE_HOOK;
    let mut hook =
        json!({ "type": "command", "command": command, "timeout": if waits { WAITING_TIMEOUT } else { TIMEOUT } });
    if event != WAKE_HOOK {
        return json!({ event: [{ "hooks": [hook] }] });
    }
    hook["asyncRewake"] = true.into();
    hook["rewakeSummary"] = "A message has arrived through Tommy".into();
    // The default would call the message an error.
    hook["rewakeMessage"] = "Message:".into();
    // Every turn begins with a prompt, even one that this hook started, so one of these is always waiting.
    json!({ "SessionStart": [{ "hooks": [hook] }], "UserPromptSubmit": [{ "hooks": [hook] }] })
}

/// Writes `/remember` and `/recall` as a plugin, and gives its folder. A plugin's skill answers to its bare name only if
/// nothing else has that name, so the user's own commands win.
fn write_slash_commands(request: &Request) -> Result<OsText> {
    request.write(&format!("{PLUGIN}/.claude-plugin/plugin.json"), &json!({ "name": "tommy" }).to_string())?;
    for command in &slash_command::ALL {
        // A skill that the model cannot invoke is not listed to it, and so adds nothing to a request.
        let skill = format!(
            "---\nname: {}\ndescription: {}\nargument-hint: {}\ndisable-model-invocation: true\n---\n{}",
            command.name, command.description, command.argument, command.prompt
        );
        request.write(&format!("{PLUGIN}/skills/{}/SKILL.md", command.name), &skill)?;
    }
    Ok(request.run_dir().join(PLUGIN).into())
}

/// `--settings` takes JSON, or the name of a file of JSON.
fn read_settings(given: &OsText, dir: &Path) -> Result<Value> {
    let (place, text) = match given.0.to_str().filter(|text| text.trim_start().starts_with('{')) {
        Some(text) => ("--settings".to_owned(), text.to_owned()),
        None => (given.as_path().display().to_string(), config::read_text(&dir.join(given.as_path()))?),
    };
    let problem = match parse_json(&text) {
        Ok(Value::Null) => return Ok(json!({})),
        Ok(settings @ Value::Object(_)) => return Ok(settings),
        Ok(_) => "it is not a JSON object".to_owned(),
        Err(problem) => problem,
    };
    Err(Error::new(Code::Config, format!("cannot read {place}: {problem}"))
        .next("give --settings a JSON object, or a file that holds one"))
}

/// Removes every use of an option, and gives the last one's value.
fn take_option(args: &mut Vec<OsText>, flag: &str) -> Result<Option<OsText>> {
    let mut rest = std::mem::take(args).into_iter();
    let mut value = None;
    while let Some(arg) = rest.next() {
        match arg.0.as_bytes().strip_prefix(flag.as_bytes()) {
            Some([]) => {
                let missing = || Error::new(Code::Usage, format!("{flag} needs a value")).next("give it one");
                value = Some(rest.next().ok_or_else(missing)?);
            }
            Some([b'=', joined @ ..]) => value = Some(OsStr::from_bytes(joined).into()),
            _ if arg.0 == "--" => args.extend([arg].into_iter().chain(&mut rest)),
            _ => args.push(arg),
        }
    }
    Ok(value)
}
