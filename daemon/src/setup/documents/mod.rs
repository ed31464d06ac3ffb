//! Edits of other programs' settings that leave every other byte alone. No I/O happens here.

mod json;
mod toml;
pub(super) mod yaml;

use std::path::Path;

use serde_json::Value;

/// What is wrong with a document, or with a change to it.
pub(super) type Problem = String;

/// A path's last key names the member that is worked on.
pub(super) trait Document {
    fn value(&self) -> Value;

    /// Makes the objects on the way.
    fn set(&mut self, path: &[&str], value: &Value) -> Result<(), Problem>;

    /// Also removes the objects on the way that this leaves empty.
    fn remove(&mut self, path: &[&str]);

    /// Adds an object to the end of a list, which is made if need be.
    fn push(&mut self, path: &[&str], item: &Value) -> Result<(), Problem>;

    fn remove_item(&mut self, path: &[&str], index: usize);

    fn text(&self) -> String;

    fn get(&self, path: &[&str]) -> Value {
        path.iter().fold(self.value(), |mut value, key| value.get_mut(key).map(Value::take).unwrap_or_default())
    }
}

pub(super) fn parse(path: &Path, text: &str) -> Result<Box<dyn Document>, Problem> {
    Ok(match path.extension().is_some_and(|extension| extension == "toml") {
        true => Box::new(toml::Toml::parse(text)?),
        false => Box::new(json::Json::parse(text)?),
    })
}

fn wrong_type(key: &str, expected: &str) -> Problem {
    format!("`{key}` is not {expected}")
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

        #[test]
        fn any_text_is_stored_as_it_is_and_removed_without_trace(key in "[a-z./: \"]{1,9}", text in r#"(['"\\\n#]|\PC){0,12}"#) {
            for (file, before) in [("a.json", "{\n  // mine\n  \"A\": 1\n}\n"), ("a.toml", "# mine\nA = 1\n")] {
                let mut document = parse(Path::new(file), before).unwrap();
                document.set(&["S", &key, "args"], &json!([text])).unwrap();
                let mut document = parse(Path::new(file), &document.text()).unwrap();
                prop_assert_eq!(document.value(), json!({ "A": 1, "S": { &key: { "args": [&text] } } }));
                document.remove(&["S", &key]);
                prop_assert_eq!(document.text(), before);
            }
            let before = "# mine\nS:\n- name: other\n";
            let entry = json!({ "name": "tommy", "args": [text] });
            let after = yaml::with_item(before, "S", "tommy", Some(&entry)).unwrap();
            prop_assert_eq!(yaml::with_item(&after, "S", "tommy", None).unwrap(), before);
        }
    }
}
