//! tommy.conf and the environment.

use serde_json::json;

use super::{setting, user_who_sees_prompts, utf16};
use crate::support::{Sandbox, assert_has, assert_lacks};

const CLEAN: &str = "SMART_ROUTING=off\nTOMMY_USER=Zoë O'Neil\nDEFAULT_NS=org:c#\n\
                     PROJECTS=shop:Web shop:SHOP:~/my shop,api:API:API:/srv/a:b\n";

#[test]
fn a_conf_reads_the_same_however_it_was_saved() {
    let user = Sandbox::new();
    let shown = |content: &[u8]| {
        user.write(user.paths().conf(), content);
        let ran = user.tommy(&["config", "show", "--format", "json"]);
        assert_eq!(ran.stderr, "", "{}", String::from_utf8_lossy(content));
        ran.json()
    };
    let clean = shown(CLEAN.as_bytes());
    assert_eq!(clean["fields"]["smart_routing"]["value"], false);
    assert_eq!(clean["settings"]["TOMMY_USER"]["value"], "Zoë O'Neil");
    assert_eq!(clean["settings"]["DEFAULT_NS"]["value"], "org:c#");
    assert_eq!(
        clean["settings"]["PROJECTS"]["value"],
        json!([
            { "key": "shop", "name": "Web shop", "jira": "SHOP", "path": user.home.join("my shop") },
            { "key": "api", "name": "API", "jira": "API", "path": "/srv/a:b" },
        ])
    );
    let each_line = |change: fn(&str, &str) -> String| -> String {
        CLEAN.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| change(key, value) + "\n").collect()
    };
    let texts = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        each_line(|key, value| format!("export {key}={value}")),
        each_line(|key, value| format!("\t{key} = \"{value}\"  # it's a \"note\"")),
        each_line(|key, value| format!("{}={value} # note", key.to_lowercase())),
        each_line(|key, value| format!("{key}=“{value}”")),
        CLEAN.replace("=off", "=OFF").replace('~', "${HOME}"),
        CLEAN.replace(",api", ",   # the first\n         api"),
        CLEAN.replace(",api", ",\\\n  api").replace("PROJECTS=", "PROJECTS=\\\n  "),
        CLEAN.replace(",api", "\n  # old:Old:OLD:/old\n  api"),
        CLEAN.replace("=shop", "=\"\n  shop").replace(",api", ",\n  api").replace("a:b", "a:b\n\""),
        CLEAN.replace("~/my shop", "'~/my shop'"),
        format!("SMART_ROUTING=on\n{CLEAN}"),
    ];
    let latin1 = CLEAN.chars().map(|c| c as u8).collect();
    for content in texts.map(String::into_bytes).into_iter().chain([utf16(CLEAN), latin1]) {
        assert_eq!(shown(&content), clean, "{}", String::from_utf8_lossy(&content));
    }
}

#[test]
fn what_is_ambiguous_is_an_error_with_its_file_and_line() {
    let user = Sandbox::new();
    for (line, problem) in [
        ("SKIP_PERMISSIONS off", "has no `=`"),
        ("SKIP_PERMISSIONS: off", "has no `=`"),
        ("TOMMY_USER=\"Dana", "never closes"),
        ("RULE_TIMEOUT=soon", "number of seconds"),
        ("O\0R\0G\0", "not text"),
    ] {
        user.write(user.paths().conf(), format!("SKIP_PERMISSIONS=on\n\n{line}\nORG=acme\n"));
        let ran = user.tommy(&["config", "show"]);
        assert_has(ran.fails(1), "tommy.conf:3: ");
        assert_has(&ran.stderr, problem);
    }
}

#[test]
fn what_the_original_passed_over_still_works_and_is_pointed_out() {
    let user = Sandbox::new().conf("SMART_ROUTING=disabled\nHARNES=codex\nsome words\nPROJECTS=short:Entry,a:A:A:/a");
    let ran = user.tommy(&["config", "show", "--json"]);
    assert_eq!(ran.json()["fields"]["smart_routing"]["value"], false);
    assert_eq!(ran.json()["settings"]["PROJECTS"]["value"].as_array().unwrap().len(), 1);
    for warning in ["conf:1: SMART_ROUTING must be on or off", "conf:2: HARNES is not", "conf:3: ", "conf:4: "] {
        assert_has(&ran.stderr, warning);
    }
}

#[test]
fn a_project_path_may_hold_commas() {
    let user = Sandbox::new().conf("PROJECTS=a:A:A:\"$SANDBOX/one, two\",b:B:B:$SANDBOX/three, four,c:C:C:/c");
    user.repository("three, four");
    let projects = user.json(&["--list-projects"]);
    let paths: Vec<_> = projects.as_array().unwrap().iter().map(|entry| entry["path"].clone()).collect();
    assert_eq!(paths, [json!(user.root.join("one, two")), json!(user.root.join("three, four")), json!("/c")]);
    assert_has(user.tommy(&["--list-projects"]).ok(), "JIRA=B");
}

#[test]
fn config_show_has_the_fifteen_names_and_their_sources() {
    let shown = Sandbox::new().var("TOMMY_CFG_DESIGN_DOCS", "a.md, docs/*").json(&["config", "show"]);
    let (conf, default) = ("tommy.conf", "default");
    let field = |value, source| json!({ "value": value, "source": source });
    let wanted = json!({
        "auto_ingest": field(json!(false), default), "corpus_gate": field(json!(false), default),
        "default_model": field(json!("claude-sonnet-4-5"), conf), "design_docs": field(json!(["a.md", "docs/*"]), "env"),
        "handoff_hop_limit": field(json!(8), default), "harness": field(json!("claude"), conf),
        "mcp_introspect": field(json!(false), conf), "merge_gate": field(json!(false), default),
        "namespace": field(json!("org:engineering"), conf), "project_git_root": field(json!(null), default),
        "project_key": field(json!(null), default), "project_name": field(json!(null), default),
        "skip_permissions": field(json!(false), conf), "smart_routing": field(json!(true), conf),
        "wave_limit": field(json!(4), default),
    });
    assert_eq!((&shown["fields"], &shown["tommy_yaml_path"]), (&wanted, &json!(null)));
}

#[test]
fn the_global_flags_apply_to_every_way_in() {
    let user = user_who_sees_prompts().conf("SKIP_PERMISSIONS=on\nORG=first");
    let other = user.repository("other");
    let extra = user.write("extra.conf", "ORG=second\nDEFAULT_NS=org:extra\nPROJECTS=other:Other:OTH:../other\n");
    let flags = ["--conf", extra.to_str().unwrap(), "--project", "other", "--ask-permissions"];
    let shown = user.json(&[&["config", "show"], &flags[..]].concat());
    assert_eq!(shown["settings"]["ORG"]["value"], "second");
    assert_eq!(shown["fields"]["skip_permissions"]["value"], false);
    assert_has(user.tommy(&[&["generate"], &flags[..]].concat()).ok(), "org:extra");

    let mut mcp = crate::support::Mcp::spawn(&mut user.command(&[&["--mcp"], &flags[..]].concat()));
    let client = json!({ "name": "test", "version": "1" });
    mcp.request("initialize", json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client }));
    let done = mcp.call("tommy_dispatch", json!({ "task": "look", "async_run": false }));
    assert_has(done["output"].as_str().unwrap(), "- Org: second");
    let session = user.wait(done["task_id"].as_str().unwrap());
    assert_eq!((&session["workspace"], &session["skip_permissions"]), (&json!(other), &json!(false)));
}

#[test]
fn a_wrong_project_or_file_is_an_error_and_nothing_runs() {
    let user = Sandbox::new().harness("mark", "touch $SANDBOX/ran").conf("HARNESS=mark\nPROJECTS=gone:Gone:G:/no/such");
    assert_has(user.tommy(&["-p", "fix the bug"]).fails(2), "tommy run");
    assert_has(user.tommy(&["-p", "Gone"]).fails(2), "known: gone");
    assert_has(user.tommy(&["-p", "gone"]).fails(1), "/no/such");
    assert_has(user.tommy(&["--conf", "missing.conf"]).fails(1), "missing.conf does not exist");
    assert_has(user.tommy(&["config", "show", "--tommy-yaml", "none.yaml"]).fails(1), "none.yaml does not exist");
    let user = user.var("TOMMY_CFG_WAVE_LIMIT", "many");
    assert_has(user.tommy(&[]).fails(1), "TOMMY_CFG_WAVE_LIMIT must be a whole number");
    assert!(!user.root.join("ran").exists());
}

#[test]
fn the_token_comes_from_memnos_token_and_is_never_shown() {
    let user = Sandbox::new().var("MEMNOS_SECRET_KEY", "vault-master");
    assert_eq!(setting(&user, "MEMNOS_TOKEN").0, json!(null));
    assert_has(&user.tommy(&["config", "show"]).stderr, "set MEMNOS_TOKEN instead");
    let user = user.conf("MEMNOS_TOKEN=from-the-file").var("MEMNOS_TOKEN", "from-the-shell");
    assert_eq!(setting(&user, "MEMNOS_TOKEN").1, "env");
    assert_lacks(&format!("{:?}", user.tommy(&["config", "show"])), "from-the-");
}

#[test]
fn a_malformed_secret_reference_stops_the_launch_and_is_not_printed() {
    let user = user_who_sees_prompts().conf("SECRET_ENV=A:secret://a,B:hunter2");
    let ran = user.tommy(&["run", "anything"]);
    assert_has(ran.fails(1), "tommy.conf:2: entry 2 of SECRET_ENV");
    assert_lacks(&ran.stderr, "hunter2");
    assert_eq!(user.json(&["ps", "--all"]), json!([]));
}

#[test]
fn every_setting_is_in_the_manual() {
    let manual = include_str!("../../docs/reference/configuration.md");
    let shown = Sandbox::new().json(&["config", "show"]);
    for name in ["fields", "settings"].iter().flat_map(|part| shown[part].as_object().unwrap().keys()) {
        assert!(manual.contains(&format!("`{name}`")), "docs/reference/configuration.md does not describe {name}");
    }
}
