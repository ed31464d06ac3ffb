//! Plans a task from its text and the repository, with no model.

mod draft;
mod finder;
mod fullstack;
#[cfg(any(test, feature = "fuzzing"))]
pub(super) mod invariants;
mod layout;
mod sentences;
mod steps;
mod symbols;
mod words;

use std::collections::BTreeSet;

pub(super) use draft::{Drafted, split_among_agents};
use tommy_proto::Result;

use self::{finder::Finder, steps::Form};
use super::rank::Ranking;
use crate::state::config::Scope;

/// Each symbol costs a reading of the files that may have it.
/// Limit (plans): Symbols that the planner looks up. The rest do not guide the plan.
const MAX_SYMBOLS: usize = 16;

/// `do_not_touch` adds to what the goal's own words protect.
pub(super) async fn plan(scope: &Scope, goal: String, do_not_touch: Vec<String>) -> Result<Drafted> {
    let ranking = Ranking::of(scope, &goal).await?;
    let here = scope.dir.strip_prefix(&ranking.listing.root).map(|here| here.to_string_lossy().into_owned());
    let here = here.unwrap_or_default();
    let work = move || {
        let listing = &ranking.listing;
        let parsed = steps::parse(&goal);
        let steps = if parsed.form == Form::Request { &parsed.steps[..] } else { &[] };
        let names: BTreeSet<&String> = steps.iter().flat_map(|step| &step.symbols).map(|it| &it.name).collect();
        let find = |name: &String| (name.clone(), symbols::find(name, &ranking.files_that_may_have(name), listing));
        let symbols = names.into_iter().take(MAX_SYMBOLS).map(find).collect();
        let mut drafted =
            draft::draft(&goal, parsed, do_not_touch, &Finder { listing, symbols: &symbols, here: &here });
        super::set_likely_files(&mut drafted.plan, ranking.likely);
        drafted
    };
    Ok(tokio::task::spawn_blocking(work).await?)
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const PIECES: &str = "do not touch|without changing|leave|alone|like|as a reference|then|and|add|rename|to|fix|\
        tests|for|review|src/a.py|src/b.py|a.py|src/|*.py|../x.py|README|`get_user`|'|\"é|(|),|.|,|1.|\n- |it|except|\
        from|use|full-stack|\n```\n|It fails|all files|\n    ";

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), cases: 1500, failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_gives_a_valid_plan(pieces in prop::collection::vec(prop::sample::select(Vec::from_iter(PIECES.split('|'))), 1..14)) {
            invariants::task(pieces.join(" ").as_bytes());
        }
    }
}
