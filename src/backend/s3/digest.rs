//! What the digest in the DynamoDB table says about a state.

use bytes::Bytes;
use md5::Md5;

use crate::error::{Error, ErrorKind, Result};
use crate::state::Content;

pub fn of(content: &Content) -> String {
    content.hex::<Md5>()
}

/// Fails if Terraform would refuse this state under the digest that the table has recorded.
pub fn check(recorded: &str, state: &Bytes, table: &str) -> Result<()> {
    // Terraform passes over a digest that is not hexadecimal.
    if recorded.len() != 32 || !recorded.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(());
    }
    let actual = of(&state.clone().into());
    if recorded.eq_ignore_ascii_case(&actual) {
        return Ok(());
    }
    let found = if state.is_empty() {
        "is missing".to_owned()
    } else {
        format!("has the MD5 {actual}")
    };
    Err(ErrorKind::Digest.because(format!(
        "the digest in DynamoDB table {table} is {recorded}, but the state in S3 {found}"
    )))
}

/// The error for a state without a digest. A table's name is looked up in the caller's account and
/// region, and a bucket's is not, so other credentials can reach the same state and another table.
pub fn missing(table: &str, location: &str) -> Error {
    ErrorKind::Digest
        .because(format!(
            "DynamoDB table {table} has no digest for {location}, so it may not be the table that Terraform locks"
        ))
        .hint("check the table's name, the region and the AWS account")
}
