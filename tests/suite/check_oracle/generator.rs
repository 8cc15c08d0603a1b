//! Makes two versions of a module from a seed. It predicts nothing: Terraform says what the upgrade does.

use std::collections::BTreeMap;

use fastrand::Rng;

/// The text of each file, by its path in the module.
pub type Files = BTreeMap<String, String>;

const TYPE: &str = "terraform_data";
const VARIABLES: &str = r#"variable "enabled" { default = true }
variable "size" { default = 2 }
variable "names" { default = { a = 1, b = 2 } }
"#;

const PASSED: &str = "enabled = var.enabled\nsize = var.size\nnames = var.names";

/// A `count` or `for_each` argument, and the keys that it gives.
#[derive(Clone, Copy, PartialEq)]
struct Repetition(&'static str, &'static [&'static str]);

const ONCE: Repetition = Repetition("", &[""]);
const WRITTEN_OUT: [Repetition; 4] = [
    Repetition("count = 1", &["[0]"]),
    Repetition("count = 2", &["[0]", "[1]"]),
    Repetition(r#"for_each = toset(["a"])"#, &[r#"["a"]"#]),
    Repetition("for_each = { a = 1, b = 2 }", &[r#"["a"]"#, r#"["b"]"#]),
];
const FROM_VARIABLES: [Repetition; 3] = [
    Repetition("count = var.enabled ? 1 : 0", &["[0]"]),
    Repetition("count = var.size", &["[0]", "[1]"]),
    Repetition("for_each = var.names", &[r#"["a"]"#, r#"["b"]"#]),
];

/// A resource, or a call of a local module.
#[derive(Clone)]
struct Block {
    /// It never changes. It is a resource's `input`, and the name of a called module's folder.
    id: String,
    name: String,
    repetition: Repetition,
    called: Option<Module>,
}

impl Block {
    fn address(&self) -> String {
        let prefix = if self.called.is_some() {
            "module"
        } else {
            TYPE
        };
        format!("{prefix}.{}", self.name)
    }

    fn instances(&self) -> Vec<String> {
        let keys = self.repetition.1.iter();
        keys.map(|key| format!("{}{key}", self.address())).collect()
    }
}

#[derive(Clone, Default)]
struct Module {
    blocks: Vec<Block>,
    /// The text of its `moved` and `removed` blocks.
    statements: Vec<String>,
}

impl Module {
    fn add_move(&mut self, from: &str, to: &str) {
        self.statements
            .push(format!("moved {{\n  from = {from}\n  to = {to}\n}}\n"));
    }

    fn files(&self) -> Files {
        let mut files = Files::new();
        self.render("", &mut files);
        files
    }

    fn render(&self, folder: &str, files: &mut Files) {
        let mut text = String::new();
        for Block {
            id,
            name,
            repetition,
            called,
        } in &self.blocks
        {
            let repetition = repetition.0;
            let (header, body) = if let Some(module) = called {
                module.render(&format!("modules/{id}/"), files);
                let parent = if folder.is_empty() { "./modules" } else { ".." };
                (
                    "module".to_owned(),
                    format!("source = \"{parent}/{id}\"\n{PASSED}"),
                )
            } else {
                (format!("resource \"{TYPE}\""), format!("input = \"{id}\""))
            };
            text += &format!("{header} \"{name}\" {{\n  {body}\n  {repetition}\n}}\n");
        }
        text += &self.statements.concat();
        text += VARIABLES;
        files.insert(format!("{folder}main.tf"), text);
    }
}

pub struct Pair {
    pub old: Files,
    pub new: Files,
    /// Whether keys may come from variables, whose values `check` cannot know.
    pub has_variables: bool,
}

pub fn pair(seed: u64) -> Pair {
    let has_variables = seed.is_multiple_of(3);
    let mut author = Author {
        random: Rng::with_seed(seed),
        names: 0,
        has_variables,
    };
    let mut module = author.module(2);
    if author.one_in(4) {
        // A block from an earlier release stays, and stops Terraform from implying a move.
        let (from, to) = author.rename(&mut module.blocks[0]);
        module.add_move(&from, &to);
    }
    let old = module.files();
    for _ in 0..author.random.usize(1..=3) {
        author.change(&mut module);
    }
    Pair {
        old,
        new: module.files(),
        has_variables,
    }
}

/// An address before a change and after it.
type Move = (String, String);

struct Author {
    random: Rng,
    names: usize,
    has_variables: bool,
}

impl Author {
    fn one_in(&mut self, chances: u8) -> bool {
        self.random.u8(..chances) == 0
    }

    fn name(&mut self) -> String {
        self.names += 1;
        format!("n{}", self.names)
    }

    fn repetition(&mut self) -> Repetition {
        if self.one_in(2) {
            ONCE
        } else if self.has_variables {
            self.random.choice(FROM_VARIABLES).unwrap()
        } else {
            self.random.choice(WRITTEN_OUT).unwrap()
        }
    }

    fn block(&mut self, called: Option<Module>) -> Block {
        let name = self.name();
        Block {
            id: name.clone(),
            name,
            repetition: self.repetition(),
            called,
        }
    }

    /// A module with calls nested at most `depth` deep.
    fn module(&mut self, depth: usize) -> Module {
        let mut module = Module::default();
        for _ in 0..self.random.usize(1..=2) {
            let called = (depth > 0 && self.one_in(2)).then(|| self.module(depth - 1));
            module.blocks.push(self.block(called));
        }
        module
    }

    /// Makes one change, in the module or below it.
    fn change(&mut self, module: &mut Module) {
        if module.blocks.is_empty() {
            module.blocks.push(self.block(None));
            return;
        }
        let index = self.random.usize(..module.blocks.len());
        let block = &mut module.blocks[index];
        if let Some(called) = &mut block.called
            && self.one_in(2)
        {
            return self.change(called);
        }
        let moves = match self.random.u8(..10) {
            0 | 1 => vec![self.rename(block)],
            2..=4 => self.repeat_otherwise(block),
            5 => self.rename_and_repeat(block),
            6 => vec![self.move_down(module, index)],
            7 => self.move_up(module, index),
            8 => self.rename_inside(block),
            _ => return self.delete(module, index),
        };
        self.declare(module, moves);
    }

    fn rename(&mut self, block: &mut Block) -> Move {
        let from = block.address();
        block.name = self.name();
        (from, block.address())
    }

    fn repeat_otherwise(&mut self, block: &mut Block) -> Vec<Move> {
        let (before, repetition) = (block.instances(), block.repetition);
        while block.repetition == repetition {
            block.repetition = self.repetition();
        }
        let moves = before.into_iter().zip(block.instances());
        moves.filter(|(from, to)| from != to).collect()
    }

    fn rename_and_repeat(&mut self, block: &mut Block) -> Vec<Move> {
        let before = block.instances();
        let whole = self.rename(block);
        self.repeat_otherwise(block);
        if self.one_in(3) {
            return vec![whole];
        }
        before.into_iter().zip(block.instances()).collect()
    }

    /// Renames a block of a called module. The moves are the caller's, one for each instance of the call.
    fn rename_inside(&mut self, call: &mut Block) -> Vec<Move> {
        let instances = call.instances();
        let Some(inner) = call.called.as_mut().and_then(|it| it.blocks.first_mut()) else {
            return vec![self.rename(call)];
        };
        let (from, to) = self.rename(inner);
        let inside = |call| (format!("{call}.{from}"), format!("{call}.{to}"));
        instances.iter().map(inside).collect()
    }

    /// Moves a block into a module that is called beside it, or into a new one.
    fn move_down(&mut self, module: &mut Module, index: usize) -> Move {
        let block = module.blocks.remove(index);
        if module.blocks.iter().all(|it| it.called.is_none()) {
            module.blocks.push(self.block(Some(Module::default())));
        }
        let call = module
            .blocks
            .iter_mut()
            .find(|it| it.called.is_some())
            .unwrap();
        let from = block.address();
        let to = format!("{}.{from}", call.instances()[0]);
        call.called.as_mut().unwrap().blocks.push(block);
        (from, to)
    }

    /// Moves a block out of a called module, into the caller or on into another module.
    fn move_up(&mut self, module: &mut Module, index: usize) -> Vec<Move> {
        let call = &mut module.blocks[index];
        let Some(block) = call.called.as_mut().and_then(|it| it.blocks.pop()) else {
            return vec![self.move_down(module, index)];
        };
        let from = format!("{}.{}", call.instances()[0], block.address());
        let mut to = block.address();
        module.blocks.push(block);
        if self.one_in(2) {
            // The call is set aside, so that the block does not go back into it.
            let call = module.blocks.remove(index);
            to = self.move_down(module, module.blocks.len() - 1).1;
            module.blocks.push(call);
        }
        vec![(from, to)]
    }

    fn delete(&mut self, module: &mut Module, index: usize) {
        let from = module.blocks.remove(index).address();
        if self.one_in(2) {
            let forget = "lifecycle { destroy = false }";
            module
                .statements
                .push(format!("removed {{\n  from = {from}\n  {forget}\n}}\n"));
        }
        if self.one_in(2) {
            // A new resource with another body must not be taken for the deleted one.
            module.blocks.push(self.block(None));
        }
    }

    /// Writes the `moved` blocks for a change, forgets them, or gets them wrong.
    fn declare(&mut self, module: &mut Module, moves: Vec<Move>) {
        if self.one_in(3) {
            return;
        }
        for (from, to) in moves {
            let undeclared = self.respell(&to);
            match self.random.u8(..16) {
                0 => {}
                1 => module.add_move(&from, &undeclared),
                2 => module.add_move(&to, &from),
                3..=5 => {
                    module.add_move(&undeclared, &to);
                    module.add_move(&from, &undeclared);
                }
                _ => module.add_move(&from, &to),
            }
        }
    }

    /// The address with a new name in its last step.
    fn respell(&mut self, address: &str) -> String {
        let (start, last) = address.rsplit_once('.').unwrap();
        let key = last.find('[').map_or("", |at| &last[at..]);
        format!("{start}.{}{key}", self.name())
    }
}
