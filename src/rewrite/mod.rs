//! Source files and moves become edited source files. Nothing here writes to disk.
//!
//! [`Codebase`] holds the files, and an [`Index`] of them finds each declaration and reference. The
//! pairs become renames and extractions, whose edits an [`Editor`] collects and applies.

mod count;
mod editor;
mod extract;

mod history;

mod layout;
mod links;
mod matching;
mod moved_file;
mod note;

mod own_providers;

mod refusal;
mod rename;
mod request;

mod splice;

#[cfg(test)]
mod testing;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use editor::Editor;

pub use moved_file::NewMoved;
pub use note::Note;
pub use refusal::{Refusal, Refusals, Why};
use request::{Extraction, Rename, Request};

use splice::{Edit, splice};

use crate::addr::{Endpoint, Mode, Module};
use crate::code::{Class, Codebase, FolderId, Index};
use crate::edit::Pair;

pub struct Rewrite {
    /// In the order of their paths.
    pub files: Vec<ChangedFile>,
    pub moves: Vec<Move>,
    pub notes: Vec<Note>,
}

pub struct ChangedFile {
    /// The path from the root module.
    pub path: String,
    /// A new file has nothing here, and its folder may be new too.
    pub before: Option<Vec<u8>>,
    pub after: Vec<u8>,
}

/// Two addresses from the root module. The calls on the way have no keys.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Move {
    pub from: Endpoint,
    pub to: Endpoint,
}

impl Move {
    pub fn has_moved_block(&self) -> bool {
        holds_objects(&self.from)
    }
}

/// A data source is read again under its new address, so it needs no `moved` block.
fn holds_objects(address: &Endpoint) -> bool {
    !matches!(address, Endpoint::Resource(it) if it.resource.mode == Mode::Data)
}

/// Gives the blocks their new addresses. `new_source` is the folder for a new module.
pub fn refactor(
    sources: &Codebase,
    pairs: &[Pair],
    new_source: Option<&str>,
) -> Result<Rewrite, Refusals> {
    let index = Index::new(sources);
    let Request {
        renames,
        extractions,
        refusals,
    } = Request::new(&index, pairs);
    let mut editor = Editor::new(sources);
    editor.add_refusals(refusals);
    if new_source.is_some() && extractions.is_empty() {
        editor.note(Note::SourceUnused);
    }
    let mut moved = Vec::new();
    for rename in &renames {
        rename::rename(&index, rename, &mut editor);
        moved.extend(history::keep_history(&index, rename, &mut editor));
    }
    count::change_counts(&index, &renames, &mut editor);

    let extracted = extractions.iter().filter_map(Extraction::moved);
    moved.extend(extracted.filter(|it| holds_objects(&it.from)));
    let moves = moves_from_root(sources, &renames, &extractions, &mut editor);

    let mut rewrite = if renames.is_empty() || extractions.is_empty() {
        extract_and_finish(&index, &extractions, &moved, new_source, editor)?
    } else {
        // A block that is extracted may hold a renamed reference, so the renames are made first.
        let first = editor.finish()?;
        let renamed = sources.with(first.files.iter().map(|it| (&*it.path, &*it.after)))?;
        let same_folder = |folder: FolderId| {
            let found = renamed.folder_named(&sources.folders[folder].name);
            found.unwrap_or(folder)
        };
        let mut extractions = extractions;
        extractions
            .iter_mut()
            .for_each(|it| it.folder = same_folder(it.folder));
        moved
            .iter_mut()
            .for_each(|it| it.folder = same_folder(it.folder));
        let (index, editor) = (Index::new(&renamed), Editor::new(&renamed));
        first.followed_by(extract_and_finish(
            &index,
            &extractions,
            &moved,
            new_source,
            editor,
        )?)
    };
    rewrite.moves = moves;
    rewrite.notes.sort();
    rewrite.notes.dedup();
    Ok(rewrite)
}

/// Adds `moved` blocks, and changes nothing else.
pub fn write_moved(sources: &Codebase, blocks: &[NewMoved]) -> Result<Rewrite, Refusals> {
    let mut editor = Editor::new(sources);
    moved_file::append_moved(sources, blocks, &mut editor);
    editor.finish()
}

fn extract_and_finish(
    index: &Index,
    extractions: &[Extraction],
    moved: &[NewMoved],
    new_source: Option<&str>,
    mut editor: Editor,
) -> Result<Rewrite, Refusals> {
    for extraction in extractions {
        history::check_extraction(index, extraction, &mut editor);
    }
    extract::extract(index, extractions, new_source, &mut editor);
    moved_file::append_moved(index.sources, moved, &mut editor);
    editor.finish()
}

/// The moves as a plan shows them: once for each call of their folder.
fn moves_from_root(
    sources: &Codebase,
    renames: &[Rename],
    extractions: &[Extraction],
    editor: &mut Editor,
) -> Vec<Move> {
    let mut moved: Vec<NewMoved> = renames.iter().filter_map(Rename::moved).collect();
    moved.extend(extractions.iter().filter_map(Extraction::moved));
    let new_calls = renames.iter().filter(|it| it.from.class == Class::Call);
    let new_calls: BTreeMap<_, _> = new_calls
        .map(|it| ((it.folder, &it.from.name), &it.to.name))
        .collect();
    // Each path of calls to each folder, as it is and as it will be.
    let mut paths: Vec<Vec<(Module, Module)>> = vec![Vec::new(); sources.folders.len()];
    let mut pending = vec![(Codebase::ROOT, Module::default(), Module::default())];
    while let Some((folder, old, new)) = pending.pop() {
        for (name, called) in &sources.folders[folder].calls {
            let new_name = new_calls.get(&(folder, name)).unwrap_or(&name);
            pending.push((*called, old.child(name), new.child(new_name)));
        }
        paths[folder].push((old, new));
    }
    let folders: BTreeSet<FolderId> = moved.iter().map(|it| it.folder).collect();
    for folder in folders
        .into_iter()
        .filter(|folder| paths[*folder].len() > 1)
    {
        editor.note(Note::SharedFolder {
            folder: sources.folders[folder].name.clone(),
            calls: paths[folder]
                .iter()
                .rev()
                .map(|(old, _)| old.clone())
                .collect(),
        });
    }
    let mut moves = Vec::new();
    for NewMoved { folder, from, to } in &moved {
        moves.extend(paths[*folder].iter().map(|(old, new)| Move {
            from: from.rebased(old),
            to: to.rebased(new),
        }));
    }
    moves.sort();
    moves
}

impl Rewrite {
    /// The whole of two rewrites, of which the second was made from the result of the first.
    fn followed_by(mut self, second: Self) -> Self {
        let mut files: BTreeMap<String, ChangedFile> = BTreeMap::new();
        for file in self.files.into_iter().chain(second.files) {
            match files.get_mut(&file.path) {
                Some(earlier) => earlier.after = file.after,
                None => drop(files.insert(file.path.clone(), file)),
            }
        }
        self.files = files.into_values().collect();
        self.notes.extend(second.notes);
        self
    }
}
