use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use serde_json::json;

use super::Memnos;
use crate::{
    support::{Ran, assert_has, assert_lacks},
    team::{server::Reply, text},
};

#[test]
#[ignore = "needs memnos"]
fn a_bad_token_a_read_only_token_and_a_reply_that_is_not_json_are_each_named() {
    let (memnos, namespace) = (Memnos::get(), Memnos::get().namespace());
    let relay = memnos.relay();
    // memnos itself answers a method that it does not know with an HTML page.
    relay.script(move |request| -> Reply {
        memnos.relayed(&crate::team::server::Request { method: "PUT".into(), body: json!(null), ..request.clone() })
    });
    for (setting, cause) in [
        ("MEMNOS_TOKEN=mnk_wrong".to_owned(), "does not accept the token (401"),
        (format!("MEMNOS_TOKEN={}", memnos.readonly_token), "is read-only for test:"),
        (format!("MEMNOS_URL={}", relay.url), "not JSON (501"),
    ] {
        let user = memnos.user(&namespace).conf(&setting);
        assert_has(&user.tommy(&["memnos", "status"]).stdout, cause);
        assert_has(user.tommy(&["lease", "acquire", "APP-1"]).fails(1), cause);
        assert_has(user.tommy(&["handoff", "offer", "T-1", "codex", "Half done"]).fails(1), cause);
        user.json(&["remember", "first note"]);
        crate::support::eventually("a verdict", || {
            Some(user.outbox()).filter(|it| it["parked"] == 1 || it["stalled"].is_string())
        });
        assert_has(&user.tommy(&["remember", "second note"]).stderr, cause);
        assert_eq!(user.recalled("note").len(), 2);
    }
}

#[test]
#[ignore = "needs memnos"]
fn a_parked_write_arrives_once_the_grant_is_there() {
    let (memnos, namespace) = (Memnos::get(), Memnos::get().namespace());
    let principal = memnos.post("/admin/api/principals", json!({ "name": namespace, "kind": "service" }))["id"].take();
    let token = text(&memnos.post("/admin/api/tokens", json!({ "principal_id": principal, "label": "test" }))["token"]);
    let user = memnos.user(&namespace).conf(&format!("MEMNOS_TOKEN={token}"));
    user.json(&["remember", "Written before the grant"]);
    user.await_outbox(0, 1);
    memnos.post("/admin/api/grants", json!({ "principal_id": principal, "namespace": namespace, "can_write": true }));
    user.json(&["memnos", "retry"]);
    user.await_outbox(0, 0);
    assert_has(&memnos.turns(&namespace).concat(), "Written before the grant");
    // It has no grant on TOMMY_NS, which is no reason to say that memnos was left out.
    assert_eq!(user.tommy(&["recall", "grant"]).stderr, "");
}

#[test]
#[ignore = "needs memnos"]
fn a_secret_from_the_vault_reaches_only_the_harness() {
    let (memnos, namespace) = (Memnos::get(), Memnos::get().namespace());
    let (name, value) = (namespace.replace(':', "-"), "plum orchard sunrise");
    memnos.post("/admin/api/secrets", json!({ "name": name, "value": value }));
    let user = memnos.user(&namespace).conf(&format!("TOMMY_NS={namespace}\nSECRET_ENV=DB_URL:secret://{name}"));
    let user = user.harness("leaky", r#"echo "$DB_URL" > "$SANDBOX/seen"; echo "connected to $DB_URL""#);
    let id = user.run_detached("leaky", "connect");
    user.wait(&id);
    user.await_outbox(0, 0);
    assert_eq!(user.await_file("seen"), value);
    for stored in [user.logs(&id), memnos.turns(&namespace).concat()] {
        assert_has(&stored, "connected to [REDACTED");
        assert_lacks(&stored, value);
    }
    user.assert_not_on_disk(value);
    let reader = user.conf(&format!("MEMNOS_TOKEN={}", memnos.readonly_token));
    assert_has(reader.tommy(&["run", "x", "--harness", "leaky"]).fails(1), &format!("may not read secret:{name}"));
}

#[test]
#[ignore = "needs memnos and Python"]
fn https_works_with_a_trusted_certificate_only() {
    let (memnos, namespace) = (Memnos::get(), Memnos::get().namespace());
    let user = memnos.user(&namespace);
    let request = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out cert.pem -subj /CN=test \
                   -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE";
    Ran::of(user.outside(&memnos.settings["OPENSSL"]).args(request.split_whitespace())).ok();
    let mut front = user.outside(&memnos.settings["PYTHON"]);
    front.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/real/team/tls_front.py")).args([
        "cert.pem",
        "key.pem",
        &memnos.url,
    ]);
    let mut front = front.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(front.stdout.take().unwrap()).lines().next().unwrap().unwrap();

    let user = user.conf(&format!("MEMNOS_URL=https://127.0.0.1:{port}"));
    assert_has(user.tommy(&["lease", "acquire", "APP-1"]).fails(1), "certificate");
    let trusted = format!("MEMNOS_CA_FILE={}", user.project.join("cert.pem").display());
    user.conf(&trusted).json(&["lease", "acquire", "APP-1"]);
    assert_eq!(memnos.who_holds(&namespace, "APP-1")["held"], true);
    // Waiting closes its standard input, which ends it.
    front.wait().unwrap();
}
