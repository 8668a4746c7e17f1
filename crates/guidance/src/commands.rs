//! Turns `/name arguments` into a request, from a Markdown template or a skill.

use std::path::{Path, PathBuf};

use capstan_text::DenyList;

use crate::fence::{Source, names_in, sources, spelling};
use crate::skill::is_name;
use crate::{Error, Skills, front_matter};

/// `None` if the request names no template and no skill: it may just start with a path.
pub fn expand_command(
    root: &Path,
    user_home: Option<&Path>,
    config: &Path,
    request: &str,
    deny: &DenyList,
) -> Result<Option<String>, Error> {
    let Some(command) = request.trim().strip_prefix('/') else { return Ok(None) };
    let (name, arguments) = command.split_once(char::is_whitespace).unwrap_or((command, ""));
    if !is_name(name) {
        return Ok(None);
    }
    let arguments = arguments.trim_start();
    for source in sources("commands", root, user_home, config, deny) {
        if let Some(path) = template(&source, name) {
            let text = source.read(&path, deny)?;
            return Ok(Some(fill(front_matter::split(&text).1.trim(), arguments, &split(arguments))));
        }
    }
    // In a skill, `$1` belongs to its shell examples.
    Ok(Skills::find(root, user_home, config, deny).get(name).map(|skill| fill(&skill.describe(), arguments, &[])))
}

/// `git:commit` is `git/commit.md`.
fn template(source: &Source, name: &str) -> Option<PathBuf> {
    format!("{name}.md").split(':').try_fold(source.folder.clone(), |folder, part| {
        Some(folder.join(spelling(&names_in(&source.locate(&folder)), part)?))
    })
}

/// Replaces in one pass, so a `$1` among the arguments stays text. Arguments are never lost: if the template does not
/// take them all, they follow it.
fn fill(template: &str, arguments: &str, words: &[&str]) -> String {
    let mut pieces = template.split('$');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    let (mut whole, mut used) = (arguments.is_empty(), vec![false; words.len()]);
    for piece in pieces {
        let (digits, rest) = piece.split_at(piece.bytes().take_while(u8::is_ascii_digit).count());
        let position = digits.parse::<usize>().ok().filter(|n| digits.len() == 1 && (1..=words.len()).contains(n));
        if let Some(rest) = piece.strip_prefix("ARGUMENTS") {
            whole = true;
            filled.extend([arguments, rest]);
        } else if let Some(position) = position {
            used[position - 1] = true;
            filled.extend([words[position - 1], rest]);
        } else {
            filled.extend(["$", piece]);
        }
    }
    if whole || (!used.is_empty() && !used.contains(&false)) { filled } else { format!("{filled}\n\n{arguments}") }
}

/// Splits at blanks outside quotes. This is prose and not shell: `don't`, `#12` and `a\b` stay as they are.
fn split(mut arguments: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while !arguments.is_empty() {
        let quoted = ['"', '\''].into_iter().find_map(|quote| arguments.strip_prefix(quote)?.split_once(quote));
        let (word, rest) = quoted.or_else(|| arguments.split_once(char::is_whitespace)).unwrap_or((arguments, ""));
        words.push(word);
        arguments = rest.trim_start();
    }
    words
}
