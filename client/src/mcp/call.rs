//! One tool call in progress: its way to the daemon, and its way back to the host.

use std::{
    cell::RefCell,
    net::Shutdown,
    sync::{Arc, Mutex, PoisonError},
};

use rmcp::{
    RoleServer,
    model::{ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction},
    service::RequestContext,
};
use serde_json::json;
use tokio::runtime::Handle;
use tommy_proto::{Code, Error, Op, Result, ops::daemon::Notice, text};

use super::progress::Progress;
use crate::connection::Client;

/// Keeps a daemon that dies on this very call from being started for ever.
/// Limit (MCP): Restarts of the daemon during a call that is safe to repeat. The call fails.
const MOST_REPEATS: usize = 3;

pub struct ToolCall {
    pub client: Client,
    pub(super) request: RequestContext<RoleServer>,
    pub(super) progress: Progress,
    /// Doing the tool's work twice does no harm.
    pub(super) may_repeat: bool,
    /// False if neither the host nor the folder that the server was started in says which project is meant.
    pub(super) knows_folder: bool,
    pub(super) active_project: Arc<Mutex<Option<String>>>,
    pub(super) warnings: RefCell<Vec<String>>,
    pub(super) elicitation: RefCell<Elicitation>,
}

/// Since protocol 2026-07-28 a server cannot ask during a call: it ends the call with a question, and is called again.
pub(super) enum Elicitation {
    Unasked,
    Wanted(Box<ElicitRequest>),
    Answered { question: String, answer: ElicitResult },
}

#[derive(Debug, PartialEq, Eq)]
pub enum Confirmation {
    Yes,
    No,
    /// The host has no way to ask its user.
    Unavailable,
}

impl ToolCall {
    /// A restart of the daemon between two calls goes unnoticed, and so does one during a call that may be repeated.
    pub fn call<O: Op>(&self, op: &O) -> Result<O::Reply> {
        let mut repeats = 0;
        loop {
            match self.call_once(op) {
                Err(error) if error.code == Code::Cancelled && !self.may_repeat => {
                    return Err(error.next("it may have taken effect, so check that before you repeat it"));
                }
                Err(error) if error.code == Code::Cancelled && repeats < MOST_REPEATS => repeats += 1,
                result => return result,
            }
        }
    }

    fn call_once<O: Op>(&self, op: &O) -> Result<O::Reply> {
        self.check_not_cancelled()?;
        let mut connection = self.client.connect()?;
        let socket = connection.stream().try_clone()?;
        let cancelled = self.request.ct.clone();
        let hang_up = tokio::spawn(async move {
            cancelled.cancelled().await;
            socket.shutdown(Shutdown::Both)
        });
        let reply = connection.call_with(&self.client.caller, op, &mut |frame| {
            match frame.parse() {
                Ok(Notice::Warning(warning)) => self.warnings.borrow_mut().push(warning),
                Ok(Notice::Progress { message, done, total }) => self.report_progress(message, done, total),
                Err(_) => {}
            }
            Ok(())
        });
        hang_up.abort();
        self.check_not_cancelled().and(reply)
    }

    fn check_not_cancelled(&self) -> Result<()> {
        match self.request.ct.is_cancelled() {
            // The code is not `Cancelled`, because that one tells a caller to try again.
            true => Err(Error::new(Code::Refused, "the host cancelled the call")),
            false => Ok(()),
        }
    }

    /// Asks the person at the host, out of the model's reach. The tool may be run again from its start to deliver
    /// the answer, so ask before changing anything, and pass an error on.
    pub fn confirm(&self, question: &str) -> Result<Confirmation> {
        let question = &text::printable(question);
        let capability = self.request.client_capabilities().and_then(|offered| offered.elicitation);
        if !capability.is_some_and(|elicitation| elicitation.supports_form()) {
            return Ok(Confirmation::Unavailable);
        }
        let form =
            json!({ "mode": "form", "message": question, "requestedSchema": { "type": "object", "properties": {} } });
        let form: ElicitRequestParams = serde_json::from_value(form)?;
        let answer = match self.elicitation.replace(Elicitation::Unasked) {
            Elicitation::Answered { question: asked, answer } if asked == *question => answer,
            _ if self.request.protocol_version().is_some_and(|version| !version.has_initialize()) => {
                self.elicitation.replace(Elicitation::Wanted(Box::new(ElicitRequest::new(form))));
                return Err(Error::new(Code::Refused, question));
            }
            _ => match Handle::current().block_on(self.request.peer.create_elicitation(form)) {
                Ok(answer) => answer,
                Err(_) => return Ok(Confirmation::Unavailable),
            },
        };
        Ok(if answer.action == ElicitationAction::Accept { Confirmation::Yes } else { Confirmation::No })
    }

    /// Makes later calls on this connection work in another entry of `PROJECTS`.
    pub fn switch_project(&self, key: String) {
        *self.active_project.lock().unwrap_or_else(PoisonError::into_inner) = Some(key);
    }

    pub fn report_progress(&self, message: String, done: u64, total: Option<u64>) {
        Handle::current().block_on(self.progress.report(message, done, total));
    }
}
