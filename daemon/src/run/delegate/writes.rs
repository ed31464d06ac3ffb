//! Carries out a delegated write or holds it for the user, and keeps the audit trail.

use serde::{Deserialize, Serialize};
use sqlx::types::Json;
use tommy_proto::{
    Code, Error, Result,
    ops::delegate::{
        Answered, DecideWrite, Decided, FileDiff, Grant, Held, HeldWrites, InspectWriteAudit, Write, WriteAudit,
    },
};

use super::{diff, edit, refusal::Refusal, target::Target};
use crate::{
    base::{
        redact::Redactor,
        service::{Context, Core},
        store::{self, impl_from_row},
    },
    state::{config::Scope, session},
};

/// The answer is kept and not the new text, which may hold secrets that the file had already.
#[derive(Serialize, Deserialize)]
struct Pending {
    target: Target,
    answer: String,
    diff: String,
}

struct Row {
    token: String,
    task_id: String,
    path: String,
    provider: String,
    tier: String,
    mode: String,
    grant_reason: Option<String>,
    held: Option<Json<Pending>>,
    at: i64,
}

impl_from_row!(Row { token, task_id, path, provider, tier, mode, grant_reason, held, at });

/// Writes the answer if there is a grant, and otherwise holds it. Notes in `answered` which it did.
pub(super) async fn submit(scope: &Scope, target: Target, grant: Option<Grant>, answered: &mut Answered) -> Result<()> {
    let answer = answered.result.as_str();
    let redactor = scope.redactor();
    let previewing = {
        let target = target.clone();
        let answer = answer.to_owned();
        let redactor = redactor.clone();
        move || preview(&target, &answer, &redactor)
    };
    let change = tokio::task::spawn_blocking(previewing).await??;
    if grant.is_none() && redactor.redact(answer) != answer {
        let problem = "the answer seems to hold a secret, so it cannot be kept for approval";
        return Err(Refusal::InvalidOutput.because(problem));
    }
    let pending = Pending { target: target.clone(), answer: answer.to_owned(), diff: change.diff.clone() };
    let token = format!("{:012x}", fastrand::u64(..) >> 16);
    let mut tx = scope.core.store.begin().await?;
    sqlx::query("INSERT INTO delegated_writes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")
        .bind(&token)
        .bind(&scope.project.id)
        .bind(&answered.task_id)
        .bind(&change.path)
        .bind(&answered.provider)
        .bind(answered.tier.as_str())
        .bind(store::variant_name(&target.mode))
        .bind(grant.map(|grant| store::variant_name(&grant)))
        .bind(grant.is_none().then_some(Json(pending)))
        .bind(store::now())
        .execute(&mut *tx)
        .await?;
    if grant.is_some() {
        write_file(target, answer.to_owned()).await?;
    }
    tx.commit().await?;
    if grant.is_some() {
        answered.all_diffs.push(change);
    } else {
        // The answer may quote the file, which the caller is not allowed to read.
        answered.result = "The write is held until the user approves it.".into();
        let next = format!("call apply_preview, or have the user run `tommy inspect writes approve {token}`");
        answered.held = Some(Held { preview_token: token, next });
    }
    Ok(())
}

pub(super) async fn handle_held(cx: Context, op: HeldWrites) -> Result<Vec<Write>> {
    held(&cx.core, op.token.as_deref()).await?.into_iter().map(Row::shown).collect()
}

/// Anyone may reject a write. Only a person may approve one.
pub(super) async fn handle_decide(cx: Context, op: DecideWrite) -> Result<Decided> {
    let row = held(&cx.core, Some(&op.token)).await?.remove(0);
    if op.approve && !(cx.caller.is_mcp() && op.confirmed) {
        session::refuse_inside_session(&cx, "approve a write outside the workspace").await.map_err(|error| {
            let next = format!("the user can run `tommy inspect writes approve {}` in a terminal", op.token);
            Refusal::ApprovalRequired.because(error.message).next(next)
        })?;
    }
    let mut tx = cx.core.store.begin().await?;
    let query = match op.approve {
        true => sqlx::query(
            "UPDATE delegated_writes SET grant_reason = ?, held = NULL, at = ? WHERE token = ? AND held IS NOT NULL",
        )
        .bind(store::variant_name(&Grant::UserApproval))
        .bind(store::now()),
        false => sqlx::query("DELETE FROM delegated_writes WHERE token = ? AND held IS NOT NULL"),
    };
    if query.bind(&op.token).execute(&mut *tx).await?.rows_affected() == 0 {
        return Err(not_held(&op.token));
    }
    if op.approve
        && let Some(Json(Pending { target, answer, .. })) = row.held
    {
        write_file(target, answer).await?;
    }
    tx.commit().await?;
    Ok(Decided { preview_token: op.token, path: row.path, applied: op.approve })
}

pub(super) async fn handle_audit(cx: Context, op: InspectWriteAudit) -> Result<WriteAudit> {
    let sql = "SELECT * FROM delegated_writes WHERE held IS NULL AND (? OR grant_reason != 'workspace')
               ORDER BY at DESC, rowid DESC LIMIT ?";
    let query = sqlx::query_as(sql).bind(op.all).bind(op.limit.unwrap_or(50).clamp(1, 500));
    let rows: Vec<Row> = query.fetch_all(cx.core.store.reader()).await?;
    Ok(WriteAudit { entries: rows.into_iter().map(Row::shown).collect::<Result<_>>()? })
}

/// Call it inside the transaction that records it: then the trail has a row only if the write happened, and two
/// writes to one file cannot both find it unchanged.
async fn write_file(target: Target, answer: String) -> Result<()> {
    tokio::task::spawn_blocking(move || target.write(&edit::apply(target.mode, &target.reopen()?, &answer)?)).await?
}

async fn held(core: &Core, token: Option<&str>) -> Result<Vec<Row>> {
    let sql = "SELECT * FROM delegated_writes WHERE held IS NOT NULL AND token = ifnull(?, token) ORDER BY at";
    let rows = sqlx::query_as(sql).bind(token).fetch_all(core.store.reader()).await?;
    match token {
        Some(token) if rows.is_empty() => Err(not_held(token)),
        _ => Ok(rows),
    }
}

fn not_held(token: &str) -> Error {
    Error::new(Code::NotFound, format!("no write is held under {token:?}"))
        .next("`tommy inspect writes` lists the held writes")
        .detail("error", "invalid_preview_token")
}

fn preview(target: &Target, answer: &str, redactor: &Redactor) -> Result<FileDiff> {
    let before = target.reopen()?;
    let after = edit::apply(target.mode, &before, answer)?;
    let path = target.path.display().to_string();
    Ok(FileDiff { diff: diff::unified(&path, &redactor.redact(&before), &redactor.redact(&after)), path })
}

impl Row {
    fn shown(self) -> Result<Write> {
        Ok(Write {
            token: self.token,
            task_id: self.task_id,
            path: self.path,
            provider: self.provider,
            tier: store::from_variant_name(&self.tier)?,
            mode: store::from_variant_name(&self.mode)?,
            ts: store::timestamp(self.at),
            grant_reason: self.grant_reason.as_deref().map(store::from_variant_name).transpose()?,
            diff: self.held.map(|held| held.0.diff),
        })
    }
}
