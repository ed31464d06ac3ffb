//! What holds for any tommy.conf and any YAML settings.

use std::path::Path;

use tommy_proto::{Caller, Code, Paths, Result};

use super::{
    ConfValue, Config,
    conf::{self, Line},
    decode,
    repo::RepoFile,
    resolve::UserFiles,
    yaml::Document,
};

pub(crate) fn conf(bytes: &[u8]) {
    let text = decode(bytes);
    let parse = |text: &str| conf::parse(Path::new("/nowhere/tommy.conf"), text);
    let pairs = |lines: &[Line]| lines.iter().map(|line| (line.key.clone(), line.value.clone())).collect::<Vec<_>>();
    let lines = match parse(&text) {
        Ok(lines) => lines,
        Err(error) => return assert!(error.message.starts_with("/nowhere/tommy.conf:"), "{error}"),
    };
    assert!(lines.is_sorted_by(|a, b| a.number < b.number));

    let from_notepad = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    let from_notepad: Vec<u8> = from_notepad.encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(pairs(&parse(&decode(&from_notepad)).unwrap()), pairs(&lines));

    let longer = pairs(&parse(&format!("{text}\nLAST=1")).unwrap());
    assert_eq!(longer, [pairs(&lines), vec![("LAST".into(), Some("1".into()))]].concat());

    for value in lines.iter().flat_map(|line| &line.value).filter(|value| !value.contains(['”', '\n'])) {
        assert_eq!(parse(&format!("KEY=“{value}” # note")).unwrap()[0].value.as_ref(), Some(value));
    }

    let bypass = lines.iter().rfind(|line| line.key == "SKIP_PERMISSIONS");
    let asks_for_bypass = bypass.and_then(|line| bool::parse(line.value.as_ref()?)) == Some(true);
    match settings(lines, None, None) {
        Ok(config) => assert_eq!(config.skip_permissions, asks_for_bypass),
        Err(error) => assert_eq!(error.code, Code::Config),
    }
}

/// As an untrusted tommy.yaml it loosens nothing, and as config.yaml it is taken or refused by line.
pub(crate) fn yaml(bytes: &[u8]) {
    let text = decode(bytes);
    let path = Path::new("/nowhere/settings.yaml");
    let config = settings(Vec::new(), None, Some(&RepoFile { path: path.into(), text: Ok(text.clone()) })).unwrap();
    assert!(!config.skip_permissions && !config.auto_ingest && !config.mcp_introspect && config.harness == "claude");
    assert!(config.checks.is_empty() && config.setup.is_none() && config.copy.is_empty() && config.secrets.is_empty());
    assert!((1..=4).contains(&config.wave_limit) && (1..=8).contains(&config.handoff_hop_limit));
    assert_eq!(config.shared_namespace(), config.default_ns);

    let as_users_own = Document::parse(path, &text).and_then(|yaml| settings(Vec::new(), Some(yaml), None));
    for error in config.yaml_error.into_iter().chain(as_users_own.err()) {
        assert!(error.code == Code::Config && error.message.starts_with("/nowhere/settings.yaml:"), "{error}");
    }
}

fn settings(conf: Vec<Line>, config_yaml: Option<Document>, untrusted: Option<&RepoFile>) -> Result<Config> {
    let paths = &Paths::new("/nowhere".into(), "/nowhere/tommy".into());
    UserFiles { paths, caller: &Caller::default(), conf, config_yaml }.resolve(untrusted, false)
}
