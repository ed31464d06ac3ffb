//! What the work cost: measured usage, prices, and the comparison with always using the high tier.

mod import;
mod launched;
mod ledger;
mod measure;
mod price;
mod prices;
mod report;

use std::collections::HashMap;

pub(crate) use launched::{Launched, launched};
pub use ledger::{Attempt, Reading, Witness, begin, drop_inherited, record, set_failed};
pub(crate) use ledger::{charge_review, record_on};
pub use measure::tokens;
pub use price::Price;
pub(crate) use price::Terms;
pub use prices::{Prices, typical_tokens};
pub(crate) use report::{round, window};
use tommy_proto::{
    Result, SessionId,
    ops::spend::{InspectSpend, Spend, Totals},
};

use crate::{
    base::{
        service::{Context, Core, Routes},
        store,
    },
    state::project,
};

const DEFAULT_WINDOW: &str = "7d";
const DEFAULT_RECEIPTS: usize = 10;

pub fn routes(routes: &mut Routes) {
    routes.add(inspect).add(import::handle);
}

/// What all of a session's attempts are known to have cost.
pub async fn session_cost(core: &Core, id: &SessionId) -> Result<Option<f64>> {
    let totals = work_totals(core, id.as_str()).await?;
    Ok(if totals.attempt_count > 0 { totals.est_cost_usd } else { None })
}

/// The usage of one session or delegated call.
pub async fn work_totals(core: &Core, work_id: &str) -> Result<Totals> {
    let prices = Prices::load(&core.paths)?;
    let entries = ledger::of_work(&core.store, work_id, &prices).await?;
    let lines = measure::lines(&entries, &prices);
    Ok(report::totals(&lines.iter().collect::<Vec<_>>()))
}

async fn inspect(cx: Context, op: InspectSpend) -> Result<Spend> {
    let window = op.since.filter(|since| !since.is_empty()).unwrap_or_else(|| DEFAULT_WINDOW.into());
    let since = report::window(&window)?.map_or(0, |length| store::now() - length);
    let prices = Prices::load(&cx.core.paths)?;
    let entries = ledger::since(&cx.core.store, since, &prices).await?;
    let mut project_names = HashMap::new();
    for id in entries.iter().map(|(attempt, _)| attempt.project_id.as_str()) {
        if !project_names.contains_key(id) {
            let root = project::first_root(&cx.core.store, id).await?;
            project_names.insert(id, root.map_or_else(|| id.to_owned(), |root| root.display().to_string()));
        }
    }
    let lines = measure::lines(&entries, &prices);
    let spend = report::build(&lines, &project_names, op.receipts.unwrap_or(DEFAULT_RECEIPTS));
    Ok(Spend { window, prices_as_of: prices.as_of.clone(), ..spend })
}
