//! Small states, written and read back as lists such as `a=A b=B`: each object's name, then its id.

use serde_json::{Value, json};

use super::text;

pub const SWAP: &str = "mv terraform_data.a terraform_data.b terraform_data.b terraform_data.a";
pub const RENAME: &str = "mv terraform_data.a terraform_data.x";

pub fn state_of(lineage: &str, objects: &str) -> Vec<u8> {
    let mut resources = Vec::new();
    for object in objects.split_whitespace() {
        let (name, id) = object.split_once('=').unwrap();
        resources.push(resource(name, id));
    }
    let state = json!({
        "version": 4, "terraform_version": "1.5.7", "serial": 1, "lineage": lineage,
        "outputs": {}, "resources": resources,
    });
    serde_json::to_vec_pretty(&state).unwrap()
}

fn resource(name: &str, id: &str) -> Value {
    json!({
        "mode": "managed", "type": "terraform_data", "name": name,
        "provider": r#"provider["terraform.io/builtin/terraform"]"#,
        "instances": [{"schema_version": 0, "attributes": {"id": id}}],
    })
}

/// Each object with its id, sorted.
pub fn ids(state: &[u8]) -> String {
    values(state, "id")
}

/// Each object with the value of one attribute, sorted.
pub fn values(state: &[u8], attribute: &str) -> String {
    let state: Value = serde_json::from_slice(state).unwrap();
    let mut listed = Vec::new();
    for resource in state["resources"].as_array().unwrap() {
        let mut name = text(&resource["name"]);
        if let Some(module) = resource["module"].as_str() {
            name = format!("{module}.{name}");
        }
        for object in resource["instances"].as_array().unwrap() {
            let key = match &object["index_key"] {
                Value::Null => String::new(),
                key => format!("[{key}]"),
            };
            let value = text(&object["attributes"][attribute]);
            listed.push(format!("{name}{key}={value}"));
        }
    }
    listed.sort();
    listed.join(" ")
}

pub fn serial(state: &[u8]) -> u64 {
    let state: Value = serde_json::from_slice(state).unwrap();
    state["serial"].as_u64().unwrap()
}

/// The state as another writer would leave it: edited, and with the next serial.
pub fn rewritten(state: &[u8], edit: impl FnOnce(&mut Value)) -> Vec<u8> {
    let mut document: Value = serde_json::from_slice(state).unwrap();
    edit(&mut document);
    document["serial"] = json!(serial(state) + 1);
    serde_json::to_vec_pretty(&document).unwrap()
}

/// The state after an apply that created one object.
pub fn with_created(state: &[u8], name: &str, id: &str) -> Vec<u8> {
    rewritten(state, |state| {
        let resources = state["resources"].as_array_mut().unwrap();
        resources.push(resource(name, id));
    })
}

/// The first object of the resource with this name.
pub fn object<'a>(state: &'a mut Value, name: &str) -> &'a mut Value {
    let resources = state["resources"].as_array_mut().unwrap();
    let resource = resources.iter_mut().find(|it| it["name"] == name).unwrap();
    &mut resource["instances"][0]
}

/// A state whose objects have an `arn` in place of an `id`.
pub fn state_without_ids(lineage: &str, objects: &str) -> Vec<u8> {
    let state = String::from_utf8(state_of(lineage, objects)).unwrap();
    state.replace(r#""id""#, r#""arn""#).into_bytes()
}

/// Two objects `a` and `b` that differ only in the secret `result`, as two of `random_password` do.
pub fn state_of_passwords(secret_of_a: &str, secret_of_b: &str) -> Vec<u8> {
    rewritten(&state_of("passwords", "a=none b=none"), |state| {
        for (name, secret) in [("a", secret_of_a), ("b", secret_of_b)] {
            let password = object(state, name);
            password["attributes"] = json!({"id": "none", "length": 16, "result": secret});
            password["sensitive_attributes"] = json!([[{"type": "get_attr", "value": "result"}]]);
        }
    })
}

/// Where the local backend keeps a workspace's state.
pub fn workspace_file(workspace: &str) -> String {
    format!("terraform.tfstate.d/{workspace}/terraform.tfstate")
}

/// The name of the record that lies beside a state.
pub fn record_of(state: &str) -> String {
    format!("{state}.tfsurgeon.json")
}

/// The same state under this serial.
pub fn at_serial(state: &[u8], serial: u64) -> Vec<u8> {
    let mut state: Value = serde_json::from_slice(state).unwrap();
    state["serial"] = json!(serial);
    serde_json::to_vec_pretty(&state).unwrap()
}

/// A state with an object at each of these addresses, whose id is that address. No key may hold a dot.
pub fn state_with(addresses: &[&str]) -> Vec<u8> {
    let mut resources = std::collections::BTreeMap::new();
    for address in addresses {
        let mut parts: Vec<&str> = address.split('.').collect();
        let (last, kind) = (parts.pop().unwrap(), parts.pop().unwrap());
        let mode = parts.pop_if(|it| *it == "data").unwrap_or("managed");
        let (name, key) = last.split_once('[').unwrap_or((last, "null]"));
        let entry = resources
            .entry((parts.join("."), mode, kind, name))
            .or_insert_with(|| {
                let mut resource =
                    json!({"mode": mode, "type": kind, "name": name, "instances": []});
                resource["provider"] = json!(r#"provider["registry.terraform.io/hashicorp/t"]"#);
                if !parts.is_empty() {
                    resource["module"] = json!(parts.join("."));
                }
                resource
            });
        let mut instance = json!({"schema_version": 0, "attributes": {"id": address}});
        if let key @ (Value::Number(_) | Value::String(_)) =
            serde_json::from_str(key.trim_end_matches(']')).unwrap()
        {
            instance["index_key"] = key;
        }
        entry["instances"].as_array_mut().unwrap().push(instance);
    }
    let resources = Vec::from_iter(resources.into_values());
    let state = json!({"version": 4, "serial": 1, "lineage": "main", "outputs": {}, "resources": resources});
    serde_json::to_vec_pretty(&state).unwrap()
}
