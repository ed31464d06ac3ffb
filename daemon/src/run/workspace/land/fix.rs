//! `land --fix`: hands a refusal to the agent whose work it is about.

use tommy_proto::{
    Code, Error, Result, SessionId,
    ops::{
        message::Arrival,
        session::{ExtendedLaunch, Launch, Mode, Session},
    },
    text::one_line,
};

use crate::{base::service::Context, run::launch, state::session};

const OPENING: &str = "The user tried to land your work, and Tommy refused.";
const CLOSING: &str = "Stay in your own worktree, and do not land the work yourself.";
/// What the message asks for, which a headless run would otherwise have to ask leave to do.
const MERGING: [&str; 3] = ["git add *", "git commit *", "git merge *"];
const FILES_BYTES: usize = 2000;

/// Wakes a live agent, or resumes an ended one in the background. Gives the session that now has the problem.
pub(super) async fn hand_over(cx: &Context, session: &Session, instructions: String) -> Result<SessionId> {
    let text = format!("{OPENING} {CLOSING}\n\n{instructions}");
    if session::get_unfinished(&cx.core, &session.id).await?.is_none() {
        let released =
            Launch { mode: Mode::Headless, task: Some(text), resume: Some(session.id.clone()), ..Launch::default() };
        let mut resume = ExtendedLaunch { released, ..ExtendedLaunch::default() };
        resume.added.allow = MERGING.map(str::to_owned).into();
        return Ok(Box::pin(launch::start_extended(cx, resume, launch::Extras::default())).await?.session.id);
    }
    match session::wake_with(&cx.core, &session.id, &text).await?.delivery {
        Arrival::NotDelivered => Err(Error::new(Code::Unavailable, "the harness has no way to take a message")),
        _ => Ok(session.id.clone()),
    }
}

pub(super) fn for_conflict(base: &str, tip: &str, files: &[String]) -> String {
    format!(
        "It conflicts with the newest {base} in: {}\nCommit your changes, run `git merge {tip}`, and resolve the \
         conflicts so that both sides' work is kept.",
        one_line(&files.join(", "), FILES_BYTES)
    )
}

pub(super) fn for_other_branch(base: &str) -> String {
    format!(
        "Your work cannot land, because your worktree is on a branch or commit that does not follow from {base}. Bring \
         your own changes, and no others, onto a branch that starts from the newest {base}."
    )
}

pub(super) fn for_markers(files: &[String]) -> String {
    format!("Resolve the conflict markers that are left in: {}", one_line(&files.join(", "), FILES_BYTES))
}

pub(super) fn for_check(base: &str, tip: &str, evidence: &str) -> String {
    format!(
        "The project's check failed on your work merged with the newest {base}. If your worktree lacks that, commit \
         your changes and run `git merge {tip}`. Then mend the cause without weakening the tests.\n\n{evidence}"
    )
}

pub(super) fn for_hook(output: &str) -> String {
    format!("`git commit` failed on it. If a hook objects to your changes, mend them. It said:\n\n{output}")
}

pub(super) fn for_rules(violations: &str) -> String {
    format!("It breaks these rules of the project:\n{violations}")
}
