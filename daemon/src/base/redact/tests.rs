use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;

const NOISE: &str = "q7Zk2Lm9Xw4Rt8Vb1Nc6Hd3Jf5Gs0PaYe2Ui";

fn private_key(line_break: &str) -> String {
    let kind = ["RSA PRIVATE", "KEY"].join(" ");
    let line = NOISE.repeat(2);
    [&format!("-----BEGIN {kind}-----"), &line, &line, "Zk2Lm9==", &format!("-----END {kind}-----")].join(line_break)
}

fn streamed(redactor: &Redactor, text: &[u8], piece: usize) -> String {
    let mut stream = Stream::new(redactor.clone());
    let lines: String = text.chunks(piece).map(|piece| stream.push(piece)).collect();
    lines + &stream.finish()
}

#[test]
fn secrets_go_and_their_surroundings_stay() {
    let cases = [
        ("use § now.", format!("ghp_{NOISE}")),
        ("\"a\\n§\"", format!("sk-{NOISE}")),
        ("\x1b[32m§\x1b[0m", format!("sk-ant-api03-{NOISE}")),
        ("id §,", ["AKIA", "IOSFODNN7EXAMPLE"].concat()),
        ("got §.", format!("eyJ{NOISE}.eyJ{NOISE}.{NOISE}")),
        ("export DB_PASSWORD=§; run", "correcthorse".into()),
        ("aws_secret_access_key = §", format!("{NOISE}/+ab")),
        ("GITHUB_TOKEN=§", "9f9d4ab0".repeat(5)),
        ("{\"apiKey\": \"§\"}", NOISE.into()),
        ("{\\\"password\\\":\\\"§\\\"}", "swordfish".into()),
        ("password: §", "hunter2pass".into()),
        ("the password is §.", "hunter2pass".into()),
        ("-H 'Authorization: Bearer §'", NOISE.into()),
        ("Authorization: Basic §", "dXNlcjpodW50ZXIycGFzcw==".into()),
        ("login --token § --verbose", NOISE.into()),
        ("curl -u dana:§ localhost", "hunter2pass".into()),
        ("postgres://app:§@db/main", "p@ss".into()),
        ("/cb?access_token=§&x=1", NOISE.into()),
    ];
    for (frame, secret) in cases {
        assert_eq!(text(&frame.replace('§', &secret)), frame.replace('§', MARK));
    }
}

#[test]
fn hashes_ids_paths_and_code_survive() {
    for plain in [
        "commit 9f9d4ab07c1e5d2f8a3b6c4d9e0f1a2b3c4d5e6f fixed the token: 9f9d4ab",
        "session 0b6f3c1e-8d2a-4f7b-9c5e-1a2b3c4d5e6f, note 01JFZ8Q4X9K2M7N3P5R6T8V0WY",
        "CACHE_KEY=9f9d4ab07c1e5d2f8a3b6c4d9e0f1a2b3c4d5e6f key: 0b6f3c1e-8d2a-4f7b-9c5e-1a2b3c4d5e6f",
        "PWD=/home/dana/src/task-runner-for-the-2nd-api GOOGLE_APPLICATION_CREDENTIALS=/etc/app/creds.json",
        "let token = lexer.next_token(); let password = form.password2; secret: Option<String>,",
        "connect(password=password, api_key=os.environ[\"OPENAI_API_KEY\"], token=oauth2_token)",
        "max_tokens: 4096, token = \"identifier\", password: string; if token == expected_token_v2 {",
        "API_KEY=$OPENAI_API_KEY TOKEN=${{ secrets.TOKEN }} PASSWORD=<password> secret://stripe_key",
        "sk-learn-compatible-estimators npm_config_registry_url hf_hub_download_with_retries",
        "ssh://git@example.com:22/a.git http://localhost:8080/@scope docker run -u 1000:1000",
        "the token is refreshed hourly, the password is base64-encoded, use Bearer authentication",
        "if pem.starts_with(\"-----BEGIN PRIVATE KEY-----\") { parse(pem) }",
        "It starts with -----BEGIN PRIVATE KEY----- ever since commit 9f9d4ab07c1e5d2f8a3b6c4d9e0f1a2b3c4d5e6f.",
    ] {
        assert_eq!(text(plain), plain);
    }
}

#[test]
fn a_private_key_goes_however_it_is_laid_out_or_cut() {
    for line_break in ["\n", "\r\n", "\\n", " ", "\n+", "\n    12\t"] {
        let output = format!("before\n{}\nafter\n", private_key(line_break));
        for clean in [text(&output).into_owned(), streamed(&Redactor::default(), output.as_bytes(), 7)] {
            assert!(!clean.contains("Zk2Lm9"), "{clean}");
            assert!(clean.starts_with("before\n") && clean.ends_with("\nafter\n"), "{clean}");
        }
    }
}

#[test]
fn values_of_secret_variables_go_wherever_they_appear() {
    let env: Env =
        [("MY_TOKEN", "plain-words"), ("DB_PASSWORD", "a\"quoted\"one"), ("HOME", "/home/dana")].into_iter().collect();
    let redactor = Redactor::for_env(&env);
    assert_eq!(redactor.redact("plain-words a\\\"quoted\\\"one /home/dana"), "[REDACTED] [REDACTED] /home/dana");
    let mut document = json!({"args": ["plain-words"], "password": "swordfish", "name": "swordfish"});
    redactor.redact_json(&mut document);
    assert_eq!(document, json!({"args": [MARK], "password": MARK, "name": "swordfish"}));
}

#[test]
fn half_a_token_is_not_shown_while_the_rest_is_awaited() {
    let mut stream = Stream::new(Redactor::default());
    assert_eq!(stream.push(b"one\nusing ghp_q7Zk2"), "one\n");
    assert_eq!(stream.pending(), "using ");
    assert_eq!(stream.push(format!("{NOISE} now\n").as_bytes()), "using [REDACTED] now\n");
}

#[test]
fn an_endless_line_is_given_out_in_parts_without_its_secrets() {
    let line = format!("é password: {NOISE} and ghp_{NOISE} ").repeat(4000);
    assert_eq!(streamed(&Redactor::default(), line.as_bytes(), 4099), text(&line));
    let endless = format!("a ghp_{} b", NOISE.repeat(9000));
    assert_eq!(streamed(&Redactor::default(), endless.as_bytes(), 4099), "a [REDACTED] b");
    assert!(Stream::new(Redactor::default()).push(&[b'z'; 200_000]).len() > 100_000);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn cutting_a_stream_anywhere_changes_nothing(
        output in "(password|TOKEN|ghp_|eyJ|Bearer |://| is | --| -u |name: |value: |mysql -p|</|q7Zk2Lm9Xw4R|[=:@.\"'\\\\ \né]){0,40}",
        piece in 1..20usize,
    ) {
        let redactor = Redactor::new(["Xw4Rq7Zk"]);
        prop_assert_eq!(streamed(&redactor, output.as_bytes(), piece), redactor.redact(&output));
    }
}
