use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

use super::*;

/// JSON made of the words that the parsers look for, in any arrangement.
fn record() -> impl Strategy<Value = Value> {
    let word = || {
        let words = "type user assistant gemini message content text id role payload event_msg token_count info usage \
            total_token_usage input_tokens cached_input_tokens cost-state modelUsage tokens input tool data \
            session.shutdown modelMetrics tool_use name Write path timestamp event message_send properties";
        proptest::sample::select(words.split_whitespace().collect::<Vec<_>>()).prop_map(String::from)
    };
    let leaf = prop_oneof![word().prop_map(Value::from), any::<u64>().prop_map(Value::from), Just(json!(-1.5))];
    leaf.prop_recursive(4, 60, 10, move |inner| {
        prop_oneof![
            1 => proptest::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
            4 => proptest::collection::vec((word(), inner), 0..10).prop_map(Value::from_iter),
        ]
    })
}

fn read_growing(content: &[u8], cut: usize) -> (Vec<Item>, u64) {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut items = Vec::new();
    let mut skipped = 0;
    let mut cursor = Cursor::default();
    for (written, is_over) in [(&content[..cut], false), (content, true), (content, true)] {
        std::fs::write(file.path(), written).unwrap();
        let mut reader = Reader::new(cursor, None, is_over);
        lines::read(file.path(), &mut reader).unwrap();
        items.extend(reader.items);
        skipped += reader.skipped;
        cursor = reader.cursor;
    }
    (items, skipped)
}

#[test]
fn a_long_aider_chat_comes_in_batches_of_whole_messages() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("{}now\n{}", aider::HEADING, "#### ask  \none\ntwo\n".repeat(500))).unwrap();
    let mut first = Reader::new(Cursor::default(), None, true);
    lines::read(file.path(), &mut first).unwrap();
    assert_eq!((first.items.len(), first.has_more), (400, true));
    let (items, _) = invariants::read_on(file.path(), Cursor::default(), true);
    let texts = items.iter().map(|item| if let Item::Said { text, .. } = item { text } else { "" });
    assert_eq!(texts.collect::<Vec<_>>(), ["ask", "one\ntwo"].repeat(500));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, cases: 64, ..Default::default() })]

    #[test]
    fn no_record_upsets_a_parser(records in proptest::collection::vec(record(), 1..8)) {
        use Format::*;
        for format in [Claude, Codex, Gemini, Copilot, Cursor, Aider, Goose, Opencode, Hermes] {
            let mut reader = Reader::new(Default::default(), Some(format), true);
            for record in &records {
                lines::parse(record, &mut reader);
                if let Storage::Database(schema) = storage(format) {
                    schema.queries.iter().for_each(|query| (query.parse)(record, &mut reader));
                }
            }
            let is_blank = |item: &Item| matches!(item, Item::Said { text, .. } if text.is_empty());
            prop_assert!(!reader.items.iter().any(is_blank));
        }
    }

    #[test]
    fn any_records_keep_the_invariants(records in proptest::collection::vec(record(), 1..8)) {
        invariants::transcript(records.iter().map(|record| format!("{record}\n")).collect::<String>().as_bytes());
    }

    #[test]
    fn vibes_journal_is_read_whatever_its_snapshot_holds(snapshot in record(), text in "[a-zé]{1,9}") {
        let folder = tempfile::tempdir().unwrap();
        let entry = json!({ "generationStatus": "completed", "role": "user", "content": text });
        std::fs::create_dir_all(folder.path().join("generations/1")).unwrap();
        for (name, content) in [
            ("CURRENT", json!({ "generation": "1" })),
            ("generations/1/manifest.json", json!({ "recovery_journal_segment": { "path": "journal" } })),
            ("generations/1/projection-state.json", snapshot),
            ("journal", json!({ "payload": { "delta": [{ "entry": entry }] } })),
        ] {
            std::fs::write(folder.path().join(name), content.to_string()).unwrap();
        }
        let mut reader = Reader::new(Cursor::default(), Some(Format::Vibe), true);
        vibe::read(folder.path(), &mut reader).unwrap();
        prop_assert_eq!(reader.items, [Item::Said { speaker: Speaker::User, id: String::new(), text, at: None }]);
    }

    #[test]
    fn a_file_read_while_it_grows_gives_each_item_once(
        lines in proptest::collection::vec("[a-zé{\"]{1,12}", 1..12),
        cut in any::<proptest::sample::Index>(),
    ) {
        let line = |text: &String| match text.starts_with('{') {
            true => format!("{text}\n"),
            false => format!("{}\n", json!({"type": "user", "message": {"content": text}})),
        };
        let content: String = lines.iter().map(line).collect();
        let (items, skipped) = read_growing(content.as_bytes(), cut.index(content.len()));
        prop_assert_eq!(items.len() + skipped as usize, lines.len());
        prop_assert_eq!((items, skipped), read_growing(content.as_bytes(), 0));
    }
}
