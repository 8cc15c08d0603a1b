//! Which of the product's files use which. Code under `#[cfg(test)]` is left out.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use petgraph::algo::tarjan_scc;
use petgraph::graph::DiGraph;
use proc_macro2::{Delimiter, TokenStream, TokenTree};

type Names = Vec<String>;

/// Each file, by its path from `src`, with the other files that it names a module or an item of.
pub struct Imports(pub BTreeMap<String, BTreeSet<String>>);

impl Imports {
    pub fn of(src: &Path) -> Self {
        let mut reader = Reader::default();
        reader.read(src, "lib.rs", &[]);
        let mut imports: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for file in reader.files.values() {
            imports.entry(file.clone()).or_default();
        }
        for (module, path) in &reader.paths {
            let (user, used) = (&reader.files[module], reader.file_of(module, path));
            let used = used.filter(|used| *used != user).cloned();
            imports.get_mut(user).unwrap().extend(used);
        }
        Self(imports)
    }

    /// The largest groups of files in and below a folder in which each file leads to every other.
    pub fn circles(&self, folder: &str) -> Vec<Names> {
        let mut graph = DiGraph::<&String, ()>::new();
        let inside = self.0.keys().filter(|it| Path::new(it).starts_with(folder));
        let nodes: BTreeMap<_, _> = inside.map(|file| (file, graph.add_node(file))).collect();
        for (user, node) in &nodes {
            for used in self.0[*user].iter().filter_map(|used| nodes.get(used)) {
                graph.add_edge(*node, *used, ());
            }
        }
        let groups = tarjan_scc(&graph).into_iter().filter(|it| it.len() > 1);
        let files = |mut group: Vec<_>| {
            group.sort();
            group
                .into_iter()
                .map(|it| String::clone(graph[it]))
                .collect()
        };
        groups.map(files).collect()
    }
}

#[derive(Default)]
struct Reader {
    /// The file of each module.
    files: BTreeMap<Names, String>,
    /// Each path, as it is written, after the module that it is written in.
    paths: Vec<(Names, Names)>,
}

impl Reader {
    fn read(&mut self, src: &Path, file: &str, module: &[String]) {
        self.files.insert(module.to_vec(), file.to_owned());
        let code = fs::read_to_string(src.join(file)).unwrap();
        self.scan(src, module, code.parse().unwrap());
    }

    fn scan(&mut self, src: &Path, module: &[String], code: TokenStream) {
        let tokens = Vec::from_iter(code);
        let mut rest = tokens.as_slice();
        while let [first, after @ ..] = rest {
            rest = match (first, after) {
                (_, [TokenTree::Group(attribute), ..])
                    if is(first, '#')
                        && attribute.stream().to_string().replace(' ', "") == "cfg(test)" =>
                {
                    after_item(after)
                }
                (TokenTree::Ident(word), [TokenTree::Group(_), rest @ ..]) if word == "pub" => rest,
                (TokenTree::Ident(word), [name, body, rest @ ..]) if word == "mod" => {
                    let child = [module, &[name.to_string()]].concat();
                    self.enter(src, module, &child, body);
                    rest
                }
                (TokenTree::Ident(_), [a, b, ..]) if is(a, ':') && is(b, ':') => {
                    self.path(module, Vec::new(), rest)
                }
                (TokenTree::Group(group), _) => {
                    self.scan(src, module, group.stream());
                    after
                }
                _ => after,
            };
        }
    }

    fn enter(&mut self, src: &Path, parent: &[String], child: &[String], body: &TokenTree) {
        if let TokenTree::Group(inline) = body {
            self.files
                .insert(child.to_vec(), self.files[parent].clone());
            return self.scan(src, child, inline.stream());
        }
        let files = [".rs", "/mod.rs"].map(|ending| child.join("/") + ending);
        let file = files.iter().find(|file| src.join(file).exists()).unwrap();
        self.read(src, file, child);
    }

    /// Notes the path that the tokens start with, or each path of `a::{b, c}`, and gives the tokens after it.
    fn path<'a>(
        &mut self,
        module: &[String],
        mut names: Names,
        tokens: &'a [TokenTree],
    ) -> &'a [TokenTree] {
        let rest = match tokens {
            [TokenTree::Ident(name), a, b, rest @ ..] if is(a, ':') && is(b, ':') => {
                names.push(name.to_string());
                return self.path(module, names, rest);
            }
            [TokenTree::Group(list), rest @ ..] => {
                let list = Vec::from_iter(list.stream());
                for item in list.split(|it| is(it, ',')).filter(|it| !it.is_empty()) {
                    self.path(module, names.clone(), item);
                }
                return rest;
            }
            [TokenTree::Ident(name), rest @ ..] => {
                names.push(name.to_string());
                rest
            }
            rest => rest,
        };
        self.paths.push((module.to_vec(), names));
        rest
    }

    /// The file that a path leads into. It is the module's own file if the path starts with an imported name.
    fn file_of(&self, module: &[String], path: &[String]) -> Option<&String> {
        let mut reached = module.to_vec();
        for name in path {
            match name.as_str() {
                "crate" => reached.clear(),
                "super" => drop(reached.pop()),
                "self" => {}
                _ => {
                    reached.push(name.clone());
                    if !self.files.contains_key(&reached) {
                        reached.pop();
                        break;
                    }
                }
            }
        }
        self.files.get(&reached)
    }
}

fn is(token: &TokenTree, mark: char) -> bool {
    matches!(token, TokenTree::Punct(it) if it.as_char() == mark)
}

/// The tokens after the next `;` or block.
fn after_item(tokens: &[TokenTree]) -> &[TokenTree] {
    let is_block = |token: &TokenTree| matches!(token, TokenTree::Group(it) if it.delimiter() == Delimiter::Brace);
    let end = tokens.iter().position(|it| is(it, ';') || is_block(it));
    end.map_or(&[], |end| &tokens[end + 1..])
}
