//! Scores how much a sentence reads like a lasting decision, with small networks that daemon/training/train.py trains.
//!
//! "Use Redis for the queue" and "Use a slider for the volume" have one wording, so only their subjects tell them apart.

use std::{collections::HashMap, sync::LazyLock};

use regex::Regex;

/// A word's line is the number of its vector.
const WORDS: &str = include_str!("words.txt");
/// Signed bytes. Each network has gates for reading forwards, gates for reading backwards, a final sum, and the words'
/// vectors.
const WEIGHTS: &[u8] = include_bytes!("weights.bin");
const NETWORKS: usize = 3;
const WEIGHT_STEP: f32 = 1.0 / 32.0;
/// The length of a word's vector, and the number of cells in each direction.
const WIDTH: usize = 32;
/// A gate and the final sum both weigh two vectors, and add a bias.
const ROW: usize = 2 * WIDTH + 1;
/// Each cell has four gates.
const GATES: usize = 4 * WIDTH * ROW;

/// The log-odds that it is a decision.
pub(super) fn score(sentence: &str) -> f32 {
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\w+|[^\w\s]").expect("a valid pattern"));
    // People often leave apostrophes and the full stop out.
    let plain = sentence.to_lowercase().replace(['\'', '’'], "");
    let words: Vec<usize> = TOKEN.find_iter(plain.trim_end_matches('.')).map(|word| number_of(word.as_str())).collect();
    let scores = WEIGHTS.chunks(WEIGHTS.len() / NETWORKS).map(|network| score_with(network, &words));
    scores.sum::<f32>() / NETWORKS as f32
}

fn score_with(network: &[u8], words: &[usize]) -> f32 {
    let (forwards, rest) = network.split_at(GATES);
    let (backwards, rest) = rest.split_at(GATES);
    let (sum, vectors) = rest.split_at(ROW);
    let sentence = words.iter().map(|word| &vectors[word * WIDTH..][..WIDTH]);
    weigh(sum, [read(forwards, sentence.clone()), read(backwards, sentence.rev())].as_flattened())
}

/// An unknown word counts as its shape.
fn number_of(word: &str) -> usize {
    static NUMBERS: LazyLock<HashMap<&str, usize>> = LazyLock::new(|| WORDS.lines().zip(0..).collect());
    NUMBERS[match word {
        _ if NUMBERS.contains_key(word) => word,
        _ if word.contains(|c: char| c.is_ascii_digit()) => "<number>",
        _ if word.contains('_') => "<code>",
        _ if word.ends_with("ing") => "<ing>",
        _ if word.ends_with("ed") => "<ed>",
        _ if word.ends_with('s') => "<s>",
        _ => "<word>",
    }]
}

/// Runs an LSTM over the words' vectors, and gives the highest output of each cell.
fn read<'a>(gates: &[u8], words: impl Iterator<Item = &'a [u8]>) -> [f32; WIDTH] {
    let sigmoid = |value: f32| 1.0 / (1.0 + (-value).exp());
    let mut cells = [0.0; WIDTH];
    let mut outputs = [0.0; WIDTH];
    let mut highest = [-1.0_f32; WIDTH];
    for word in words {
        let inputs: Vec<f32> = word.iter().map(|&byte| f32::from(byte as i8) * WEIGHT_STEP).chain(outputs).collect();
        for cell in 0..WIDTH {
            let [admit, keep, content, show] =
                [0, 1, 2, 3].map(|gate| weigh(&gates[(gate * WIDTH + cell) * ROW..][..ROW], &inputs));
            cells[cell] = sigmoid(keep) * cells[cell] + sigmoid(admit) * content.tanh();
            outputs[cell] = sigmoid(show) * cells[cell].tanh();
            highest[cell] = highest[cell].max(outputs[cell]);
        }
    }
    highest
}

fn weigh(row: &[u8], inputs: &[f32]) -> f32 {
    let weighed: f32 = row.iter().zip(inputs).map(|(&byte, input)| f32::from(byte as i8) * input).sum();
    (weighed + f32::from(row[ROW - 1] as i8)) * WEIGHT_STEP
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This fails if the networks are run otherwise than they were trained.
    #[test]
    fn the_sentences_that_they_learned_from_get_their_labels() {
        assert_eq!(WEIGHTS.len(), NETWORKS * (2 * GATES + ROW + WORDS.lines().count() * WIDTH));
        let examples = std::fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/training/decisions.txt")).unwrap();
        let sample: Vec<&str> = examples.lines().step_by(150).collect();
        let wrong: Vec<_> = sample.iter().filter(|line| (score(&line[2..]) > 0.0) != line.starts_with('+')).collect();
        assert!(wrong.len() * 25 < sample.len(), "{wrong:#?}");
    }
}
