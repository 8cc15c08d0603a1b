//! One thing that speaks for or against a pair.

use crate::addr::AttributePath;
use crate::infer::plan::ids::TargetId;
use crate::infer::plan::role::Role;

#[derive(Clone, Debug, PartialEq)]
pub enum Clue {
    /// How many known values agree, places apart.
    EqualValues(usize),
    /// A text or number in this role agrees. It is unique if no other object of the type has it.
    Agrees {
        role: Role,
        is_unique: bool,
    },
    Differs(Mismatch),
    /// A value differs, but it is ignored or has drifted.
    Excused,
    /// No other old object has the same parents and all of the values that agree.
    SingledOut,
    /// Every part of the identity agrees. If awaited, that depends on an object not matched yet.
    SameIdentity {
        is_awaited: bool,
    },
    /// The plan replaced the object when the pair was tried, because of these attributes.
    Replaced(Vec<String>),
    OtherProvider,
    /// Terraform would keep the object where it is, or keep another at the address.
    DisturbsKept,
    /// An earlier plan showed that the object goes, and it made room for another.
    Parked,

    /// Both refer to this matched object.
    Uses {
        role: Role,
        target: TargetId,
    },
    /// Both may refer to one object, which is not matched yet.
    Awaits {
        role: Role,
    },
    /// The old object referred to one that is in doubt or goes away.
    UsesDoubtful {
        role: Role,
        path: AttributePath,
    },

    /// This many matched objects and outputs use both.
    Vouched(usize),
    /// What uses the address used another old object that could take it.
    VouchedForAnother,
    /// Its users go, and the address is used by other objects of the same type. That is certain if
    /// the new users would replace the old ones.
    RivalUsers {
        is_certain: bool,
    },
    /// Its users go, or only new objects use the address.
    NoSharedUser,
    /// Nothing in its module instance or under its key lasts, and something unrelated arrives beside
    /// the address. They are rivals if what goes and what arrives are of one type.
    UnrelatedCohort {
        has_rivals: bool,
    },
    /// The address is in a module call that is given a name which no object of the old module has.
    OtherCallName,
    /// Somewhere in the plan an object goes, and an unrelated one of its type arrives.
    StrangersInPlan,
    /// The address is in the module instance that the object's own has become, or still is.
    FollowsModule,
    /// Its module instance stays, and the address is in another instance of that module.
    LeavesModule,
    /// The block keeps its name.
    Namesake,
    /// The block keeps its name and its key within a module instance that moved.
    Counterpart,
    /// One end is in a list of twins, whose entries may have shifted.
    TwinInList,
    /// One end is a twin that the plan leaves alone in its list, and the other is of another block.
    OtherList,
    /// Another object of the twin's entry fits no address, and none is known to last.
    EntryGoes,
    /// One `for_each` key leaves, and another joins.
    OtherKey,
}

/// One value that is not what it was.
#[derive(Clone, Debug, PartialEq)]
pub struct Mismatch {
    pub path: AttributePath,
    pub role: Role,
    pub change: Shift,
    pub forces_replacement: bool,
}

impl Mismatch {
    /// Whether both sides have a value.
    pub fn is_conflict(&self) -> bool {
        !matches!(self.change, Shift::Added | Shift::Dropped)
    }
}

/// How a value differs.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shift {
    Added,
    Dropped,
    Changed,
    /// One text contains the other, as when a name gains an ending.
    Extended,
    /// It will come from another object than it did.
    Redirected,
}
