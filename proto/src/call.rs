//! What every call carries, and the trait that ties a request to its reply.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{OsText, Process, SessionId};

/// A request. Its one definition gives the handler's signature, the MCP schema and the `--json` output.
pub trait Op: Serialize + DeserializeOwned + Send + 'static {
    const NAME: &'static str;
    type Reply: Serialize + DeserializeOwned + Send + 'static;
}

/// Declares an operation: `op!(Remember, "memory.remember" => Remembered);`.
#[macro_export]
macro_rules! op {
    ($request:ty, $name:literal => $reply:ty) => {
        impl $crate::Op for $request {
            const NAME: &'static str = $name;
            type Reply = $reply;
        }
    };
}

/// A reply with nothing to say. It is an object, so that it can gain fields.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Empty {}

/// The body of a call frame.
#[derive(Debug, Serialize, Deserialize)]
pub struct Call {
    pub op: String,
    #[serde(default)]
    pub caller: Caller,
    pub args: Box<RawValue>,
}

/// Who calls, from where, and with which of Tommy's global flags.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Caller {
    /// Absolute, or empty if the caller's folder is gone.
    pub cwd: OsText,
    pub process: Process,
    pub via: Via,
    /// `--conf`, made absolute.
    pub conf: Option<OsText>,
    /// `--project`, or the project that an MCP connection switched to.
    pub project: Option<String>,
    /// `--ask-permissions`.
    pub ask_permissions: bool,
    /// `--no-memnos-check`.
    pub no_memnos_check: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Via {
    /// A model is calling, so no argument may widen a grant.
    Mcp {
        /// Differs for each `tommy-mcp` process.
        connection: String,
        /// The host's `clientInfo.name`.
        host: String,
    },
    Hook,
    #[default]
    #[serde(other)]
    Cli,
}

impl Caller {
    /// The session that the caller says it is inside.
    pub fn session(&self) -> Option<SessionId> {
        self.process.env.get("TOMMY_SESSION")?.parse().ok()
    }

    pub fn is_mcp(&self) -> bool {
        matches!(self.via, Via::Mcp { .. })
    }
}
