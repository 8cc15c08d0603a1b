//! The `terraform_remote_state` blocks of a configuration, with their arguments as they are written.

use std::collections::BTreeMap;

use super::codebase::Codebase;
use super::declaration::Declaration;
use super::symbol::Class;
use crate::addr::Resource;

pub const REMOTE_STATE: &str = "terraform_remote_state";
/// The arguments that say which state is read.
const NAMING: [&str; 3] = ["backend", "config", "workspace"];

pub struct RemoteStateBlock {
    pub address: Resource,
    /// The folder of its module, from the root's.
    pub folder: String,
    /// An expression for an object with the naming arguments, unless they cannot be read.
    pub naming: Option<String>,
}

impl Codebase {
    pub fn reads_remote_state(&self) -> bool {
        !self.remote_state_blocks().is_empty()
    }

    /// Each block once, however many calls its module has.
    pub fn remote_state_blocks(&self) -> Vec<RemoteStateBlock> {
        let by_folder: BTreeMap<_, _> = self
            .all_modules()
            .map(|(path, it)| (&it.name, (path, it)))
            .collect();
        let mut blocks = Vec::new();
        for (path, folder) in by_folder.into_values() {
            let declared = folder
                .of_class(Class::Data)
                .filter(|(it, _)| &*it.kind == REMOTE_STATE);
            blocks.extend(declared.filter_map(|(symbol, declaration)| {
                Some(RemoteStateBlock {
                    address: symbol.resource(path.clone())?,
                    folder: folder.name.clone(),
                    naming: naming(declaration),
                })
            }));
        }
        blocks
    }
}

fn naming(block: &Declaration) -> Option<String> {
    let field = |name: &str| {
        let expression = match block.last_of(&[name]) {
            None => "null".to_owned(),
            // JSON without a template reads the same in the native syntax.
            Some((file, it)) if file.is_json => it.value.literal()?.to_string(),
            Some((file, it)) => String::from_utf8_lossy(file.text(&it.value.span)).into_owned(),
        };
        // A heredoc needs a new line after it.
        Some(format!("{name} = ({expression}\n)"))
    };
    let fields: Option<Vec<String>> = NAMING.into_iter().map(field).collect();
    Some(format!("{{ {} }}", fields?.join(", ")))
}
