//! The rules that "always" offers. Each is parsed from the text that the user sees, and tried before it is offered.

use crate::Rule;
use crate::rule::COMMAND_TOOL;
use crate::shell::{Part, Word};

/// More rules than this cannot be read at a prompt.
const MAX_RULES: usize = 8;

/// Commands that may take any further arguments; `_` is any one name. Everything else is offered word for word, so
/// no interpreter or shell ever gets an open-ended rule.
const OPEN_ENDED: &str = "\
cargo bench,cargo build,cargo check,cargo clippy,cargo doc,cargo fmt,cargo metadata,cargo nextest,cargo test,cargo tree,\
go build,go fmt,go test,go vet,npm test,npm run _,pnpm test,pnpm run _,yarn test,yarn run _,\
dotnet build,dotnet test,mvn compile,mvn test,mvn verify,gradle build,gradle test,./gradlew build,./gradlew test,\
pytest,ruff check,ruff format,mypy,eslint,prettier,tsc,jest,vitest,ctest,rustfmt,gofmt,mkdir,touch";

pub fn for_path(tool: &str, path: &str) -> Option<Rule> {
    format!("{tool}(/{})", globset::escape(path)).parse().ok()
}

/// A rule for each of `parts`, or one for the whole command where they cannot stand for it.
pub fn for_command(command: &str, parts: &[&Part], network: bool) -> Vec<Rule> {
    let rule = |pattern: String| {
        format!("{COMMAND_TOOL}({}{pattern})", if network { "network: " } else { "" }).parse::<Rule>().ok()
    };
    let whole = || rule(format!("exactly: {command}")).into_iter().collect();
    let mut rules: Vec<Rule> = Vec::new();
    for part in parts {
        if rules.iter().any(|rule| rule.covers(part)) {
            continue;
        }
        let pattern = open_ended(part).filter(|_| !network).or_else(|| word_for_word(part));
        match pattern.and_then(rule).filter(|rule| rule.covers(part) && rule.network == network) {
            Some(rule) if rules.len() < MAX_RULES => rules.push(rule),
            _ => return whole(),
        }
    }
    if rules.is_empty() { whole() } else { rules }
}

fn open_ended(part: &Part) -> Option<String> {
    let fits = |(expected, word): (&str, &Word)| {
        word.literal().is_some_and(|text| text == expected || (expected == "_" && !text.starts_with('-')))
    };
    let start = OPEN_ENDED.split(',').find_map(|start| {
        part.words.get(..start.split(' ').count()).filter(|words| start.split(' ').zip(*words).all(fits))
    })?;
    let variables = if part.has_harmless_variables() { &[] } else { part.variables.as_slice() };
    Some(quote(variables.iter().chain(start))? + " *")
}

fn word_for_word(part: &Part) -> Option<String> {
    quote(part.variables.iter().chain(&part.words))
}

fn quote<'a>(words: impl Iterator<Item = &'a Word>) -> Option<String> {
    let quote = |text: &str| {
        let plain = !text.is_empty() && text.chars().all(|c| c.is_alphanumeric() || "_-+=/.,:@%~".contains(c));
        if plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
    };
    Some(words.map(|word| word.literal().map(quote)).collect::<Option<Vec<_>>>()?.join(" "))
}
