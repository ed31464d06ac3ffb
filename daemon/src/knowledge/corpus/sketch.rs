//! `tommy sketch`: stores a sequence diagram as rules.

use std::path::Path;

use tommy_proto::{
    Code, Error, Result,
    ops::corpus::{Sketch, Sketched},
};

use super::{
    manage, mermaid,
    rules::{RuleSet, records::Source, share},
};
use crate::{
    base::service::Context,
    state::config::{self, Scope},
};

pub(super) async fn handle_sketch(cx: Context, op: Sketch) -> Result<Sketched> {
    if op.flow_name.trim().is_empty() {
        return Err(Error::new(Code::Usage, "flow_name is blank").next("name the flow, such as checkout"));
    }
    let scope = Scope::at(&cx, &op.workspace).await?;
    let name = manage::source_name(&scope, op.flow_name.trim())?;
    let text = if op.mermaid_text.trim().is_empty() { read(&scope, op.mermaid_file.trim())? } else { op.mermaid_text };
    if text.trim().is_empty() {
        return Err(Error::new(Code::Usage, "the diagram is empty"));
    }
    let redactor = scope.redactor();
    let mermaid::Flow { rules, mut warnings } =
        tokio::task::spawn_blocking(move || mermaid::read(&redactor.redact(&text))).await??;
    if rules.is_empty() {
        return Err(Error::new(Code::Usage, "no rule could be derived from the diagram")
            .next("a message looks like `Client->>Server: log in`")
            .detail("warnings", warnings));
    }
    // A broken tommy.yaml is an error here, because it may name the namespace that these rules are meant for.
    if let Some(error) = scope.config.yaml_error.clone() {
        return Err(error.detail("ok", false).detail("warnings", warnings));
    }
    scope.show_warnings(&cx);
    let rule_set = RuleSet::named(&scope, &op.namespace)?;
    let source = Source { name: name.clone(), kind: "cfc".into(), ..Source::default() };
    let rules = manage::save(&cx, &scope, &rule_set, source, rules).await?;
    warnings.extend(share::try_publish(&scope, &rule_set).await);
    let (ids, sentences): (Vec<i64>, Vec<String>) = rules.into_iter().map(|rule| (rule.id, rule.content)).unzip();
    Ok(Sketched { ok: true, constraints: ids.len(), ids, warnings, cfc_text: share::flow_text(&name, &sentences) })
}

fn read(scope: &Scope, file: &str) -> Result<String> {
    if file.is_empty() {
        return Err(Error::new(Code::Usage, "there is no diagram").next("give mermaid_text or mermaid_file"));
    }
    let path = scope.dir.join(config::expand_home(file, scope.core.paths.user_home()));
    let text = config::read_text(&path)?;
    // Warnings quote lines, so a model could otherwise read any file this way.
    if scope.caller.is_mcp() && !mermaid::has_header(&text) {
        config::inside(&scope.project.root, Path::new(&path))?;
    }
    Ok(text)
}
