//! Which tag is a module's latest release.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use foldhash::HashSet;

use super::{DEEPEN, Repository, records};
use crate::code::is_configuration_file;
use crate::error::{ErrorKind, Result};

/// The prefixes of a tag that releases the whole repository.
const WHOLE_REPOSITORY: [&str; 2] = ["", "release"];
/// What may stand between a prefix and its version, or between the folders in a prefix.
const SEPARATORS: [char; 4] = ['/', '-', '_', '@'];

/// The release tags that come before the work tree.
#[derive(Default)]
pub struct Releases {
    all: Vec<Release>,
    /// The tags on this very commit. They count only once there is an edit.
    on_head: HashSet<String>,
    /// They are read only where this commit has such a tag.
    edits: Edits,
}

/// How the configuration files of the work tree differ from this commit.
#[derive(Default)]
struct Edits {
    /// A file that git tracks differs, so the work tree stands for the next commit.
    has_tracked: bool,
    /// The folders with a file that git does not track. A CI job may have generated it.
    with_untracked: HashSet<PathBuf>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Release {
    version: Vec<u64>,
    /// What stands before the version, with a slash for each separator.
    prefix: String,
    tag: String,
}

impl Release {
    /// Reads a tag such as `v1.2.3`, `1.2` or `vpc/v1.2.3+build`. A pre-release is no release.
    fn parse(tag: &str) -> Option<Self> {
        let name = tag.split('+').next()?;
        let before = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let numbers = name[before.len()..].split('.');
        let version: Vec<u64> = numbers.map(|it| it.parse().ok()).collect::<Option<_>>()?;
        let prefix = match before.strip_suffix(['v', 'V']).unwrap_or(before) {
            "" => "",
            prefix => prefix.strip_suffix(SEPARATORS)?,
        };
        matches!(version.len(), 2 | 3).then(|| Self {
            version,
            prefix: prefix.replace(SEPARATORS, "/"),
            tag: tag.to_owned(),
        })
    }

    /// Whether the prefix is the folder's path, or its last names.
    fn is_of(&self, folder: &Path) -> bool {
        let names = folder
            .iter()
            .map(|name| name.to_string_lossy().replace(SEPARATORS, "/"));
        let names: Vec<String> = names.collect();
        (0..names.len()).any(|start| names[start..].join("/") == self.prefix)
    }
}

impl Releases {
    pub fn of(repository: &Repository) -> Result<Self> {
        let mut releases = Self::default();
        let Some(head) = repository.find_commit("HEAD")? else {
            return Ok(releases);
        };
        releases.all = tagged(repository, "--merged", &head)?;
        let on_head = tagged(repository, "--points-at", &head)?;
        releases.on_head = on_head.into_iter().map(|it| it.tag).collect();
        if !releases.on_head.is_empty() {
            releases.edits = edits_in(repository)?;
        }
        Ok(releases)
    }

    /// The latest release of the module at this path in the repository, or `None` if the module is newer than all.
    /// `folders` are the real paths of the module and of its local modules.
    pub fn latest(
        &self,
        repository: &Repository,
        module: &Path,
        folders: &[PathBuf],
    ) -> Result<Option<&str>> {
        let is_edited = self.edits.has_tracked
            || folders
                .iter()
                .any(|it| self.edits.with_untracked.contains(it));
        let earlier = self
            .all
            .iter()
            .filter(|it| is_edited || !self.on_head.contains(&it.tag));
        let earlier: Vec<&Release> = earlier.collect();
        if let Some(release) = highest(&earlier, module) {
            return Ok(Some(&release.tag));
        }
        let name_one = "name the old version, as in --against v2.3.0 or --against origin/main";
        if repository.is_shallow()? {
            return Err(ErrorKind::NotFound
                .because("this clone is shallow, and has no release tag before this commit")
                .hint(DEEPEN)
                .hint(name_one));
        }
        if !earlier.is_empty() && !ever_held(&earlier, repository, module)? {
            return Ok(None);
        }
        Err(ErrorKind::NotFound
            .because("no release tag of this module, such as v1.2.3 or FOLDER/v1.2.3, comes before this commit")
            .hint(name_one)
            .hint("a tag on this very commit counts once you have edited the module")
            .hint("if the tags are missing, run `git fetch --tags`"))
    }
}

/// The module's own tags come first, then those of each folder above it, and then the repository's.
fn highest<'a>(releases: &[&'a Release], module: &Path) -> Option<&'a Release> {
    let of_folder = |folder| releases.iter().filter(|it| it.is_of(folder)).max();
    let of_repository = releases
        .iter()
        .filter(|it| WHOLE_REPOSITORY.contains(&it.prefix.as_str()));
    module
        .ancestors()
        .find_map(of_folder)
        .or(of_repository.max())
        .copied()
}

/// Whether the history of any release has the module's folder.
fn ever_held(releases: &[&Release], repository: &Repository, module: &Path) -> Result<bool> {
    let mut arguments = vec!["rev-list".into(), "--max-count=1".into()];
    arguments.extend(
        releases
            .iter()
            .map(|it| format!("refs/tags/{}", it.tag).into()),
    );
    arguments.extend(["--".into(), Path::new(".").join(module)]);
    Ok(!repository.ask(&arguments)?.is_empty())
}

/// The releases whose tags pass a filter of `git for-each-ref`.
fn tagged(repository: &Repository, filter: &str, commit: &str) -> Result<Vec<Release>> {
    let names = repository.ask(&[
        "for-each-ref",
        "--format=%(refname:strip=2)",
        filter,
        commit,
        "refs/tags",
    ])?;
    Ok(String::from_utf8_lossy(&names)
        .lines()
        .filter_map(Release::parse)
        .collect())
}

fn edits_in(repository: &Repository) -> Result<Edits> {
    let status = repository.ask(&[
        "status",
        "--porcelain",
        "-z",
        "--no-renames",
        "--untracked-files=all",
    ])?;
    let mut edits = Edits::default();
    for (state, path) in records(&status).filter_map(|record| record.split_at_checked(3)) {
        let path = Path::new(OsStr::from_bytes(path));
        if !path.file_name().is_some_and(is_configuration_file) {
            continue;
        }
        // `init` fills hidden folders, and a shell makes an empty file for `>> moved.tf` before we start.
        let is_hidden = path.iter().any(|name| name.as_bytes().starts_with(b"."));
        let file = repository.root.join(path);
        if !state.starts_with(b"??") {
            edits.has_tracked = true;
        } else if !is_hidden && !file.metadata().is_ok_and(|it| it.len() == 0) {
            edits
                .with_untracked
                .extend(file.parent().map(Path::to_owned));
        }
    }
    Ok(edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_folders_highest_version_wins() {
        let tags = "v1 v1.9.0 1.10.0+x v2.0.0-rc.1 v2.0.0-rc1.2 nightly vpc/v0.2.0 vpc-v0.10.0 my-db@3.0 db/v9.0.0";
        let releases: Vec<Release> = tags.split(' ').filter_map(Release::parse).collect();
        for (module, tag) in [
            ("", "1.10.0+x"),
            ("modules/dns", "1.10.0+x"),
            ("modules/vpc", "vpc-v0.10.0"),
            ("modules/vpc/modules/subnet", "vpc-v0.10.0"),
            ("my-db", "my-db@3.0"),
            ("other-db", "1.10.0+x"),
        ] {
            assert_eq!(
                highest(&Vec::from_iter(&releases), Path::new(module))
                    .unwrap()
                    .tag,
                tag,
                "{module}"
            );
        }
    }
}
