//! Paths on disk: without dots, without links, from one folder to another, and below a folder.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

/// How many folders to look into, since a search may start in a home directory.
const MOST_FOLDERS: usize = 5000;

/// The path that leads from the folder `start` to `target`. Both are absolute.
pub fn relative(start: &Path, target: &Path) -> PathBuf {
    let (start, target) = (normalised(start), normalised(target));
    let shared = start
        .components()
        .zip(target.components())
        .take_while(|(a, b)| a == b)
        .count();
    let up = start
        .components()
        .skip(shared)
        .map(|_| Component::ParentDir);
    let path: PathBuf = up.chain(target.components().skip(shared)).collect();
    if path.as_os_str().is_empty() {
        ".".into()
    } else {
        path
    }
}

/// An absolute path without its `.` and `..` parts.
pub fn normalised(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

/// The device and the inode, which all names of one file share.
pub type FileIdentity = (u64, u64);

pub fn identity_of(path: &Path) -> Option<FileIdentity> {
    path.metadata().ok().map(|it| (it.dev(), it.ino()))
}

/// The path without links. The part of it that does not exist yet stays as it is.
pub fn real_path(path: &Path) -> PathBuf {
    let resolve = |above: &Path| {
        let rest = path.strip_prefix(above).ok()?;
        Some(normalised(&above.canonicalize().ok()?.join(rest)))
    };
    let found = path.ancestors().find_map(resolve);
    found.unwrap_or_else(|| path.to_owned())
}

/// `start` and the folders down to `deepest` levels below it, the nearest first.
/// It enters no link, no hidden folder and none that cannot be listed.
pub fn folders_below(start: &Path, deepest: usize) -> Vec<PathBuf> {
    let mut folders = vec![(start.to_owned(), 0)];
    for position in 0..MOST_FOLDERS {
        let Some((folder, depth)) = folders.get(position).cloned() else {
            break;
        };
        if depth == deepest {
            continue;
        }
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let name = entry.file_name();
            let is_ordinary =
                !name.as_encoded_bytes().starts_with(b".") && name != "terraform.tfstate.d";
            if is_ordinary && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.push((entry.path(), depth + 1));
            }
        }
    }
    folders.truncate(MOST_FOLDERS);
    folders.into_iter().map(|(folder, _)| folder).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn a_relative_path_leads_to_its_target(start in r"(/(a|b|\.|\.\.)){1,5}", target in r"(/(a|b|\.|\.\.)){1,5}") {
            let (start, target) = (Path::new(&start), Path::new(&target));
            proptest::prop_assert_eq!(normalised(&start.join(relative(start, target))), normalised(target));
        }
    }
}
