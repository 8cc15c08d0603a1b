//! A failed request: whether it may have taken effect, whether to try again, and what to tell the user.

use std::fmt::{self, Display};

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;

use crate::error::{Error, ErrorKind, Mark};
use crate::text::mask_urls;

/// The hint for a set-up that Terraform can use and we cannot.
pub const VIA_TERRAFORM: &str = "if Terraform works here, add --via-terraform (in the root module's directory, without --state)";

/// S3's code for a request that was signed at the wrong time.
const WRONG_CLOCK: &str = "RequestTimeTooSkewed";

const ARCHIVED: &str = "InvalidObjectState";

/// Why one request to AWS failed.
pub enum RequestFault {
    /// The server answered.
    Reply {
        status: u16,
        code: String,
        message: String,
        region: Option<String>,
    },
    /// It never left this machine.
    Unsent(String),
    /// It may have arrived, and may still be on its way.
    Lost(String),
    /// It made no progress for this long, and may still arrive.
    Stalled(std::time::Duration),
    /// The cause is on our side, as with a signal or missing credentials.
    Ours(Error),
}

/// An error and all of its causes, on one line.
pub fn causes(error: &dyn std::error::Error) -> String {
    let mut said: Vec<String> = std::iter::successors(Some(error), |it| it.source())
        .map(ToString::to_string)
        .collect();
    said.dedup();
    mask_urls(&said.join(": ")).replace('\n', " ")
}

impl<E: ProvideErrorMetadata + std::error::Error + 'static> From<SdkError<E, HttpResponse>>
    for RequestFault
{
    fn from(error: SdkError<E, HttpResponse>) -> Self {
        let said = causes(&error);
        if let Some(reply) = error.raw_response()
            && !reply.status().is_success()
        {
            let message = error.message().unwrap_or_default();
            // DynamoDB and STS tell a wrong clock from a wrong signature only in the message.
            let is_wrong_clock = ["Signature expired", "Signature not yet current"]
                .iter()
                .any(|start| message.starts_with(start));
            let code = if is_wrong_clock {
                WRONG_CLOCK
            } else {
                error.code().unwrap_or_default()
            };
            return Self::Reply {
                status: reply.status().as_u16(),
                code: code.to_owned(),
                message: message.to_owned(),
                region: reply
                    .headers()
                    .get("x-amz-bucket-region")
                    .map(str::to_owned),
            };
        }
        match error {
            SdkError::ConstructionFailure(_) => Self::Unsent(said),
            // The connector's own error type is private, and this is how it names a failure to connect.
            SdkError::DispatchFailure(_) if said.contains("(Connect)") => Self::Unsent(said),
            _ => Self::Lost(said),
        }
    }
}

impl RequestFault {
    pub fn status(&self) -> u16 {
        if let Self::Reply { status, .. } = self {
            *status
        } else {
            0
        }
    }

    pub fn code(&self) -> &str {
        if let Self::Reply { code, .. } = self {
            code
        } else {
            ""
        }
    }

    /// Whether the key does not exist. A 403 never counts, though S3 gives it for a missing key
    /// where the bucket may not be listed.
    pub fn is_missing_object(&self) -> bool {
        self.status() == 404 && self.code() != "NoSuchBucket"
    }

    pub fn is_failed_condition(&self) -> bool {
        self.status() == 412 || self.code() == "ConditionalCheckFailedException"
    }

    pub fn is_unsupported(&self) -> bool {
        self.status() == 501 || self.code() == "NotImplemented"
    }

    pub fn is_unanswered(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::Stalled(_))
    }

    pub fn may_have_applied(&self) -> bool {
        self.is_unanswered() || self.status() >= 500 && !self.is_unsupported()
    }

    fn is_bad_certificate(&self) -> bool {
        matches!(self, Self::Unsent(why) if why.contains("invalid peer certificate"))
    }

    /// Whether the server asks us to slow down. The reply to a HEAD has no code to say so.
    pub fn is_throttled(&self) -> bool {
        const CODES: [&str; 4] = [
            "SlowDown",
            "Throttl",
            "ThroughputExceeded",
            "RequestLimitExceeded",
        ];
        matches!((self.status(), self.code()), (429, _) | (503, ""))
            || CODES.iter().any(|code| self.code().contains(code))
    }

    /// Whether another try may succeed. After a wrong clock, the SDK signs by the time in the reply.
    pub fn is_passing(&self) -> bool {
        const CODES: [&str; 4] = [
            "RequestTimeout",
            "Conflict",
            "IDPCommunicationError",
            WRONG_CLOCK,
        ];
        self.may_have_applied()
            || matches!(self, Self::Unsent(_)) && !self.is_bad_certificate()
            || matches!(self.status(), 408 | 409)
            || self.is_throttled()
            || CODES.iter().any(|code| self.code().contains(code))
    }

    /// The error for the user. `permission` is the IAM action, and `object` what it was asked of.
    pub fn explain(self, permission: &str, object: &str) -> Error {
        if let Self::Ours(error) = self {
            return error;
        }
        let diagnosis = diagnose_code(self.code()).unwrap_or_else(|| self.diagnose(permission));
        let why = format!("{} ({permission} on {object}: {self})", diagnosis.cause);
        let error = diagnosis.kind.because(why).hint(diagnosis.hint);
        if matches!(self, Self::Unsent(_)) || self.code() == WRONG_CLOCK {
            return error.hint(VIA_TERRAFORM);
        }
        if self.code() == ARCHIVED {
            return error.marked(Mark::Archived);
        }
        error
    }

    /// The diagnosis of a fault whose code does not settle it.
    fn diagnose(&self, permission: &str) -> Diagnosis {
        let (status, code, region) = match self {
            Self::Reply {
                status,
                code,
                region,
                ..
            } => (*status, code.as_str(), region),
            Self::Stalled(_) => {
                let hint = "try again, or raise --request-timeout";
                return Diagnosis::new(ErrorKind::Backend, "a request timed out", hint);
            }
            Self::Unsent(why) if self.is_bad_certificate() => return diagnose_certificate(why),
            Self::Unsent(_) | Self::Lost(_) | Self::Ours(_) => {
                let hint = "check the network, the region and the endpoint";
                return Diagnosis::new(ErrorKind::Backend, "the store could not be reached", hint);
            }
        };
        if matches!(status, 301 | 307)
            || matches!(
                code,
                "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException"
            )
        {
            let hint = format!("give --region {}", region.as_deref().unwrap_or("REGION"));
            return Diagnosis::new(
                ErrorKind::Configuration,
                "the bucket is in another region",
                hint,
            );
        }
        if status == 400
            && self
                .to_string()
                .contains("stored using a form of Server Side Encryption")
        {
            return Diagnosis::new(
                ErrorKind::Backend,
                "the object is encrypted with a key of its owner's (SSE-C)",
                "give that key in AWS_SSE_CUSTOMER_KEY, or in the backend's sse_customer_key",
            );
        }
        if matches!(status, 401 | 403) || code == "AccessDeniedException" {
            let hint = format!(
                "these credentials need {permission}{}",
                also_needed(permission)
            );
            return Diagnosis::new(ErrorKind::AccessDenied, "access was denied", hint);
        }
        Diagnosis::new(ErrorKind::Backend, "a request failed", "try again")
    }
}

/// What a fault means to the user, and what to do about it.
struct Diagnosis {
    kind: ErrorKind,
    cause: &'static str,
    hint: String,
}

impl Diagnosis {
    fn new(kind: ErrorKind, cause: &'static str, hint: impl Into<String>) -> Self {
        Self {
            kind,
            cause,
            hint: hint.into(),
        }
    }
}

fn diagnose_certificate(why: &str) -> Diagnosis {
    // `openssl req -x509` makes such a certificate. Go accepts it, and rustls never does.
    if why.contains("CaUsedAsEndEntity") {
        return Diagnosis::new(
            ErrorKind::Backend,
            "the server's certificate is self-signed and marked as a CA, which tfsurgeon cannot trust",
            "give the server a certificate with basicConstraints=CA:FALSE",
        );
    }
    Diagnosis::new(
        ErrorKind::Backend,
        "the server's certificate is not trusted",
        "name its CA in AWS_CA_BUNDLE; tfsurgeon checks certificates even where the backend sets `insecure`",
    )
}

/// The diagnosis of an error code that means the same under any status.
fn diagnose_code(code: &str) -> Option<Diagnosis> {
    let renew = "renew them, for example with `aws sso login`, or choose others with AWS_PROFILE";
    Some(match code {
        "NoSuchBucket" => Diagnosis::new(
            ErrorKind::NotFound,
            "the bucket does not exist",
            "check its name and the account",
        ),
        ARCHIVED => Diagnosis::new(
            ErrorKind::Backend,
            "the object is archived",
            "bring it back with `aws s3api restore-object`, or name what leaves it out",
        ),
        "KMS.NotFoundException" => Diagnosis::new(
            ErrorKind::Configuration,
            "S3 cannot find the KMS key",
            "a key serves one region; for a new state elsewhere, give --to-dir a root whose backend names a key there",
        ),
        "ResourceNotFoundException" => Diagnosis::new(
            ErrorKind::NotFound,
            "the DynamoDB table does not exist",
            "check its name, the region and the account",
        ),
        "ValidationException" => Diagnosis::new(
            ErrorKind::Configuration,
            "DynamoDB refused the request",
            "the table's only key must be the string LockID",
        ),
        "ExpiredToken" | "ExpiredTokenException" | "TokenRefreshRequired" => Diagnosis::new(
            ErrorKind::Credentials,
            "the AWS credentials have expired",
            renew,
        ),
        WRONG_CLOCK => Diagnosis::new(
            ErrorKind::Credentials,
            "this machine's clock is wrong",
            "set it",
        ),
        "InvalidAccessKeyId"
        | "SignatureDoesNotMatch"
        | "InvalidToken"
        | "InvalidIdentityToken"
        | "InvalidClientTokenId"
        | "UnrecognizedClientException"
        | "InvalidSignatureException" => Diagnosis::new(
            ErrorKind::Credentials,
            "the AWS credentials are not valid",
            renew,
        ),
        _ => return None,
    })
}

/// The end of a hint that names the other permissions whose lack denies this action.
fn also_needed(permission: &str) -> &'static str {
    match permission {
        "s3:GetObject" => {
            "; without s3:ListBucket a missing key is denied too, and a KMS key needs kms:Decrypt"
        }
        "s3:PutObject" => {
            "; an ACL also needs s3:PutObjectAcl, tags s3:PutObjectTagging, and a KMS key kms:GenerateDataKey"
        }
        _ => "",
    }
}

impl Display for RequestFault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            // These messages can quote a key, a token or the signed request.
            Self::Reply { status, code, .. }
                if ["Token", "Signature", "AccessKey"]
                    .iter()
                    .any(|it| code.contains(it)) =>
            {
                write!(f, "HTTP {status} {code}")
            }
            Self::Reply {
                status,
                code,
                message,
                ..
            } => {
                let message: String = message
                    .lines()
                    .next()
                    .unwrap_or_default()
                    .chars()
                    .take(300)
                    .collect();
                f.write_str(format!("HTTP {status} {code}, {message}").trim_end_matches([' ', ',']))
            }
            Self::Unsent(why) | Self::Lost(why) => f.write_str(why),
            Self::Stalled(timeout) => write!(f, "no progress for {timeout:?}"),
            Self::Ours(error) => error.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_missing_customer_key_is_named() {
        let fault = RequestFault::Reply {
            status: 400,
            code: "InvalidRequest".into(),
            message: "The object was stored using a form of Server Side Encryption. The correct parameters must be \
                      provided to retrieve the object."
                .into(),
            region: None,
        };
        let error = fault.explain("s3:GetObject", "s3://b/k");
        assert!(error.hints()[0].contains("AWS_SSE_CUSTOMER_KEY"));
    }
}
