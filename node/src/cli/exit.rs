//! The ways in which a command ends badly, and the exit code of each.

use std::process::ExitCode;

use taskgrove_client::ClientError;
use taskgrove_protocol::api::Refusal;

use super::notice;

pub enum Exit {
    /// The job failed, or the cluster could not be reached.
    Failed(anyhow::Error),
    /// Bad usage or input.
    Usage(anyhow::Error),
    /// An integral missed its tolerance or diverges, for this reason.
    Inexact(String),
    /// The program of `exec` has ended with this code, and has said why itself.
    Program(u8),
    Interrupted,
}

impl<E: Into<anyhow::Error>> From<E> for Exit {
    fn from(error: E) -> Self {
        let error = error.into();
        match error.downcast_ref() {
            Some(
                ClientError::Refused(
                    Refusal::NoSuchJob(_)
                    | Refusal::StillRunning(_)
                    | Refusal::NoSuchNode(_)
                    | Refusal::AmbiguousNode(_)
                    | Refusal::NoSuchPeer(_)
                    | Refusal::AmbiguousPeer(_)
                    | Refusal::NoSuchToken(_)
                    | Refusal::NoSuchCollection(..)
                    | Refusal::NoSuchInvitation(_)
                    | Refusal::NotYourName { .. }
                    | Refusal::NameTaken(_)
                    | Refusal::Invalid(_)
                    | Refusal::Oversized(_),
                )
                | ClientError::Alone(_)
                | ClientError::HoldsKey(_),
            ) => Self::Usage(error),
            _ => Self::Failed(error),
        }
    }
}

impl Exit {
    const FAILED: u8 = 1;
    pub const USAGE: u8 = 2;
    const INEXACT: u8 = 3;
    pub const INTERRUPTED: u8 = 130;

    pub fn usage(message: impl Into<String>) -> Self {
        Self::Usage(anyhow::Error::msg(message.into()))
    }

    pub fn report(self) -> ExitCode {
        let (code, error) = match self {
            Self::Failed(error) => (Self::FAILED, error),
            Self::Usage(error) => (Self::USAGE, error),
            Self::Inexact(reason) => {
                notice(reason);
                return ExitCode::from(Self::INEXACT);
            }
            Self::Program(code) => return ExitCode::from(code),
            Self::Interrupted => return ExitCode::from(Self::INTERRUPTED),
        };
        notice(format_args!("error: {error:#}"));
        ExitCode::from(code)
    }
}

/// Marks an error as the fault of the user's input, unless it is the cluster's.
pub trait OrUsage<T> {
    fn or_usage(self) -> Result<T, Exit>;
}

impl<T, E: Into<anyhow::Error>> OrUsage<T> for Result<T, E> {
    fn or_usage(self) -> Result<T, Exit> {
        self.map_err(Into::into).map_err(|error| {
            if error.is::<ClientError>() { error.into() } else { Exit::Usage(error) }
        })
    }
}
