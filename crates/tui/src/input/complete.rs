//! Offers commands after `/` and files after `@`.

use std::path::Path;
use std::time::{Duration, Instant};

use capstan_host::Repository;
use capstan_text::{DenyList, printable, walk};
use console::{Alignment, measure_text_width, pad_str, style};
use crossterm::event::{KeyCode, KeyEvent};
use nucleo_matcher::pattern::{AtomKind, CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher};
use tokio::sync::oneshot;

use super::{Editor, images};
use crate::terminal::control;
use crate::text::dim;

const MOST_ROWS: usize = 9;
const MOST_MATCHES: usize = 1_000;
const MOST_FILES: usize = 200_000;
/// Files are listed anew for a mention that starts later than this.
const FRESH: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Item {
    pub name: String,
    pub about: String,
}

impl Item {
    pub fn new(name: impl Into<String>, about: impl Into<String>) -> Self {
        Self { name: name.into(), about: about.into() }
    }
}

impl AsRef<str> for Item {
    fn as_ref(&self) -> &str {
        &self.name
    }
}

pub struct Menu {
    items: Vec<Item>,
    selected: usize,
}

impl Menu {
    /// The best matches first; with nothing typed, in the order given.
    pub fn matching(items: &[Item], typed: &str) -> Self {
        let pattern = Pattern::new(typed, CaseMatching::Ignore, Normalization::Smart, AtomKind::Fuzzy);
        let mut found = pattern.match_list(items, &mut Matcher::new(Config::DEFAULT.match_paths()));
        found.sort_by_key(|(item, _)| item.name != typed);
        Self { items: found.into_iter().take(MOST_MATCHES).map(|(item, _)| item.clone()).collect(), selected: 0 }
    }

    pub fn selected(&self) -> Option<&Item> {
        self.items.get(self.selected)
    }

    /// False for a key that does not move the selection.
    pub fn moves(&mut self, key: KeyEvent) -> bool {
        let count = self.items.len().max(1);
        match (key.code, control(key)) {
            (KeyCode::Up, _) | (_, Some('p')) => self.selected = (self.selected + count - 1) % count,
            (KeyCode::Down, _) | (_, Some('n')) => self.selected = (self.selected + 1) % count,
            _ => return false,
        }
        true
    }

    pub fn rows(&self) -> Vec<String> {
        let shown =
            || self.items.iter().enumerate().skip((self.selected + 1).saturating_sub(MOST_ROWS)).take(MOST_ROWS);
        let width = shown().map(|(_, item)| measure_text_width(&item.name)).max().unwrap_or(0).min(50);
        let row = |(index, Item { name, about }): (usize, &Item)| {
            let name = printable(&name[..name.floor_char_boundary(1_000)]);
            let name = pad_str(&name, width, Alignment::Left, None);
            let name =
                if index == self.selected { style(format!("▸ {name}")).cyan() } else { style(format!("  {name}")) };
            format!("{name}  {}", dim(about))
        };
        let more = self.items.len() - shown().next_back().map_or(0, |(index, _)| index + 1);
        shown().map(row).chain((more > 0).then(|| dim(&format!("  ↓ {more} more")))).collect()
    }
}

#[derive(Default)]
pub struct Completer {
    pub menu: Option<Menu>,
    /// The word that the menu is for, with its `/` or `@`.
    word: String,
    commands: Vec<Item>,
    files: Vec<Item>,
    listed: Option<Instant>,
    listing: Option<oneshot::Receiver<Vec<Item>>>,
}

impl Completer {
    /// Brings the menu in line with the draft.
    pub fn follow(&mut self, editor: &Editor, repository: &Repository, commands: impl FnOnce() -> Vec<Item>) {
        let word = word_at_cursor(editor);
        if word == self.word {
            return;
        }
        let begins_with = |sign| word.starts_with(sign) && (self.menu.is_none() || !self.word.starts_with(sign));
        if begins_with('/') {
            self.commands = commands();
        } else if begins_with('@') && self.listing.is_none() && self.listed.is_none_or(|at| at.elapsed() > FRESH) {
            let ((sender, listing), root, deny) =
                (oneshot::channel(), repository.root.clone(), repository.deny.clone());
            std::thread::spawn(move || drop(sender.send(list_files(&root, deny))));
            self.listing = Some(listing);
        }
        self.word = word;
        self.match_word();
    }

    /// A draft that comes from the history opens no menu, which would take the arrow keys.
    pub fn pass_over(&mut self, editor: &Editor) {
        (self.word, self.menu) = (word_at_cursor(editor), None);
    }

    pub fn is_listing(&self) -> bool {
        self.listing.is_some()
    }

    /// Takes in the list of files, if it has arrived.
    pub fn tick(&mut self) {
        if let Some(files) = self.listing.as_mut().and_then(|listing| listing.try_recv().ok()) {
            (self.files, self.listed, self.listing) = (files, Some(Instant::now()), None);
            self.match_word();
        }
    }

    fn match_word(&mut self) {
        let menu = match self.word.strip_prefix('@') {
            Some(typed) => Some(Menu::matching(&self.files, typed)),
            None => (!self.word.is_empty()).then(|| Menu::matching(&self.commands, &self.word)),
        };
        self.menu = menu.filter(|menu| menu.selected().is_some());
    }

    /// Puts the selection into the draft. True if Enter should go on to send it.
    pub fn accept(&mut self, editor: &mut Editor) -> bool {
        let Some(name) = self.menu.take().and_then(|menu| Some(menu.selected()?.name.clone())) else { return true };
        let is_file = self.word.starts_with('@');
        let whole = if is_file { images::mention(&name) } else { name };
        editor.replace_before_cursor(&self.word, &format!("{whole} "));
        !is_file || whole == self.word
    }
}

fn word_at_cursor(editor: &Editor) -> String {
    let (before, on_first_line) = editor.before_cursor();
    match images::last_mention(&before) {
        Some(mention) => mention.into(),
        None if on_first_line && before.starts_with('/') && !before.contains(' ') => before,
        None => String::new(),
    }
}

/// Those that git does not ignore and the deny list does not hide, the shortest paths first.
fn list_files(root: &Path, deny: DenyList) -> Vec<Item> {
    let top = root.to_owned();
    let allowed = move |entry: &ignore::DirEntry| {
        let is_dir = entry.file_type().is_some_and(|kind| kind.is_dir());
        entry.file_name() != ".git" && !deny.matches(entry.path().strip_prefix(&top).unwrap_or(entry.path()), is_dir)
    };
    let mut paths: Vec<String> = Vec::new();
    walk::in_turn(walk::builder(root, &[".gitignore", ".ignore"], allowed).hidden(false), |entry| {
        let file = entry.ok().filter(|entry| entry.file_type().is_some_and(|kind| !kind.is_dir()));
        let path = file.as_ref().and_then(|file| file.path().strip_prefix(root).ok()?.to_str());
        paths.extend(path.filter(|path| !path.contains(char::is_control) && printable(path) == *path).map(Into::into));
        paths.len() < MOST_FILES
    });
    paths.sort_by(|a, b| (a.len(), a).cmp(&(b.len(), b)));
    paths.into_iter().map(|path| Item::new(path, "")).collect()
}
