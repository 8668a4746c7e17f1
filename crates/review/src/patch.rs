//! A patch as files, hunks and lines of text.

use std::borrow::Cow;

use diffy::patch_set::{FileMode, FileOperation, FilePatch, ParseOptions, PatchSet};

/// Room for two paths of 4,096 bytes with every byte escaped. The parser's time grows with the square of this line.
const LONGEST_HEADER: usize = 33 << 10;

/// `+`, `-` or a space, and the line with its ending.
pub type Line = (char, String);

#[derive(Default)]
pub struct File {
    pub path: String,
    pub operation: Operation,
    /// `executable`, `symlink`, `submodule` or `regular`, if the file becomes that.
    pub mode: Option<&'static str>,
    pub binary: bool,
    /// Some bytes are not UTF-8, and stand as `\xNN`.
    pub escaped: bool,
    pub hunks: Vec<Hunk>,
}

#[derive(Default, PartialEq)]
pub enum Operation {
    Added,
    Deleted,
    #[default]
    Modified,
    /// Renamed or copied from this path.
    From(String),
}

pub struct Hunk {
    pub old_start: usize,
    pub new_start: usize,
    /// The function that the hunk lies in.
    pub heading: String,
    pub lines: Vec<Line>,
}

/// The files of a patch in git's format or the plain unified one, up to the first error.
pub fn read(bytes: &[u8]) -> impl Iterator<Item = Result<File, String>> {
    let headers = bytes.split(|byte| *byte == b'\n').filter(|line| line.starts_with(b"diff --git "));
    let longest = headers.map(<[u8]>::len).max();
    let mut refusal = (longest > Some(LONGEST_HEADER)).then(|| Err("a `diff --git` line is over 33 KiB".to_owned()));
    let options = if longest.is_some() { ParseOptions::gitdiff() } else { ParseOptions::unidiff() };
    let mut parsed = PatchSet::parse_bytes(bytes, options);
    let mut next = move || Some(parsed.next()?.map(|parsed| file(&parsed)).map_err(|error| error.to_string()));
    let mut failed = false;
    std::iter::from_fn(move || {
        if failed {
            return None;
        }
        let file = refusal.take().or_else(&mut next)?;
        failed = file.is_err();
        Some(file)
    })
}

fn file(parsed: &FilePatch<'_, [u8]>) -> File {
    let (path, operation) = match parsed.operation() {
        FileOperation::Create(path) => (unprefixed(path), Operation::Added),
        FileOperation::Delete(path) => (unprefixed(path), Operation::Deleted),
        FileOperation::Modify { original, modified } => (common(original, modified), Operation::Modified),
        FileOperation::Rename { from, to } | FileOperation::Copy { from, to } => {
            (&**to, Operation::From(shown(from).into()))
        }
    };
    let (binary, mut escaped) = (parsed.patch().is_binary(), false);
    let mut line = |line: &diffy::Line<'_, [u8]>| {
        let (sign, text) = match *line {
            diffy::Line::Context(text) => (' ', shown(text)),
            diffy::Line::Delete(text) => ('-', shown(text)),
            diffy::Line::Insert(text) => ('+', shown(text)),
        };
        escaped |= matches!(text, Cow::Owned(_));
        (sign, text.into_owned())
    };
    let hunks = parsed.patch().as_text().into_iter().flat_map(|patch| patch.hunks()).map(|hunk| Hunk {
        old_start: hunk.old_range().start(),
        new_start: hunk.new_range().start(),
        heading: shown(hunk.function_context().unwrap_or_default()).trim().into(),
        lines: hunk.lines().iter().map(&mut line).collect(),
    });
    let hunks = hunks.collect();
    File { path: shown(path).into(), operation, mode: new_mode(parsed), binary, escaped, hunks }
}

/// Without git's `a/` or `b/`, or the letters of its `diff.mnemonicPrefix`.
fn unprefixed(path: &[u8]) -> &[u8] {
    match path {
        [b'a' | b'b' | b'c' | b'i' | b'o' | b'w', b'/', rest @ ..] => rest,
        _ => path,
    }
}

/// `a/x` and `b/x`, `old/x` and `new/x`, `x.orig` and `x`, and `x` twice all name `x`.
fn common<'a>(original: &[u8], modified: &'a [u8]) -> &'a [u8] {
    fn below(path: &[u8]) -> Option<&[u8]> {
        path.splitn(2, |byte| *byte == b'/').nth(1)
    }
    below(modified).filter(|rest| original != modified && below(original) == Some(*rest)).unwrap_or(modified)
}

fn new_mode(parsed: &FilePatch<'_, [u8]>) -> Option<&'static str> {
    let mode = parsed.new_mode().filter(|new| *new != parsed.old_mode().unwrap_or(&FileMode::Regular))?;
    Some(match mode {
        FileMode::Regular => "regular",
        FileMode::Executable => "executable",
        FileMode::Symlink => "symlink",
        FileMode::Gitlink => "submodule",
    })
}

/// A patch does not say its files' encodings. Escapes keep a change between two unreadable bytes visible.
pub(crate) fn shown(bytes: &[u8]) -> Cow<'_, str> {
    let escaped = || bytes.utf8_chunks().map(|chunk| format!("{}{}", chunk.valid(), chunk.invalid().escape_ascii()));
    str::from_utf8(bytes).map_or_else(|_| Cow::Owned(escaped().collect()), Cow::Borrowed)
}

impl File {
    /// What `text` was before this patch, if the patch has been applied to it.
    pub(crate) fn undone(&self, text: &str) -> Option<String> {
        let mut lines: Vec<&str> = text.lines().collect();
        for hunk in self.hunks.iter().rev() {
            let side = |absent: char| -> Vec<&str> {
                let kept = hunk.lines.iter().filter(|(sign, _)| *sign != absent);
                kept.map(|(_, text)| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n'])).collect()
            };
            let (old, new) = (side('+'), side('-'));
            let start = hunk.new_start.saturating_sub(usize::from(!new.is_empty()));
            let span = start..start.checked_add(new.len())?;
            (lines.get(span.clone())? == new).then_some(())?;
            lines.splice(span, old);
        }
        Some(lines.join("\n"))
    }
}
