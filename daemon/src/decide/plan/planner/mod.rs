//! Plans a task from its text and the repository, with no model.

mod draft;
mod file_kind;
mod finder;
mod fullstack;
mod index;
#[cfg(any(test, feature = "fuzzing"))]
pub(super) mod invariants;
mod layout;
mod steps;
mod words;

use std::collections::BTreeSet;

pub(super) use draft::{Drafted, split_among_agents};
use tommy_proto::Result;

use self::{finder::Finder, index::Index};
use crate::state::config::Scope;

/// Each symbol costs a pass over every file's text.
/// Limit (plans): Symbols that the planner looks up. The rest do not guide the plan.
const MAX_SYMBOLS: usize = 16;

/// `do_not_touch` adds to what the goal's own words protect.
pub(super) async fn plan(scope: &Scope, goal: String, do_not_touch: Vec<String>) -> Result<Drafted> {
    let index = Index::of(&scope.caller.process.env, &scope.project).await?;
    let here = scope.dir.strip_prefix(&index.root).map(|here| here.to_string_lossy().into_owned()).unwrap_or_default();
    let work = move || {
        let parsed = steps::parse(&goal);
        let names: BTreeSet<&String> =
            parsed.steps.iter().flat_map(|step| &step.symbols).map(|symbol| &symbol.name).collect();
        let symbols = index.search(&names.into_iter().take(MAX_SYMBOLS).cloned().collect::<Vec<_>>());
        draft::draft(&goal, parsed, do_not_touch, &Finder { index: &index, symbols: &symbols, here: &here })
    };
    Ok(tokio::task::spawn_blocking(work).await?)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const PIECES: &str = "do not touch|without changing|leave|alone|like|as a reference|then|and|add|rename|to|fix|\
        tests|for|review|src/a.py|src/b.py|a.py|src/|*.py|../x.py|README|`get_user`|'|\"é|(|),|.|,|1.|\n- |it|except|\
        from|use|full-stack";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 1500, failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_gives_a_valid_plan(pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split('|'))), 1..14)) {
            invariants::task(pieces.join(" ").as_bytes());
        }
    }
}
