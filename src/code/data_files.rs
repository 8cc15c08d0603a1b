//! The files that a module reads with `file("${path.module}/…")`. They can hold the keys of a `for_each`.

use std::collections::BTreeMap;

use super::files::Files;
use super::folder::Folder;
use super::sketch::Sketch;
use super::symbol::Class;
use crate::hcl::{Expression, Form};
use crate::text::decode_lossy;

/// The path from the module's folder that a call of `file` or `templatefile` reads, if it is written out.
pub fn path_read_by(call: &Expression) -> Option<String> {
    let Form::Call {
        function,
        arguments,
        ..
    } = &call.form
    else {
        return None;
    };
    let path = arguments
        .first()
        .filter(|_| matches!(function.as_str(), "file" | "templatefile"))?;
    let sketch = Sketch::of(path, &mut |part| match part.path().as_deref() {
        Some("path.module") => Sketch::known("."),
        _ => Sketch::unknown(),
    });
    Some(sketch.text()?.strip_prefix("./")?.to_owned())
}

/// The text of each such file that a local value, a module call, an output or a `for_each` reads.
pub(super) fn read_for(files: &dyn Files, folder: &Folder) -> BTreeMap<String, String> {
    let mut pending = Vec::new();
    for (symbol, declaration) in &folder.declared {
        pending.extend(declaration.value().or(declaration.argument("for_each")));
        if matches!(symbol.class, Class::Call | Class::Output) {
            pending.extend(declaration.settings().into_values());
        }
    }
    let mut texts = BTreeMap::new();
    while let Some(expression) = pending.pop() {
        pending.extend(expression.parts());
        if let Some(path) = path_read_by(expression).filter(|it| !texts.contains_key(it))
            && let Ok(stored) = files
                .real_path(&folder.real_path.join(&path))
                .and_then(|it| files.read(&it))
        {
            texts.insert(path, decode_lossy(&stored).replace("\r\n", "\n"));
        }
    }
    texts
}
