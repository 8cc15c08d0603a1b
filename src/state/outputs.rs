//! The root module's outputs, which other roots read through `terraform_remote_state`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::document::State;
use super::scan::{Field, NodeKind};
use super::write::Rewrite;
use crate::error::Result;
use crate::text::escape_like_go;

/// An output as a state holds it. Its value may be a secret, so it has no `Debug`.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Output {
    pub value: Value,
    #[serde(rename = "type")]
    pub kind: Value,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub deprecated: Option<String>,
}

/// The outputs to write, by name. `None` takes one out.
pub type NewOutputs = BTreeMap<String, Option<Output>>;

impl State {
    fn raw_outputs(&self) -> BTreeMap<String, &RawValue> {
        let raw = self.field(NodeKind::Top, &self.outline.top, Field::Outputs);
        serde_json::from_slice(raw.unwrap_or_default()).unwrap_or_default()
    }

    pub(crate) fn outputs(&self) -> BTreeMap<String, Output> {
        let parsed =
            |(name, raw): (String, &RawValue)| Some((name, serde_json::from_str(raw.get()).ok()?));
        self.raw_outputs().into_iter().filter_map(parsed).collect()
    }

    /// The same revision with these outputs, for a plan to read.
    pub(crate) fn with_outputs(&self, outputs: &NewOutputs) -> Result<Self> {
        let rewrite = Rewrite {
            serial: self.serial,
            outputs: Some(outputs),
            ..Rewrite::default()
        };
        Self::parse(self.rewrite(&rewrite).to_vec())
    }

    /// The text of `outputs` after the change. `lead` is the white space before a field of the document.
    pub(super) fn print_outputs(&self, new: &NewOutputs, lead: &str, colon: &str) -> String {
        let indent = lead.rsplit('\n').next().unwrap_or_default();
        let inner_lead = format!("{lead}{indent}");
        let stored = self.raw_outputs().into_iter();
        let mut texts: BTreeMap<String, String> = stored
            .map(|(name, raw)| (name, raw.get().to_owned()))
            .collect();
        for (name, output) in new {
            match output {
                Some(output) => texts.insert(name.clone(), output.print(&inner_lead)),
                None => texts.remove(name),
            };
        }
        if texts.is_empty() {
            return "{}".to_owned();
        }
        let member = |(name, text): (String, String)| {
            format!("{inner_lead}{}{colon}{text}", Value::from(name))
        };
        let members: Vec<String> = texts.into_iter().map(member).collect();
        format!("{{{}{lead}}}", members.join(","))
    }
}

impl Output {
    /// Its JSON, on one line unless `lead` starts a new one.
    fn print(&self, lead: &str) -> String {
        let json = if lead.contains('\n') {
            serde_json::to_string_pretty(self).map(|json| json.replace('\n', lead))
        } else {
            serde_json::to_string(self)
        };
        // Writing JSON values into a string cannot fail.
        escape_like_go(&json.unwrap_or_default())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn outputs_are_written_in_the_style_of_the_state_and_the_others_are_kept() {
        let output = Output {
            value: json!("a<b"),
            kind: json!("string"),
            sensitive: true,
            deprecated: None,
        };
        let new = NewOutputs::from([("a".into(), Some(output)), ("gone".into(), None)]);
        let written = |before: &str| {
            let state = State::parse(before.into()).unwrap();
            String::from_utf8(state.with_outputs(&new).unwrap().bytes().to_vec()).unwrap()
        };
        assert_eq!(
            written(r#"{"version":4,"serial":1,"outputs":{"gone":{},"z":{"odd":1.50}}}"#),
            r#"{"version":4,"serial":1,"outputs":{"a":{"value":"a\u003cb","type":"string","sensitive":true},"z":{"odd":1.50}}}"#
        );
        assert_eq!(
            written("{\n  \"version\": 4,\n  \"serial\": 1\n}\n"),
            "{\n  \"version\": 4,\n  \"serial\": 1,\n  \"outputs\": {\n    \"a\": {\n      \"value\": \"a\\u003cb\",\n      \
             \"type\": \"string\",\n      \"sensitive\": true\n    }\n  }\n}\n"
        );
    }
}
