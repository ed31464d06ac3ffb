//! Which checks a swarm's work has to pass.

use tommy_proto::Result;

use super::record::Options;
use crate::{
    run::workspace::worktree_setup::WorktreeSetup,
    state::{
        check,
        config::{Scope, sections::swarm::GATE_IS_OFF},
    },
};

/// Takes the gates and the worktrees' set-up from the settings. `verify` is the plan's own list of checks.
pub(super) fn read_checks(scope: &Scope, options: &mut Options, verify: &[String]) -> Result<()> {
    options.checks = check::for_plan(scope, verify)?;
    options.worktree_setup = WorktreeSetup::of(scope);
    options.merge_gate = scope.config.merge_gate;
    Ok(())
}

/// What to tell a user whose swarm has no checks.
pub(super) fn why_none(scope: &Scope) -> &'static str {
    if !scope.config.swarm.gate_enabled {
        GATE_IS_OFF
    } else if !scope.config.trusted && check::has_detected(scope) {
        "nothing verifies the work: the project's own checks run only after `tommy trust`"
    } else {
        "nothing verifies the work: add `verify` to the plan, or tommy.verify to tommy.yaml"
    }
}
