//! Passes messages and answers on to a session's keeper, which chooses how they reach the agent.

use serde::{Deserialize, Serialize};
use tommy_proto::{
    Code, Error, Result, SessionId, op,
    ops::{
        message::{AnswerQuestion, Receipt, SendMessage},
        session::{Session, Steer, Steered, Steering},
    },
};

use super::{Link, find, refuse_inside_session};
use crate::base::service::{Context, Core};

/// Limit (sessions): Bytes of a message or an answer that `tommy send` or the board gives. It is refused.
const LONGEST_MESSAGE: usize = 64 << 10;

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct SendToKeeper {
    pub text: String,
    /// Only a person's message may arrive as the user's own, since a model takes that for consent.
    pub by_person: bool,
}
op!(SendToKeeper, "keeper.send" => Receipt);

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct AnswerAtKeeper {
    pub question: String,
    pub answer: String,
    pub by_person: bool,
}
op!(AnswerAtKeeper, "keeper.answer" => Receipt);

/// Tells the agent something on Tommy's own behalf, and starts a turn for it if the agent is idle.
pub(crate) async fn wake_with(core: &Core, id: &SessionId, text: &str) -> Result<Receipt> {
    send(core, id, SendToKeeper { text: text.to_owned(), by_person: false }).await
}

async fn send(core: &Core, id: &SessionId, message: SendToKeeper) -> Result<Receipt> {
    let link = Link::new(core, id);
    match link.call(&message).await {
        // A keeper of an earlier release wakes nobody, but it can still queue a message.
        Err(error) if error.code == Code::Protocol => {
            let steered = link.steer(Steering::Inform { message: message.text }, message.by_person).await?;
            Ok(Receipt::new(steered.delivery, steered.note.as_deref()))
        }
        receipt => receipt,
    }
}

pub(super) async fn handle_send(cx: Context, op: SendMessage) -> Result<Receipt> {
    let session = find_live(&cx.core, &op.id).await?;
    check_text(&op.text)?;
    send(&cx.core, &session.id, SendToKeeper { text: op.text, by_person: is_person(&cx).await }).await
}

pub(super) async fn handle_answer(cx: Context, op: AnswerQuestion) -> Result<Receipt> {
    let session = find_live(&cx.core, &op.id).await?;
    check_text(&op.answer)?;
    let answer = AnswerAtKeeper { question: op.question, answer: op.answer, by_person: is_person(&cx).await };
    Link::new(&cx.core, &session.id).call(&answer).await
}

pub(super) async fn handle_steer(cx: Context, op: Steer) -> Result<Steered> {
    let session = find_live(&cx.core, &op.id).await?;
    if let Steering::Pivot { message } | Steering::Answer { message } | Steering::Inform { message } = &op.steering {
        refuse_empty(message)?;
    }
    Link::new(&cx.core, &session.id).steer(op.steering, is_person(&cx).await).await
}

async fn find_live(core: &Core, id: &str) -> Result<Session> {
    let session = find(core, id).await?;
    if session.state.is_final() {
        let message = format!("session {} is already {}", session.id, session.state.as_str());
        return Err(Error::new(Code::Conflict, message).next(format!("`tommy resume {}` continues it", session.id)));
    }
    Ok(session)
}

async fn is_person(cx: &Context) -> bool {
    refuse_inside_session(cx, "answer").await.is_ok()
}

fn check_text(text: &str) -> Result<()> {
    if text.len() > LONGEST_MESSAGE {
        let problem = format!("the message is over the limit of {} KiB", LONGEST_MESSAGE >> 10);
        return Err(Error::new(Code::TooLarge, problem).next("put the text in a file, and send the file's name"));
    }
    refuse_empty(text)
}

fn refuse_empty(text: &str) -> Result<()> {
    if text.trim().is_empty() { Err(Error::new(Code::Usage, "this action needs a message")) } else { Ok(()) }
}
