use serde_json::{Value, json};

use crate::support::{Sandbox, assert_has};

/// A React and FastAPI shop.
fn shop() -> Sandbox {
    let user = Sandbox::new();
    for (path, content) in [
        ("README.md", "# Shop\n"),
        ("backend/pyproject.toml", ""),
        ("backend/auth.py", "def check_token(token):\n    return True\n"),
        ("backend/billing.py", "from auth import check_token\n\nclass InvoiceMailer:\n    pass\n"),
        ("backend/legacy.py", "from auth import check_token\n"),
        ("backend/orders.py", "def list_orders():\n    return []\n"),
        ("backend/migrations/0001.sql", ""),
        ("backend/tests/test_auth.py", "from auth import check_token\n"),
        ("frontend/package.json", "{}"),
        ("frontend/src/App.tsx", ""),
        ("frontend/src/Cart.tsx", ""),
    ] {
        user.write(path, content);
    }
    user.commit_all();
    user
}

fn strings(list: &Value) -> Vec<&str> {
    list.as_array().into_iter().flatten().map(|item| item.as_str().unwrap()).collect()
}

/// Each subtask as `files <- the places of its dependencies`, with `?` before one that only reads.
fn outline(plan: &Value) -> Vec<String> {
    let subtasks = plan["subtasks"].as_array().unwrap();
    let line = |subtask: &Value| {
        let place = |id: &&str| (subtasks.iter().position(|other| other["id"] == *id).unwrap() + 1).to_string();
        let needs: Vec<String> = strings(&subtask["depends_on"]).iter().map(place).collect();
        let mark = if subtask["purpose"].is_string() { "?" } else { "" };
        let needs = if needs.is_empty() { String::new() } else { format!(" <- {}", needs.join(" ")) };
        format!("{mark}{}{needs}", strings(&subtask["target_files"]).join(" "))
    };
    subtasks.iter().map(line).collect()
}

#[track_caller]
fn check(user: &Sandbox, task: &str, expected: &[&str]) -> Value {
    let plan = user.json(&["plan", task]);
    assert_eq!(outline(&plan), expected, "{task}\n{plan:#}");
    assert_eq!(plan["goal"], task);
    plan
}

#[test]
fn tasks_that_differ_only_in_a_file_name_get_their_own_files() {
    let user = shop();
    check(&user, "Delete backend/legacy.py", &["backend/legacy.py"]);
    check(&user, "Delete backend/billing.py", &["backend/billing.py"]);
}

#[test]
fn files_are_assigned_by_path_and_by_symbol() {
    let user = shop();
    check(&user, "Fix the crash in orders.py:2", &["backend/orders.py"]);
    check(&user, "Make InvoiceMailer retry", &["backend/billing.py"]);
    check(&user, "Add a cache to `check_token`", &["backend/auth.py"]);
    check(&user, "Replace token with ticket", &["backend/auth.py"]);
    check(&user, "Fix the typo in the README", &["README.md"]);
    check(&user, "Create backend/stock.py", &["backend/stock.py"]);
    check(&user, "Review backend/auth.py", &["?backend/auth.py"]);
    let from_below = user.tommy_in(&user.project.join("frontend"), &["plan", "Fix src/App.tsx", "--json"]).json();
    assert_eq!(outline(&from_below), ["frontend/src/App.tsx"]);
}

#[test]
fn what_is_off_limits_or_only_an_example_gets_no_owner() {
    let user = shop();
    for task in [
        "Refactor backend/orders.py. Do not touch backend/auth.py or backend/billing.py.",
        "Refactor backend/orders.py without changing backend/auth.py",
        "Without touching backend/auth.py, refactor backend/orders.py",
        "Refactor backend/orders.py, but leave backend/auth.py and backend/billing.py alone",
        "Refactor backend/orders.py. backend/auth.py must not change.",
        "Refactor backend/orders.py and backend/auth.py (don't touch)",
        "Refactor backend/orders.py\n\nDo not modify:\n- backend/auth.py\n- backend/billing.py",
    ] {
        let plan = check(&user, task, &["backend/orders.py"]);
        assert_eq!(plan["do_not_touch"][0], "backend/auth.py", "{task}");
    }
    for task in [
        "Add logging to backend/orders.py, like backend/auth.py does",
        "Add logging to backend/orders.py (see backend/auth.py for an example)",
        "Following the pattern in backend/auth.py, add logging to backend/orders.py",
        "Add logging to backend/orders.py, using backend/auth.py as a reference",
        "Port backend/orders.py to Next.js and Solid.js",
        "Add logging to backend/orders.py. Don't add a dependency to backend/auth.py.",
        "Remove the unused import from backend/orders.py",
    ] {
        check(&user, task, &["backend/orders.py"]);
    }
    let plan = check(
        &user,
        "Rename check_token to verify_token, but don't touch legacy.py or the tests",
        &["backend/auth.py backend/billing.py"],
    );
    assert_eq!(plan["do_not_touch"], json!(["backend/legacy.py", "backend/tests/"]));
    let plan = check(&user, "Update backend/auth.py and ../other/secrets.py", &["backend/auth.py"]);
    assert_has(&plan["notes"].to_string(), "../other/secrets.py is outside the workspace");
}

#[test]
fn tests_come_after_their_code_and_where_the_project_keeps_them() {
    let user = shop();
    check(&user, "Add paging to orders.py, then add tests", &["backend/orders.py backend/tests/test_orders.py"]);
    check(
        &user,
        "Write tests for backend/orders.py, add paging to backend/orders.py and fix auth.py",
        &["backend/tests/test_orders.py <- 2 3", "backend/orders.py", "backend/auth.py"],
    );
    check(&user, "Add tests for Cart.tsx", &["frontend/src/Cart.test.tsx"]);
}

#[test]
fn steps_keep_their_order_and_their_words() {
    let user = shop();
    let task = "1. Add a column in backend/migrations/0002.sql\n2. Read it in backend/orders.py\n\
                3. Show it in Cart.tsx\n4. Update the README";
    let steps =
        ["backend/migrations/0002.sql", "backend/orders.py <- 1", "frontend/src/Cart.tsx <- 1 2", "README.md <- 1 2 3"];
    let plan = check(&user, task, &steps);
    assert_eq!(plan["subtasks"][1]["description"], "Read it in backend/orders.py");
    check(&user, "Fix backend/auth.py and simplify backend/orders.py", &["backend/auth.py", "backend/orders.py"]);
    check(
        &user,
        "Fix backend/auth.py, then simplify backend/orders.py",
        &["backend/auth.py", "backend/orders.py <- 1"],
    );
    check(&user, "Fix auth.py, then after that, fix orders.py", &["backend/auth.py", "backend/orders.py <- 1"]);
    check(&user, "Fix backend/auth.py. Simplify backend/auth.py.", &["backend/auth.py"]);
}

#[test]
fn a_wide_change_is_packed_into_few_agents_that_own_every_file_once() {
    let user = shop();
    for number in 0..116 {
        user.write(format!("backend/jobs/job{number}.py"), "from orders import list_orders\n");
    }
    user.write("backend/near_miss.py", "list_orders_v2 = 1\n");
    let plan = user.json(&["plan", "Rename list_orders to fetch_orders"]);
    let subtasks = plan["subtasks"].as_array().unwrap();
    let mut files: Vec<&str> = subtasks.iter().flat_map(|subtask| strings(&subtask["target_files"])).collect();
    assert_eq!((subtasks.len(), files.len()), (4, 117));
    files.dedup();
    assert!(files.len() == 117 && files.contains(&"backend/orders.py"));
}

#[test]
fn full_stack_work_goes_contract_first_in_the_projects_own_stack() {
    let user = shop();
    let sides = ["openapi.yaml", "backend/ <- 1", "frontend/ <- 1", " <- 2 3"];
    let plan = check(&user, "Build a wishlist feature with a React frontend and a FastAPI backend", &sides);
    assert!(plan["subtasks"].as_array().unwrap().iter().all(|subtask| subtask["tier"] != "low"));
}

#[test]
fn a_task_whose_files_are_only_guessed_gets_one_agent_and_hints() {
    let user = shop();
    for task in [
        "Make everything faster",
        "Fix all warnings",
        "Use `list_orders` in the mailer",
        "Add a report using `list_orders`",
        "Remove `check_token` from the mailer",
        "Replace `request.user.token` with a ticket everywhere",
        "Add JWT auth with tests",
        "Add a stock column, then backfill it, then drop the old one",
        "Add a column for orders, switch billing over, and drop the legacy path",
    ] {
        check(&user, task, &[""]);
    }
    let plan = check(&user, "Show a total in the cart", &[""]);
    assert_eq!(plan["likely_files"][0]["path"], "frontend/src/Cart.tsx");
    assert_has(user.tommy(&["plan", " "]).fails(2), "the task is empty");
}

#[test]
fn a_report_is_one_subtask_and_what_it_quotes_assigns_nothing() {
    let user = shop();
    for report in [
        "Login fails\n\nSteps to reproduce:\n1. Create backend/x.py\n2. Call `check_token`\n3. Delete backend/legacy.py",
        "Login fails\n```sh\n$ cat notes\nDelete backend/legacy.py and fix backend/orders.py\n```",
        "Login fails\r\n\r\n> Rename check_token to verify_token\r\n\r\n    update backend/billing.py",
        "Login fails\n\nIt has done so since Monday, and for every user. Update backend/tests/test_auth.py.",
        "Login fails\n\nIt worked before backend/billing.py changed. All users see it.",
    ] {
        check(&user, report, &[""]);
    }
    check(&user, "Crash in orders.py\n\nIt began when backend/billing.py changed.", &["backend/orders.py"]);
    check(&user, "Fix backend/auth.py:\n```\nFile \"backend/billing.py\", line 1\n```", &["backend/auth.py"]);
}
