//! The changes to variables and outputs that make Terraform refuse the code of a module's users.

use super::allowed::Allowed;
use super::finding::{Finding, Kind, Subject};
use crate::code::{Class, Codebase, Declaration, Symbol};

/// Only the module itself is compared. A submodule is changed together with the calls of it.
pub fn breaks(old: &Codebase, new: &Codebase, allowed: &mut Allowed) -> Vec<Finding> {
    let [old, new] = [old, new].map(|it| &it.folders[Codebase::ROOT]);
    let mut findings = Vec::new();
    let mut add = |kind, symbol: &Symbol, block: &Declaration, what: &str| {
        let subject = Subject::Interface(symbol.clone());
        let mut finding =
            Finding::breaking(kind, subject, &block.place, format!("{symbol} {what}"));
        finding.in_old_version = kind != Kind::VariableRequired;
        if allowed.names(&finding.address) {
            finding.allow();
        }
        findings.push(finding);
    };
    for (class, kind, what) in [
        (
            Class::Variable,
            Kind::VariableRemoved,
            "is gone, so a call that sets it would fail",
        ),
        (
            Class::Output,
            Kind::OutputRemoved,
            "is gone, so code that reads it would fail",
        ),
    ] {
        let gone = old
            .of_class(class)
            .filter(|(it, _)| !new.declared.contains_key(*it));
        gone.for_each(|(symbol, block)| add(kind, symbol, block, what));
    }
    let is_required = |variable: &Declaration| variable.argument("default").is_none();
    for (symbol, block) in new
        .of_class(Class::Variable)
        .filter(|(_, it)| is_required(it))
    {
        let what = match old.declared.get(symbol) {
            None => "is new and has no default, so every call would fail",
            Some(was) if is_required(was) => continue,
            Some(_) => "lost its default, so a call that leaves it out would fail",
        };
        add(Kind::VariableRequired, symbol, block, what);
    }
    findings
}
