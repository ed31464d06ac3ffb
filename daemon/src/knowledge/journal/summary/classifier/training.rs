//! Learns the weights from the model-written, model-labelled sentences in daemon/training/decisions.txt.

use std::{collections::BTreeMap, fs};

use super::{
    super::{statement::Statement, wording::without_lead},
    WEIGHTS, features, parse, scale, score_with,
};

/// Each line starts with `+` for a decision or `-` for anything else. They are shuffled, which the descent relies on.
const EXAMPLES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/training/decisions.txt");
const WEIGHTS_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/src/knowledge/journal/summary/classifier/weights.txt");
const FEWEST_USES: usize = 3;
const KEPT_FEATURES: usize = 10_000;
const PASSES: usize = 12;
const FIRST_STEP: f32 = 1.0;
/// The strength of the L2 penalty.
const PENALTY: f32 = 0.1;

struct Example {
    words: String,
    features: Vec<String>,
    is_decision: bool,
}

fn example(line: &str) -> Example {
    let (label, sentence) = line.split_once(' ').expect("a label and a sentence");
    assert!(["+", "-"].contains(&label), "{line}");
    let words = without_lead(&Statement::new(true, sentence).words).to_owned();
    Example { features: features(&words), words, is_decision: label == "+" }
}

/// The text of a weights file. The strongest features are trained again without the rest, which keeps it small.
fn train(examples: &[Example]) -> String {
    let mut uses = BTreeMap::<&str, usize>::new();
    for feature in examples.iter().flat_map(|example| &example.features) {
        *uses.entry(feature).or_default() += 1;
    }
    uses.retain(|_, count| *count >= FEWEST_USES);
    let mut ranked = descend(examples, &uses);
    ranked.sort_by(|one, other| other.1.abs().total_cmp(&one.1.abs()));
    for (feature, _) in ranked.iter().skip(KEPT_FEATURES) {
        uses.remove(feature);
    }
    descend(examples, &uses).iter().map(|(feature, weight)| format!("{weight:.2}\t{feature}\n")).collect()
}

/// Stochastic gradient descent on the features in `uses`. Each one's penalty is shared among the examples that have it.
fn descend<'a>(examples: &[Example], uses: &BTreeMap<&'a str, usize>) -> Vec<(&'a str, f32)> {
    let names: Vec<&str> = uses.keys().copied().collect();
    let penalties: Vec<f32> = uses.values().map(|&count| PENALTY / count as f32).collect();
    let numbered = |example: &Example| -> Vec<usize> {
        example.features.iter().filter_map(|feature| names.binary_search(&feature.as_str()).ok()).collect()
    };
    let rows: Vec<Vec<usize>> = examples.iter().map(numbered).collect();
    let mut weights = vec![0.0_f32; names.len()];
    for pass in 0..PASSES {
        let step = FIRST_STEP * (1.0 - pass as f32 / PASSES as f32).powi(2);
        for (example, row) in examples.iter().zip(&rows) {
            let scale = scale(example.features.len());
            let score = row.iter().map(|&at| weights[at]).sum::<f32>() * scale;
            let error = 1.0 / (1.0 + (-score).exp()) - f32::from(example.is_decision);
            for &at in row {
                weights[at] -= step * (error * scale + penalties[at] * weights[at]);
            }
        }
    }
    names.into_iter().zip(weights).collect()
}

/// `UPDATE_WEIGHTS=1 cargo test --workspace --lib classifier` writes the file again.
#[test]
fn the_weights_are_those_that_the_examples_give() {
    let examples: Vec<Example> = fs::read_to_string(EXAMPLES).unwrap().lines().map(example).collect();
    let trained = train(&examples);
    if std::env::var_os("UPDATE_WEIGHTS").is_some() {
        return fs::write(WEIGHTS_FILE, trained).unwrap();
    }
    // Another system's `exp` may round differently, so the scores are compared, and not the text.
    let (kept, fresh) = (parse(WEIGHTS), parse(&trained));
    for Example { words, .. } in examples.iter().step_by(10) {
        let difference = (score_with(&kept, words) - score_with(&fresh, words)).abs();
        assert!(difference < 0.25, "weights.txt is out of date; run this test with UPDATE_WEIGHTS=1");
    }
}
