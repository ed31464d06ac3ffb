//! Claude Code and Codex sessions that Tommy did not start. They are only looked at, and only while someone asks.

mod codex_server;
mod follow;
mod list;
mod live;
mod row;

use tommy_proto::{
    Code, Error, Result,
    ops::{
        board::{Adopt, ListUnmanaged, Row},
        session::{Mode, Session},
    },
};

use crate::{
    base::{
        redact::Redactor,
        service::{Context, Routes},
        store,
    },
    knowledge::journal,
    state::session,
};

const HOUR: i64 = 3_600_000;
const WEEK: i64 = 7 * 24 * HOUR;

#[derive(Default)]
pub(crate) struct InMemory {
    readings: list::Readings,
}

pub(crate) fn routes(routes: &mut Routes) {
    routes.add(handle_list).add(follow::follow).add(adopt);
}

async fn handle_list(cx: Context, op: ListUnmanaged) -> Result<Vec<Row>> {
    let found = recent(&cx, if op.all { WEEK } else { HOUR }).await?;
    Ok(found.into_iter().map(|found| found.row).collect())
}

async fn recent(cx: &Context, how_far_back: i64) -> Result<Vec<list::Found>> {
    list::list(&cx.core, &cx.caller.process.env, store::now() - how_far_back).await
}

async fn adopt(cx: Context, op: Adopt) -> Result<Session> {
    let env = &cx.caller.process.env;
    let all = list::list(&cx.core, env, store::now() - WEEK).await?;
    let chosen = session::choose(&op.id, &all.iter().map(list::Found::candidate).collect::<Vec<_>>())?;
    let is_meant = |it: &Session| it.native_id.as_ref() == Some(&op.id) || chosen.as_deref() == Some(it.id.as_str());
    let Some(list::Found { row, conversation }) = all.into_iter().find(|found| is_meant(&found.row.session)) else {
        // It may have been adopted already, and if not, this gives the usual error.
        return session::find(&cx.core, &op.id).await;
    };
    let Row { session, details, .. } = row;
    let Session { id, harness, workspace, .. } = &session;
    if !session.state.is_final() {
        let next = match harness.as_str() {
            "codex" => "quit it in its own terminal first; Codex's background server lets go of it a minute later",
            _ => "quit it in its own terminal first",
        };
        return Err(
            Error::new(Code::Conflict, format!("session {id} is still open in {harness}, outside Tommy")).next(next)
        );
    }
    if !workspace.is_dir() {
        return Err(Error::new(
            Code::NotFound,
            format!("the folder of session {id}, {}, is gone", workspace.display()),
        ));
    }
    // It is resumed as `tommy HARNESS` would start it, which is the nearest to how it ran.
    let supervision = serde_json::json!({ "is_lean": session.mode == Mode::Interactive });
    if session::get(&cx.core, id).await?.is_none() {
        session::insert(&cx.core, &session, &supervision).await?;
    }
    session::update_details(&cx.core, id, |stored| *stored = details).await?;
    if let Some(conversation) = conversation
        && op.harness.is_some_and(|other| !other.eq_ignore_ascii_case(harness))
    {
        journal::import_as(&cx.core, &session, &conversation, Redactor::for_env(env)).await?;
    }
    Ok(session)
}
