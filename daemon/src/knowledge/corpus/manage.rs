//! `tommy corpus add`, `list` and `remove`, and `tommy sketch`, which adds a sequence diagram as rules.

use tommy_proto::{
    Code, Error, Result,
    ops::corpus::{self, Add, Added, List, Listed, Remove, Removed, RuleStore, Sketch, Sketched},
    text::one_line,
};

use super::{
    mermaid,
    rules::{
        Draft, RuleSet,
        check::Compiled,
        documents, extract,
        records::{self, Source},
        share,
    },
};
use crate::{
    base::{service::Context, store},
    state::{
        config::{self, Scope},
        session::refuse_inside_session,
    },
};

/// Limit (rules): Characters in a source's name. It is refused.
const LONGEST_NAME: usize = 200;

/// The caller's rules, brought up to date with the project's documents.
pub(super) async fn open(cx: &Context, workspace: &str, namespace: &str) -> Result<(Scope, RuleSet)> {
    let scope = Scope::at(cx, workspace).await?;
    scope.show_warnings(cx);
    documents::refresh(&scope).await?;
    documents::show_warnings(cx, &scope);
    let rule_set = RuleSet::named(&scope, namespace)?;
    Ok((scope, rule_set))
}

pub(super) async fn handle_add(cx: Context, op: Add) -> Result<Added> {
    let (scope, rule_set) = open(&cx, "", &op.namespace).await?;
    let file = op.file.as_ref().map(|file| file.as_path());
    let text = file.map_or(Ok(op.text), config::read_text)?;
    let name = match (op.name.trim(), file) {
        ("", Some(file)) => {
            let real = file.canonicalize()?;
            let name = real.strip_prefix(&scope.project.root).ok().or(real.file_name().map(AsRef::as_ref));
            name.unwrap_or(file).display().to_string()
        }
        // Named after its text, so that adding it twice keeps one.
        ("", None) => format!("rule-{}", &records::digest(text.trim())[..8]),
        (name, _) => source_name(&scope, name)?,
    };
    let (found, text) = tokio::task::spawn_blocking(move || (extract::rules(&text), text)).await?;
    let as_one_rule = |check| vec![Draft { content: one_line(&text, 2000), line: None, check }];
    let drafts = match (op.check, found?) {
        _ if text.trim().is_empty() => Vec::new(),
        (Some(check), _) => {
            Compiled::new(&check).map_err(|problem| Error::new(Code::Usage, problem))?;
            as_one_rule(Some(check))
        }
        // Whoever types one line as a rule means it, whatever its wording.
        (None, drafts) if drafts.is_empty() && file.is_none() && text.trim().lines().count() == 1 => as_one_rule(None),
        (None, drafts) => drafts,
    };
    if drafts.is_empty() {
        return Err(Error::new(Code::Usage, format!("there is no rule in {name}"))
            .next("a rule is a sentence with a word such as must, shall, should or never"));
    }
    if let Some(problem) = documents::invalid_checks(&name, &drafts).into_iter().next() {
        return Err(Error::new(Code::Config, problem));
    }
    let git_sha = if file.is_some() { documents::head(&scope).await } else { None };
    let source = Source { name: name.clone(), kind: "doc".into(), git_sha, ..Source::default() };
    let rules = save(&cx, &scope, &rule_set, source, drafts).await?;
    share::try_publish(&scope, &rule_set).await.into_iter().for_each(|warning| cx.warn(warning));
    Ok(Added { source: name, constraints: rules.len(), ids: rules.iter().map(|rule| rule.id).collect(), rules })
}

/// Stores a source that a caller gave, in place of any of that name.
async fn save(
    cx: &Context,
    scope: &Scope,
    rule_set: &RuleSet,
    source: Source,
    drafts: Vec<Draft>,
) -> Result<Vec<corpus::Rule>> {
    let known = records::sources(&scope.core.store, rule_set).await?;
    let old = known.iter().find(|old| old.name == source.name && !old.is_removed);
    // An agent may redraw a flow, but not write over the rules that it is judged by.
    if old.is_some_and(|old| old.kind != "cfc") {
        refuse_inside_session(cx, &format!("replace the rules of {}", source.name)).await?;
    }
    let source = Source { digest: records::digest(&format!("{drafts:?}")), ..source };
    records::replace(scope, rule_set, vec![(source, drafts)]).await
}

fn source_name(scope: &Scope, name: &str) -> Result<String> {
    if name.chars().count() > LONGEST_NAME || name.contains(char::is_control) {
        return Err(Error::new(Code::Usage, format!("a name is one line of at most {LONGEST_NAME} characters")));
    }
    Ok(scope.redactor().redact(name).into_owned())
}

pub(super) async fn handle_list(cx: Context, op: List) -> Result<Listed> {
    let (scope, rule_set) = open(&cx, "", &op.namespace).await?;
    share::try_publish(&scope, &rule_set).await.into_iter().for_each(|warning| cx.warn(warning));
    let known = records::sources(&scope.core.store, &rule_set).await?;
    let rules = records::rules(&scope.core.store, &rule_set).await?;
    let listed = |rules: &[corpus::Rule]| {
        let source = known.binary_search_by(|source| source.name.cmp(&rules[0].source)).ok().map(|at| &known[at]);
        corpus::Source {
            name: rules[0].source.clone(),
            kind: source.map_or("doc", |source| &source.kind).to_owned(),
            store: RuleStore::Local,
            constraint_count: rules.len(),
            git_sha: source.and_then(|source| source.git_sha.clone()),
            ingested_at: source.map(|source| store::timestamp(source.ingested_at)),
            rules: rules.to_vec(),
        }
    };
    let mut sources: Vec<_> = rules.chunk_by(|a, b| a.source == b.source).map(listed).collect();
    match share::sources(&scope, &rule_set).await {
        Ok(remote) => sources.extend(remote.into_iter().filter(|it| known.iter().all(|own| own.name != it.name))),
        Err(error) => cx.warn(format!("sources that only memnos has are left out: {}", error.message)),
    }
    Ok(Listed { sources })
}

pub(super) async fn handle_remove(cx: Context, op: Remove) -> Result<Removed> {
    refuse_inside_session(&cx, "remove rules").await?;
    let (scope, rule_set) = open(&cx, "", &op.namespace).await?;
    let known = records::sources(&scope.core.store, &rule_set).await?;
    let constraints = match known.iter().find(|source| source.name == op.name && !source.is_removed) {
        Some(source) if source.listed_in.is_some() && scope.config.auto_ingest => {
            return Err(Error::new(Code::Conflict, format!("{} is in design_docs, so it would come back", op.name))
                .next("take it out of design_docs in tommy.yaml, or edit the document"));
        }
        Some(_) => {
            records::rules(&scope.core.store, &rule_set).await?.iter().filter(|rule| rule.source == op.name).count()
        }
        None => {
            let remote = share::sources(&scope, &rule_set).await?.into_iter().find(|source| source.name == op.name);
            remote.map(|source| source.constraint_count).ok_or_else(|| {
                Error::new(Code::NotFound, format!("there is no source of rules named {:?}", op.name))
                    .next("`tommy corpus list` shows their names")
            })?
        }
    };
    records::replace(&scope, &rule_set, vec![records::removal(&op.name)]).await?;
    share::try_publish(&scope, &rule_set).await.into_iter().for_each(|warning| cx.warn(warning));
    Ok(Removed { source: op.name, constraints })
}

pub(super) async fn handle_sketch(cx: Context, op: Sketch) -> Result<Sketched> {
    if op.flow_name.trim().is_empty() {
        return Err(Error::new(Code::Usage, "flow_name is blank").next("name the flow, such as checkout"));
    }
    let scope = Scope::at(&cx, &op.workspace).await?;
    let name = source_name(&scope, op.flow_name.trim())?;
    let text =
        if op.mermaid_text.trim().is_empty() { read_diagram(&scope, op.mermaid_file.trim())? } else { op.mermaid_text };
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
    let rules = save(&cx, &scope, &rule_set, source, rules).await?;
    warnings.extend(share::try_publish(&scope, &rule_set).await);
    let (ids, sentences): (Vec<i64>, Vec<String>) = rules.into_iter().map(|rule| (rule.id, rule.content)).unzip();
    Ok(Sketched { ok: true, constraints: ids.len(), ids, warnings, cfc_text: share::flow_text(&name, &sentences) })
}

fn read_diagram(scope: &Scope, file: &str) -> Result<String> {
    if file.is_empty() {
        return Err(Error::new(Code::Usage, "there is no diagram").next("give mermaid_text or mermaid_file"));
    }
    let path = scope.dir.join(config::expand_home(file, scope.core.paths.user_home()));
    let text = config::read_text(&path)?;
    // Warnings quote lines, so a model could otherwise read any file this way.
    if scope.caller.is_mcp() && !mermaid::has_header(&text) {
        config::inside(&scope.project.root, &path)?;
    }
    Ok(text)
}
