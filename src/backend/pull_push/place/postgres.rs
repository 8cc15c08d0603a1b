//! Where the pg backend stores a state: a server, a database, a schema and a row.

use std::collections::BTreeMap;

use super::{Layout, Place, Url};

type Options = BTreeMap<String, String>;

pub fn place(layout: &Layout, workspace: &str) -> Place {
    let text = layout.setting("conn_str", &["PG_CONN_STR"]);
    let text = text.unwrap_or_default();
    let url = Url::split(&text).filter(|it| matches!(&*it.scheme, "postgres" | "postgresql"));
    let options = url.map_or_else(|| of_pairs(&text), |url| of_url(&url));
    let option = |name: &str, variable| {
        let given = options.get(name).filter(|it| !it.is_empty());
        given.cloned().or_else(|| (layout.variables)(variable))
    };
    let host = option("host", "PGHOST").unwrap_or_else(|| "localhost".into());
    let port = option("port", "PGPORT").unwrap_or_else(|| "5432".into());
    // The database is named after the user, unless it is given.
    let database = option("dbname", "PGDATABASE").or_else(|| option("user", "PGUSER"));
    let database = database.unwrap_or_default();
    let schema = layout.setting("schema_name", &["PG_SCHEMA_NAME"]);
    let schema = schema.as_deref().unwrap_or("terraform_remote_state");
    // Only OpenTofu can name the table.
    let table = layout.setting("table_name", &["PG_TABLE_NAME"]);
    let table = table.as_deref().unwrap_or("states");
    Place::at(format!(
        "pg://{host}:{port}/{database}/{schema}.{table}/{workspace}"
    ))
}

fn of_url(url: &Url) -> Options {
    let with_port = url.host.rsplit_once(':').filter(|it| !it.1.contains(']'));
    let (host, port) = with_port.unwrap_or((&url.host, ""));
    let database = url.path.trim_start_matches('/');
    let parts = [
        ("host", host),
        ("port", port),
        ("dbname", database),
        ("user", url.user),
    ];
    let parts = parts.map(|(name, value)| (name.to_owned(), value.to_owned()));
    parts.into_iter().chain(url.parameters()).collect()
}

/// Reads `host=db password='a b'`. A backslash escapes the next character.
fn of_pairs(mut text: &str) -> Options {
    let mut options = Options::new();
    while let Some((name, rest)) = text.split_once('=') {
        let rest = rest.trim_start();
        let quoted = rest.strip_prefix('\'');
        let mut characters = quoted.unwrap_or(rest).chars();
        let mut value = String::new();
        while let Some(character) = characters.next() {
            match character {
                '\\' => value.extend(characters.next()),
                '\'' if quoted.is_some() => break,
                _ if character.is_whitespace() && quoted.is_none() => break,
                _ => value.push(character),
            }
        }
        options.insert(name.trim().to_owned(), value);
        text = characters.as_str();
    }
    options
}
