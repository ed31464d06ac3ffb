//! `tommy land --pr` with the real `gh`. A script answers for GitHub, and the remote is a folder.

use serde_json::json;

use crate::{
    support::{Sandbox, assert_has},
    team::server::{Reply, Server},
};

const URL: &str = "http://github.localhost/acme/app/pull/7";

/// `open` lists the pull requests that the repository already has.
fn answer_as_github(github: &Server, open: serde_json::Value) {
    github.script(move |request| {
        let repository = json!({
            "id": "R1", "name": "app", "owner": { "login": "acme" }, "viewerPermission": "WRITE",
            "defaultBranchRef": { "name": "main" }, "pullRequests": { "nodes": open },
        });
        Reply::ok(&match request.body["variables"].get("input") {
            Some(_) => json!({ "data": { "createPullRequest": { "pullRequest": { "id": "P1", "url": URL } } } }),
            None => json!({ "data": { "repository": repository } }),
        })
    });
}

#[test]
#[ignore = "needs gh"]
fn gh_opens_one_pull_request_with_the_sessions_record() {
    let github = Server::start();
    answer_as_github(&github, json!([]));
    // Gh speaks plain HTTP to this one host, and so can be sent through a proxy.
    let user = Sandbox::new().var("GH_HOST", "github.localhost").var("HTTP_PROXY", &github.url);
    let user = user.var("GH_TOKEN", "dummy").var("GH_NO_UPDATE_NOTIFIER", "1").var("GIT_SSH_VARIANT", "simple");
    let user = user.harness("agent", "echo one > a").conf("HARNESS=agent");
    let ssh = user.program("in-place-of-ssh", r#"cd "$SANDBOX" && exec sh -c "$2""#);
    user.write("README.md", "# App\n");
    user.commit_all();
    user.git(&["clone", "-q", "--bare", ".", "../acme/app.git"]);
    user.git(&["remote", "add", "origin", "git@github.localhost:acme/app.git"]);
    user.git(&["config", "core.sshCommand", ssh.to_str().unwrap()]);
    let run = user.json(&["run", "Add the letter a", "--isolate"]);
    let id = run["id"].as_str().unwrap();
    let branch = format!("tommy/{id}");

    let opened = user.json(&["land", id, "--pr"]);
    assert_eq!(opened["pull_request"], URL);
    assert_eq!(opened["commit"], user.git(&["-C", "../acme/app.git", "rev-parse", &branch]));
    let created = || {
        let inputs =
            github.requests("").into_iter().filter_map(|request| request.body["variables"].get("input").cloned());
        inputs.collect::<Vec<_>>()
    };
    let input = created().remove(0);
    let fields = ["baseRefName", "headRefName", "title"].map(|field| input[field].as_str().unwrap());
    assert_eq!(fields, ["main", branch.as_str(), "Add the letter a"]);
    assert_has(input["body"].as_str().unwrap(), "Files: a");

    let open = json!([{ "number": 7, "url": URL, "state": "OPEN", "baseRefName": "main", "headRefName": branch }]);
    answer_as_github(&github, open);
    assert_eq!(user.json(&["land", id, "--pr"])["pull_request"], URL);
    assert_eq!(created().len(), 1);
}
