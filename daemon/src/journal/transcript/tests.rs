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
    let (mut items, mut skipped, mut cursor) = (Vec::new(), 0, Cursor::default());
    for (written, is_over) in [(&content[..cut], false), (content, true), (content, true)] {
        std::fs::write(file.path(), written).unwrap();
        let mut reader = Reader::new(cursor, None, is_over);
        lines::read(file.path(), &mut reader).unwrap();
        items.extend(reader.items);
        (skipped, cursor) = (skipped + reader.skipped, reader.cursor);
    }
    (items, skipped)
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
                schema(format).iter().flat_map(|it| it.queries).for_each(|query| (query.parse)(record, &mut reader));
            }
            let is_blank = |item: &Item| matches!(item, Item::Said { text, .. } if text.is_empty());
            prop_assert!(!reader.items.iter().any(is_blank));
        }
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
