//! A task's text as words, and the files that it names.

use crate::base::words;

/// Signals come from the start of a task. What follows is usually pasted logs.
/// Limit (routing): Bytes of a task that routing reads. In the rest, only signs of sensitive work count.
const READ_BYTES: usize = 16 * 1024;
/// Limit (routing): Files that one route names for the guard. The others need another route.
const MOST_FILES: usize = 64;

const EXTENSIONS: &str = "bash c cc cfg clj conf cpp cs css csv dart erl ex exs go gradle graphql h hpp hs html ini \
    ipynb java js json jsx kt lock lua md mdx mjs ml php proto py rb rs rst scala scss sh sql svelte swift tf toml ts \
    tsx txt vue xml yaml yml zig";
/// Products whose names look like files.
const PRODUCTS: &str = "angular chart d3 ember express nest next node nuxt react three vue";

/// Lower-case words with one space around each, so that a phrase is found by a plain search.
pub(super) struct Words(String);

impl Words {
    pub(super) fn of(text: &str) -> Self {
        Self(words::padded(words::split(text)).chars().flat_map(char::to_lowercase).collect())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.0.split_ascii_whitespace()
    }

    /// Whether the phrase is there as whole words. A final `*` stands for any ending.
    pub(super) fn has(&self, phrase: &str) -> bool {
        match phrase.strip_suffix('*') {
            Some(start) => self.0.contains(&format!(" {start}")),
            None => self.0.contains(&format!(" {phrase} ")),
        }
    }

    /// Those of the comma-separated `phrases` that are there, without their `*`.
    pub(super) fn all(&self, phrases: &'static str) -> impl Iterator<Item = &'static str> {
        phrases.split(", ").filter(|phrase| self.has(phrase)).map(|phrase| phrase.trim_end_matches('*'))
    }

    pub(super) fn first(&self, phrases: &'static str) -> Option<&'static str> {
        self.all(phrases).next()
    }
}

/// The lines that a person wrote, without fenced code.
pub(super) fn prose(task: &str) -> Vec<&str> {
    let mut in_code = false;
    let is_prose = |line: &&str| {
        let is_fence = line.starts_with("```") && line.matches("```").count() == 1;
        in_code ^= is_fence;
        !(in_code || is_fence || line.is_empty())
    };
    task[..task.floor_char_boundary(READ_BYTES)].lines().map(str::trim).filter(is_prose).collect()
}

/// The paths and file names in the text, each once.
pub(super) fn files(task: &str) -> Vec<String> {
    let mut found: Vec<String> = Vec::new();
    let pieces =
        prose(task).into_iter().flat_map(|line| line.split(|c: char| c.is_whitespace() || "`'\",;<>".contains(c)));
    for name in pieces.filter(|piece| piece.contains('.') && !piece.contains("://")).filter_map(file_name) {
        if found.len() < MOST_FILES && !found.iter().any(|known| known == name) {
            found.push(name.to_owned());
        }
    }
    found
}

fn file_name(piece: &str) -> Option<&str> {
    // Drops a line number, and the punctuation of the sentence.
    let name = piece.split([':', '#']).next()?.trim_start_matches(['(', '[', '@', '*']);
    let name = name.trim_end_matches(['.', ')', ']', '!', '?', '*']).trim_start_matches("./");
    let (stem, extension) = name.rsplit_once('.')?;
    let is_product = extension == "js" && words::listed(PRODUCTS, &stem.to_ascii_lowercase());
    (words::listed(EXTENSIONS, extension) && !stem.is_empty() && !is_product && !name.contains('*')).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_told_from_products_links_and_code() {
        let task = "In our Next.js app (see https://example.com/a.js), fix `./src/a.ts:14` and b.py. Then b.py, \
                    e.g. v1.2 and *.rs\n```\nc.py\n```";
        assert_eq!(files(task), ["src/a.ts", "b.py"]);
    }
}
