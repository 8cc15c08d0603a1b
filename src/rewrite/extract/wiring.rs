//! Rewrites each reference that an extraction concerns, and so finds the variables and outputs.

use std::collections::BTreeMap;

use super::crossing::{Crossing, Cutter};
use super::edits::Edits;
use super::ephemeral::Ephemeral;
use super::lines::{add_to_block, add_to_list};
use super::ports::Ports;
use super::split::{Split, TargetId};
use super::target::only_declaration;
use super::value::Value;
use super::why::Why;
use crate::addr::Quoted;
use crate::code::{Class, FileId, Position, Symbol, Use};
use crate::hcl::{Block, Body, Expression, Form, Step};

pub struct Wiring<'a> {
    split: &'a Split<'a>,
    cutter: Cutter<'a>,
    ephemeral: Ephemeral<'a>,
    /// For each target, what it gains.
    pub ports: Vec<Ports<'a>>,
    /// The references to one output of a module that now wait for all of that module.
    pub widened: Vec<&'a Use<'a>>,
    waits: BTreeMap<(FileId, usize), Waits<'a>>,
}

/// A data source is read late while a resource that it names has changes pending. Through a variable
/// or an output that holds only if `depends_on` says so.
struct Waits<'a> {
    block: &'a Block,
    /// What it must now wait for, in the place of each resource. Its `depends_on` may do so already.
    items: BTreeMap<&'a Symbol, Option<String>>,
}

impl<'a> Wiring<'a> {
    pub fn new(split: &'a Split<'a>, edits: &mut Edits) -> Self {
        let uses = concerned(split);
        let mut wiring = Self {
            split,
            cutter: Cutter::new(split, &uses),
            ephemeral: Ephemeral::of(split),
            ports: split
                .targets
                .iter()
                .map(|it| Ports::new(split, it))
                .collect(),
            widened: Vec::new(),
            waits: BTreeMap::new(),
        };
        for used in uses {
            wiring.follow(used, edits);
        }
        wiring.keep_waiting(edits);
        wiring.ports.iter_mut().for_each(Ports::sort);
        wiring
    }

    fn follow(&mut self, used: &'a Use<'a>, edits: &mut Edits) {
        let (split, symbol) = (self.split, &used.symbol);
        let user = split.target_at(used.file, used.span.start);
        if used.position.is_address() {
            readdress(split, used, edits);
        } else if user == split.target_of(symbol) {
            edits.edit_use(used, used.name.clone(), &*split.new_name(symbol).name);
        } else if used.position == Position::ReplaceTriggeredBy {
            edits.refuse_use(used, Why::Trigger(symbol.clone()));
        } else if is_targeted_run(used.block) {
            edits.refuse_use(used, Why::Targeted(symbol.clone()));
        } else if let (Class::Builtin, Some(user)) = (symbol.class, user) {
            self.follow_builtin(used, user, edits);
        } else if !may_be_generated(symbol)
            && split.index.declarations(split.folder, symbol).is_empty()
        {
            edits.refuse_use(used, Why::NotAValue(symbol.clone()));
        } else if let Some((end, inner)) = user.and_then(|it| own_output(split, used, it)) {
            edits.edit_use(used, used.span.start..end, inner);
        } else {
            self.cross(used, user, edits);
        }
    }

    fn follow_builtin(&mut self, used: &'a Use<'a>, user: TargetId, edits: &mut Edits) {
        match (&*used.symbol.kind, &*used.symbol.name) {
            ("path", "module") if self.split.surroundings(used).is_at_destroy => {
                lead_back(self.split, used, user, edits);
            }
            ("path", "module") => self.cross(used, Some(user), edits),
            ("action", _) => edits.refuse_use(used, Why::NotAValue(used.symbol.clone())),
            _ => {}
        }
    }

    /// Takes a value out of the module that holds it, and into the module of its user.
    fn cross(&mut self, used: &'a Use<'a>, user: Option<TargetId>, edits: &mut Edits) {
        let first_word = if user.is_some() { "var" } else { "module" };
        if used.bound.contains(&first_word) {
            return edits.refuse_use(used, Why::Hidden(first_word));
        }
        let crossing = match self.ephemeral.lasting_field(used) {
            Some(field) => Crossing::of_path(used, vec![field]),
            None => self.cutter.cut(used),
        };
        if crossing.widens(used) {
            self.widened.push(used);
        }
        let reference = self.reference_to(&crossing.value, user);
        edits.edit_use(
            used,
            crossing.replaced,
            format!("{reference}{}", crossing.splat),
        );
        if let Some(dropped) = crossing.dropped {
            edits.edit_use(used, dropped, "");
        }
        if used.block.kind == "data" && used.symbol.class == Class::Managed {
            self.note_wait(used, reference);
        }
    }

    fn reference_to(&mut self, value: &Value, user: Option<TargetId>) -> String {
        let is_ephemeral = self.ephemeral.holds(value);
        let in_caller = match self.split.target_of(&value.symbol) {
            Some(holder) => {
                let output = self.ports[holder].output(value, is_ephemeral);
                format!("module.{}.{output}", self.split.targets[holder].call)
            }
            None => value.written(&value.symbol),
        };
        match user {
            Some(user) => format!(
                "var.{}",
                self.ports[user].variable(value, in_caller, is_ephemeral)
            ),
            None => in_caller,
        }
    }

    fn note_wait(&mut self, used: &'a Use<'a>, reference: String) {
        let waits = self.waits.entry((used.file, used.block.span.start));
        let waits = waits.or_insert_with(|| Waits {
            block: used.block,
            items: BTreeMap::new(),
        });
        if used.position == Position::DependsOn {
            waits.items.insert(&used.symbol, None);
        } else {
            waits.items.entry(&used.symbol).or_insert(Some(reference));
        }
    }

    fn keep_waiting(&mut self, edits: &mut Edits) {
        for ((id, _), Waits { block, items }) in std::mem::take(&mut self.waits) {
            let (file, items) = (self.split.file(id), items.into_values().flatten());
            let items: Vec<String> = items.collect();
            if items.is_empty() || !file.is_editable() {
                continue;
            }
            let additions = match block.body.attribute("depends_on") {
                Some(list) => add_to_list(file, &list.value, &items),
                None => {
                    let line = format!("depends_on = [{}]", items.join(", "));
                    add_to_block(file, block, &[String::new(), line])
                }
            };
            edits.add(id, additions);
        }
    }
}

/// The uses in what leaves, and the other uses of what leaves. Variables and then locals come first,
/// so that they keep their names.
fn concerned<'a>(split: &'a Split<'a>) -> Vec<&'a Use<'a>> {
    let mut uses = Vec::new();
    for (symbol, mover) in &split.movers {
        uses.extend(
            split
                .index
                .uses_in(mover.declaration.file, &mover.declaration.span()),
        );
        let users = split.index.uses_of(split.folder, symbol);
        uses.extend(users.filter(|used| split.target_at(used.file, used.span.start).is_none()));
    }
    uses.sort_by_key(|used| {
        let class = used.symbol.class;
        let turn = (class != Class::Variable, class != Class::Local);
        (turn, used.file, used.span.start)
    });
    uses
}

/// Terragrunt's `generate` blocks add variables and locals that no file of the folder declares. Those are
/// passed in whole, which needs nothing from their declarations.
fn may_be_generated(symbol: &Symbol) -> bool {
    matches!(symbol.class, Class::Variable | Class::Local)
}

/// Such a run evaluates a module's output only if a target or an output of the root needs it.
fn is_targeted_run(block: &Block) -> bool {
    let mut options = block.body.blocks_of("plan_options");
    block.kind == "run" && options.any(|it| it.body.attribute("target").is_some())
}

/// Makes an address, as in an `import` block, lead into the module.
fn readdress(split: &Split, used: &Use, edits: &mut Edits) {
    let Some(mover) = split.movers.get(&used.symbol) else {
        return;
    };
    if used.position == Position::Moved {
        return;
    }
    if used.attribute.name.text == "expect_failures" {
        return edits.refuse_use(used, Why::ExpectedFailure(used.symbol.clone()));
    }
    let call = &split.targets[mover.target].call;
    edits.edit_use(
        used,
        used.span.clone(),
        format!("module.{call}.{}", mover.to),
    );

    // An import into a module uses the provider of its resource, and may not name one.
    if let (Position::Import, Some(provider)) =
        (used.position, used.block.body.attribute("provider"))
    {
        edits.edit_use(
            used,
            split.file(used.file).span_to_delete(&provider.span()),
            "",
        );
    }
}

/// Spells `path.module` as a way back to the old folder, where no variable may be used.
fn lead_back(split: &Split, used: &Use, user: TargetId, edits: &mut Edits) {
    let way_back = split.targets[user].way_to(&split.absolute_path);
    let way_back = Quoted(&way_back).to_string();
    let way_back = way_back.trim_matches('"');
    let (file, span) = (split.file(used.file), &used.span);
    let braces = span.start.saturating_sub("${".len())..span.end + "}".len();
    if file.text(&braces) == b"${path.module}" {
        edits.edit_use(used, braces.end..braces.end, format!("/{way_back}"));
    } else {
        edits.edit_use(
            used,
            span.clone(),
            format!("\"${{path.module}}/{way_back}\""),
        );
    }
}

/// For a reference to an output of the very module that its block goes into: where the output's
/// name ends, and the plain reference that the output stands for.
fn own_output(split: &Split, used: &Use, user: TargetId) -> Option<(usize, String)> {
    let target = &split.targets[user];
    let (Class::Call, Some(Step::Field(name))) = (used.symbol.class, used.steps.first()) else {
        return None;
    };
    if used.symbol.name != target.call {
        return None;
    }
    let output = Symbol::new(Class::Output, "", &name.text);
    let output = only_declaration(split.index, target.existing()?.folder, &output)?;
    let body = &output.block.body;
    let mut arguments = body.attributes.iter().map(|it| it.name.text.as_str());
    let is_dependency = used.position == Position::DependsOn;
    let is_harmless =
        |it| matches!(it, "value" | "description") || is_dependency && it == "depends_on";
    let only_passes_on = body.blocks.is_empty() && arguments.all(is_harmless);
    let value = if is_dependency {
        only_awaited(body)?
    } else {
        &body.attribute("value")?.value
    };
    let Form::Traversal { root, steps } = &value.form else {
        return None;
    };
    let is_plain = steps.iter().all(|step| matches!(step, Step::Field(_)));
    (only_passes_on && is_plain && !used.bound.contains(&root.name()?))
        .then(|| (name.span.end, split.text(output.file, &value.span)))
}

/// What an output waits for, if it has a constant for its value and waits for just one thing.
fn only_awaited(output: &Body) -> Option<&Expression> {
    output.attribute("value")?.value.name()?;
    match &output.attribute("depends_on")?.value.form {
        Form::List(items) if items.len() == 1 => items.first(),
        _ => None,
    }
}
