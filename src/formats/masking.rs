//! Configuration files as they may be shown: with the same lines, and without their secrets.

use std::borrow::Cow;

use foldhash::HashSet;

use super::literals::{Literal, literals, sensitive_variables};
use crate::hcl::{self, Body};
use crate::state::Secrets;
use crate::text::{decode_lossy, mask_urls};
use crate::tfplan::looks_secret;

/// The shortest secret whose copies are hidden too. A shorter one is more often a word, such as `main`.
const SHORTEST_COPY: usize = 8;

pub struct Masker {
    /// The names of the variables that some module calls sensitive.
    sensitive: HashSet<String>,
    secrets: Secrets,
    /// The literals that are secret wherever they stand. An edit may take one away from the name
    /// that tells so.
    never_shown: HashSet<String>,
}

impl Masker {
    /// Learns the secrets of these files, so that a copy of one is hidden in any of them.
    pub fn new<'a>(files: impl IntoIterator<Item = &'a [u8]> + Clone) -> Self {
        let mut sensitive = HashSet::default();
        for file in files.clone() {
            let source = decode_lossy(file);
            if source.contains("sensitive") || source.contains("ephemeral") {
                sensitive.extend(parse(&source).iter().flat_map(sensitive_variables));
            }
        }
        let (mut secret, mut shown) = (HashSet::default(), HashSet::default());
        for file in files {
            let source = decode_lossy(file);
            let found = parse(&source).map(|body| literals(&source, &body, &sensitive));
            for Literal { span, is_secret } in found.into_iter().flatten() {
                let texts = if is_secret { &mut secret } else { &mut shown };
                texts.extend(source.get(span).map(|it| it.trim().to_owned()));
            }
        }
        let long = secret.iter().filter(|it| it.len() >= SHORTEST_COPY);
        Self {
            sensitive,
            secrets: Secrets::new(long.cloned().collect::<Vec<_>>()),
            never_shown: secret.difference(&shown).cloned().collect(),
        }
    }

    pub fn mask(&self, source: &str) -> String {
        let Some(body) = parse(source) else {
            return self.mask_prose(source);
        };
        let (mut masked, mut copied) = (String::new(), 0);
        for Literal { span, is_secret } in literals(source, &body, &self.sensitive) {
            let (Some(code), Some(text)) =
                (source.get(copied..span.start), source.get(span.clone()))
            else {
                continue;
            };
            masked.push_str(&self.mask_comments(code));
            if is_secret || self.never_shown.contains(text.trim()) {
                masked.push_str(&each_line(text, hidden));
            } else {
                masked.push_str(&self.mask_prose(text));
            }
            copied = span.end;
        }
        masked + &self.mask_comments(source.get(copied..).unwrap_or_default())
    }

    /// Masks code that holds no literal.
    fn mask_comments(&self, code: &str) -> String {
        let (mut masked, mut rest) = (String::new(), code);
        while let Some(at) = rest.find(['#', '/']) {
            let (before, from_mark) = rest.split_at(at);
            let length = match from_mark.as_bytes() {
                [b'/', b'*', ..] => from_mark.find("*/"),
                [b'#', ..] | [b'/', b'/', ..] => end_of_line_comments(from_mark),
                _ => Some(1),
            };
            let (comment, after) = from_mark.split_at(length.unwrap_or(from_mark.len()));
            masked.push_str(before);
            masked.push_str(&self.mask_prose(comment));
            rest = after;
        }
        masked + rest
    }

    /// Masks text that has no known syntax: a comment, a script or a document.
    fn mask_prose(&self, text: &str) -> String {
        let mut is_in_key = false;
        each_line(text, |line| {
            let is_edge = line.contains("PRIVATE KEY") && line.contains("-----");
            let is_key = is_in_key || is_edge;
            if is_edge {
                is_in_key = !line.contains("-----END");
            }
            if is_key || self.secrets.are_in_text(line) {
                return hidden(line);
            }
            let open = match secret_value_start(line).and_then(|at| line.split_at_checked(at)) {
                Some((open, value)) => format!("{open}{}", hidden(value)),
                None => line.to_owned(),
            };
            mask_urls(&open).into()
        })
    }
}

fn parse(source: &str) -> Option<Body> {
    hcl::parse(source.as_bytes()).ok()
}

/// Where a run of lines that are comments ends, unless it goes on to the end of the code.
fn end_of_line_comments(code: &str) -> Option<usize> {
    let mut ends = code.match_indices('\n').map(|(at, _)| at);
    ends.find(|&at| {
        let next = code.get(at + 1..).unwrap_or_default();
        let next = next.trim_start_matches([' ', '\t']);
        !next.starts_with('#') && !next.starts_with("//")
    })
}

/// Rewrites each line, and keeps its indentation and its end.
fn each_line<'a>(text: &'a str, mut rewrite: impl FnMut(&'a str) -> Cow<'a, str>) -> String {
    let mut rewritten = String::with_capacity(text.len());
    for line in text.split_inclusive('\n') {
        let (indentation, rest) = line.split_at(line.len() - line.trim_start().len());
        let (words, end) = rest.split_at(rest.trim_end().len());
        rewritten.extend([indentation, &rewrite(words), end]);
    }
    rewritten
}

fn hidden(text: &str) -> Cow<'_, str> {
    if text.is_empty() { "" } else { Secrets::HIDDEN }.into()
}

/// Where the value starts in `PASSWORD=x`, `"token": "x"` or `--password x`.
fn secret_value_start(line: &str) -> Option<usize> {
    if !looks_secret(line) {
        return None;
    }
    let is_in_name = |c: char| c.is_alphanumeric() || "_-".contains(c);
    let mut rest = line;
    loop {
        rest = rest.trim_start_matches(|c| !is_in_name(c));
        let (name, after) = rest.split_at(rest.find(|c| !is_in_name(c))?);
        rest = after;
        if !looks_secret(name) {
            continue;
        }
        let sign = after.trim_start_matches(['"', '\'', '\\', ' ', '\t']);
        let value = match sign.as_bytes() {
            // A colon with a word right after it is part of a name, as in an ARN.
            [b'=', ..] | [b':', b' ' | b'\t' | b'"' | b'\'' | b'\\', ..] => sign.get(1..)?,
            _ if name.starts_with('-') && after.starts_with(' ') => after,
            _ => continue,
        };
        return Some(line.len() - value.trim_start().len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(source: &str) -> String {
        Masker::new([source.as_bytes()]).mask(source)
    }

    #[test]
    fn each_way_to_write_a_secret_is_hidden() {
        let sources = [
            "password = \"hunter2\"",
            "password = var.a == null ? \"hunter2\" : var.a",
            "api_key = \"hunter2-${var.a}-hunter2\"",
            "secret = <<-EOT\n  hunter2\n  %{ for a in b }hunter2%{ endfor }\n  EOT\n",
            "a = jsonencode({ \"db-password\" = [\"hunter2\"] })",
            "a = [{ name = \"DB_PASSWORD\", value = \"hunter2\" }]",
            "a = { apiKey = \"hunter2\", db_pass = \"hunter2\", \"x-api-key\" = \"hunter2\" }",
            "a = sensitive(\"hunter2\")",
            "credentials {\n  a = \"hunter2\"\n}",
            "variable \"a\" {\n  default = { b = \"hunter2\" }\n  sensitive = true\n}",
            "variable \"token\" { default = \"hunter2\" }",
            "variable \"a\" { sensitive = true }\nmodule \"m\" { a = \"hunter2\" }",
            "resource \"a\" \"db_password\" { value = \"hunter2\" }",
            "resource \"a\" \"b\" {\n  type = \"SecureString\"\n  value = \"hunter2\"\n}",
            "a = \"postgres://ana:hunter2@${var.host}/db\"",
            "a = \"{\\\"token\\\":\\\"hunter2\\\"}\"",
            "a = <<EOT\nexport DB_PASSWORD=hunter2\nlogin --password hunter2\nEOT\n",
            "a = <<EOT\n-----BEGIN RSA PRIVATE KEY-----\nhunter2\n-----END RSA PRIVATE KEY-----\nEOT\n",
            "# -----BEGIN PRIVATE KEY-----\n# hunter2\n# -----END PRIVATE KEY-----\n",
            "# password = \"hunter2\"\na = 1 /* token: hunter2 */",
            "password = \"hunter2hunter2\"\na = \"login hunter2hunter2\"",
            "{\"locals\": {\"password\": \"hunter2\"}}",
        ];
        for source in sources {
            let masked = masked(source);
            assert!(!masked.contains("hunter2"), "{masked}");
        }
        assert_eq!(masked("password = 12345678"), "password = (sensitive)");
    }

    #[test]
    fn a_secret_stays_hidden_where_an_edit_takes_it() {
        let before = "password = try(a.b.c, \"hunter2\")\ntoken = \"main\"\nbranch = \"main\"";
        let masker = Masker::new([before.as_bytes()]);
        assert_eq!(
            masker.mask("b_c = try(a.b.c, \"hunter2\")\nbranch = \"main\""),
            "b_c = try(a.b.c, \"(sensitive)\")\nbranch = \"main\""
        );
    }

    #[test]
    fn references_and_plain_values_stay() {
        let source = r#"
# The password is rotated.
resource "random_password" "secret" {
  length      = 16
  description = "The admin's password"
  password    = "${a.b["c"].id}"
  token_ttl   = 60
  action      = "secretsmanager:GetSecretValue"
  share       = 1 / 2 // of all
}
"#;
        assert_eq!(masked(source), source);
        assert_eq!(
            masked("token = \"a${b.c.id}d\"\r\n"),
            "token = \"(sensitive)${b.c.id}(sensitive)\"\r\n"
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn masking_keeps_the_lines(
            source in r#"((token|a) = ("(é|token=|\$\{a\}| ){0,3}"|<<E\n(é|\$\{\na\}|\n| ){0,4}\nE)\r?\n|#|/\*|\*/|token: |\n){0,4}"#,
        ) {
            let lines = |text: &str| (text.split_inclusive('\n').count(), text.ends_with('\n'));
            proptest::prop_assert_eq!(lines(&masked(&source)), lines(&source));
        }
    }
}
