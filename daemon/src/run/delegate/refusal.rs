//! The ways in which a delegation is refused or fails, under the names that callers of Threnody's tools test for.

use tommy_proto::{Code, Error};

#[derive(Debug, Clone, Copy)]
pub(super) enum Refusal {
    HostNativeRequired,
    RecursionDepthError,
    DelegationDisabled,
    HostDelegationBlocked,
    ProviderNotAllowed,
    RoutingUnavailable,
    ProviderFailed,
    Timeout,
    InvalidTargetPath,
    PathTraversalRejected,
    ExistingFileWriteMode,
    TargetTooLarge,
    TargetChanged,
    InvalidOutput,
    ApprovalRequired,
}

impl Refusal {
    pub(super) fn because(self, message: impl Into<String>) -> Error {
        let code = match self {
            Self::RoutingUnavailable | Self::ProviderFailed | Self::Timeout | Self::InvalidOutput => Code::Unavailable,
            Self::InvalidTargetPath => Code::Usage,
            Self::ExistingFileWriteMode | Self::TargetChanged => Code::Conflict,
            Self::TargetTooLarge => Code::TooLarge,
            _ => Code::Refused,
        };
        Error::new(code, message).detail("error", format!("{self:?}"))
    }
}
