//! The tags and the ACL of an object. A PUT replaces both, and a URL has no backend block that would set them again.

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use aws_sdk_s3::operation::get_object_acl::GetObjectAclOutput;
use aws_sdk_s3::types::{Grantee, Permission};
use aws_smithy_runtime_api::client::orchestrator::HttpResponse;

use super::S3;
use super::fault::RequestFault;
use super::request::{RetryPolicy, together};
use crate::error::Result;

#[derive(Clone, Default)]
pub struct Labels {
    /// The tags, as the `x-amz-tagging` header has them.
    pub tagging: Option<String>,
    /// Each permission with a grantee. It is empty for the ACL that every new object gets.
    grants: Vec<(Permission, String)>,
}

impl Labels {
    pub fn of_tags(tagging: Option<String>) -> Self {
        Self {
            tagging,
            grants: Vec::new(),
        }
    }

    /// The value of the `x-amz-grant-*` header for this permission.
    pub fn grantees(&self, wanted: &Permission) -> Option<String> {
        let grants = self.grants.iter().filter(|(it, _)| it == wanted);
        let grantees: Vec<&str> = grants.map(|(_, grantee)| grantee.as_str()).collect();
        (!grantees.is_empty()).then(|| grantees.join(", "))
    }
}

pub fn tagging<'a>(tags: impl Iterator<Item = (&'a str, &'a str)>) -> Option<String> {
    let mut text = form_urlencoded::Serializer::new(String::new());
    Some(text.extend_pairs(tags).finish()).filter(|text| !text.is_empty())
}

/// How a header names a grantee. MinIO has no ACLs, and lists one grantee without any name.
fn name_of(grantee: &Grantee) -> Option<String> {
    let names = [
        ("id", grantee.id()),
        ("uri", grantee.uri()),
        ("emailAddress", grantee.email_address()),
    ];
    names.into_iter().find_map(|(kind, name)| {
        let name = name.filter(|name| !name.is_empty())?;
        Some(format!("{kind}=\"{name}\""))
    })
}

/// The grants to send. A bucket that has ACLs turned off shows only the owner's, and refuses a PUT that names any.
fn grants_of(acl: &GetObjectAclOutput) -> Vec<(Permission, String)> {
    let named = acl.grants().iter();
    let grants: Vec<(Permission, String)> = named
        .filter_map(|it| Some((it.permission()?.clone(), name_of(it.grantee()?)?)))
        .collect();
    let owner = acl.owner().and_then(|owner| owner.id());
    let owner = format!("id=\"{}\"", owner.unwrap_or_default());
    if grants.iter().all(|(_, grantee)| *grantee == owner) {
        return Vec::new();
    }
    grants
}

/// The reply, or `None` where the store denies the request or does not have the feature.
fn if_offered<T, E: ProvideErrorMetadata + std::error::Error + 'static>(
    reply: Result<T, SdkError<E, HttpResponse>>,
) -> Result<Option<T>, RequestFault> {
    match reply {
        Ok(reply) => Ok(Some(reply)),
        // A store that does not know the request answers with the object itself.
        Err(SdkError::ServiceError(error)) if error.raw().status().is_success() => Ok(None),
        Err(error) => match RequestFault::from(error) {
            fault if fault.status() != 0 && !fault.is_passing() => Ok(None),
            fault => Err(fault),
        },
    }
}

impl S3 {
    /// Reads as much of an object's tags and ACL as these credentials may.
    pub(super) fn labels(&self, key: &str) -> Result<Labels> {
        let bucket = &self.settings.bucket;
        let tags = || {
            let request = self.clients()?.s3.get_object_tagging();
            let request = request.bucket(bucket).key(key);
            (self.requests).send(RetryPolicy::Usual, |_| async {
                if_offered(request.clone().send().await)
            })
        };
        let acl = || {
            let request = self.clients()?.s3.get_object_acl();
            let request = request.bucket(bucket).key(key);
            (self.requests).send(RetryPolicy::Usual, |_| async {
                if_offered(request.clone().send().await)
            })
        };
        let (tags, acl) = together(tags, acl);
        let tags = tags.map_err(|fault| fault.explain("s3:GetObjectTagging", &self.url(key)))?;
        let acl = acl.map_err(|fault| fault.explain("s3:GetObjectAcl", &self.url(key)))?;
        let tags = tags.iter().flat_map(|reply| reply.tag_set());
        Ok(Labels {
            tagging: tagging(tags.map(|tag| (tag.key(), tag.value()))),
            grants: acl.as_ref().map(grants_of).unwrap_or_default(),
        })
    }
}
