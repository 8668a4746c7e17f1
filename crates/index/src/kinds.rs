//! Guesses what a file or a line is from its spelling, for any language.

use crate::words;

const SOURCE: &str = "rs py js jsx mjs cjs ts tsx go java kt scala c h cc cpp hpp cs rb php swift m sh lua ex exs erl \
                      hs ml dart vue svelte sql zig pl r jl clj";
const NOT_TEXT: &str = "png jpg jpeg gif webp ico pdf zip gz xz zst jar so a o pyc class wasm woff woff2 ttf mp3 mp4";
const VENDORED: &str = "vendor vendored third_party third-party external dist generated __snapshots__";
const MADE_ENDINGS: &str = ".lock -lock.json -lock.yaml .lockfile go.sum shrinkwrap.json .min.js .min.css .map .svg \
                            .snap .pb.go _pb2.py .g.dart .log";

/// Whether a list of words holds `word`.
pub fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|item| item == word)
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The file's name up to its first dot.
pub fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

fn extension(path: &str) -> &str {
    file_name(path).rsplit_once('.').map_or("", |(_, extension)| extension)
}

pub fn is_source(path: &str) -> bool {
    among(SOURCE, extension(path))
}

pub fn may_be_text(path: &str) -> bool {
    !among(NOT_TEXT, extension(path))
}

pub fn is_test(path: &str) -> bool {
    let mut marked = false;
    words::each(path, |word, _| {
        marked |= ["test", "tests", "spec", "specs"].iter().any(|mark| word.eq_ignore_ascii_case(mark));
    });
    marked && is_source(path)
}

/// Whether the path is that of a lock file, a generated file or somebody else's code.
pub fn is_made_path(path: &str) -> bool {
    MADE_ENDINGS.split(' ').any(|ending| path.ends_with(ending))
        || path.rsplit('/').skip(1).any(|folder| among(VENDORED, folder))
}

/// Whether the text is minified, or says that it is generated.
pub fn is_made_text(text: &str) -> bool {
    let start = &text[..text.floor_char_boundary(400)];
    ["@generated", "DO NOT EDIT", "auto-generated", "Auto-generated"].iter().any(|mark| start.contains(mark))
        || text.len() > 1000 && text.len() / text.lines().count() > 500
}

fn is_definer(word: &str) -> bool {
    matches!(
        word,
        "fn" | "def" | "class" | "struct" | "enum" | "trait" | "interface" | "type" | "func" | "function" | "fun"
    ) || matches!(word, "const" | "static" | "mod" | "module" | "object" | "record" | "macro_rules!" | "#define")
}

/// Whether the line opens a definition of anything.
pub fn opens_definition(line: &str) -> bool {
    let first = line.split_whitespace().next().unwrap_or_default();
    among("public private protected impl", first)
        || !["const", "/", "*", "#"].iter().any(|start| first.starts_with(start))
            && line.split_whitespace().take(3).any(is_definer)
}

/// Whether the name at `start..end` of `text` is likely being defined there.
pub fn defines(text: &str, start: usize, end: usize) -> bool {
    // A bounded look back keeps a minified line from costing its length for every word.
    let before = &text[text.ceil_char_boundary(start.saturating_sub(120))..start];
    let before = before.rsplit('\n').next().unwrap_or_default();
    let after = text[end..].trim_start_matches(' ');
    let mut leading = before.split_whitespace();
    let Some(first) = leading.next() else {
        return before.is_empty() && after.starts_with("= ");
    };
    let last = leading.next_back().unwrap_or(first);
    if !before.ends_with([' ', '\t', '*']) || first.starts_with(['/', '*']) || first == "#" {
        return false;
    }
    // A Go method, or a function of the C family, has a type where others have a keyword.
    let typed = among("func public private protected static void int bool char", first);
    is_definer(last) || typed && after.starts_with('(') && !before.contains(['=', '{'])
}
