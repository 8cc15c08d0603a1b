//! What the name of a tag says: a version, and which folder it releases.

use std::path::Path;

/// The prefixes of a tag that releases the whole repository, besides the repository's name.
const WHOLE_REPOSITORY: [&str; 5] = ["", "release", "releases", "rel", "version"];
/// What may stand between a prefix and its version, or between the folders in a prefix.
const SEPARATORS: [char; 4] = ['/', '-', '_', '@'];

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Release {
    version: Vec<u64>,
    /// What stands before the version, with a slash for each separator.
    prefix: String,
    pub tag: String,
    /// Whether the version is a date, as in `2021.06.01` or `21.06`. It does not rank with other versions.
    pub is_date: bool,
}

impl Release {
    /// Reads a tag such as `v1.2.3`, `1.2` or `vpc/v1.2.3+build`. A pre-release is no release.
    pub fn parse(tag: &str) -> Option<Self> {
        let name = tag.split('+').next()?;
        let before = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
        let numbers: Vec<&str> = name[before.len()..].split('.').collect();
        let version: Vec<u64> = numbers
            .iter()
            .map(|it| it.parse().ok())
            .collect::<Option<_>>()?;
        let prefix = match before.strip_suffix(['v', 'V']).unwrap_or(before) {
            "" => "",
            prefix => prefix.strip_suffix(SEPARATORS)?,
        };
        let ([first, second] | [first, second, _]) = numbers[..] else {
            return None;
        };
        Some(Self {
            is_date: first.len() >= 4 || first.len() == 2 && second.len() == 2 && version[1] < 10,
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

/// The releases that may be a module's, best first: its own, those of each folder above it, and the
/// repository's. Each series has its highest version first. `top` is the top of the work tree.
pub fn series<'a>(releases: &'a [Release], top: &Path, module: &Path) -> Vec<Vec<&'a Release>> {
    let of_folder = |folder| Vec::from_iter(releases.iter().filter(|it| it.is_of(folder)));
    let mut series: Vec<_> = module.ancestors().map(of_folder).collect();
    let name = Path::new(top.file_name().unwrap_or_default());
    let is_of_all =
        |it: &&Release| WHOLE_REPOSITORY.contains(&it.prefix.as_str()) || it.is_of(name);
    series.push(releases.iter().filter(is_of_all).collect());
    series.retain(|it| !it.is_empty());
    series.iter_mut().for_each(|it| it.sort_by(|a, b| b.cmp(a)));
    series
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_folders_highest_version_wins() {
        let tags = "v1 v1.9.0 1.10.0+x v2.0.0-rc.1 v2.0.0-rc1.2 nightly vpc/v0.2.0 vpc-v0.10.0 my-db@3.0 db/v9.0.0";
        let releases: Vec<Release> = tags.split(' ').filter_map(Release::parse).collect();
        for (top, module, tag) in [
            ("/all", "", "1.10.0+x"),
            ("/all", "modules/dns", "1.10.0+x"),
            ("/all", "modules/vpc", "vpc-v0.10.0"),
            ("/all", "modules/vpc/modules/subnet", "vpc-v0.10.0"),
            ("/all", "my-db", "my-db@3.0"),
            ("/all", "other-db", "1.10.0+x"),
            ("/my-db", "", "my-db@3.0"),
        ] {
            let series = series(&releases, Path::new(top), Path::new(module));
            assert_eq!(series[0][0].tag, tag, "{module}");
        }
    }

    #[test]
    fn a_date_is_told_from_a_version() {
        let is_date = |tag| Release::parse(tag).unwrap().is_date;
        assert_eq!(["2021.6.1", "v20210601.1", "21.06"].map(is_date), [true; 3]);
        assert_eq!(["v21.6.0", "v21.10.1", "v0.01"].map(is_date), [false; 3]);
    }
}
