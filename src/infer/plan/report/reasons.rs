//! Verdicts in words. A reason names attributes and never their values, since it may be saved.

use crate::addr::AttributePath;
use crate::infer::plan::policy::{Basis, Objection};
use crate::text::some_of;

pub const TWINS: &str = "it has a twin: nothing in the plan tells them apart";
pub const AWAITS: &str = "it depends on an object that is not resolved";
const MOST_PATHS: usize = 4;

/// Why a pair is a move, given the paths that differ.
pub fn of_move(basis: Basis, differing: impl IntoIterator<Item = String>) -> String {
    let paths = some_of(differing, MOST_PATHS);
    if paths.is_empty() {
        return "the plan shows the same object at both addresses".to_owned();
    }
    let shared = match basis {
        Basis::Identity => " (same identity)",
        Basis::Name => " (same name)",
        Basis::Hint => " (same name prefix or Name tag)",
        Basis::Parent => " (same parent, and values that no sibling has)",
        Basis::Looks => "",
    };
    format!("the plan shows the same object at both addresses{shared}, apart from {paths}")
}

/// Why a pair is no move. `shown` gives a path as it may be printed.
pub fn of_objection(objection: &Objection, shown: impl Fn(&AttributePath) -> String) -> String {
    match objection {
        Objection::ReplacedInTrial(paths) if paths.is_empty() => {
            "a trial plan replaced it there".to_owned()
        }
        Objection::ReplacedInTrial(paths) => format!(
            "a trial plan replaced it there, because of {}",
            some_of(paths, MOST_PATHS)
        ),
        Objection::OtherName(path) => format!("the new one has another name ({})", shown(path)),
        Objection::OtherParent(path) => {
            format!("the new one gives another parent ({})", shown(path))
        }
        Objection::OtherPlace(path) => format!("the new one is somewhere else ({})", shown(path)),
        Objection::ForcesReplacement(path) => {
            format!("{} differs, which forces a replacement", shown(path))
        }
        Objection::OtherProvider => {
            "it looks the same, but uses another provider configuration".to_owned()
        }
        Objection::MayIdentify(path) => {
            format!("{} differs, which may mean another object", shown(path))
        }
        Objection::DoubtfulParent(path) => format!(
            "{} came from an object that is unresolved or goes away",
            shown(path)
        ),
        Objection::MostlyDifferent => {
            "it has the same name, but most of its settings differ".to_owned()
        }
        Objection::NothingNamesIt(path) => format!(
            "{} differs, and no name shows that it is the same object",
            shown(path)
        ),
        Objection::UnrelatedUsers => {
            "it looks the same, but other objects use the new one".to_owned()
        }
        Objection::UnrelatedNeighbours => {
            "it looks the same, but the objects around it go and unrelated ones arrive".to_owned()
        }
        Objection::OtherCallName => {
            "it looks the same, but the new module is given a name that no old object has"
                .to_owned()
        }
        Objection::OtherList => "the two are in different lists, and no name ties them".to_owned(),
        Objection::Parked => "it is parked, and no name ties it to the new one".to_owned(),
        Objection::EntryGoes => "the rest of its entry in the list goes away".to_owned(),
        Objection::UsersPointElsewhere => "what uses the new one used another object".to_owned(),
        Objection::LeavesModule => {
            "it looks the same, but its own module instance stays".to_owned()
        }
        Objection::OnlyLooksAlike => {
            "only common settings agree, which an unrelated object would have too".to_owned()
        }
        Objection::NothingKnown => {
            "the plan knows nothing of it that could tell it from another".to_owned()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Objection::*;
    use super::*;

    /// A path is printed only as `shown` gives it, since a map's key may be a secret.
    #[test]
    fn each_objection_has_its_words() {
        let path = || "zone".parse::<AttributePath>().unwrap();
        let table = [
            (
                ReplacedInTrial(Vec::new()),
                "a trial plan replaced it there",
            ),
            (
                ReplacedInTrial(vec!["a".into(), "b".into()]),
                "a trial plan replaced it there, because of a, b",
            ),
            (OtherName(path()), "the new one has another name (<zone>)"),
            (
                OtherParent(path()),
                "the new one gives another parent (<zone>)",
            ),
            (OtherPlace(path()), "the new one is somewhere else (<zone>)"),
            (
                ForcesReplacement(path()),
                "<zone> differs, which forces a replacement",
            ),
            (
                OtherProvider,
                "it looks the same, but uses another provider configuration",
            ),
            (
                MayIdentify(path()),
                "<zone> differs, which may mean another object",
            ),
            (
                DoubtfulParent(path()),
                "<zone> came from an object that is unresolved or goes away",
            ),
            (
                MostlyDifferent,
                "it has the same name, but most of its settings differ",
            ),
            (
                NothingNamesIt(path()),
                "<zone> differs, and no name shows that it is the same object",
            ),
            (
                UnrelatedUsers,
                "it looks the same, but other objects use the new one",
            ),
            (
                UnrelatedNeighbours,
                "it looks the same, but the objects around it go and unrelated ones arrive",
            ),
            (
                OtherCallName,
                "it looks the same, but the new module is given a name that no old object has",
            ),
            (
                OtherList,
                "the two are in different lists, and no name ties them",
            ),
            (Parked, "it is parked, and no name ties it to the new one"),
            (EntryGoes, "the rest of its entry in the list goes away"),
            (
                UsersPointElsewhere,
                "what uses the new one used another object",
            ),
            (
                LeavesModule,
                "it looks the same, but its own module instance stays",
            ),
            (
                OnlyLooksAlike,
                "only common settings agree, which an unrelated object would have too",
            ),
            (
                NothingKnown,
                "the plan knows nothing of it that could tell it from another",
            ),
        ];
        for (objection, words) in table {
            assert_eq!(of_objection(&objection, |path| format!("<{path}>")), words);
        }
    }
}
