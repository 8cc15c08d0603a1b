//! Which values are ephemeral. Unlike sensitivity, a variable or an output has to declare that.

use foldhash::HashSet;

use super::split::Split;
use super::target::is_set;
use super::value::{Fixed, Shape, Value};
use crate::code::{Class, FileId, Symbol, Use};
use crate::hcl::{Form, Span};

pub struct Ephemeral<'a> {
    split: &'a Split<'a>,
    locals: HashSet<Symbol>,
}

impl<'a> Ephemeral<'a> {
    pub fn of(split: &'a Split<'a>) -> Self {
        let mut ephemeral = Self {
            split,
            locals: HashSet::default(),
        };
        let (index, folder) = (split.index, split.folder);
        let blocks = index.sources.blocks(folder);
        let locals = blocks.filter(|(_, block)| block.kind == "locals");
        let mut pending: Vec<&Use> = locals
            .flat_map(|(file, block)| index.uses_in(file, &block.span))
            .collect();
        while let Some(used) = pending.pop() {
            if used.block.kind == "locals" && ephemeral.taints(used) {
                let local = Symbol::new(Class::Local, "", &used.attribute.name.text);
                if ephemeral.locals.insert(local.clone()) {
                    pending.extend(index.uses_of(folder, &local));
                }
            }
        }
        ephemeral
    }

    pub fn holds(&self, value: &Value) -> bool {
        let (split, symbol) = (self.split, &value.symbol);
        match symbol.class {
            _ if value.shape == Shape::Ready => false,
            Class::Ephemeral => true,
            Class::Builtin => &*symbol.name == "applying",
            Class::Variable => is_set(split.index.declarations(split.folder, symbol), "ephemeral"),
            Class::Local => self.locals.contains(symbol) && !self.is_lasting_field(value),
            Class::Call => self.is_from_call(value),
            Class::Managed | Class::Data | Class::Output => false,
        }
    }

    /// The field of an ephemeral local that the reference reads, if that field is not ephemeral.
    pub fn lasting_field(&self, used: &Use) -> Option<Fixed> {
        let field = Fixed::of(used.steps.first()?)?;
        let value = Value::plain(&used.symbol, vec![field.clone()]);
        (self.locals.contains(&used.symbol) && self.is_lasting_field(&value)).then_some(field)
    }

    fn taints(&self, used: &Use) -> bool {
        let path = used.steps.iter().filter_map(Fixed::of).collect();
        !self.split.surroundings(used).is_under_ephemeralasnull
            && self.holds(&Value::plain(&used.symbol, path))
    }

    fn is_lasting_field(&self, value: &Value) -> bool {
        let Some((file, span)) = self.field_of_local(value) else {
            return false;
        };
        // A local that the field uses is taken whole, so that no chain of them is followed.
        let is_ephemeral = |used: &Use| match used.symbol.class {
            Class::Local => self.locals.contains(&used.symbol),
            _ => self.taints(used),
        };
        !self
            .split
            .index
            .uses_in(file, span)
            .iter()
            .any(is_ephemeral)
    }

    /// Where a local that is written as an object gives the value's first field.
    fn field_of_local(&self, value: &Value) -> Option<(FileId, &'a Span)> {
        let Split { index, folder, .. } = *self.split;
        let declaration = index.declarations(folder, &value.symbol).last()?;
        let (Form::Object(fields), Fixed::Field(name)) =
            (&declaration.local?.value.form, value.path.first()?)
        else {
            return None;
        };
        let mut fields = fields.iter();
        let (_, field) = fields.rfind(|(key, _)| key.name_or_text() == Some(name))?;
        Some((declaration.file, &field.span))
    }

    fn is_from_call(&self, value: &Value) -> bool {
        let Split { index, folder, .. } = *self.split;
        let Some(&called) = index.sources.folders[folder].calls.get(&value.symbol.name) else {
            return false;
        };
        if let Some(name) = value.fields().next() {
            let output = Symbol::new(Class::Output, "", name);
            return is_set(index.declarations(called, &output), "ephemeral");
        }
        let mut declared = index.declared(called).iter();
        declared.any(|(symbol, all)| symbol.class == Class::Output && is_set(all, "ephemeral"))
    }
}
