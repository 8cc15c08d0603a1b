//! The states under an S3 prefix, among whatever else is there.

use std::collections::BTreeSet;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use serde_json::Map;

use super::access::Access;
use super::locator::Locator;
use super::open_state::OpenState;
use super::recognise::{Kind, recognise};
use super::root::{Root, split_url};
use crate::backend::{Bucket, ListedObject, S3, Stored};
use crate::error::{ErrorKind, Result};

/// The largest object that is downloaded whole before it is known to be a state.
const SMALL: u64 = 256 << 10;

/// How much is read of any other object. A state shows what it is in its first few lines.
const START: usize = 4 << 10;

/// The most that is held of small states, to spare each a second download.
const MOST_HELD: u64 = 32 << 20;

const LOCK_SUFFIX: &str = ".tflock";

/// What the names of the record and of its damaged copies add to a state's, before their endings.
const RECORD_MARK: &str = ".tfsurgeon.";

/// The listing of one prefix.
pub struct Prefix<'a> {
    access: &'a Access,
    locator: Locator,
    /// The root of the first state, whose reading of the directory the others share.
    first_root: OnceLock<Arc<Root>>,
    /// The bucket's name.
    name: String,
    bucket: Bucket,
    /// The objects that may be states, in the order of their keys.
    pub objects: Vec<ListedObject>,
    /// The keys that have a record beside them.
    recorded: BTreeSet<String>,
    /// How many more bytes of small states may be held.
    room: AtomicU64,
}

/// What one object turned out to be.
pub enum Examined {
    /// A state, or an object that could be one and cannot be read.
    State {
        state: Result<Arc<OpenState>>,
        lineage: Option<String>,
    },
    /// A backup of Terraform's, by its name.
    Backup,
    /// No state, though it is named like one.
    Misnamed,
    Other,
}

impl<'a> Prefix<'a> {
    /// Lists the prefix that `locator` names and, with `all_workspaces`, the same prefix in each workspace's folder.
    pub fn list(access: &'a Access, locator: Locator, all_workspaces: bool) -> Result<Self> {
        let (name, prefix) = split_url(access, locator.state.as_deref().unwrap_or_default())?;
        let arguments = locator.with_flags(Map::from_iter([("bucket".into(), name.into())]));
        let bucket = Bucket::new(arguments, &access.environment, access.request_timeout)?;
        let mut objects = bucket.objects_under(prefix)?;
        if all_workspaces && !prefix.is_empty() {
            objects.extend(in_workspaces(&bucket, prefix)?);
        }
        objects.sort_by(|a, b| a.key.cmp(&b.key));
        objects.dedup_by(|a, b| a.key == b.key);
        let recorded = drop_companions(&mut objects);
        objects.retain(|object| object.size > 0);
        Ok(Self {
            name: name.to_owned(),
            access,
            locator,
            first_root: OnceLock::new(),
            bucket,
            objects,
            recorded,
            room: MOST_HELD.into(),
        })
    }

    pub fn url(&self, key: &str) -> String {
        self.bucket.url(key)
    }

    /// Reads as little of the object as shows what it is.
    pub fn examine(&self, object: &ListedObject) -> Examined {
        let key = object.key.as_str();
        if key.contains(".tfstate.") && key.ends_with(".backup") {
            return Examined::Backup;
        }
        let unknown = |state| Examined::State {
            state,
            lineage: None,
        };
        let (kind, whole) = match self.look_at(object) {
            Ok(seen) => seen,
            // Its record may still be readable, and whoever reads the state itself hears why they cannot.
            Err(error) if error.kind() == ErrorKind::AccessDenied => {
                return unknown(self.open(key, None));
            }
            Err(error) => return unknown(Err(error)),
        };
        let has_usual_name = key.ends_with(".tfstate");
        match kind {
            Kind::State { lineage } => Examined::State {
                state: self.open(key, whole.filter(|it| self.make_room(it))),
                lineage,
            },
            // These were states, and are damaged past knowing.
            _ if self.recorded.contains(key) => unknown(self.open(key, None)),
            Kind::Broken if has_usual_name => unknown(self.open(key, None)),
            _ if has_usual_name => Examined::Misnamed,
            _ => Examined::Other,
        }
    }

    /// What the object is, with the object itself if it was read whole.
    fn look_at(&self, object: &ListedObject) -> Result<(Kind, Option<Stored>)> {
        let could_be_held = object.size <= SMALL.min(self.room.load(Relaxed));
        if !could_be_held && object.size > START as u64 {
            let kind = recognise(&self.bucket.read_start(&object.key, START)?, false);
            if kind != Kind::Unsure {
                return Ok((kind, None));
            }
        }
        let whole = self.bucket.read(&object.key)?;
        // The start nearly always tells, and spares a scan of the rest.
        let kind = match whole.bytes.get(..START).map(|it| recognise(it, false)) {
            Some(state @ Kind::State { .. }) => state,
            _ => recognise(&whole.bytes, true),
        };
        Ok((kind, Some(whole)))
    }

    /// Takes the room to hold this state, if there is enough.
    fn make_room(&self, state: &Stored) -> bool {
        let take = |room: u64| room.checked_sub(state.bytes.len() as u64);
        self.room.try_update(Relaxed, Relaxed, take).is_ok()
    }

    /// The state at this key, as its own URL would open it.
    fn open(&self, key: &str, first_read: Option<Stored>) -> Result<Arc<OpenState>> {
        let locator = Locator {
            state: Some(self.url(key)),
            is_from_prefix: true,
            ..self.locator.clone()
        };
        let named = [("bucket", self.name.as_str()), ("key", key)];
        let named = Map::from_iter(named.map(|(name, value)| (name.into(), value.into())));
        let backend = S3::new(
            locator.with_flags(named),
            &self.access.environment,
            None,
            self.access.request_timeout,
        )?;
        let backend = Arc::new(backend.having_read(first_read));
        let first = self
            .first_root
            .get_or_init(|| Root::on(backend.clone(), locator.clone()));
        first.beside(backend, locator).selected(self.access)
    }
}

/// The objects under `prefix` in the folder of any named workspace.
fn in_workspaces(bucket: &Bucket, prefix: &str) -> Result<Vec<ListedObject>> {
    let folder = bucket.workspace_folder();
    let mut objects = bucket.objects_under(&folder)?;
    objects.retain(|object| {
        let path = object.key.strip_prefix(&folder);
        path.and_then(|path| path.split_once('/'))
            .is_some_and(|(_workspace, key)| key.starts_with(prefix))
    });
    Ok(objects)
}

/// Leaves out the lock file and the record of each object, unread. Gives the keys that have a record.
fn drop_companions(objects: &mut Vec<ListedObject>) -> BTreeSet<String> {
    let keys: BTreeSet<String> = objects.iter().map(|object| object.key.clone()).collect();
    let mut recorded = BTreeSet::new();
    objects.retain(|ListedObject { key, .. }| {
        if let Some((owner, ending)) = key.rsplit_once(RECORD_MARK)
            && matches!(ending, "json" | "damaged")
        {
            recorded.insert(owner.to_owned());
            return false;
        }
        !key.strip_suffix(LOCK_SUFFIX)
            .is_some_and(|owner| keys.contains(owner))
    });
    recorded
}
