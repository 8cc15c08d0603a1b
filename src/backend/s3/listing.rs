//! The objects under a prefix, and enough of each to tell whether it is a state.

use std::time::Duration;

use bytes::Bytes;
use foldhash::HashSet;
use serde_json::{Map, Value};

use super::client::S3;
use super::request::RetryPolicy;
use crate::backend::store::Stored;
use crate::environment::Environment;
use crate::error::{Error, ErrorKind, Result};

/// One entry of a listing.
pub struct ListedObject {
    pub key: String,
    pub size: u64,
}

/// A bucket as a whole, where a backend is one key in it.
pub struct Bucket(S3);

impl Bucket {
    /// `arguments` are those of a backend, less the key.
    pub fn new(
        mut arguments: Map<String, Value>,
        environment: &Environment,
        timeout: Duration,
    ) -> Result<Self> {
        // Each request here names its own key, so this one is never sent.
        arguments.insert("key".into(), "unused".into());
        S3::new(arguments, environment, None, timeout).map(Self)
    }

    pub fn url(&self, key: &str) -> String {
        self.0.url(key)
    }

    /// What the key of each named workspace starts with.
    pub fn workspace_folder(&self) -> String {
        self.0.settings.workspace_folder()
    }

    pub fn objects_under(&self, prefix: &str) -> Result<Vec<ListedObject>> {
        self.0.objects_under(prefix)
    }

    /// Reads a whole object. One that is gone is empty.
    pub fn read(&self, key: &str) -> Result<Stored> {
        match self.0.get(key, None, RetryPolicy::Usual) {
            Ok(object) => Ok(object.unwrap_or_default()),
            Err(fault) => Err(fault.explain("s3:GetObject", &self.url(key))),
        }
    }

    /// Reads about the first `length` bytes of an object. One that is gone is empty.
    pub fn read_start(&self, key: &str, length: usize) -> Result<Bytes> {
        match self.0.get_start(key, None, length) {
            Ok(start) => Ok(start.unwrap_or_default()),
            Err(fault) => Err(fault.explain("s3:GetObject", &self.url(key))),
        }
    }
}

impl S3 {
    /// Every object whose key starts with `prefix`, from all the pages of the listing.
    pub(super) fn objects_under(&self, prefix: &str) -> Result<Vec<ListedObject>> {
        let (mut objects, mut token, mut tokens) = (Vec::new(), None, HashSet::default());
        loop {
            let page = self
                .page_under(prefix, token.clone())
                .map_err(|fault| fault.explain("s3:ListBucket", &self.url(prefix)))?;
            let entries = page.contents.into_iter().flatten();
            objects.extend(entries.filter_map(|entry| {
                Some(ListedObject {
                    key: entry.key?,
                    size: entry.size.map_or(u64::MAX, i64::unsigned_abs),
                })
            }));
            token = page.next_continuation_token.filter(|it| !it.is_empty());
            match &token {
                None if page.is_truncated != Some(true) => return Ok(objects),
                // A store that repeats a token would keep us here for ever.
                Some(next) if tokens.insert(next.clone()) => {}
                _ => {
                    let hint = "name the states one by one, or give a longer prefix";
                    return Err(cut_short(&self.url(prefix)).hint(hint));
                }
            }
        }
    }
}

/// The error for a listing that has more pages, and no way to ask for them.
pub(super) fn cut_short(url: &str) -> Error {
    ErrorKind::Backend.because(format!(
        "the store cut its listing of {url} short, and did not say where the rest begins"
    ))
}
