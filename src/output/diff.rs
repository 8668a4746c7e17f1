//! Colours a patch for a person.

use console::Style;

use super::printable;

/// At most `most_lines` lines of it. The caller's stream decides whether colours show.
pub fn coloured(patch: &str, most_lines: usize, plain: &Style) -> String {
    let mut in_hunk = false;
    let mut lines: Vec<String> = (patch.lines().take(most_lines))
        .map(|line| {
            in_hunk = line.starts_with("@@") || (in_hunk && !line.starts_with("diff "));
            let style = plain.clone();
            let style = match line.as_bytes().first() {
                _ if !in_hunk => style.bold(),
                Some(b'@') => style.cyan(),
                Some(b'+') => style.green(),
                Some(b'-') => style.red(),
                _ => style,
            };
            style.apply_to(printable(line)).to_string()
        })
        .collect();
    let more = patch.lines().count() - lines.len();
    lines.extend((more > 0).then(|| format!("… {more} more lines; `capstan diff` prints them all")));
    lines.join("\n")
}
