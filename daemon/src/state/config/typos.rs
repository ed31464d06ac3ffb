//! Finds a guard that was misspelt or misplaced. Passing over it, as over other unknown keys, would switch it off.

use tommy_proto::{
    Error,
    text::{near_miss, one_line},
};

use super::{conf::Line, yaml::Document};

/// The guards of tommy.yaml, which may also turn up in the user's own files by mistake.
pub(super) const OF_PROJECT: [&str; 8] = [
    "tommy.sensitive",
    "tommy.verify",
    "merge_gate",
    "corpus.corpus_gate",
    "corpus.auto_ingest",
    "design_docs",
    "memnos.namespace",
    "agents.skip_permissions",
];
const OF_CONF: [&str; 6] =
    ["SKIP_PERMISSIONS", "DISPATCH", "ESCALATION_BUDGET_USD", "HIGH_STAKES_FLOOR", "RUN_TIMEOUT", "SECRET_ENV"];
const OF_CONFIG_YAML: [&str; 5] =
    ["routing_policy", "routing_policy.mode", "swarm.max_agents", "verify_gate", "verify_gate.signals"];
/// These do nothing outside tommy.yaml.
const ONLY_OF_PROJECT: [&str; 2] = ["tommy.sensitive", "tommy.verify"];

/// Looks for a misspelling of one of `guards`, which must all have been read from the file already.
pub(super) fn in_tommy_yaml(yaml: &Document, guards: &[&str]) -> Option<Error> {
    yaml.unread_keys().into_iter().find_map(|key| {
        let guard = meant(&key, guards)?;
        Some(yaml.problem(&key, not_a_setting(&key)).next(how_to_write(guard)))
    })
}

/// For the user's files, once their settings have all been read. `is_setting` knows the keys of tommy.conf.
pub(super) fn in_user_files(
    conf: &[Line],
    config_yaml: Option<&Document>,
    is_setting: impl Fn(&str) -> bool,
) -> Option<Error> {
    let for_project = |key: &str| {
        let guard = meant(key, &ONLY_OF_PROJECT)?;
        Some(format!("{} in the project's tommy.yaml", how_to_write(guard)))
    };
    let in_conf = conf.iter().filter(|line| line.value.is_some() && !is_setting(&line.key)).find_map(|line| {
        let advice = meant(&line.key, &OF_CONF).map(|guard| format!("if you meant {guard}, write that"));
        Some(line.problem(not_a_setting(&line.key)).next(advice.or_else(|| for_project(&line.key))?))
    });
    in_conf.or_else(|| {
        let yaml = config_yaml?;
        yaml.unread_keys().into_iter().find_map(|key| {
            let advice = meant(&key, &OF_CONFIG_YAML).map(how_to_write).or_else(|| for_project(&key))?;
            Some(yaml.problem(&key, not_a_setting(&key)).next(advice))
        })
    })
}

/// The guard that an unknown key is close to, as a whole or by its last part. Both may be dotted.
fn meant<'a>(written: &str, guards: &[&'a str]) -> Option<&'a str> {
    // Without a space after its colon, `sensitive:true` is all one key.
    let written = written.split([':', '=']).next().unwrap_or_default();
    let last_part = |key: &str| key.rsplit('.').next().unwrap_or_default().to_owned();
    guards.iter().copied().find(|guard| {
        let name = last_part(guard);
        // A word as short as `mode` means too many things to be recognised outside its section.
        is_close(written, guard) || name.len() > 4 && is_close(&last_part(written), &name)
    })
}

fn is_close(written: &str, known: &str) -> bool {
    let letters = |key: &str| key.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let written = letters(written);
    let known = letters(known);
    written == known || written.len() <= 2 * known.len() && near_miss(&written, [known.as_str()]).is_some()
}

fn not_a_setting(key: &str) -> String {
    format!("{} is not a setting, but looks like a guard", one_line(key, 60))
}

fn how_to_write(guard: &str) -> String {
    match guard.split_once('.') {
        Some((section, name)) => format!("if you meant {guard}, write `{section}: {{{name}: …}}`"),
        None => format!("if you meant {guard}, write `{guard}: …`"),
    }
}
