//! Plans: made from a sentence or checked as given, then ordered, shaped and routed. Running one is `swarm`'s job.

pub(crate) mod brief;
pub(crate) mod by_model;
mod clash;
mod definitions;
mod file;
mod file_kind;
pub(crate) mod graph;
pub(crate) mod grow;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod invariants;
mod listing;
pub(crate) mod pack;
mod parallel;
pub(crate) mod paths;
mod planner;
pub(crate) mod rank;
pub(crate) mod schedule;
mod task_text;
#[cfg(test)]
mod tests;
pub(crate) mod topology;
mod validate;

use std::path::Path;

pub use graph::Graph;
use tommy_proto::{
    Code, Error, Result,
    ops::plan::{Adds, LikelyFile, MakePlan, Plan, Planned, Subtask, Topology},
};
pub use validate::MAX_SUBTASKS;

use self::{by_model::PlanReview, listing::Listing, paths::PathSet, rank::Ranking};
use crate::{
    base::{
        redact::Redactor,
        service::{Context, Routes},
    },
    decide::routing::{self, Router},
    state::config::{self, Scope},
    team::secret,
};

/// Limit (plans): Characters in a task to plan, or in a goal. It is refused.
const MAX_TASK_CHARS: usize = 10_000;

pub fn routes(routes: &mut Routes) {
    routes.add(handle_make).add(rank::handle_rank);
}

#[derive(Debug, Clone, Copy)]
pub struct Limits {
    pub at_once: usize,
    pub in_all: usize,
}

/// The tightest of the user's settings, the project's tuning and the caller's request.
pub async fn limits(scope: &Scope, max_agents: Option<usize>) -> Result<Limits> {
    if max_agents == Some(0) {
        return Err(Error::new(Code::Usage, "max_agents must be 1 or more"));
    }
    let tuning = routing::tuning(&scope.core, &scope.project.id).await?;
    let tightest = |limits: [i64; 2]| {
        limits.into_iter().filter(|&limit| limit > 0).map(|limit| limit as usize).fold(MAX_SUBTASKS, usize::min)
    };
    Ok(Limits {
        at_once: tightest([scope.config.wave_limit.into(), tuning.concurrency_limit]),
        in_all: tightest([scope.config.swarm.max_agents, tuning.fanout_cap]).min(max_agents.unwrap_or(usize::MAX)),
    })
}

/// A valid plan, in which every subtask has a tier. Its texts are as they were written, secrets and all.
pub async fn make(scope: &Scope, op: MakePlan) -> Result<Planned> {
    Draft::of(scope, op).await?.finish(scope).await
}

/// A plan that is still to be checked, ordered, shaped and routed.
pub(crate) struct Draft {
    /// Its `plan` is the draft.
    op: MakePlan,
    limits: Limits,
    is_callers_own: bool,
    dropped_paths: Vec<String>,
    /// The task asks for several things, so a model may well split it better than its words do.
    pub has_several_parts: bool,
}

impl Draft {
    /// The caller's own plan, or else one from the words of the task.
    pub(crate) async fn of(scope: &Scope, mut op: MakePlan) -> Result<Self> {
        let limits = limits(scope, op.max_agents).await?;
        if let Some(given) = &op.file {
            op.plan = parse_file(&given.name, given.content.0.as_encoded_bytes())?;
        }
        let is_callers_own = op.file.is_some() || !op.plan.subtasks.is_empty();
        check_goal(&mut op.plan, is_callers_own)?;
        if is_callers_own {
            return Ok(Self { op, limits, is_callers_own, dropped_paths: Vec::new(), has_several_parts: false });
        }
        let drafted = planner::plan(scope, op.plan.goal, op.plan.do_not_touch).await?;
        op.plan = Plan { verify: op.plan.verify, ..drafted.plan };
        let has_several_parts = drafted.has_several_parts && limits.in_all > 1;
        Ok(Self { op, limits, is_callers_own, dropped_paths: drafted.dropped_paths, has_several_parts })
    }

    pub(crate) fn goal(&self) -> &str {
        &self.op.plan.goal
    }

    pub(crate) async fn review(&self, scope: &Scope) -> Result<PlanReview> {
        let listing = Listing::of(&scope.caller.process.env, &scope.project).await?;
        Ok(PlanReview { by_words: self.op.plan.clone(), listing, max_agents: self.limits.in_all })
    }

    pub(crate) fn replace_plan(&mut self, plan: Plan) {
        self.op.plan = plan;
    }

    pub(crate) async fn finish(self, scope: &Scope) -> Result<Planned> {
        let Self { op, limits, is_callers_own, dropped_paths, .. } = self;
        let mut plan = op.plan;
        let urgency_hint = op.urgency_hint.unwrap_or_default();
        let wanted = match op.topology {
            Topology::Auto => topology::choose(&plan.subtasks, is_callers_own, &urgency_hint),
            chosen => chosen,
        };
        let root = scope.project.root.clone();
        let arranging = move || arrange(&mut plan, &root, wanted, limits.in_all).map(|topology| (plan, topology));
        let (mut plan, topology) = tokio::task::spawn_blocking(arranging).await??;
        if !is_callers_own {
            keep_secrets_out_of_ids(&mut plan, &secret::redactor(scope).await);
        }
        if !plan.unknown.contains_key(Plan::LIKELY_FILES) {
            let ranking = Ranking::of(scope, &plan.goal).await?;
            set_likely_files(&mut plan, ranking.likely);
        }
        let router = Router::load(scope).await?;
        for task in &mut plan.subtasks {
            match task.tier {
                Some(tier) if is_callers_own => router
                    .check_tier(&task.description, tier)
                    .map_err(|error| Error { message: format!("subtask {:?}: {}", task.id, error.message), ..error })?,
                _ => task.tier = task.tier.max(Some(router.tier(&task.description)?)),
            }
        }
        // `arrange` has put the subtasks that clash in order.
        let waves = Graph::without_clashes(&plan.subtasks).waves(limits.at_once);
        Ok(Planned { waves: graph::ids_by_wave(&plan.subtasks, &waves), plan, topology, dropped_paths })
    }
}

fn set_likely_files(plan: &mut Plan, mut ranked: Vec<LikelyFile>) {
    let protected = PathSet::new(&plan.do_not_touch);
    ranked.retain(|file| !protected.holds(&file.path));
    ranked.truncate(rank::MAX_LIKELY);
    plan.set_likely_files(&ranked);
}

pub(crate) fn parse_file(name: &str, content: &[u8]) -> Result<Plan> {
    file::parse(name, &config::decode(content))
}

async fn handle_make(cx: Context, op: MakePlan) -> Result<Planned> {
    let scope = Scope::at(&cx, &op.workspace).await?;
    scope.show_warnings(&cx);
    make(&scope, op).await
}

fn check_goal(plan: &mut Plan, has_subtasks: bool) -> Result<()> {
    plan.goal = plan.goal.trim().to_owned();
    let length = plan.goal.chars().count();
    if length > MAX_TASK_CHARS {
        let problem = format!("the task has {length} characters, and the most is {MAX_TASK_CHARS}");
        return Err(Error::new(Code::TooLarge, problem)
            .next("put the details in a file that the task names, or in the subtasks' descriptions")
            .detail("error", "input_too_large"));
    }
    match (length, has_subtasks) {
        (0, true) => Err(validate::invalid("it has no goal")),
        (0, false) => Err(Error::new(Code::Usage, "the task is empty").next("say what is to be done")),
        _ => Ok(()),
    }
}

/// The planner makes ids from the goal's words, and ids are stored and shown as they are.
fn keep_secrets_out_of_ids(plan: &mut Plan, redactor: &Redactor) {
    let all = paths::slug(&plan.goal, usize::MAX);
    let harmless = paths::slug(&redactor.redact(&plan.goal), usize::MAX);
    let secret: Vec<&str> = all.split('-').filter(|word| !harmless.split('-').any(|other| other == *word)).collect();
    let rename = |word: &str| secret.iter().position(|it| *it == word).map_or(word.to_owned(), |at| format!("x{at}"));
    for task in &mut plan.subtasks {
        let ids = task.depends_on.iter_mut().chain(&mut task.after).chain([&mut task.id, &mut task.parent]);
        for id in ids.filter(|id| !id.is_empty()) {
            *id = id.split('-').map(rename).collect::<Vec<_>>().join("-");
        }
    }
}

/// Gives the topology that the plan ends up with, which is `dag` if `max_agents` leaves no room for coordinators or leads.
fn arrange(plan: &mut Plan, root: &Path, wanted: Topology, max_agents: usize) -> Result<Topology> {
    validate::validate(plan, root)?;
    graph::order_overlaps(&mut plan.subtasks);
    let planned = plan.subtasks.len();
    pack::down_to(&mut plan.subtasks, max_agents);
    let mut workers = plan.subtasks.clone();
    let topology = loop {
        let shaped = topology::shape(&workers, wanted);
        if shaped.len() <= max_agents {
            plan.subtasks = shaped;
            break wanted;
        } else if workers.len() == 1 {
            plan.notes.push(format!("A {wanted} swarm needs more than one agent, so this one is a dag."));
            workers.clone_from(&plan.subtasks);
            break Topology::Dag;
        }
        // A worker brings at most one coordinator or lead with it, so this many have to go.
        let fewer = workers.len().saturating_sub((shaped.len() - max_agents).div_ceil(2));
        pack::down_to(&mut workers, fewer);
    };
    if workers.len() < planned {
        plan.notes
            .push(format!("{planned} subtasks were joined into {}, to keep to the limit on agents.", workers.len()));
    }
    // A subtask that only finds the files to change is pointless if no agent may follow it.
    if let [look] = &mut plan.subtasks[..]
        && look.adds == Some(Adds::Files)
        && max_agents == 1
    {
        *look = Subtask {
            id: paths::slug(&format!("do {}", plan.goal), 4),
            description: plan.goal.clone(),
            ..Subtask::default()
        };
        plan.notes.push("With one agent only, that agent both looks and makes the change.".to_owned());
    }
    graph::order_overlaps(&mut plan.subtasks);
    Ok(topology)
}
