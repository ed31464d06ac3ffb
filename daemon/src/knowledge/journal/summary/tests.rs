use super::invariants::record_of as record;

fn decided(said: &[&str]) -> Vec<String> {
    record(said).lines().filter_map(|line| line.strip_prefix("Decided: ")).map(String::from).collect()
}

#[test]
fn decisions_are_kept_whoever_states_them() {
    let said = [
        "Build the export. Never log card numbers.",
        "I read the code. I went with CSV rather than XLSX. Should I store the files gzipped?",
        "yes",
        "Done.\n\n## Decisions\n- Timestamps in UTC\n- One file a day\n\nThe tests pass.\n```\nwe must x\n```",
        "Could we use S3? Maybe we will.",
    ];
    let expected = [
        "Never log card numbers.",
        "I went with CSV rather than XLSX.",
        "Should I store the files gzipped? User: yes",
        "Timestamps in UTC",
        "One file a day",
    ];
    assert_eq!(decided(&said), expected);
}

#[test]
fn a_decision_early_in_a_long_session_outlasts_the_chatter() {
    let chatter: Vec<String> = (0..300).map(|n| format!("Step {n} should pass because of part {n}.")).collect();
    let said: Vec<&str> =
        ["Hello.", "We decided on Postgres for the queue."].into_iter().chain(chatter.iter().map(|it| &**it)).collect();
    assert!(decided(&said).contains(&"We decided on Postgres for the queue.".to_owned()));
    assert!(record(&said).len() < 2500);
}

#[test]
fn no_line_holds_a_claim_without_its_retraction() {
    let claim = "The root cause is the Redis timeout.";
    let padding = "I ran more of the tests here. ".repeat(40);
    for retraction in ["I was wrong.", "Scratch that, it is DNS.", "You're right, my diagnosis doesn't hold."] {
        let one_turn = format!("{claim} {padding}{retraction} {padding}");
        for said in [
            vec!["Find the bug.", claim, retraction],
            vec!["Find the bug.", &one_turn],
            vec!["Find the bug.", claim, "Look again.", retraction, "Thanks.", "Bye."],
        ] {
            let record = record(&said);
            assert!(record.contains(retraction), "{record}");
            assert!(record.lines().all(|line| !line.contains(claim) || line.contains(retraction)), "{record}");
        }
    }
}

#[test]
fn asides_and_findings_are_not_decisions() {
    for aside in [
        "never mind the changelog",
        "skip the slow tests today",
        "Don't commit yet.",
        "it always fails on my machine",
        "Use the staging database for now.",
        "Should we use Redis for the queue?",
    ] {
        assert_eq!(decided(&[aside, "It is caused by Redis. I will use a fake clock instead."]), [""; 0], "{aside}");
    }
}

#[test]
fn what_takes_several_decisions_back_is_quoted_once() {
    let said =
        ["We decided on Redis for the queue. We decided on Redis for the cache.", "Done.", "Rip out Redis.", "Done."];
    let record = record(&said);
    assert_eq!(record.matches("Rip out Redis.").count(), 1, "{record}");
    assert!(!record.contains("Decided:"), "{record}");
}

#[test]
fn a_later_choice_replaces_only_one_on_its_own_subject() {
    let said =
        ["Let's use Redis for the queue. Let's use Redis for the cache.", "Done.", "Let's use SQS for the queue."];
    assert_eq!(decided(&said), ["Let's use Redis for the cache.", "Let's use SQS for the queue."]);
}

#[test]
fn a_rule_may_be_stated_as_a_fact_but_a_complaint_is_none() {
    for rule in [
        "we write sql by hand here, no orm",
        "Generated code stays out of git.",
        "every public function gets type hints",
        "Parquet for all outputs.",
        "contracts are immutable, no proxies",
        "this repo is pnpm only",
        "orders are never hard deleted, set archived_at",
        "nothing in the render loop may allocate",
    ] {
        assert_eq!(decided(&[rule]), [rule]);
    }
    for remark in [
        "the date is shown in utc, not local time",
        "logs are empty, no output",
        "emails are never sent, the queue just grows",
        "never doing that on a friday again",
        "i haven't made up my mind",
        "apply it to my local only",
        "we need two more columns here",
        "it goes in a loop, never ends",
        "the other team went with clickhouse and they love it",
        "\"We should never throw from a constructor.\"",
    ] {
        assert_eq!(decided(&[remark]), [""; 0], "{remark}");
    }
}

#[test]
fn the_subject_tells_a_choice_from_a_detail_in_the_same_words() {
    for (choice, detail) in [
        ("Use Redis for the cache.", "Use a dotted line for the median."),
        ("let's go with sqlite", "let's go with the darker one"),
        ("Dates must be stored in UTC.", "The popup must close when you click outside."),
        ("Never commit secrets.", "Never let me deploy before lunch."),
    ] {
        assert_eq!(decided(&[choice]), [choice]);
        assert_eq!(decided(&[detail]), [""; 0], "{detail}");
    }
}

#[test]
fn a_rule_for_this_project_is_not_taken_for_one_about_this_pull_request() {
    for rule in ["GPL dependencies are not allowed in this project.", "From today, releases are cut from tags."] {
        assert_eq!(decided(&[rule]), [rule]);
    }
    assert_eq!(decided(&["New dependencies are not allowed in this PR."]), [""; 0]);
}

#[test]
fn a_retraction_reaches_past_a_question_but_not_past_other_work() {
    let choice = "We'll use Redis for sessions.";
    for retraction in ["Forget what I said, it is too dear.", "On second thought, no."] {
        assert_eq!(decided(&[choice, "Done.", "What does it cost?", "$60 a month.", retraction]), [""; 0]);
        assert_eq!(decided(&[choice, "Done.", "Make the logo bigger.", "Done.", retraction]), [choice]);
    }
    assert_eq!(decided(&[choice, "Done.", "That is not what I said"]), [choice]);
    assert_eq!(decided(&[choice, "Done.", "Add a logo.", "Done.", "Ignore what I said about Redis."]), [""; 0]);
}

#[test]
fn undoing_takes_a_rule_back_only_if_nothing_else_was_asked_with_it() {
    let rule = "From now on, use tabs.";
    assert_eq!(decided(&[rule, "Converted.", "Undo that."]), [""; 0]);
    assert_eq!(decided(&[&format!("Add a footer. {rule}"), "Added.", "Undo that."]), [rule]);
}

#[test]
fn an_earlier_answer_does_not_stand_for_a_request_that_got_none() {
    let unanswered = record(&["Add the export.", "The export works.", "Now add the import of old files."]);
    assert!(unanswered.contains("Outcome: The last request has no answer. Before it: The export"), "{unanswered}");
    assert!(record(&["Add the export.", "The export works.", "Thanks."]).contains("Outcome: The export works."));
}

const EITHER: &str = "Should I use Redis or SQS for the queue?";

#[test]
fn naming_one_of_two_alternatives_decides_for_it() {
    for reply in ["SQS", "redis please", "Go with SQS.", "SQS, we are on AWS already"] {
        assert_eq!(decided(&["Add a queue.", EITHER, reply]), [format!("{EITHER} User: {reply}")]);
    }
    for reply in ["yes", "both", "not Redis", "SQS?", "SQS, I guess", "SQS for now", "Redis or SQS", "Fix the build."] {
        assert_eq!(decided(&["Add a queue.", EITHER, reply]), [""; 0], "{reply}");
    }
    for (errand, reply) in [("Should I commit or keep going?", "commit"), ("Should I use npm or yarn first?", "npm")] {
        assert_eq!(decided(&["Add a queue.", errand, reply]), [""; 0], "{errand}");
    }
}

#[test]
fn an_answer_is_taken_back_as_a_stated_decision_is() {
    for (asked, reply) in [
        (EITHER, "SQS"),
        ("Should I use SQS for the queue?", "yes"),
        ("There are two ways.\n\n1. Redis for the queue\n2. SQS for the queue\n\nWhich do you want?", "option 2"),
        ("I have a question.", "Chose \"SQS (Recommended)\" for: Which service should hold the queue?"),
        ("I have a question.", "Chose \"Yes (Recommended)\" for: Should the queue be on SQS?"),
    ] {
        let after = |later| decided(&["Add a queue.", asked, reply, "Done.", "Add a logo.", "Done.", later]);
        let answer = after("Thanks.");
        assert_eq!(answer.len(), 1, "{reply}");
        assert_eq!(after("Drop SQS, it is too dear."), [""; 0], "{reply}");
        assert_eq!(after("Let's use Postgres instead of SQS."), ["Let's use Postgres instead of SQS."], "{reply}");
        assert_eq!(after("Drop Redis, nothing needs it."), answer, "{reply}");
    }
}

#[test]
fn a_refusal_holds_until_the_refused_thing_is_chosen() {
    let asked = "Should I use Redis for the queue?";
    let after = |later| decided(&["Add a queue.", asked, "no", "Done.", "Add a logo.", "Done.", later]);
    assert_eq!(after("Remove Redis."), [format!("{asked} User: no")]);
    assert_eq!(after("Let's use Redis for the queue."), ["Let's use Redis for the queue."]);
}

#[test]
fn answers_to_different_questions_on_one_subject_all_hold() {
    let picks = ["Chose \"Redis\" for: Which store for the cache?", "Chose \"LRU\" for: Which eviction for the cache?"];
    assert_eq!(decided(&["Add a cache.", "I have questions.", &picks.join("\n")]), picks);
}

#[test]
fn a_multiple_choice_question_is_quoted_whole_and_never_as_the_users_words() {
    let pick = "Chose \"Postgres\" for: Orders pile up in memory. Which store should hold them?";
    let record = record(&["Add orders.", "I have a question.", &format!("{pick} Never commit secrets."), "Done."]);
    assert_eq!(record, format!("Asked: Add orders.\nDecided: {pick}\nOutcome: Done."));
}

#[test]
fn a_multiple_choice_question_that_is_left_open_decides_nothing() {
    let after =
        |answer| decided(&["Add orders.", "I have a question.", &format!("Chose \"{answer}\" for: Which store?")]);
    for open in ["[No preference]", "(notes only)", "None of the above", "I'm not sure", "you decide", "what is best?"]
    {
        assert_eq!(after(open), [""; 0], "{open}");
    }
    for answer in ["No database", "None", "Postgres, I don't mind the set-up"] {
        assert_eq!(after(answer).len(), 1, "{answer}");
    }
}

#[test]
fn a_habit_is_a_rule_but_the_state_of_things_is_not() {
    for rule in [
        "We don't squash commits.",
        "Commit messages are written in English.",
        "That broke the release, so never push to main.",
        "I never want emojis in commit messages.",
        "Let's make typed errors the convention for new modules.",
        "To keep this from happening again, every new endpoint needs a test.",
    ] {
        assert_eq!(decided(&[rule]), [rule]);
    }
    for remark in [
        "We don't have any tests for this module.",
        "We don't need the cache here.",
        "Right now nothing runs in the background in this app.",
        "I never want to see that stack trace again",
    ] {
        assert_eq!(decided(&[remark]), [""; 0], "{remark}");
    }
}

#[test]
fn an_agent_may_name_the_subject_before_its_choice() {
    let choice = "For the ids I went with ULIDs rather than UUIDs.";
    assert_eq!(decided(&["Add orders.", choice]), [choice]);
}

#[test]
fn a_choice_goes_with_its_package_but_not_with_one_of_its_uses() {
    let choice = "Let's use Redis for the queue.";
    let after = |later| decided(&[choice, "Done.", "Add a logo.", "Done.", later]);
    assert_eq!(after("Remove the Redis dependency."), [""; 0]);
    assert_eq!(after("Remove the Redis timeout."), [choice]);
    let choice = "We decided on the new parser.";
    assert_eq!(decided(&[choice, "Done.", "Remove the new dependency."]), [choice]);
}

#[test]
fn a_choice_is_taken_back_while_it_is_still_discussed() {
    let choice = "We'll use Redis for sessions.";
    let after = |remark, later| decided(&[choice, "It is $60 a month.", remark, "Yes.", later]);
    assert_eq!(after("So Redis would double the bill.", "OK, I take it back."), [""; 0]);
    assert_eq!(after("The logo looks blurry.", "OK, I take it back."), [choice]);
    assert_eq!(after("Add a health check for Redis.", "Scratch that."), [choice]);
}

#[test]
fn what_we_decided_on_is_kept_whatever_its_subject() {
    for choice in ["We decided on the new parser.", "We decided to drop the export button."] {
        assert_eq!(decided(&[choice]), [choice]);
    }
    for remark in ["We agreed it looks better now.", "We decided to try again.", "We agreed on the screenshot I sent."]
    {
        assert_eq!(decided(&[remark]), [""; 0], "{remark}");
    }
}

#[test]
fn an_approved_plan_goes_with_what_its_title_chose_but_not_with_one_step() {
    let plan = "Proposed plan:\n# Redis for the queue\n1. Add a worker.\n2. Add a dashboard.";
    let after = |later| decided(&["Add a queue.", plan, "Approved the plan.", "Done.", "Add a logo.", "Done.", later]);
    assert_eq!(after("Remove the dashboard.").len(), 1);
    assert_eq!(after("Rip out Redis."), [""; 0]);
}

#[test]
fn what_is_dropped_right_now_is_not_dropped_for_good() {
    let choice = "We decided on Redis for the queue.";
    assert_eq!(decided(&[choice, "Done.", "Right now stop using Redis."]), [choice]);
    assert!(!decided(&[choice, "Done.", "Right, stop using Redis."]).contains(&choice.to_owned()));
}

#[test]
fn an_excerpt_shows_that_it_is_one_and_leads_up_to_nothing() {
    let request = format!("No. {}", "That would break far too many of the subclasses out there ".repeat(4));
    let record = record(&["Fix the views.", "Shall I?", &request, "It is tested. For the mail:\n\n> Use peek."]);
    assert_eq!(record, "Asked: Fix the views.\nAsked: No. …\nOutcome: It is tested.");
}

fn after_some_work(reply: &str) -> Vec<String> {
    decided(&["Add the export.", "It is in.", reply])
}

#[test]
fn a_reply_may_decide_in_its_own_words() {
    for decision in [
        "business logic has no business in the templates",
        "The public API stays synchronous, async callers can wrap it themselves.",
        "if you need a new dependency, ask me first",
    ] {
        assert_eq!(after_some_work(decision), [decision]);
    }
    for remark in [
        "the export has no header row",
        "yeah and that's never going to be supported in this package",
        "if it still fails, ask me first",
        "The page stays blank, the console is empty too.",
        "Die Schaltfläche ist auf dem Handy zu klein.",
        "Кнопка экспорта не работает на телефоне.",
        "el archivo sale vacío cuando hay muchas filas",
    ] {
        assert_eq!(after_some_work(remark), [""; 0], "{remark}");
    }
}

#[test]
fn the_background_of_a_request_decides_nothing() {
    let fact = "Services talk to each other over gRPC.";
    assert_eq!(after_some_work(fact), [fact]);
    assert_eq!(decided(&[&format!("{fact} Add an export."), "It is in."]), [""; 0]);
    let report = format!("Next is the import. {fact} I ran it. It took an hour. Then it crashed. Find out why.");
    assert_eq!(after_some_work(&report), [""; 0]);
}

#[test]
fn second_thoughts_replace_a_recent_decision_on_the_same_matter_only() {
    let first = "From now on, deploy after every change.";
    let after = |opening, rule| decided(&[first, "OK.", &format!("{opening} {rule}")]);
    assert_eq!(after("Wait, no.", "Never deploy on your own."), ["Never deploy on your own."]);
    assert_eq!(after("Wait, no.", "Never commit generated files."), [first, "Never commit generated files."]);
    assert_eq!(after("Good.", "Never deploy from a dirty tree."), [first, "Never deploy from a dirty tree."]);
}
