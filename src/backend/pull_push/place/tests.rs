//! The location of a state in each kind of backend.
#![allow(clippy::unwrap_used)]

use serde_json::json;

use super::*;

/// Arguments whose names are in capitals stand for environment variables.
fn place(kind: &str, settings: &Value, workspace: &str) -> Place {
    let mut arguments = settings.as_object().unwrap().clone();
    let variables = arguments.clone();
    arguments.retain(|name, _| *name == name.to_lowercase());
    let layout = Layout {
        kind: kind.to_owned(),
        arguments,
        variables: Box::new(move |name| variables.get(name).and_then(filled)),
        directory: "/root".to_owned(),
    };
    layout.place_of(workspace)
}

#[test]
fn a_location_names_the_store_and_holds_no_credential() {
    let pg = "pg://db:5432/app/terraform_remote_state.states/blue";
    let hcp = "https://app.terraform.io/app/acme/workspaces/app-blue";
    let cases = json!([
        ["s3", {"bucket": "b", "key": "k", "secret_key": "SECRET"}, "s3://b/env:/blue/k"],
        ["gcs", {"bucket": "b", "prefix": "/a/b/", "access_token": "SECRET"}, "gs://b/a/b/blue.tfstate"],
        ["gcs", {"bucket": "b", "prefix": null}, "gs://b/blue.tfstate"],
        ["azurerm", {"storage_account_name": "a", "container_name": "c", "key": "k", "sas_token": "SECRET"},
            "azurerm://a/c/kenv:blue"],
        ["http", {"address": "https://ana:SECRET@Host/a@b?private_token=SECRET"}, "https://host/a@b"],
        ["http", {"address": "https://ana:SE/CRET@host/s"}, "https://host/s"],
        ["http", {"address": null, "TF_HTTP_ADDRESS": "https://host/s?se=2030&sig=SECRET"}, "https://host/s"],
        ["pg", {"conn_str": "postgres://ana:SECRET@db/app?sslmode=disable"}, pg],
        ["pg", {"PG_CONN_STR": "postgresql:///app?host=db&password=x@SECRET"}, pg],
        ["pg", {"conn_str": "dbname = app password='x\\' host=SECRET' host=db"}, pg],
        ["pg", {"PGHOST": "db", "PGUSER": "app", "PGPASSWORD": "SECRET"}, pg],
        ["consul", {"path": "a/b", "CONSUL_HTTP_ADDR": "https://ana:SECRET@c:8501"}, "consul://c:8501/a/b-env:blue"],
        ["kubernetes", {"secret_suffix": "s", "host": "https://k/", "KUBE_NAMESPACE": "n"},
            "kubernetes://k/n/tfstate-blue-s"],
        ["cloud", {"TF_CLOUD_ORGANIZATION": "acme", "workspaces": {"name": "app-blue"}, "token": "SECRET"}, hcp],
        ["remote", {"organization": "acme", "workspaces": [{"name": null, "prefix": "app-"}]}, hcp],
        ["oss", {"bucket": "b", "prefix": "p", "key": "k", "secret_key": "SECRET"}, "oss://b/p/k, workspace blue"],
        ["other", {"password": "SECRET"}, "other backend of /root, workspace blue"],
    ]);
    for case in cases.as_array().unwrap() {
        let found = place(case[0].as_str().unwrap(), &case[1], "blue");
        assert_eq!(found.location, case[2]);
        assert!(!found.identity.contains("SECRET"), "{}", found.identity);
    }
}

#[test]
fn what_names_another_state_gives_another_location() {
    let folder = tempfile::tempdir().unwrap();
    let kubeconfig = folder.path().join("config");
    let cases = json!([
        ["http", {"address": "https://host/s?key=VALUE"}],
        ["pg", {"conn_str": "postgres://db/app", "PG_SCHEMA_NAME": "VALUE"}],
        ["consul", {"path": "p", "datacenter": "VALUE"}],
        ["kubernetes", {"secret_suffix": "s", "config_path": kubeconfig}],
        ["oci", {"bucket": "b", "namespace": "VALUE"}],
        ["other", {"container": "VALUE"}],
    ]);
    for case in cases.as_array().unwrap() {
        let [dev, prod] = ["dev", "prod"].map(|value| {
            std::fs::write(&kubeconfig, format!("current-context: {value}\n")).unwrap();
            let settings = serde_json::from_str(&case[1].to_string().replace("VALUE", value));
            place(case[0].as_str().unwrap(), &settings.unwrap(), "default").location
        });
        assert_ne!(dev, prod);
    }
}
