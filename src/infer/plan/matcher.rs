//! Pairs old objects with planned addresses. A pair is accepted only if each is the other's one best fit.

mod rounds;
mod setup;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::judge::{Fit, Origins};
use super::links::{Link, Resolver};
use super::pool::{Class, Level, Pool};
use super::{Action, Plan};
use crate::addr::AttributePath;
use crate::config::Config;
use crate::error::Result;
use crate::state::{State, leaves};

/// Each pass takes a shift one step further down a chain of dependents.
const MOST_PASSES: usize = 16;

/// A source, some paths in it, and the pools that were searched.
type OriginsKey = (usize, Vec<AttributePath>, Vec<usize>);

/// A source is an old object and a target is a planned address. Both go by their position in `Plan::changes`, so
/// an object that stays where it is has the same number as its target.
pub struct Matching<'a> {
    pub(super) plan: &'a Plan,
    pub(super) state: &'a State,
    pub(super) config: &'a Config,
    pub(super) pools: Vec<Pool>,
    pub(super) classes: Vec<Class>,
    pub(super) pool_of: Vec<Option<usize>>,
    pub(super) class_of: Vec<Option<usize>>,
    /// What each target's unknown values are made from.
    pub(super) links: Vec<Vec<Link>>,
    pub(super) used_by: Vec<Vec<usize>>,
    /// From the stored dependency lists, where they name a single source.
    pub(super) needs: Vec<Vec<usize>>,
    pub(super) needed_by: Vec<Vec<usize>>,
    pub(super) known_origins: RefCell<HashMap<OriginsKey, Rc<Origins>>>,
    /// For a target, the sources that its matched users used.
    pub(super) vouched: HashMap<usize, Vec<usize>>,
    /// The fits that are still possible. `None` stands for the whole class, where that is too large to list.
    pub(super) live: Vec<Option<Vec<Fit>>>,
    pub(super) is_wanted: Vec<bool>,
    pub(super) target_of: Vec<Option<usize>>,
    pub(super) source_of: Vec<Option<usize>>,
    pub(super) accepted: BTreeMap<usize, Fit>,
    barred: HashSet<(usize, usize)>,
}

/// What one pass teaches the next.
#[derive(Default)]
struct Lessons {
    /// Values that the plan took from an object which will not stay at its address.
    outdated: BTreeMap<usize, Vec<AttributePath>>,
    barred: HashSet<(usize, usize)>,
}

impl<'a> Matching<'a> {
    /// `config` adds what plans leave out (locals and `ignore_changes`), and may be empty.
    pub fn new(plan: &'a Plan, state: &'a State, config: &'a Config, ignored: &[AttributePath]) -> Result<Self> {
        plan.check_against(state)?;
        let mut resolver = Resolver::new(plan, config);
        let mut lessons = Lessons::default();
        let mut passes = 1..MOST_PASSES;
        loop {
            let mut matching = Self::set_up(plan, state, config, ignored, &lessons, &mut resolver);
            matching.run();
            let has_learnt =
                matching.bar_needless_swaps(&mut lessons) || matching.find_outdated(&mut lessons, &mut resolver);
            if !has_learnt || passes.next().is_none() {
                return Ok(matching);
            }
        }
    }

    pub(super) fn live_level(&self, source: usize, target: usize) -> Option<Level> {
        match &self.live[target] {
            Some(fits) => fits.iter().find(|fit| fit.source == source).map(|fit| fit.level),
            None => self.classes[self.class_of[target]?].fits.get(&source).map(|likeness| likeness.level),
        }
    }

    pub(super) fn has_live_fit(&self, target: usize) -> bool {
        self.live[target].as_ref().is_none_or(|fits| !fits.is_empty())
    }

    /// `(source, target)` for each object that takes another address than the plan gives it.
    pub(super) fn moved(&self) -> impl Iterator<Item = (usize, usize)> {
        self.target_of
            .iter()
            .enumerate()
            .filter_map(|(source, target)| Some((source, target.filter(|it| *it != source)?)))
    }

    /// An object that Terraform would keep is disturbed only by a shift within its resource, or a closed swap.
    fn bar_needless_swaps(&self, lessons: &mut Lessons) -> bool {
        let changes = &self.plan.changes;
        let is_kept = |at: usize| matches!(changes[at].action, Action::Update | Action::Keep);
        let is_closed = |start: usize| {
            std::iter::successors(self.target_of[start], |&at| self.target_of[at])
                .take(changes.len())
                .any(|at| at == start)
        };
        let known = lessons.barred.len();
        lessons.barred.extend(self.moved().filter(|&(source, target)| {
            (is_kept(source) || is_kept(target))
                && changes[source].address.resource.declared() != changes[target].address.resource.declared()
                && !is_closed(source)
        }));
        lessons.barred.len() > known
    }

    /// Where Terraform would update an object in place, it planned the users with that object's id.
    fn find_outdated(&self, lessons: &mut Lessons, resolver: &mut Resolver) -> bool {
        let changes = &self.plan.changes;
        let is_kept = |at: usize| matches!(changes[at].action, Action::Update | Action::Keep);
        let displaced: HashSet<usize> =
            self.moved().flat_map(|(from, to)| [from, to]).filter(|at| is_kept(*at)).collect();
        let mut has_learnt = false;
        for (user, change) in
            changes.iter().enumerate().filter(|(_, change)| !displaced.is_empty() && !change.after.is_null())
        {
            let mut paths = Vec::new();
            super::compare::each_leaf(&change.after, &mut Vec::new(), &mut |path, _| {
                paths.push(AttributePath(path.to_vec()))
            });
            for link in resolver.links(user, paths) {
                for path in &link.paths {
                    let Some(value) = path.find(&change.after) else { continue };
                    let is_stale = |holder: &usize| {
                        let wanted = self.class_of[*holder].map(|class| &self.classes[class].wanted.values);
                        let is_configured = wanted.is_some_and(|wanted| leaves(wanted).any(|leaf| *value == *leaf));
                        displaced.contains(holder) && link.referents.contains(*holder) && !is_configured
                    };
                    if self.mentioned(&[value], &link.referents).iter().any(is_stale) {
                        let outdated = lessons.outdated.entry(user).or_default();
                        has_learnt |= !outdated.contains(path);
                        outdated.extend((!outdated.contains(path)).then(|| path.clone()));
                    }
                }
            }
        }
        has_learnt
    }
}
