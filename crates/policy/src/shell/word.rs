//! A shell word with its quotes removed, and how much of it is known before the command runs.

use std::ops::Range;

#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd, Eq, Ord)]
pub enum Shape {
    #[default]
    Literal,
    /// One word that starts with the prefix.
    One,
    /// Some words, which all start with the prefix.
    Glob,
    /// Any words at all.
    Any,
}

#[derive(Clone, Debug, Default)]
pub struct Word {
    /// Expansions stay as they were written.
    pub text: String,
    pub shape: Shape,
    /// Where `text` has an unquoted `*`.
    pub stars: Vec<usize>,
    known: usize,
}

impl Word {
    pub fn unknown(text: &str, shape: Shape) -> Self {
        Self { text: text.into(), shape, ..Self::default() }
    }

    /// Removes the quotes from the word that `source` starts with, and returns the rest too. `holes` are the
    /// expansions that the parser found, in order. `None` means that bash would see something more: an operator, an
    /// open quote or another expansion.
    pub fn read<'a>(source: &'a str, holes: &[Range<usize>]) -> Option<(Self, &'a str)> {
        let (mut word, mut quote, mut at) = (Self::default(), None, 0);
        let (mut holes, mut brace) = (holes.iter().peekable(), None);
        while let Some(letter) = source[at..].chars().next() {
            if let Some(hole) = holes.next_if(|hole| hole.start == at) {
                word.expand(source.get(hole.clone()).filter(|_| quote != Some('\''))?, quote.is_some());
                at = hole.end;
                continue;
            }
            at += letter.len_utf8();
            let next = source[at..].chars().next();
            match (quote, letter) {
                (Some(open), _) if open == letter => quote = None,
                (Some('\''), _) => word.text.push(letter),
                (_, '\\') if quote.is_none() || matches!(next?, '$' | '`' | '"' | '\\' | '\n') => {
                    word.text.extend(Some(next?).filter(|&escaped| escaped != '\n'));
                    at += next?.len_utf8();
                }
                (_, '$') if next.is_some_and(|next| starts_expansion(next, quote.is_some())) => return None,
                (_, '$') if source[at..].starts_with("\\\n") => return None,
                (_, '`') | (None, ';' | '&' | '|' | '<' | '>' | '(' | ')' | '\n') => return None,
                (None, '\'' | '"') => quote = Some(letter),
                (None, ' ' | '\t') => return Some((word.listing(brace, &source[..at]), &source[at - 1..])),
                (None, '*' | '?' | '[') => word.glob(letter),
                (None, '{') if brace.is_none() => {
                    brace = Some((at, word.text.len()));
                    word.text.push(letter);
                }
                _ => word.text.push(letter),
            }
        }
        quote.is_none().then(|| (word.listing(brace, source), ""))
    }

    /// A list may start at the first unquoted `{`. `brace` is where that is in `source`, and in the text.
    fn listing(mut self, brace: Option<(usize, usize)>, source: &str) -> Self {
        if let Some((_, known)) = brace.filter(|&(at, _)| source[at..].contains(',') || source[at..].contains("..")) {
            self.widen(Shape::Glob);
            self.known = self.known.min(known);
        }
        self
    }

    fn expand(&mut self, source: &str, quoted: bool) {
        let single = (quoted && !source.contains('@')) || source.starts_with("$'") || source.starts_with(['<', '>']);
        self.widen(if single { Shape::One } else { Shape::Any });
        self.text.push_str(source);
    }

    fn glob(&mut self, letter: char) {
        self.widen(Shape::Glob);
        self.stars.extend((letter == '*').then_some(self.text.len()));
        self.text.push(letter);
    }

    fn widen(&mut self, shape: Shape) {
        self.known = self.prefix().len();
        self.shape = self.shape.max(shape);
    }

    pub fn literal(&self) -> Option<&str> {
        (self.shape == Shape::Literal).then_some(&self.text)
    }

    pub fn is_single(&self) -> bool {
        self.shape <= Shape::One
    }

    /// What the word is sure to start with.
    pub fn prefix(&self) -> &str {
        self.literal().unwrap_or(&self.text[..self.known])
    }

    /// Whether expanding the word could give one that starts with `start`.
    pub fn may_become(&self, start: &str) -> bool {
        match self.shape {
            Shape::Literal => false,
            Shape::Any => true,
            _ => start.starts_with(self.prefix()) || self.prefix().starts_with(start),
        }
    }

    /// The word as a program's name: without its folder.
    pub fn name(&self) -> &str {
        self.text.rsplit('/').next().unwrap_or_default()
    }
}

fn starts_expansion(next: char, quoted: bool) -> bool {
    next.is_ascii_alphanumeric() || "_({[@*#?-$!".contains(next) || (!quoted && "'\"\\".contains(next))
}
