use serde_json::json;

use super::server::{Reply, Server, as_empty_memnos};
use crate::support::{Sandbox, assert_has, assert_lacks};

/// Nothing about it, or about its variable's name, looks like a secret.
const VALUE: &str = "plum orchard sunrise";
const LEAKY: &str = r#"echo "$DB_URL" > "$SANDBOX/seen"; echo "connecting to $DB_URL"; echo "$DB_URL" >&2
    env -u DB_URL "$TOMMY" remember "the database is at $(cat "$SANDBOX/seen")""#;

fn vault() -> Server {
    let server = Server::start();
    server.script(|request| match (request.route.as_str(), request.body["name"].as_str()) {
        ("/secret/resolve", Some("db")) => Reply::ok(&json!({ "value": VALUE })),
        ("/secret/resolve", Some("theirs")) => Reply::error(403, "forbidden for secret"),
        ("/secret/resolve", _) => Reply::error(404, "secret not found"),
        _ => as_empty_memnos(request),
    });
    server
}

#[test]
fn a_secret_reaches_the_harness_and_nothing_else() {
    let server = vault();
    let user = server.user().conf("SECRET_ENV=DB_URL:secret://db").harness("leaky", LEAKY);
    let done = user.mcp().call("tommy_dispatch", json!({ "task": "connect", "harness": "leaky", "async_run": false }));
    assert_eq!(user.await_file("seen"), VALUE);
    assert_eq!(done["secrets_resolved"], json!(["DB_URL"]));
    assert_has(&done.to_string(), "connecting to [REDACTED");
    assert_lacks(&done.to_string(), VALUE);
    user.await_outbox(0, 0);
    assert_has(&server.remembered().concat(), "the database is at [REDACTED");
    assert_lacks(&format!("{:?}", server.requests("")), VALUE);
    user.assert_not_on_disk(VALUE);
}

#[test]
fn one_secret_that_does_not_resolve_stops_the_launch_and_all_are_named() {
    let references = "SECRET_ENV=A:secret://db,B:secret://theirs,C:secret://none";
    let (server, down) = (vault(), Server::closed());
    for (user, causes) in [
        (server.user(), ["B (secret://theirs): the memnos token may not read", "C (secret://none): secret not found"]),
        (down.user(), ["A (secret://db)", "unreachable"]),
        (Sandbox::new(), ["A, B, C", "no token"]),
    ] {
        let user = user.conf(references).harness("marking", r#"touch "$SANDBOX/ran""#);
        let refused = user.tommy(&["--no-memnos-check", "run", "x", "--harness", "marking", "--ticket", "A-1"]);
        causes.iter().for_each(|cause| assert_has(refused.fails(1), cause));
        assert!(!user.root.join("ran").exists() && user.leases().is_empty());
    }
}
