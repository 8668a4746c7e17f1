//! What is known about common programs: which only read, and which plainly write.

use super::{Word, git, is_temporary};

/// No argument makes these write a file or run a program.
const READERS: &str = ": b2sum basename cat cd cksum cmp column comm cut df diff dirname du echo egrep exit expand expr \
    false fgrep fold free grep head hexdump id join jq ls md5sum nl nproc od paste printenv ps pwd readlink realpath rev \
    seq sha1sum sha256sum sha512sum sleep stat strings tac tail tr true type uname uptime wc which whoami";

/// Readers, with the short and the long options that make them write or run something.
const GUARDED: [(&str, &str, &str); 7] = [
    ("base64", "o", "output"),
    ("date", "s", "set"),
    ("fd", "xXl", "exec exec-batch list-details"),
    ("file", "CzZ", "compile uncompress uncompress-noreport"),
    ("rg", "z", "pre hostname-bin search-zip"),
    ("sort", "oT", "output compress-program temporary-directory"),
    ("tree", "oR", ""),
];

/// These change how a program reports, never which code it runs.
const HARMLESS_VARIABLES: &str = "CARGO_TERM_COLOR CI CLICOLOR COLUMNS FORCE_COLOR LANG LC_ALL LC_COLLATE LC_CTYPE NO_COLOR \
    PYTHONDONTWRITEBYTECODE PYTHONHASHSEED PYTHONUNBUFFERED RUST_BACKTRACE RUST_LOG RUST_TEST_THREADS TERM TZ";

pub fn listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|entry| entry == name)
}

/// `./cat` could be anything.
pub fn is_system_program(program: &Word) -> bool {
    matches!(program.text.strip_suffix(program.name()), Some("" | "/bin/" | "/usr/bin/"))
}

pub fn is_harmless_variable(word: &Word) -> bool {
    word.prefix().split_once('=').is_some_and(|(name, _)| listed(HARMLESS_VARIABLES, name))
}

pub fn is_local_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_')
}

pub fn is_plain_test(operator: &str) -> bool {
    listed("-d -e -f -h -L -n -r -s -w -x -z -nt -ot", operator)
}

pub fn is_read_only(name: &str, arguments: &[Word]) -> bool {
    if let Some((_, short, long)) = GUARDED.iter().find(|guarded| guarded.0 == name) {
        return !may_have_option(arguments, short, long);
    }
    let first = arguments.first().and_then(Word::literal);
    match name {
        "git" => git::is_read_only(arguments),
        "command" => matches!(first, Some("-v" | "-V")),
        "printf" => first.is_some_and(is_plain_format),
        "test" => matches!(arguments, [_, operand] if operand.is_single()) && first.is_some_and(is_plain_test),
        _ if listed(READERS, name) => true,
        _ => {
            let literals: Option<Vec<_>> = arguments.iter().map(Word::literal).collect();
            literals.is_some_and(|arguments| is_read_only_with(name, &arguments))
        }
    }
}

fn is_read_only_with(name: &str, arguments: &[&str]) -> bool {
    match name {
        "sed" => is_reading_sed(arguments),
        "awk" => is_reading_awk(arguments),
        // A second operand is the output file.
        "uniq" | "xxd" => {
            arguments.iter().skip_while(|word| word.len() > 1 && word.starts_with('-') && **word != "--").count() <= 1
        }
        "read" => arguments.iter().all(|word| *word == "-r" || is_local_name(word)),
        "set" => arguments.iter().all(|word| listed("-e -u -x -eu -ex -eux -o -eo -euo -euxo pipefail", word)),
        "node" | "python" | "python3" => arguments == ["--version"],
        _ => false,
    }
}

/// Short options may come in a cluster, and long ones abbreviated.
pub fn may_have_option(arguments: &[Word], short: &str, long: &str) -> bool {
    arguments.iter().any(|word| word.may_become("-") || is_option(&word.text, short, long))
}

fn is_option(word: &str, short: &str, long: &str) -> bool {
    match word.strip_prefix("--").map(|rest| rest.split('=').next().unwrap_or(rest)) {
        Some(name) => !name.is_empty() && long.split(' ').any(|option| option.starts_with(name)),
        None => word.starts_with('-') && word.contains(|letter| short.contains(letter)),
    }
}

/// `-v` and `%n` set a variable.
fn is_plain_format(format: &str) -> bool {
    let assigns = |spec: &str| {
        spec.trim_start_matches(|c: char| !c.is_ascii_alphabetic() && c != '\\' || "hjlLtz".contains(c))
            .starts_with('n')
    };
    !format.starts_with('-') && !format.split('%').skip(1).any(assigns)
}

fn is_reading_sed(arguments: &[&str]) -> bool {
    let mut rest = arguments.iter().skip_while(|word| listed("-n -E -r -nE -En -s --quiet", word));
    rest.next().is_some_and(|script| only_prints(script).is_some()) && rest.all(|file| !file.starts_with('-'))
}

/// Accepts addresses and the sed commands `p`, `d`, `q`, `=` and `s`, whose flags `w` and `e` are no such command.
fn only_prints(script: &str) -> Option<()> {
    let mut letters = script.chars();
    while let Some(letter) = letters.next() {
        let (delimiter, fields) = match letter {
            '/' => ('/', 1),
            's' => (letters.next().filter(|delimiter| "/|#,@".contains(*delimiter))?, 2),
            _ if letter.is_ascii_digit() || ",$;+~! pdqg=".contains(letter) => continue,
            _ => return None,
        };
        for _ in 0..fields {
            loop {
                match letters.next()? {
                    // Brackets may hold the delimiter.
                    '[' | '\n' => return None,
                    '\\' => drop(letters.next()?),
                    letter if letter == delimiter => break,
                    _ => {}
                }
            }
        }
    }
    Some(())
}

fn is_reading_awk(arguments: &[&str]) -> bool {
    let rest = match arguments {
        ["-F", _, rest @ ..] => rest,
        [separator, rest @ ..] if separator.starts_with("-F") => rest,
        _ => arguments,
    };
    let acts =
        |program: &&str| ["system", "getline", "ARGV", "|", ">", "@", "\\\n"].iter().any(|s| program.contains(s));
    !rest.first().is_none_or(acts) && rest.iter().all(|word| !word.starts_with('-') && !word.starts_with("/inet"))
}

/// Whether the command's very purpose is to change a file outside the temporary folder.
pub fn plainly_writes(words: &[Word]) -> bool {
    let Some((program, arguments)) = words.split_first() else { return false };
    let mut operands = arguments.iter().filter(|word| !word.text.starts_with('-'));
    let outside = |path: &Word| !is_temporary(path) && path.text != "/dev/null";
    match program.name() {
        "rm" | "rmdir" | "unlink" | "shred" | "mv" | "mkdir" | "touch" | "tee" => operands.any(outside),
        "cp" | "ln" | "install" | "chmod" | "chown" | "truncate" => operands.next_back().is_some_and(outside),
        "sed" => arguments.iter().any(|word| is_option(&word.text, "i", "in-place")),
        "find" => arguments.iter().any(|word| word.text == "-delete"),
        "git" => git::plainly_writes(arguments),
        _ => false,
    }
}
