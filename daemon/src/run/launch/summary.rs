//! What a finished session changed and cost.

use tommy_proto::{
    Result,
    ops::session::{Summarise, Summary},
};

use crate::{
    base::service::Context,
    knowledge::{corpus, journal},
    state::{session, spend},
};

pub(super) async fn handle_summarise(cx: Context, op: Summarise) -> Result<Summary> {
    let id = session::find(&cx.core, &op.id).await?.id;
    let mut files = corpus::changed_files(&cx.core, &cx.caller.process.env, &id).await?;
    if files.is_none() {
        // The journal knows only of editing tools, so an empty list does not show that nothing changed.
        let edited = journal::edited_files(cx.core.store.reader(), id.as_str()).await?;
        files = if edited.is_empty() { None } else { Some(edited) };
    }
    Ok(Summary { files, spend: spend::work_totals(&cx.core, id.as_str()).await? })
}
