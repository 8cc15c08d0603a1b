//! The addresses that a configuration does not declare, where Terraform would destroy an object.

use crate::addr::{Address, Key, Mode};
use crate::code::moved::MovedBlocks;
use crate::code::{Codebase, KeyKind};
use crate::edit::Move;
use crate::sides::Sides;
use crate::state::State;
use crate::text::{count, some_of};

/// What a configuration is known to have a place for. Without one, nothing is known either way.
pub struct Declarations<'a>(Option<(&'a Codebase, MovedBlocks<'a>)>);

impl<'a> Declarations<'a> {
    pub fn new(config: Option<&'a Codebase>) -> Self {
        let read = config.filter(|config| !config.modules.is_empty());
        Self(read.map(|config| (config, MovedBlocks::new(config.moved_blocks()))))
    }

    /// Whether Terraform would certainly destroy an object at this address.
    pub fn rules_out(&self, address: &Address) -> bool {
        self.0.as_ref().is_some_and(|(config, blocks)| {
            address.resource.mode == Mode::Managed
                && blocks
                    .follow(address)
                    .is_ok_and(|(at, _)| is_undeclared(config, &at))
        })
    }

    /// Whether a block declares this managed address, as far as the code shows its keys.
    pub fn declares(&self, address: &Address) -> bool {
        self.0.as_ref().is_some_and(|(config, _)| {
            address.resource.mode == Mode::Managed
                && config.resource(&address.resource).is_some()
                && !is_undeclared(config, address)
        })
    }

    /// Whether the `moved` blocks take an object from `start` to `end`.
    fn lead(&self, start: &Address, end: &Address) -> bool {
        let blocks = self.0.as_ref().map(|(_, blocks)| blocks);
        blocks.is_some_and(|it| it.follow(start).is_ok_and(|(at, _)| at == *end))
    }
}

impl Sides<Declarations<'_>> {
    /// Whether the code declares the source of a move, and not its destination.
    pub fn keep_at_source(&self, from: &Address, to: &Address) -> bool {
        let leads_back = !self.is_transfer() && self.source.lead(to, from);
        self.source.declares(from) && (self.landing().rules_out(to) || leads_back)
    }

    /// Whether the code shows that these edits are still to be made: it rules out a source, and no destination.
    pub fn call_for(&self, moves: &[Move], removed: &[Address]) -> bool {
        let mut kept = moves.iter().filter(|moved| !moved.parked);
        let mut sources = moves.iter().map(|moved| &moved.from);
        (sources.any(|it| self.source.rules_out(it)) || moves.is_empty())
            && removed.iter().all(|it| self.source.rules_out(it))
            && !kept.any(|moved| self.landing().rules_out(&moved.to))
    }
}

/// A warning about the moves whose destination is certainly not declared, if there are any.
pub fn undeclared_destinations(config: &Codebase, moves: &[Move]) -> Option<String> {
    let code = Declarations::new(Some(config));
    let destinations = moves.iter().filter(|it| !it.parked).map(|it| &it.to);
    let lost: Vec<&Address> = destinations.filter(|to| code.rules_out(to)).collect();
    (!lost.is_empty()).then(|| {
        let (destinations, names) = (count(lost.len(), "destination"), some_of(&lost, 4));
        format!("the configuration does not declare {destinations}, so change it before the next apply, which would destroy: {names}")
    })
}

/// The managed objects of a state that its configuration certainly has no place for.
pub fn undeclared_objects(config: &Codebase, state: &State) -> Vec<Address> {
    let code = Declarations(Some((config, MovedBlocks::new(config.moved_blocks()))));
    let stored = state.instances().iter().map(|it| &it.address);
    stored.filter(|it| code.rules_out(it)).cloned().collect()
}

/// Whether the modules that could be read rule this address out.
pub fn is_undeclared(config: &Codebase, address: &Address) -> bool {
    let mut is_parent_known = true;
    for instance in address.module().prefixes() {
        match config.call(&instance) {
            Some(call) if call.instances.admits(instance.last_key()) => {}
            _ => return is_parent_known,
        }
        is_parent_known = config.module(&instance).is_some();
    }
    let Some(declaration) = config.resource(&address.resource) else {
        return is_parent_known;
    };
    let is_moved_by_terraform = matches!(
        (declaration.instances.kind, &address.key),
        (KeyKind::Count, Key::None) | (KeyKind::Single, Key::Index(0))
    );
    !is_moved_by_terraform && !declaration.instances.admits(&address.key)
}
