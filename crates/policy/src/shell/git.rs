//! What is known about git's subcommands.

use super::Word;
use super::programs::{listed, may_have_option};

const READERS: &str = "blame cat-file check-attr check-ignore count-objects describe diff diff-tree for-each-ref grep log \
    ls-files ls-tree merge-base name-rev rev-list rev-parse shortlog show show-ref status version";

const WRITERS: &str =
    "add am checkout cherry-pick clean commit merge mv pull push rebase reset restore revert rm switch";

/// Git's own options, and the subcommand with its arguments.
pub fn split(arguments: &[Word]) -> (&[Word], &[Word]) {
    let mut at = 0;
    while let Some(option) = arguments.get(at).filter(|word| word.text.starts_with('-')) {
        at +=
            1 + usize::from(listed("-C -c --git-dir --work-tree --namespace --config-env --attr-source", &option.text));
    }
    arguments.split_at(at.min(arguments.len()))
}

fn subcommand(arguments: &[Word]) -> &str {
    split(arguments).1.first().map_or("", |word| &word.text)
}

pub fn is_read_only(arguments: &[Word]) -> bool {
    let (mut options, command) = split(arguments);
    while let Some(option) = options.split_off_first() {
        match option.literal() {
            Some("-C") if options.split_off_first().is_some_and(Word::is_single) => {}
            Some("--no-pager" | "-P" | "--no-optional-locks" | "--version") => {}
            _ => return false,
        }
    }
    let Some((name, rest)) = command.split_first() else { return true };
    // Nothing after `--` is an option, unless that `--` is the value of one.
    let end =
        rest.iter().position(|word| word.text == "--").filter(|&at| at == 0 || !rest[at - 1].text.starts_with('-'));
    if may_have_option(&rest[..end.unwrap_or(rest.len())], "O", "output ext-diff open-files-in-pager help") {
        return false;
    }
    let first = rest.first().map_or("", |word| &word.text);
    match name.text.as_str() {
        "branch" | "tag" => only_lists(rest),
        "config" => listed("--get --get-all --get-regexp --list -l get list", first),
        "reflog" => matches!(first, "" | "show"),
        "remote" => first == "get-url" || rest.iter().all(|word| word.text == "-v"),
        "stash" => matches!(first, "list" | "show"),
        "worktree" => first == "list",
        name => listed(READERS, name),
    }
}

/// An operand names a branch or tag to create, unless an option asks for a list.
fn only_lists(arguments: &[Word]) -> bool {
    let lists =
        arguments.iter().any(|word| listed("-l --list --contains --merged --no-merged --points-at", &word.text));
    arguments.iter().all(|word| match word.text.as_str() {
        "-l" | "--list" | "--contains" | "--merged" | "--no-merged" | "--points-at" => true,
        "-a" | "--all" | "-r" | "--remotes" | "-v" | "-vv" | "--show-current" | "--no-color" => true,
        text => text.starts_with("--sort=") || text.starts_with("--format=") || (lists && !text.starts_with('-')),
    })
}

pub fn plainly_writes(arguments: &[Word]) -> bool {
    listed(WRITERS, subcommand(arguments))
}

/// Whether the arguments may hold a command for git to run.
pub fn launches(arguments: &[Word]) -> bool {
    listed("bisect difftool filter-branch rebase submodule", subcommand(arguments))
        || split(arguments).0.iter().any(|option| option.text == "-c")
}

pub fn may_push(words: &[Word]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    let pushes = |name: &str| listed("push send-pack http-push", name);
    if !program.name().eq_ignore_ascii_case("git") {
        return program.name().strip_prefix("git-").is_some_and(pushes);
    }
    let (options, command) = split(arguments);
    let unclear = options.iter().any(|word| !word.is_single() || word.text.to_lowercase().contains("alias."));
    unclear
        || command.first().is_some_and(|name| match name.literal() {
            Some("lfs" | "subtree") => command.iter().any(|word| word.literal().is_none_or(pushes)),
            name => name.is_none_or(pushes),
        })
}
