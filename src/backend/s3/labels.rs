//! The tags and the ACL of an object. A PUT replaces both, and a URL has no backend block that would set them again.

use aws_sdk_s3::operation::get_object_acl::GetObjectAclOutput;
use aws_sdk_s3::types::{Grantee, Permission};

#[derive(Clone, Default)]
pub struct Labels {
    /// The tags, as the `x-amz-tagging` header has them.
    pub tagging: Option<String>,
    /// Each permission with a grantee. It is empty for the ACL that every new object gets.
    pub(super) grants: Vec<(Permission, String)>,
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
pub(super) fn grants_of(acl: &GetObjectAclOutput) -> Vec<(Permission, String)> {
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
