//! The YAML between two `---` lines at the top of a Markdown file.

use std::collections::HashMap;

use yaml_rust2::ScanError;
use yaml_rust2::parser::{Event, Parser};

type Fields = HashMap<String, String>;

const RESTRICTING: [&str; 3] = ["readonly", "tools", "disablemodelinvocation"];

/// The front matter with its opening line, if there is any, and the body.
pub fn split(text: &str) -> (Option<&str>, &str) {
    let mut lines = text.split_inclusive('\n');
    let mut at = 0;
    let opens = lines.by_ref().inspect(|line| at += line.len()).find(|line| !line.trim().is_empty());
    if opens.is_some_and(|line| line.trim_end() == "---") {
        for line in lines {
            if line.trim_end() == "---" {
                return (Some(&text[..at]), text[at + line.len()..].trim_start_matches('\n'));
            }
            at += line.len();
        }
    }
    (None, text)
}

/// The top-level fields by their [`plain`] names. A list is joined by commas, and a map is empty.
///
/// People write `description: Use when: …`, which other agents take, so a value that is not YAML counts as text.
pub fn fields(front_matter: &str) -> Result<Fields, ScanError> {
    let spaced = |line: &str| field(line).map_or(format!("{line}\n"), |(name, value)| format!("{name}: {value}\n"));
    let yaml: String = front_matter.lines().map(spaced).collect();
    parse(&yaml).or_else(|error| one_by_one(&yaml).ok_or(error))
}

/// The name and the rest of a line that starts a field, with or without a blank after its colon.
fn field(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once([':', '：'])?;
    let name = name.trim_end();
    let fits = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    (name.starts_with(char::is_alphabetic) && name.chars().all(fits)).then_some((name, value.trim_start()))
}

/// `read_only`, `read-only` and `readOnly` are all `readonly`.
fn plain(name: &str) -> String {
    name.replace(['-', '_'], "").to_lowercase()
}

/// `None` if that could lose a restriction, which a stray indent has made part of the field above.
fn one_by_one(yaml: &str) -> Option<Fields> {
    let restricts =
        |line: &&str| field(line.trim_start()).is_some_and(|(name, _)| RESTRICTING.contains(&&*plain(name)));
    let (lines, mut fields) = (Vec::from_iter(yaml.lines()), Fields::new());
    for entry in lines.chunk_by(|_, next| field(next).is_none()) {
        let name = field(entry[0]);
        match name.map(|_| parse(&entry.join("\n"))) {
            Some(Ok(parsed)) => fields.extend(parsed),
            _ if entry[1..].iter().any(restricts) => return None,
            _ => fields.extend(name.map(|(name, value)| (plain(name), format!("{value}\n{}", entry[1..].join("\n"))))),
        }
    }
    Some(fields).filter(|fields| !fields.is_empty())
}

/// This reads events and builds no tree, so aliases cannot multiply and deep nesting costs no stack.
fn parse(yaml: &str) -> Result<Fields, ScanError> {
    let mut parser = Parser::new_from_str(yaml);
    let (mut items, mut depth, mut in_list) = (Vec::new(), 0, false);
    loop {
        match parser.next_token()?.0 {
            Event::StreamEnd | Event::DocumentEnd => break,
            Event::SequenceStart(..) if depth == 0 => break,
            start @ (Event::MappingStart(..) | Event::SequenceStart(..)) => {
                in_list = if depth == 1 { matches!(start, Event::SequenceStart(..)) } else { in_list };
                items.extend((depth == 1).then(|| Some(String::new())));
                depth += 1;
            }
            Event::MappingEnd | Event::SequenceEnd => depth -= 1,
            Event::Scalar(value, ..) if depth == 1 => items.push(Some(value)),
            Event::Scalar(value, ..) if depth == 2 && in_list => {
                if let Some(Some(list)) = items.last_mut() {
                    list.extend([if list.is_empty() { "" } else { ", " }, &value]);
                }
            }
            Event::Alias(_) if depth == 1 => items.push(None),
            _ => {}
        }
    }
    Ok(items.chunks_exact(2).filter_map(|pair| Some((plain(pair[0].as_ref()?), pair[1].clone()?))).collect())
}
