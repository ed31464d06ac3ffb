//! One named item of a top-level YAML list. Lines are edited, and the result is parsed to prove the edit right.

use serde_json::Value;

use super::Problem;

pub(crate) fn item(text: &str, key: &str, name: &str) -> Result<Value, Problem> {
    Ok(split(text, key)?.1.into_iter().find(|item| item["name"] == name).unwrap_or_default())
}

/// The text with this item in place of any of the same name. `None` only removes.
pub(crate) fn with_item(text: &str, key: &str, name: &str, item: Option<&Value>) -> Result<String, Problem> {
    let (rest, mut items) = split(text, key)?;
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let mut lines: Vec<String> = text.split_inclusive('\n').map(str::to_owned).collect();
    let heading = lines.iter().position(|line| line.starts_with(&format!("{key}:"))).unwrap_or_else(|| {
        if let Some(last) = lines.last_mut().filter(|last| !last.ends_with('\n')) {
            last.push_str(newline);
        }
        lines.push(format!("{key}:"));
        lines.len() - 1
    });
    let (indent, starts) = item_starts(&lines, heading);
    if let Some(at) = items.iter().position(|item| item["name"] == name) {
        items.remove(at);
        if let Some(&start) = starts.get(at) {
            let inside = lines[start + 1..].iter().take_while(|line| indentation(line) > indent).count();
            lines.drain(start..=start + inside);
        }
    }
    if let Some(item) = item {
        lines[heading] = lines[heading].replacen("[]", "", 1).trim_end().to_owned() + newline;
        // JSON is YAML, and has only one way to quote.
        lines.insert(heading + 1, format!("{}- {item}{newline}", " ".repeat(indent)));
        items.insert(0, item.clone());
    } else if items.is_empty() && lines[heading].trim_end() == format!("{key}:") {
        lines.remove(heading);
    }
    let edited = lines.concat();
    match split(&edited, key) == Ok((rest, items)) {
        true => Ok(edited),
        false => Err(format!("`{key}` is not a list with one `-` for each item, so it cannot be edited safely")),
    }
}

/// The document's other members, and the list.
fn split(text: &str, key: &str) -> Result<(Value, Vec<Value>), Problem> {
    let parsed = serde_saphyr::from_str::<Option<Value>>(text);
    let parsed = parsed.map_err(|error| error.to_string().lines().next().unwrap_or_default().to_owned())?;
    let Value::Object(mut members) = parsed.unwrap_or_else(|| Value::Object(Default::default())) else {
        return Err("it does not hold a YAML map".into());
    };
    match members.remove(key).unwrap_or_default() {
        Value::Null => Ok((members.into(), Vec::new())),
        Value::Array(items) => Ok((members.into(), items)),
        _ => Err(super::wrong_type(key, "a list")),
    }
}

/// How far the list's dashes are indented, and the lines that they are on.
fn item_starts(lines: &[String], heading: usize) -> (usize, Vec<usize>) {
    let is_in_list = |(_, line): &(usize, &String)| line.starts_with([' ', '-', '#', '\r', '\n']);
    let list = lines.iter().enumerate().skip(heading + 1).take_while(is_in_list);
    let dashes: Vec<_> = list.filter(|(_, line)| line.trim_start().starts_with('-')).collect();
    let indent = dashes.first().map_or(2, |(_, line)| indentation(line));
    (indent, dashes.iter().filter(|(_, line)| indentation(line) == indent).map(|(at, _)| *at).collect())
}

fn indentation(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}
