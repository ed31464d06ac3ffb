//! What holds for any plan file, and for any plan that is accepted.

use std::{collections::HashMap, path::Path};

use tommy_proto::{
    Code,
    ops::plan::{Plan, Topology},
};

use super::{Graph, arrange, check_goal, file, validate::validate};
pub(crate) use super::{planner::invariants::task, rank::invariants::report};
use crate::state::config::decode;

pub(super) const ROOT: &str = "/nowhere/app";

pub(crate) fn plan_file(bytes: &[u8]) {
    let topology = [Topology::Dag, Topology::Star, Topology::Hierarchical][bytes.len() % 3];
    let max_agents = [1, 2, 4, 500][bytes.len() % 4];
    let accepted = file::parse("plan.yaml", &decode(bytes)).and_then(|mut plan| {
        check_goal(&mut plan, true)?;
        arrange(&mut plan, Path::new(ROOT), topology, max_agents).map(|_| plan)
    });
    match accepted {
        Ok(plan) => {
            assert!(plan.subtasks.len() <= max_agents);
            can_be_run(&plan);
        }
        Err(error) => assert!(matches!(error.code, Code::Usage | Code::TooLarge), "{error}"),
    }
}

/// Its waves keep its order and its files apart, it stays in the workspace, and it is still valid once printed.
pub(super) fn can_be_run(plan: &Plan) {
    let waves = Graph::of(&plan.subtasks).waves(3);
    let wave_of: HashMap<&String, usize> = plan.subtasks.iter().map(|task| &task.id).zip(waves).collect();
    assert_eq!(wave_of.len(), plan.subtasks.len());
    let mut writers = HashMap::new();
    for task in &plan.subtasks {
        assert!(task.predecessors().all(|id| wave_of[id] < wave_of[&task.id]), "{plan:#?}");
        for path in &task.target_files {
            assert!(!path.starts_with('/') && !path.split('/').any(|part| part == ".." || part == ".git"), "{path}");
            assert!(task.is_read_only() || writers.insert((path, wave_of[&task.id]), &task.id).is_none(), "{plan:#?}");
        }
    }
    let mut again = file::parse("plan.json", &serde_json::to_string(plan).unwrap()).unwrap();
    assert_eq!(validate(&mut again, Path::new(ROOT)), Ok(()), "{plan:#?}");
    for (read, printed) in again.subtasks.iter().zip(&plan.subtasks) {
        assert_eq!((&read.id, &read.target_files), (&printed.id, &printed.target_files));
        assert!(read.predecessors().eq(printed.predecessors()), "{plan:#?}");
    }
}
