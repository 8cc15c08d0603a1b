//! From the clues to a pair to a verdict with its reason. Every rule of `docs/matching.md` that weighs
//! one thing against another is here, and the first that applies decides.

use std::cmp::Reverse;

use super::clues::clue::{Clue, Mismatch, Shift};
use super::role::Role;
use crate::addr::AttributePath;

/// An object with no name may differ in this many settings, if its users or its module back it.
const MOST_NAMELESS_CONFLICTS: usize = 2;

/// What may become of a pair, best first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Grade {
    /// A move, if neither side has another as good.
    Move,
    /// Nothing differs that matters, but too little speaks for it. What uses it may yet show more.
    Possible,
    /// Worth a question, and no move.
    Doubt,
    /// They are two objects.
    #[default]
    RuledOut,
}

/// The strongest thing that says that two objects are one, strongest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Basis {
    /// All parts of the identity agree.
    Identity,
    /// A name that no other object has, or no other under that parent.
    Name,
    /// A prefix or a `Name` tag that no other object has.
    Hint,
    /// A parent, and values that no sibling has.
    Parent,
    /// They only look alike.
    Looks,
}

/// Why a pair is no move.
#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    ReplacedInTrial(Vec<String>),
    OtherName(AttributePath),
    OtherParent(AttributePath),
    OtherPlace(AttributePath),
    ForcesReplacement(AttributePath),
    OtherProvider,
    MayIdentify(AttributePath),
    DoubtfulParent(AttributePath),
    MostlyDifferent,
    NothingNamesIt(AttributePath),
    UnrelatedUsers,
    UnrelatedNeighbours,
    OtherCallName,
    EntryGoes,
    OtherList,
    Parked,
    UsersPointElsewhere,
    LeavesModule,
    OnlyLooksAlike,
    NothingKnown,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Closeness {
    Exact,
    /// It differs only in what is ignored or has drifted.
    Excused,
    Edited,
}

/// How a pair compares with its rivals. Lower is better, and earlier fields count first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rank {
    pub is_nameless: bool,
    pub grade: Grade,
    pub closeness: Closeness,
    support: Reverse<usize>,
    /// How many values agree. Among edited objects that would be a guess, so there it is zero.
    equal_values: Reverse<usize>,
}

impl Rank {
    /// The part of the rank that no further reference can change.
    pub fn tier(self) -> (bool, Grade, Closeness) {
        (self.is_nameless, self.grade, self.closeness)
    }
}

#[derive(Clone, Debug)]
pub struct Verdict {
    pub rank: Rank,
    pub basis: Basis,
    pub objection: Option<Objection>,
    /// Its own values say which object it is, so it can speak for its neighbours.
    pub is_firm: bool,
    /// It refers to something that is not matched yet.
    pub is_pending: bool,
    /// It is a move even if what it awaits is never matched.
    pub stands_alone: bool,
}

pub fn decide(clues: &[Clue]) -> Verdict {
    let case = Case::new(clues, true);
    let (grade, objection) = case.grade();
    let is_pending = case.has(|it| matches!(it, Clue::Awaits { .. }));
    let closeness = if case.mismatches().next().is_some() {
        Closeness::Edited
    } else if clues.contains(&Clue::Excused) {
        Closeness::Excused
    } else {
        Closeness::Exact
    };
    let is_counted = closeness != Closeness::Edited || grade != Grade::Move;
    Verdict {
        rank: Rank {
            is_nameless: case.basis > Basis::Hint || grade == Grade::RuledOut,
            grade,
            closeness,
            support: Reverse(clues.iter().map(support).sum()),
            equal_values: Reverse(if is_counted { case.equal_values() } else { 0 }),
        },
        basis: case.basis,
        objection,
        is_firm: grade == Grade::Move && (case.is_named_by_values() || case.is_described()),
        is_pending,
        stands_alone: grade == Grade::Move
            && (!is_pending || Case::new(clues, false).grade().0 == Grade::Move),
    }
}

/// A reference counts for more than anything that a module says.
fn support(clue: &Clue) -> usize {
    match clue {
        Clue::Uses { .. } => 3,
        Clue::Vouched(users) => 3 * users,
        Clue::FollowsModule | Clue::Counterpart => 1,
        _ => 0,
    }
}

/// The clues to one pair, with the questions that the rules ask of them.
struct Case<'a> {
    clues: &'a [Clue],
    /// What the pair awaits is taken to be matched in its favour.
    is_hopeful: bool,
    basis: Basis,
}

impl<'a> Case<'a> {
    fn new(clues: &'a [Clue], is_hopeful: bool) -> Self {
        let mut case = Self {
            clues,
            is_hopeful,
            basis: Basis::Looks,
        };
        case.basis = case.find_basis();
        case
    }

    fn find_basis(&self) -> Basis {
        let is_placed = self.has_parent() && self.is(&Clue::SingledOut);
        let is_own = |role| self.is_unique(role) || is_placed && self.agrees(&[role]);
        if self.has(
            |it| matches!(it, Clue::SameIdentity { is_awaited } if self.is_hopeful || !is_awaited),
        ) {
            Basis::Identity
        } else if is_own(Role::Name) {
            Basis::Name
        } else if is_own(Role::Prefix) || is_own(Role::NameTag) {
            Basis::Hint
        } else if is_placed
            && self.agrees(&[
                Role::Range,
                Role::Key,
                Role::Setting,
                Role::FreeForm,
                Role::Parent,
                Role::Link,
            ])
        {
            Basis::Parent
        } else {
            Basis::Looks
        }
    }

    fn grade(&self) -> (Grade, Option<Objection>) {
        if let Some(objection) = self.other_identity() {
            return (Grade::RuledOut, Some(objection));
        }
        let doubt = self
            .doubt_of_any()
            .or_else(|| self.doubt_of_unnamed())
            .or_else(|| self.doubt_of_nameless());
        if let Some(objection) = doubt.or_else(|| self.doubt_from_neighbours()) {
            return (Grade::Doubt, Some(objection));
        }
        match self.lack_of_support() {
            Some(objection) => (Grade::Possible, Some(objection)),
            None => (Grade::Move, None),
        }
    }

    /// Only evidence of another identity rules a pair out.
    fn other_identity(&self) -> Option<Objection> {
        for clue in self.clues {
            if let Clue::Replaced(paths) = clue {
                return Some(Objection::ReplacedInTrial(paths.clone()));
            }
        }
        if let Some(path) = self.conflict(&[Role::Name, Role::Prefix]) {
            return Some(Objection::OtherName(path));
        }
        if let Some(path) = self.conflict(&[Role::Parent]) {
            return Some(Objection::OtherParent(path));
        }
        if self.basis <= Basis::Name {
            return None;
        }
        if let Some(path) = self.mismatch(|it| it.forces_replacement) {
            return Some(Objection::ForcesReplacement(path));
        }
        if let Some(path) = self.conflict(&[Role::Place, Role::Range]) {
            return Some(Objection::OtherPlace(path));
        }
        if self.is(&Clue::Parked) && self.basis > Basis::Hint && !self.is_described() {
            return Some(Objection::Parked);
        }
        if self.is(&Clue::OtherList) && !self.is_described() {
            return Some(Objection::OtherList);
        }
        if self.is(&Clue::EntryGoes) && self.is_unplaced_twin() {
            return Some(Objection::EntryGoes);
        }
        if self.has_parent() || self.is_vouched() {
            return None;
        }
        let is_elsewhere = |it: &Mismatch| {
            it.role == Role::Link && it.is_conflict()
                || it.role == Role::FreeForm && it.change == Shift::Redirected
        };
        if let (Basis::Looks, Some(path)) = (self.basis, self.mismatch(is_elsewhere)) {
            return Some(Objection::OtherParent(path));
        }
        if self.is(&Clue::FollowsModule) {
            return None;
        }
        let renamed = self.mismatch(|it| it.role == Role::NameTag && it.change == Shift::Changed);
        if let (Basis::Looks, Some(path)) = (self.basis, renamed) {
            return Some(Objection::OtherName(path));
        }
        self.is(&Clue::RivalUsers { is_certain: true })
            .then_some(Objection::UnrelatedUsers)
    }

    /// What puts even a named object in doubt.
    fn doubt_of_any(&self) -> Option<Objection> {
        if self.is(&Clue::OtherProvider) {
            return Some(Objection::OtherProvider);
        }
        if let Some(path) = self.mismatch(|it| it.forces_replacement) {
            return Some(Objection::ForcesReplacement(path));
        }
        let identifying = self.conflict(&[Role::Place, Role::Range]);
        if let Some(path) =
            identifying.or_else(|| self.mismatch(|it| matches!(it.role, Role::Name | Role::Parent)))
        {
            return Some(Objection::MayIdentify(path));
        }
        if self.basis == Basis::Identity {
            return None;
        }
        if let Some(path) = self.conflict(&[Role::Link, Role::Key]) {
            return Some(Objection::MayIdentify(path));
        }
        for clue in self.clues {
            if let Clue::UsesDoubtful { role, path } = clue
                && (role.may_hold_parent() || self.basis >= Basis::Parent)
            {
                return Some(Objection::DoubtfulParent(path.clone()));
            }
        }
        (self.setting_conflicts() > self.equal_values() && self.basis <= Basis::Hint)
            .then_some(Objection::MostlyDifferent)
    }

    /// What puts an object in doubt that has no name of its own, though it may have a hint of one.
    fn doubt_of_unnamed(&self) -> Option<Objection> {
        if self.basis <= Basis::Name || self.is_vouched() {
            return None;
        }
        let doubtful = if self.is(&Clue::OtherKey) {
            self.conflict(&[Role::NameTag, Role::Tag, Role::Setting, Role::FreeForm])
        } else if !self.is_backed() && !self.is_described() {
            self.conflict(&[Role::NameTag, Role::Tag, Role::FreeForm])
        } else if self.basis > Basis::Hint {
            self.conflict(&[Role::NameTag])
        } else {
            None
        };
        doubtful.map(Objection::NothingNamesIt)
    }

    /// What puts an object in doubt that has not even a hint of a name.
    fn doubt_of_nameless(&self) -> Option<Objection> {
        if self.basis <= Basis::Hint {
            return None;
        }
        if let Some(path) = self
            .mismatch(|it| matches!(it.role, Role::Link | Role::Key | Role::Range | Role::Prefix))
        {
            return Some(Objection::MayIdentify(path));
        }
        let is_placed = self.basis == Basis::Parent;
        let settings = [Role::Setting, Role::FreeForm];
        let conflicts = self.setting_conflicts() + usize::from(self.adds_and_drops(&settings));
        let is_small_edit =
            conflicts <= MOST_NAMELESS_CONFLICTS && 2 * conflicts < self.equal_values();
        let are_settings_allowed = if conflicts == 0 {
            is_placed || self.is_backed()
        } else {
            is_small_edit && (self.is_vouched() || is_placed && self.is_backed())
        };
        let has_own_key = is_placed && self.agrees(&[Role::Key, Role::Range]);
        let is_anchored = self.is_backed() || self.is_described();
        let is_doubtful = |it: &Mismatch| match it.role {
            _ if self.is(&Clue::DisturbsKept) => true,
            Role::Setting | Role::FreeForm => !are_settings_allowed,
            Role::Description => it.is_conflict() && !has_own_key && !is_anchored,
            Role::NameTag if it.change == Shift::Dropped => !is_placed && !is_anchored,
            Role::NameTag | Role::Tag => {
                !is_placed && !is_anchored && self.adds_and_drops(&[Role::NameTag, Role::Tag])
            }
            _ => false,
        };
        self.mismatch(is_doubtful).map(Objection::NothingNamesIt)
    }

    /// Settings that a house style gives to many objects are no evidence of identity, so anything
    /// short of a name yields to signs that one service goes and another arrives.
    fn doubt_from_neighbours(&self) -> Option<Objection> {
        if self.basis <= Basis::Name {
            return None;
        }
        let only_looks_alike = self.basis == Basis::Looks;
        if self.has(|it| matches!(it, Clue::RivalUsers { .. }))
            && (only_looks_alike || !self.is_backed())
        {
            return Some(Objection::UnrelatedUsers);
        }
        if only_looks_alike
            && self.is(&Clue::OtherCallName)
            && !self.is_backed()
            && !self.is_described()
        {
            return Some(Objection::OtherCallName);
        }
        let is_unrelated = |it: &Clue| matches!(it, Clue::UnrelatedCohort { has_rivals } if *has_rivals || only_looks_alike);
        (self.has(is_unrelated) && !self.is_backed()).then_some(Objection::UnrelatedNeighbours)
    }

    /// What leaves a pair short of a move, though nothing in it differs that matters.
    fn lack_of_support(&self) -> Option<Objection> {
        if self.basis <= Basis::Name || self.is_vouched() || self.is_described() {
            return None;
        }
        if self.basis > Basis::Hint && self.is(&Clue::VouchedForAnother) {
            return Some(Objection::UsersPointElsewhere);
        }
        if self.is_unplaced_twin() {
            return Some(Objection::OnlyLooksAlike);
        }
        if self.refers() || self.has_parent() {
            return None;
        }
        if self.is(&Clue::LeavesModule) {
            return Some(Objection::LeavesModule);
        }
        if self.basis != Basis::Looks || self.is(&Clue::Counterpart) {
            return None;
        }
        if self.equal_values() == 0 && !self.is(&Clue::Namesake) {
            return Some(Objection::NothingKnown);
        }
        if self.is(&Clue::NoSharedUser) {
            return Some(Objection::UnrelatedUsers);
        }
        let is_labelled =
            self.is(&Clue::SingledOut) && self.agrees(&[Role::Tag, Role::FreeForm, Role::Range]);
        let is_new_key = self.is(&Clue::OtherKey) && !is_labelled;
        let is_among_strangers = self.is(&Clue::StrangersInPlan)
            && !self.is(&Clue::Namesake)
            && !self.is_backed()
            && !self.is_unique(Role::Range);
        (is_new_key || is_among_strangers).then_some(Objection::OnlyLooksAlike)
    }

    fn has(&self, test: impl Fn(&Clue) -> bool) -> bool {
        self.clues.iter().any(test)
    }

    fn is(&self, clue: &Clue) -> bool {
        self.clues.contains(clue)
    }

    fn agrees(&self, roles: &[Role]) -> bool {
        self.has(|it| matches!(it, Clue::Agrees { role, .. } if roles.contains(role)))
    }

    fn is_unique(&self, role: Role) -> bool {
        self.is(&Clue::Agrees {
            role,
            is_unique: true,
        })
    }

    fn equal_values(&self) -> usize {
        let counts = self.clues.iter().map(|it| {
            if let Clue::EqualValues(count) = it {
                *count
            } else {
                0
            }
        });
        counts.sum()
    }

    fn mismatches(&self) -> impl Iterator<Item = &'a Mismatch> {
        // An object that keeps its prefix gets no name from its block, whatever that refers to.
        let keeps_prefix = self.agrees(&[Role::Prefix]);
        self.clues.iter().filter_map(move |clue| match clue {
            Clue::Differs(it)
                if keeps_prefix && it.role == Role::Name && it.change == Shift::Redirected =>
            {
                None
            }
            Clue::Differs(it) => Some(it),
            _ => None,
        })
    }

    fn mismatch(&self, test: impl Fn(&Mismatch) -> bool) -> Option<AttributePath> {
        self.mismatches()
            .find(|it| test(it))
            .map(|it| it.path.clone())
    }

    /// The first path in one of these roles where both sides have a value, and not the same.
    fn conflict(&self, roles: &[Role]) -> Option<AttributePath> {
        self.mismatch(|it| it.is_conflict() && roles.contains(&it.role))
    }

    fn setting_conflicts(&self) -> usize {
        self.mismatches()
            .filter(|it| it.is_conflict() && matches!(it.role, Role::Setting | Role::FreeForm))
            .count()
    }

    /// Whether one thing is put in place of another, which is as good as a conflict.
    fn adds_and_drops(&self, roles: &[Role]) -> bool {
        let does = |change| {
            self.mismatches()
                .any(|it| it.change == change && roles.contains(&it.role))
        };
        does(Shift::Added) && does(Shift::Dropped)
    }

    /// Whether both refer to one object.
    fn refers(&self) -> bool {
        self.has(|it| {
            matches!(it, Clue::Uses { .. }) || self.is_hopeful && matches!(it, Clue::Awaits { .. })
        })
    }

    /// Whether it is one of a list's twins, and nothing ties it to this entry. To be the last one left is no evidence.
    fn is_unplaced_twin(&self) -> bool {
        self.is(&Clue::TwinInList)
            && self.basis == Basis::Looks
            && !self.is_backed()
            && !self.is_described()
            && !self.refers()
    }

    fn has_parent(&self) -> bool {
        self.has(|it| match it {
            Clue::Agrees { role, .. } => matches!(role, Role::Parent | Role::Link),
            Clue::Uses { role, .. } => role.may_hold_parent(),
            Clue::Awaits { role } => self.is_hopeful && role.may_hold_parent(),
            _ => false,
        })
    }

    /// Whether it is named without leaning on the objects that it refers to.
    fn is_named_by_values(&self) -> bool {
        self.is_unique(Role::Name)
            || self.is_unique(Role::NameTag)
            || self.is(&Clue::SameIdentity { is_awaited: false })
    }

    /// Whether the author gave it a trigger or an input that no other object has.
    fn is_described(&self) -> bool {
        self.is_unique(Role::FreeForm) && self.conflict(&[Role::FreeForm]).is_none()
    }

    fn is_vouched(&self) -> bool {
        self.has(|it| matches!(it, Clue::Vouched(_)))
    }

    /// Whether its users or its module speak for it.
    fn is_backed(&self) -> bool {
        self.is_vouched()
            || self.is(&Clue::Counterpart)
            || self.is(&Clue::FollowsModule) && !self.is(&Clue::OtherKey)
    }
}
