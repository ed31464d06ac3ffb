//! Properties of ordering, packing and scheduling, on random plans.

use std::collections::BTreeSet;

use proptest::{prelude::*, test_runner::RngSeed};

use super::{
    schedule::{Progress, blocked, startable},
    *,
};

const FILES: [&str; 7] = ["a.rs", "b.rs", "src/c.rs", "src/d.rs", "src/", "web/e.ts", "web/f.ts"];

/// Dependencies point at lower ids, and the list is shuffled so that its order tells nothing.
fn plans() -> impl Strategy<Value = Plan> {
    let subtask = (prop::collection::vec(0..16usize, 0..3), prop::sample::subsequence(&FILES[..], 0..3), 1..20u8);
    let build = |(id, (needs, files, minutes)): (usize, (Vec<usize>, Vec<&str>, u8))| Subtask {
        id: id.to_string(),
        description: format!("<{id}>"),
        depends_on: needs.into_iter().filter(|&need| need < id).map(|need| need.to_string()).collect(),
        target_files: files.into_iter().map(str::to_owned).collect(),
        minutes: Some(minutes.into()),
        ..Subtask::default()
    };
    let subtasks = prop::collection::vec(subtask, 1..16)
        .prop_map(move |all| all.into_iter().enumerate().map(build).collect::<Vec<_>>());
    subtasks.prop_shuffle().prop_map(|subtasks| Plan { goal: "goal".into(), subtasks, ..Plan::default() })
}

fn topologies() -> impl Strategy<Value = Topology> {
    prop::sample::select(&[Topology::Dag, Topology::Star, Topology::Hierarchical][..])
}

fn share_a_file(one: &Subtask, other: &Subtask) -> bool {
    one.target_files.iter().any(|a| other.target_files.iter().any(|b| a.starts_with(b) || b.starts_with(a)))
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_subtask_starts_early_or_over_the_limit_or_on_a_file_in_use(
        mut plan in plans(), topology in topologies(), limit in 1..6usize, seed: u64,
    ) {
        arrange(&mut plan, Path::new("/nowhere"), topology, MAX_SUBTASKS).unwrap();
        let tasks = &plan.subtasks;
        let mut random = fastrand::Rng::with_seed(seed);
        let graph = Graph::of(tasks);
        let mut progress = vec![Progress::Waiting; tasks.len()];
        let state_of = |progress: &[Progress], id: &String| progress[tasks.iter().position(|task| &task.id == id).unwrap()];
        loop {
            for (at, cause) in blocked(&graph, &progress) {
                prop_assert!(tasks[at].depends_on.contains(&tasks[cause].id) && progress[cause] == Progress::Abandoned);
                progress[at] = Progress::Abandoned;
            }
            for at in startable(&graph, &progress, limit) {
                prop_assert!(tasks[at].depends_on.iter().all(|id| state_of(&progress, id) == Progress::Succeeded));
                progress[at] = Progress::Working;
            }
            let busy: Vec<usize> = (0..tasks.len()).filter(|&at| matches!(progress[at], Progress::Working | Progress::Merging)).collect();
            prop_assert!(progress.iter().filter(|&&state| state == Progress::Working).count() <= limit);
            prop_assert!(busy.iter().all(|&a| busy.iter().all(|&b| a == b || !share_a_file(&tasks[a], &tasks[b]))));
            let Some(at) = random.choice(busy) else { break };
            progress[at] = match (progress[at], random.u8(..10)) {
                (_, 0) => Progress::Abandoned,
                (_, 1) => Progress::Waiting,
                (Progress::Working, _) => Progress::Merging,
                _ => Progress::Succeeded,
            };
        }
        prop_assert!(!progress.contains(&Progress::Waiting), "stuck: {progress:?}");
    }

    #[test]
    fn waves_keep_the_same_promises(mut plan in plans(), topology in topologies(), limit in 1..6usize) {
        arrange(&mut plan, Path::new("/nowhere"), topology, MAX_SUBTASKS).unwrap();
        let waves = Graph::of(&plan.subtasks).waves(limit);
        prop_assert!(graph::ids_by_wave(&plan.subtasks, &waves).iter().all(|ids| (1..=limit).contains(&ids.len())));
        for (one, wave) in plan.subtasks.iter().zip(&waves) {
            for (other, other_wave) in plan.subtasks.iter().zip(&waves).filter(|(other, _)| other.id != one.id) {
                prop_assert!(!one.depends_on.contains(&other.id) || other_wave < wave);
                prop_assert!(!share_a_file(one, other) || other_wave != wave);
            }
        }
    }

    #[test]
    fn packing_keeps_all_the_work_and_a_valid_plan(given in plans(), topology in topologies(), max in 1..10usize) {
        let mut plan = given.clone();
        arrange(&mut plan, Path::new("/nowhere"), topology, max).unwrap();
        prop_assert!(plan.subtasks.len() <= max);
        prop_assert_eq!(validate::validate(&mut plan, Path::new("/nowhere")), Ok(()));
        let files = |plan: &Plan| plan.subtasks.iter().flat_map(|task| task.target_files.clone()).collect::<BTreeSet<_>>();
        prop_assert_eq!(files(&plan), files(&given));
        for task in &given.subtasks {
            let doers = plan.subtasks.iter().filter(|doer| !doer.is_read_only() && doer.description.contains(&task.description));
            prop_assert_eq!(doers.count(), 1);
        }
    }

    #[test]
    fn a_plan_survives_its_file(plan in plans()) {
        for name in ["plan.json", "plan.yaml"] {
            let text = if name.ends_with("json") { serde_json::to_string(&plan).unwrap() } else { serde_saphyr::to_string(&plan).unwrap() };
            prop_assert_eq!(file::parse(name, &text), Ok(plan.clone()));
        }
    }

    #[test]
    fn findings_are_read_from_among_any_text(noise in "[^F]{0,60}", path in "[a-z/_]{1,20}\\.rs", lead in "(|- |\\* |1\\. |> )") {
        let found = grow::findings(&format!("{noise}\n{lead}FILE: `{path}` - add it\n{noise}"));
        prop_assert_eq!(found, [grow::Finding { path, change: Some("add it".into()) }]);
    }
}

#[test]
fn what_was_only_to_be_reviewed_is_not_handed_to_a_writer() {
    let text = "do_not_touch: [api.rs]\nsubtasks:
      - {description: Review, purpose: review, target_files: api.rs}
      - {description: Change, target_file: [a.rs, b.rs]}";
    let mut plan = file::parse("plan.yaml", text).unwrap();
    arrange(&mut plan, Path::new("/nowhere"), Topology::Dag, 1).unwrap();
    assert_eq!(plan.subtasks[0].target_files, ["a.rs", "b.rs"]);
    assert_eq!(plan.subtasks[0].description, "Review\nLook at: api.rs.\n\nThen: Change");
}

#[test]
fn brackets_in_a_glob_may_be_part_of_a_name() {
    let globs = ["app/[id]/*.tsx", "v[12]/*", "odd{/*", "*.{a,b}"].map(str::to_owned);
    let set = paths::PathSet::new(&globs);
    assert!(["app/[id]/page.tsx", "v2/x", "odd{/x", "src/x.b"].iter().all(|path| set.holds(path)));
    assert!(!set.holds("app/[slug]/page.tsx") && !set.holds("v3/x"));
}
