//! States in S3, with Terraform's own locks and digest.

mod bucket;
mod companions;
mod connect;
mod digest;
mod etag;
mod fault;
mod helper;
mod labels;
mod likeness;
mod listing;
mod lock_kinds;
mod locks;
mod order;
mod paths;
mod profiles;
mod replace;
mod request;
mod roles;
mod settings;
mod sign_in;
mod signer;
mod table;
mod transport;
mod upload;
mod versions;
mod write;

use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use bytes::Bytes;
use connect::{Clients, Connection};
use fault::RequestFault;
pub use likeness::Heritage;
use likeness::Likeness;
pub use listing::{Bucket, ListedObject};
pub use lock_kinds::LockKinds;
use locks::S3Lock;
use request::{Requests, RetryPolicy, together};
use serde_json::{Map, Value};
use settings::Settings;
use table::TableItem;

use super::{
    Backend, DEFAULT_WORKSPACE, Description, Holder, LockInfo, Locks, StateStore, Stored,
    WriteError, Written,
};
use crate::environment::Environment;
use crate::error::{Error, ErrorKind, Result};
use crate::hint::{Hint, Next};
use crate::state::Content;

/// The S3 backend: one bucket, and perhaps a DynamoDB table.
pub struct S3 {
    settings: Settings,
    requests: Requests,
    /// A failure waits here until a request is made, since pull and push may need none.
    connection: Result<Arc<Connection>>,
    /// The object at the backend's own key as a search read it, until it is used or the state is locked.
    first_read: Mutex<Option<Stored>>,
    /// The store has refused a SHA-256 checksum, and taken an MD5.
    wants_md5: AtomicBool,
}

impl S3 {
    /// `directory` is the root module's, or `None` for a state that is named by its URL.
    pub fn new(
        arguments: Map<String, Value>,
        environment: &Environment,
        directory: Option<&Path>,
        timeout: Duration,
    ) -> Result<Self> {
        let settings = Settings::new(arguments, environment.clone(), directory)?;
        Ok(Self {
            connection: Connection::shared(&settings),
            settings,
            requests: Requests { timeout },
            first_read: Mutex::default(),
            wants_md5: AtomicBool::default(),
        })
    }

    /// Lets the first read of the state, if no lock is held for it, be one that was just made.
    pub fn having_read(self, object: Option<Stored>) -> Self {
        Self {
            first_read: object.into(),
            ..self
        }
    }

    fn clients(&self) -> Result<Clients, RequestFault> {
        self.connection
            .clone()
            .and_then(|connection| connection.clients(&self.requests))
            .map_err(|error| RequestFault::Ours(self.settings.with_way_round(error)))
    }
}

impl Backend for S3 {
    fn workspaces(&self) -> Result<Vec<String>> {
        let folder = self.settings.workspace_folder();
        let mut names = Vec::new();
        for ListedObject { key, .. } in self.objects_under(&folder)? {
            if let Some(path) = key.strip_prefix(&folder)
                && let Some((name, state_key)) = path.split_once('/')
                && state_key == self.settings.key
                && !name.is_empty()
            {
                names.push(name.to_owned());
            }
        }
        Ok(super::with_default(names.into_iter()))
    }

    fn open(self: Arc<Self>, workspace: &str) -> Result<Box<dyn StateStore>> {
        self.object_of(workspace, false)
    }

    fn open_or_new(self: Arc<Self>, workspace: &str) -> Result<Box<dyn StateStore>> {
        self.object_of(workspace, true)
    }
}

impl S3 {
    fn object_of(
        self: Arc<Self>,
        workspace: &str,
        may_be_new: bool,
    ) -> Result<Box<dyn StateStore>> {
        let key = self.settings.key_of(workspace);
        let location = self.url(&key);
        let identity = format!(
            "{location} {}",
            self.settings.custom_endpoint().unwrap_or_default()
        );
        let description = Description {
            location,
            identity,
            is_shared: true,
            ..Description::default()
        };
        let mut state = StateObject {
            s3: self,
            key,
            workspace: workspace.to_owned(),
            may_be_new,
            description,
            held: Mutex::default(),
            likeness: Mutex::default(),
        };
        let locks = LockKinds {
            has_file: state.s3.settings.flag("use_lockfile"),
            table: state.s3.settings.table.clone(),
        };
        if locks == LockKinds::default() {
            let caveat = "no lock is configured; if others use a DynamoDB table for this state, a write leaves its digest wrong";
            state.description.caveats.push(caveat.to_owned());
        } else {
            state.description.lock = Some(locks.to_string());
        }
        Ok(Box::new(state))
    }
}

/// One workspace's state in the bucket.
struct StateObject {
    s3: Arc<S3>,
    key: String,
    workspace: String,
    /// The workspace need not exist yet.
    may_be_new: bool,
    description: Description,
    held: Mutex<Option<HeldLocks>>,
    likeness: Mutex<Likeness>,
}

/// The locks that `unlock` must release.
#[derive(Clone)]
struct HeldLocks {
    info: LockInfo,
    /// How many of the state's locks, from the first, are or may be ours.
    count: usize,
}

impl StateObject {
    fn held(&self) -> MutexGuard<'_, Option<HeldLocks>> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The bucket and key, which is how Terraform names the state in its locks.
    fn path(&self) -> String {
        format!("{}/{}", self.s3.settings.bucket, self.key)
    }

    fn lock_key(&self) -> String {
        format!("{}.tflock", self.key)
    }

    /// One of the state's items in DynamoDB, if there is a table.
    fn item(&self, suffix: &str, field: &'static str) -> Option<TableItem<'_>> {
        Some(TableItem {
            s3: &self.s3,
            table: self.s3.settings.table.as_ref()?,
            id: self.path() + suffix,
            field,
        })
    }

    fn digest(&self) -> Option<TableItem<'_>> {
        self.item("-md5", "Digest")
    }

    /// The state's locks, in the order that Terraform takes them.
    fn locks(&self) -> Vec<S3Lock<'_>> {
        let mut locks = Vec::new();
        if self.s3.settings.flag("use_lockfile") {
            locks.push(S3Lock::File(self));
        }
        if let Some(item) = self.item("", "Info") {
            locks.push(S3Lock::Item(item));
        }
        locks
    }

    fn take_first_read(&self) -> Option<Stored> {
        let mut first_read = self.s3.first_read.lock().ok()?;
        first_read.take_if(|_| self.key == self.s3.settings.key)
    }

    /// Reads the object and its digest.
    fn read_once(&self) -> Result<Stored> {
        let object = || match self.take_first_read() {
            None => (self.s3.get(&self.key, None, RetryPolicy::Usual))
                .map_err(|fault| self.explain("s3:GetObject", fault)),
            earlier => Ok(earlier),
        };
        let digest = || {
            self.digest()
                .map_or(Ok(None), |it| it.get(RetryPolicy::Usual))
        };
        // Others wait while we hold the lock, so all that a write needs is asked for at once.
        let (object, digest) = if self.held().is_some() {
            let labels = || self.s3.settings.is_url().then(|| self.s3.labels(&self.key));
            let (object, (digest, labels)) = together(object, || together(digest, labels));
            // After a failure, the write asks again.
            self.likeness().labels = labels.and_then(Result::ok);
            (object?, digest?)
        } else {
            (object()?, digest()?)
        };
        let mut stored = object.unwrap_or_default();
        stored.revision.digest = digest;
        self.likeness().seen = Some(stored.revision.clone());
        let Some(item) = self.digest() else {
            return Ok(stored);
        };
        match &stored.revision.digest {
            Some(recorded) => {
                stored.wrong_digest = digest::check(recorded, &stored.bytes, item.table).err()
            }
            None if stored.bytes.is_empty() => {}
            None => {
                stored.missing_digest =
                    Some(digest::missing(item.table, &self.description.location))
            }
        }
        Ok(stored)
    }
}

impl StateStore for StateObject {
    fn describe(&self) -> &Description {
        &self.description
    }

    fn read(&self) -> Result<Stored> {
        // Terraform writes the digest after the object, so a read can fall between the two.
        for pause in [200, 600] {
            let stored = self.read_once()?;
            if stored.wrong_digest.is_none() {
                return Ok(stored);
            }
            std::thread::sleep(Duration::from_millis(pause));
        }
        self.read_once()
    }

    fn is_absent(&self) -> bool {
        let head = self.s3.head(&self.key, RetryPolicy::Usual);
        // A digest without an object is a state that was lost.
        head.is_ok_and(|object| object.etag.is_none())
            && self.digest().is_none_or(|digest| {
                let recorded = digest.get(RetryPolicy::Usual);
                recorded.is_ok_and(|it| it.is_none())
            })
    }

    fn absence(&self) -> Error {
        if self.workspace != DEFAULT_WORKSPACE
            && !self.may_be_new
            && let Ok(known) = self.s3.workspaces()
            && !known.contains(&self.workspace)
        {
            return super::no_such_workspace(&self.workspace, &known);
        }
        let location = &self.description.location;
        let error = ErrorKind::NoState
            .because(format!(
                "there is no state at {location}: the key is missing or empty"
            ))
            .hint(
                "check the key and the workspace; a new backend has no state until the first apply",
            );
        if self.s3.settings.is_url() && !self.key.contains('.') {
            return error.hint("for every state under a prefix, end it with /");
        }
        error
    }

    fn try_lock(&self, info: &LockInfo, _may_create: bool) -> Result<Option<Holder>> {
        // What is written must follow from a read under the lock.
        self.take_first_read();
        for (earlier, lock) in self.locks().iter().enumerate() {
            let mut may_be_ours = false;
            let outcome = lock.acquire(info, &self.path(), &mut may_be_ours);
            *self.held() = Some(HeldLocks {
                info: info.clone(),
                count: earlier + usize::from(may_be_ours),
            });
            if let Some(holder) = outcome? {
                self.unlock()?;
                return Ok(Some(holder));
            }
        }
        Ok(None)
    }

    fn unlock(&self) -> Result<()> {
        let Some(held) = self.held().take() else {
            return Ok(());
        };
        let mut failures = Vec::new();
        for lock in self.locks().iter().take(held.count) {
            if let Err(error) = lock.release_own(&held.info, &self.path()) {
                failures.push(error);
            }
        }
        match failures.into_iter().reduce(Error::and) {
            Some(error) => Err(error),
            None => Ok(()),
        }
    }

    fn write(&self, content: &Content, expected: &Stored) -> Result<Written, WriteError> {
        self.replace(content, expected)
    }

    fn companions(&self) -> Option<&dyn super::Companions> {
        Some(self)
    }

    fn encryption(&self) -> Result<Option<Heritage>> {
        self.heritage()
    }

    fn inherit_encryption(&self, source: &dyn StateStore) -> Result<()> {
        self.inherit_from(source)
    }

    fn look_at_locks(&self) -> Result<Locks> {
        let mut found = Locks::default();
        for lock in self.locks() {
            match lock.holder(RetryPolicy::Usual) {
                Ok(holder) => found.holders.extend(holder),
                Err(error) if lock.may_be_absent(&error) => {
                    found.unchecked = Some(error.at(format!("{} was not checked", lock.name())));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(found)
    }

    fn unnamed_lock(&self) -> Option<Holder> {
        let settings = &self.s3.settings;
        if !settings.is_url() || settings.flag("use_lockfile") {
            return None;
        }
        // A team without lock files is denied this read.
        S3Lock::File(self).holder(RetryPolicy::Usual).ok()?
    }

    fn release(&self, id: &str) -> Result<()> {
        let (mut released, mut failures) = (Vec::new(), Vec::new());
        for lock in self.locks() {
            match lock.release(id) {
                Ok(true) => released.push(lock.name()),
                Ok(false) => {}
                Err(error) => failures.push(error),
            }
        }
        if let Some(error) = failures.into_iter().reduce(Error::and) {
            let partly = released
                .first()
                .map(|name| format!("only the lock in {name} was released"));
            return Err(error.at_some(partly.as_deref()));
        }
        if !released.is_empty() {
            return Ok(());
        }
        Err(match self.look_at_locks()?.holders.first() {
            Some(holder) => ErrorKind::Locked
                .because(format!("no lock has that id: {holder}"))
                .hint("check the id"),
            None => ErrorKind::NotFound
                .because("the state is not locked")
                .hint("check the directory and the workspace"),
        })
    }

    fn versions(&self) -> Result<Vec<super::Version>> {
        self.kept_versions()
    }

    fn read_version(&self, version: &str) -> Result<Bytes> {
        let missing = || {
            let hint = Hint::to("to list the versions", Next::Versions);
            ErrorKind::NotFound
                .because(format!(
                    "{} has no version {version}",
                    self.description.location
                ))
                .hint(hint)
        };
        match self.s3.get(&self.key, Some(version), RetryPolicy::Usual) {
            // 405 is a delete marker.
            Err(fault) if fault.status() == 405 || fault.code() == "InvalidArgument" => {
                Err(missing())
            }
            Err(fault) => Err(self.explain("s3:GetObjectVersion", fault)),
            Ok(stored) => stored.map(|stored| stored.bytes).ok_or_else(missing),
        }
    }

    fn read_version_start(&self, version: &str, length: usize) -> Result<Bytes> {
        let start = self.s3.get_start(&self.key, Some(version), length);
        let start = start.map_err(|fault| self.explain("s3:GetObjectVersion", fault))?;
        Ok(start.unwrap_or_default())
    }

    fn repair_digest(&self, current: &Stored) -> Result<()> {
        let Some(digest) = self.digest() else {
            return Ok(());
        };
        if let Some(recorded) = &current.revision.digest {
            digest.delete(Some(recorded), RetryPolicy::Insistent)?;
        }
        if current.bytes.is_empty() {
            return Ok(());
        }
        self.record_digest(
            &digest::of(&current.bytes.clone().into()),
            current.revision.etag.as_deref(),
        )
    }

    fn is_versioned(&self, current: &Stored) -> Option<bool> {
        if let Ok(is_versioned) = self.s3.is_versioned() {
            return Some(is_versioned);
        }
        // Asking needs a permission that Terraform does not, and the object's own version says nearly as much.
        if current.bytes.is_empty() {
            return None;
        }
        Some(
            current
                .version_id
                .as_ref()
                .is_some_and(|version| version != "null"),
        )
    }
}
