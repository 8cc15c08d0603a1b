//! Prints a rewritten state in the style of the stored one, replacing only the fields that change.

use std::borrow::Cow;

use super::{Lists, NewBlock, Placed, Rewrite};
use crate::addr::{Key, Name, Provider};
use crate::state::content::{Content, ContentBuilder};
use crate::state::document::State;
use crate::state::json;
use crate::state::scan::{Field, Member, Node, NodeKind};

/// A field to write anew, or to leave out.
#[derive(Clone, Copy)]
enum FieldEdit {
    Set(Field),
    Remove(Field),
}

impl FieldEdit {
    fn of(field: Field, present: bool) -> Self {
        if present {
            Self::Set(field)
        } else {
            Self::Remove(field)
        }
    }

    fn field(self) -> Field {
        let (Self::Set(field) | Self::Remove(field)) = self;
        field
    }
}

/// The white space of one list or object.
#[derive(Clone, Copy)]
struct Spacing<'a> {
    lead: [&'a [u8]; 2],
    between: [&'a [u8]; 2],
    trail: &'a [u8],
}

fn leading_space(bytes: &[u8]) -> &[u8] {
    &bytes[..bytes.len() - bytes.trim_ascii_start().len()]
}

impl<'a> Spacing<'a> {
    /// The spacing of a stored list or object, if it has something in it.
    fn stored(state: &'a State, raw: &'a [u8]) -> Option<Self> {
        let [b'[' | b'{', inner @ .., _] = raw else {
            return None;
        };
        let lead = leading_space(inner);
        let between = if lead.is_empty() && state.colon().ends_with(b" ") {
            b" "
        } else {
            lead
        };
        let trail = &inner[inner.trim_ascii_end().len()..];
        (lead.len() < inner.len()).then_some(Self {
            lead: [lead, b""],
            between: [between, b""],
            trail,
        })
    }

    fn of_node(state: &'a State, node: &Node) -> Self {
        let none = Self {
            lead: [b"", b""],
            between: [b"", b""],
            trail: b"",
        };
        Self::stored(state, &state.bytes[node.span.range()]).unwrap_or(none)
    }

    /// The spacing of the list in a field, which may be empty or absent so far.
    fn of_list(state: &'a State, kind: NodeKind, node: &Node, field: Field) -> Self {
        state
            .field(kind, node, field)
            .and_then(|raw| Self::stored(state, raw))
            .unwrap_or_else(|| {
                let parent = Self::of_node(state, node);
                let top = Self::of_node(state, &state.outline.top).lead[0];
                let indent = top.rsplit(|&byte| byte == b'\n').next().unwrap_or_default();
                Self {
                    lead: [parent.lead[0], indent],
                    between: [parent.between[0], indent],
                    trail: parent.lead[0],
                }
            })
    }
}

impl State {
    /// What the document puts between a key and its value.
    fn colon(&self) -> &[u8] {
        let first = self
            .outline
            .members(NodeKind::Top, &self.outline.top)
            .first();
        first.map_or(b":", |member| {
            &self.bytes[member.key.end as usize..member.value.start as usize]
        })
    }
}

pub struct Printer<'a> {
    base: &'a State,
    rewrite: &'a Rewrite<'a>,
    out: ContentBuilder<'a>,
    /// For each object as it lies in the text, its position in address order.
    object_at: Vec<usize>,
    /// Whether the state has the `each` field of Terraform 0.12.
    uses_each: bool,
}

impl<'a> Printer<'a> {
    pub fn print(base: &'a State, rewrite: &'a Rewrite<'a>, entries: &[NewBlock<'a>]) -> Content {
        let mut object_at = vec![0; base.outline.objects.len()];
        for (position, object) in base.objects.iter().enumerate() {
            object_at[object.node] = position;
        }
        let uses_each = base.terraform_version.starts_with("0.12.")
            || base
                .outline
                .blocks
                .iter()
                .any(|node| base.field(NodeKind::Block, node, Field::Each).is_some());
        let mut printer = Self {
            base,
            rewrite,
            out: ContentBuilder::default(),
            object_at,
            uses_each,
        };

        let top = &base.outline.top;
        let mut edits = vec![FieldEdit::Set(Field::Serial)];
        if rewrite.outputs.is_some_and(|outputs| !outputs.is_empty()) {
            edits.push(FieldEdit::Set(Field::Outputs));
        }
        if !entries.is_empty() || !base.blocks.is_empty() {
            edits.push(FieldEdit::Set(Field::Resources));
        }
        printer.out.copy(&base.bytes, 0..top.span.start as usize);
        printer.map(
            base,
            NodeKind::Top,
            top,
            &edits,
            |printer, field| match field {
                Field::Serial => printer.out.put(rewrite.serial.to_string().as_bytes()),
                Field::Outputs => printer.outputs(),
                _ => printer.list(
                    Spacing::of_list(base, NodeKind::Top, top, field),
                    entries,
                    Self::entry,
                ),
            },
        );
        printer
            .out
            .copy(&base.bytes, top.span.end as usize..base.bytes.len());
        printer.out.finish()
    }

    fn outputs(&mut self) {
        let base = self.base;
        let lead = Spacing::of_node(base, &base.outline.top).lead[0];
        let [lead, colon] = [lead, base.colon()].map(String::from_utf8_lossy);
        if let Some(outputs) = self.rewrite.outputs {
            let text = base.print_outputs(outputs, &lead, &colon);
            self.out.put(text.as_bytes());
        }
    }

    fn lists(&self, origin: &State, object: usize) -> Option<&'a Lists> {
        if !std::ptr::eq(origin, self.base) {
            return None;
        }
        let lists = self.rewrite.lists.get(object)?;
        (lists.dependencies.is_some() || lists.depends_on.is_some()).then_some(lists)
    }

    fn new_provider(&self, origin: &State, block: usize) -> Option<&'a Provider> {
        if !std::ptr::eq(origin, self.base) {
            return None;
        }
        self.rewrite
            .providers
            .get(&origin.blocks[block].resource)
            .copied()
    }

    /// The provider that an object has afterwards, key and all.
    fn provider_of(&self, placed: &Placed) -> Provider {
        let Placed {
            origin, instance, ..
        } = *placed;
        let of_instance = self.rewrite.instance_providers.get(&instance.address);
        if let Some(&provider) = of_instance.filter(|_| std::ptr::eq(origin, self.base)) {
            return provider.clone();
        }
        let stored = origin.keyed_provider(instance);
        match self.new_provider(origin, origin.objects[placed.object].block) {
            Some(provider) => provider.with_key_of(&stored),
            None => stored,
        }
    }

    fn entry(&mut self, entry: &NewBlock<'a>) {
        let NewBlock {
            origin,
            block,
            resource,
            ..
        } = *entry;
        let (stored, node) = (&origin.blocks[block], &origin.outline.blocks[block]);
        let provider = self.new_provider(origin, block);
        let mut each = None;
        let objects_change = entry.objects.is_some()
            || node.children.range().any(|child| {
                provider.is_some() || self.lists(origin, self.object_at[child]).is_some()
            });

        let mut edits = Vec::new();
        if resource.module != stored.resource.module {
            edits.push(FieldEdit::of(Field::Module, !resource.module.is_root()));
        }
        if resource.name != stored.resource.name {
            edits.push(FieldEdit::Set(Field::Name));
        }
        if self.uses_each
            && let Some(objects) = &entry.objects
        {
            each = each_mode(objects);
            edits.push(FieldEdit::of(Field::Each, each.is_some()));
        }
        let placed = entry.objects.as_deref().unwrap_or_default();
        // If one object needs a provider key, each names its provider, and the entry names none.
        let is_keyed = placed.iter().any(|it| self.provider_of(it).has_key());
        let provider = match placed.first() {
            Some(first) => self.provider_of(first),
            None => provider.unwrap_or(&stored.provider).clone(),
        };
        let names_provider = origin.field(NodeKind::Block, node, Field::Provider);
        let must_name_provider = match names_provider {
            Some(raw) if raw != b"\"\"" => provider != stored.provider,
            _ => !placed.is_empty() && provider != Provider::default(),
        };
        if is_keyed || must_name_provider {
            edits.push(FieldEdit::of(Field::Provider, !is_keyed));
        }
        if objects_change {
            edits.push(FieldEdit::Set(Field::Instances));
        }
        self.map(
            origin,
            NodeKind::Block,
            node,
            &edits,
            |printer, field| match field {
                Field::Module => printer.out.put_string(&resource.module.to_string()),
                Field::Name => printer.out.put_string(&resource.name),
                Field::Each => printer.out.put_string(each.unwrap_or_default()),
                Field::Provider => printer.out.put_string(&provider.to_string()),
                _ => printer.instances(entry, is_keyed),
            },
        );
    }

    /// Prints the `instances` of one entry.
    fn instances(&mut self, entry: &NewBlock<'a>, is_keyed: bool) {
        let origin = entry.origin;
        let node = &origin.outline.blocks[entry.block];
        let spacing = Spacing::of_list(origin, NodeKind::Block, node, Field::Instances);
        match &entry.objects {
            Some(objects) => self.list(spacing, objects, |printer, placed| {
                let provider = is_keyed.then(|| printer.provider_of(placed).to_string());
                printer.object(placed.origin, placed.object, Some(placed.key), provider);
            }),
            None => self.list(spacing, node.children.range(), |printer, child| {
                let position = printer.object_at[child];
                let own = own_provider(origin, position);
                let provider = match printer.new_provider(origin, entry.block) {
                    Some(new) => own.map(|own| new.with_key_of(&Provider::parse(&own)).to_string()),
                    None => own.map(String::from),
                };
                printer.object(origin, position, None, provider);
            }),
        }
    }

    /// Prints one object. `provider` is the one that it should name itself, if any.
    fn object(
        &mut self,
        origin: &'a State,
        position: usize,
        key: Option<&Key>,
        provider: Option<String>,
    ) {
        let object = &origin.objects[position];
        let node = &origin.outline.objects[object.node];
        let key = key.filter(|key| !origin.has_key(position, key));
        let changes_provider = provider.as_deref() != own_provider(origin, position).as_deref();
        let lists = self.lists(origin, position);
        let list = |field| match field {
            Field::Dependencies => lists?.dependencies.as_deref(),
            _ => lists?.depends_on.as_deref(),
        };
        let list_edit =
            |field| list(field).map(|entries: &[Name]| FieldEdit::of(field, !entries.is_empty()));

        let edits = [
            key.map(|key| FieldEdit::of(Field::IndexKey, !key.is_none())),
            changes_provider.then(|| FieldEdit::of(Field::Provider, provider.is_some())),
            list_edit(Field::Dependencies),
            list_edit(Field::DependsOn),
        ];
        let edits: Vec<FieldEdit> = edits.into_iter().flatten().collect();
        self.map(
            origin,
            NodeKind::Object,
            node,
            &edits,
            |printer, field| match (field, key, &provider) {
                (Field::IndexKey, Some(Key::Text(text)), _) => printer.out.put_string(text),
                (Field::IndexKey, Some(index), _) => printer.out.put(index.bare().as_bytes()),
                (Field::Provider, _, Some(provider)) => printer.out.put_string(provider),
                _ => {
                    let spacing = Spacing::of_list(origin, NodeKind::Object, node, field);
                    printer.list(spacing, list(field).unwrap_or_default(), |printer, name| {
                        printer.out.put_string(name)
                    });
                }
            },
        );
    }

    fn separate(&mut self, spacing: Spacing, is_first: bool) {
        if !is_first {
            self.out.put(b",");
        }
        let spaces = if is_first {
            spacing.lead
        } else {
            spacing.between
        };
        for space in spaces {
            if !space.is_empty() {
                self.out.put(space);
            }
        }
    }

    fn list<T>(
        &mut self,
        spacing: Spacing,
        items: impl IntoIterator<Item = T>,
        mut print: impl FnMut(&mut Self, T),
    ) {
        self.out.put(b"[");
        let mut is_first = true;
        for item in items {
            self.separate(spacing, std::mem::take(&mut is_first));
            print(self, item);
        }
        if !is_first {
            self.out.put(spacing.trail);
        }
        self.out.put(b"]");
    }

    /// Copies a JSON object, apart from `edits`, which are in Terraform's order of fields.
    fn map(
        &mut self,
        origin: &'a State,
        kind: NodeKind,
        node: &Node,
        edits: &[FieldEdit],
        mut print_value: impl FnMut(&mut Self, Field),
    ) {
        if edits.is_empty() {
            return self.out.copy(&origin.bytes, node.span.range());
        }
        let stored = |field| origin.outline.member(kind, node, field);
        let mut added = edits
            .iter()
            .filter_map(|edit| match *edit {
                FieldEdit::Set(field) if stored(field).is_none() => Some(field),
                _ => None,
            })
            .peekable();
        let spacing = Spacing::of_node(origin, node);
        let mut is_first = true;
        self.out.copy(
            &origin.bytes,
            node.span.start as usize..node.span.start as usize + 1,
        );
        // The final `None` lets in the added fields that belong after every stored one.
        let members = origin.outline.members(kind, node).iter().map(Some);
        for member in members.chain([None]) {
            while let Some(field) =
                added.next_if(|&field| member.is_none_or(|member| member.field > field))
            {
                self.separate(spacing, std::mem::take(&mut is_first));
                self.out.put_string(field.name());
                self.out.put(origin.colon());
                print_value(self, field);
            }
            let Some(&Member { field, key, value }) = member else {
                break;
            };
            let copied_to = match edits.iter().find(|edit| edit.field() == field) {
                None => value.end,
                Some(FieldEdit::Set(_))
                    if stored(field).is_some_and(|last| last.key.start == key.start) =>
                {
                    value.start
                }
                Some(_) => continue,
            };
            self.separate(spacing, std::mem::take(&mut is_first));
            self.out
                .copy(&origin.bytes, key.start as usize..copied_to as usize);
            if copied_to < value.end {
                print_value(self, field);
            }
        }
        self.out.put(spacing.trail);
        self.out.put(b"}");
    }
}

impl State {
    fn has_key(&self, object: usize, key: &Key) -> bool {
        let instance = self
            .instances
            .partition_point(|instance| instance.objects.end <= object);
        self.instances[instance].address.key == *key
    }
}

/// The provider that the object at this position names itself.
fn own_provider(state: &State, object: usize) -> Option<Cow<'_, str>> {
    json::string(state.object_field(&state.objects[object], Field::Provider)?)
}

/// What Terraform 0.12 writes in `each` for these objects.
fn each_mode(objects: &[Placed]) -> Option<&'static str> {
    match objects.last()?.key {
        Key::None => None,
        Key::Index(_) => Some("list"),
        Key::Text(_) => Some("map"),
    }
}
