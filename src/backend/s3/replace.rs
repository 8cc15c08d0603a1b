//! Replaces one object only if it is still as it was read, and finds out what became of a try that failed.

use std::time::Duration;

use super::bucket::{Condition, Put, Receipt};
use super::fault::RequestFault;
use super::request::{RetryPolicy, Tries};
use super::upload::Upload;
use super::{S3, etag};
use crate::backend::store::{Revision, changed_by_another};
use crate::backend::{Stored, WriteError};
use crate::error::{Error, ErrorKind, Result};

/// How long a server that hung up on one try gets to answer the headers of the next.
const TIME_TO_REFUSE: Duration = Duration::from_secs(1);

/// One conditional write of one object, however many tries it takes.
pub struct Replacement<'a> {
    pub s3: &'a S3,
    pub put: Put<'a>,
    pub expected: &'a Stored,
    /// What messages call the object, as in "the state".
    pub subject: &'a str,
}

/// A write that is known to have landed.
pub struct Replaced {
    pub receipt: Receipt,
    /// The store has no conditional writes, so the ETag was compared just before the write.
    pub was_unconditional: bool,
}

/// What the tries that failed may still have done.
#[derive(Default)]
struct Doubt {
    may_have_landed: bool,
    /// A request may be on its way, so a read that shows the old object proves nothing.
    may_yet_land: bool,
}

impl Doubt {
    fn note(&mut self, fault: &RequestFault, was_cut_short: bool) {
        self.may_have_landed |= fault.may_have_applied();
        self.may_yet_land |= fault.is_unanswered() && !was_cut_short;
        // A gateway that gave up may still be passing the request on.
        self.may_yet_land |= matches!(fault.status(), 502 | 504);
    }
}

impl Replacement<'_> {
    /// Writes the object. After a try that may have landed, or whose condition failed, it reads back to find out.
    pub fn run(&self) -> Result<Replaced, WriteError> {
        let mut condition = match &self.expected.revision.etag {
            Some(etag) => Condition::Matches(etag),
            None => Condition::Absent,
        };
        let mut was_unconditional = false;
        let mut tries = Tries::default();
        let mut doubt = Doubt::default();
        let mut delay = Duration::ZERO;
        let receipt = loop {
            let upload = Upload::after(delay);
            let fault = match self.s3.put(&self.put, condition, &upload) {
                Ok(receipt) => break receipt,
                Err(fault) => fault,
            };
            if fault.is_unsupported() && !doubt.may_yet_land && !was_unconditional {
                self.confirm_unchanged()?;
                condition = Condition::None;
                was_unconditional = true;
                continue;
            }
            let was_cut_short = upload.was_cut_short(&fault);
            if was_cut_short {
                delay = TIME_TO_REFUSE.min(self.s3.requests.timeout / 2);
            }
            doubt.note(&fault, was_cut_short);
            let tries_again = tries.again(&fault, RetryPolicy::Usual);
            let has_failed_condition = fault.is_failed_condition();
            let error = self.explain_put(fault);
            if !doubt.may_have_landed && !tries_again && !has_failed_condition {
                return Err(WriteError::Unchanged(error));
            }
            if let Some(receipt) = self.read_back(&doubt, &error)? {
                break receipt;
            }
            if has_failed_condition {
                // Nobody wrote the object, so it is the condition that the store does not take.
                let refused = || WriteError::new(self.true_condition_refused(), doubt.may_yet_land);
                condition = condition.unquoted().ok_or_else(refused)?;
            } else if !tries_again {
                return Err(WriteError::new(error, doubt.may_yet_land));
            }
        };
        Ok(Replaced {
            receipt,
            was_unconditional,
        })
    }

    /// Fails if the object's ETag is no longer the expected one.
    pub fn confirm_unchanged(&self) -> Result<()> {
        let now = self
            .s3
            .head(self.put.key, RetryPolicy::Usual)
            .map_err(|fault| self.explain("s3:GetObject", fault))?;
        if self.is_expected(&now) {
            Ok(())
        } else {
            Err(changed_by_another(self.subject))
        }
    }

    fn is_expected(&self, now: &Revision) -> bool {
        etag::same(now.etag.as_deref(), self.expected.revision.etag.as_deref())
    }

    /// Gives a receipt if the object holds what we sent, and `None` if it is still the expected one.
    fn read_back(&self, doubt: &Doubt, put_error: &Error) -> Result<Option<Receipt>, WriteError> {
        let now = match self.s3.get(self.put.key, None, RetryPolicy::Insistent) {
            Ok(now) => now.unwrap_or_default(),
            Err(fault) => {
                let error = put_error.clone().and(self.explain("s3:GetObject", fault));
                return Err(WriteError::new(error, doubt.may_have_landed));
            }
        };
        if self.put.content.equals(&now.bytes) {
            return Ok(Some(Receipt {
                etag: now.revision.etag,
                version_id: now.version_id,
            }));
        }
        if now.bytes == self.expected.bytes && self.is_expected(&now.revision) {
            return Ok(None);
        }
        if !doubt.may_have_landed {
            return Err(WriteError::Unchanged(changed_by_another(self.subject)));
        }
        Err(WriteError::Unknown(ErrorKind::Stale.because(format!(
            "the reply to our write was lost, and someone else has written {} since",
            self.subject
        ))))
    }

    /// Writing without the condition is no way out: the store may be right, and our read stale.
    fn true_condition_refused(&self) -> Error {
        ErrorKind::Backend
            .because(format!(
                "the store refuses a conditional write of {} (HTTP 412), though a read shows no change",
                self.subject
            ))
            .hint("Terraform writes without a condition: add --via-terraform")
    }

    fn explain_put(&self, fault: RequestFault) -> Error {
        if fault.is_missing_object() {
            changed_by_another(self.subject)
        } else {
            self.explain("s3:PutObject", fault)
        }
    }

    fn explain(&self, permission: &str, fault: RequestFault) -> Error {
        fault.explain(permission, &self.s3.url(self.put.key))
    }
}
