//! Sees through programs that run other programs.

use super::{Part, Role, Script, Shape, Word, git, programs, syntax};

/// A program that runs the rest of its arguments.
struct Wrapper {
    name: &'static str,
    flags: &'static str,
    /// Options that take a value.
    options: &'static str,
    /// How many arguments of its own come before the command.
    operands: usize,
    role: Role,
}

const fn wrapper(name: &'static str, flags: &'static str, options: &'static str, operands: usize) -> Wrapper {
    Wrapper { name, flags, options, operands, role: Role::ReadOnly }
}

const WRAPPERS: [Wrapper; 14] = [
    wrapper("builtin", "", "", 0),
    wrapper("command", "-p", "", 0),
    wrapper("env", "-i --ignore-environment -0", "-u --unset -C --chdir", 0),
    wrapper("exec", "-c", "", 0),
    wrapper("nice", "", "-n --adjustment", 0),
    wrapper("stdbuf", "", "-i -o -e", 0),
    wrapper("time", "-p -v", "", 0),
    wrapper("timeout", "-v --verbose --foreground --preserve-status", "-k --kill-after -s --signal", 1),
    wrapper(
        "xargs",
        "-0 --null -r --no-run-if-empty -t -x",
        "-I -n --max-args -P --max-procs -L -d --delimiter -a -s",
        0,
    ),
    Wrapper { role: Role::Other, ..wrapper("busybox", "", "", 0) },
    Wrapper { role: Role::Other, ..wrapper("doas", "-n", "-u", 0) },
    Wrapper { role: Role::Other, ..wrapper("nohup", "", "", 0) },
    Wrapper { role: Role::Other, ..wrapper("setsid", "-f -w", "", 0) },
    Wrapper { role: Role::Other, ..wrapper("sudo", "-E -H -n", "-u --user -g --group", 0) },
];

const SHELLS: &str = "sh bash dash zsh ksh ash fish csh tcsh";

/// Programs that may run a command, at a place in their arguments that is not modelled here.
const LAUNCHERS: &str = "alias bunx bundle chroot chrt conda coproc docker fd flock gdb hash ionice ltrace mapfile mise \
    npx nsenter parallel perf pipenv podman poetry runuser script ssh strace su taskset trap unshare uv uvx valgrind watch";

/// Adds a simple command to the script, and after it whatever that command runs.
pub fn add(script: &mut Script, variables: Vec<Word>, words: Vec<Word>, depth: usize) {
    if script.too_deep(depth) {
        return;
    }
    let at = script.parts.len();
    script.parts.push(Part { variables, words: Vec::new(), role: Role::ReadOnly });
    let Some((program, arguments)) = words.split_first() else { return };
    let role = match program.literal().map(|_| role(script, program.name(), arguments, depth + 1)) {
        None => Role::Hidden,
        Some(Role::ReadOnly) if !programs::is_system_program(program) => Role::Other,
        Some(role) => role,
    };
    (script.parts[at].words, script.parts[at].role) = (words, role);
}

fn role(script: &mut Script, name: &str, arguments: &[Word], depth: usize) -> Role {
    if programs::is_read_only(name, arguments) {
        Role::ReadOnly
    } else if let Some(wrapper) = WRAPPERS.iter().find(|wrapper| wrapper.name == name) {
        wrapper.open(script, arguments, depth).unwrap_or(Role::Hidden)
    } else if programs::listed(SHELLS, name) {
        shell(script, name, arguments, depth).unwrap_or(Role::Hidden)
    } else if name == "eval" {
        eval(script, arguments, depth).unwrap_or(Role::Hidden)
    } else if name == "find" {
        find(script, arguments, depth)
    } else if programs::listed(LAUNCHERS, name) || (name == "git" && git::launches(arguments)) {
        Role::Launcher
    } else {
        Role::Other
    }
}

impl Wrapper {
    fn open(&self, script: &mut Script, mut rest: &[Word], depth: usize) -> Option<Role> {
        let mut placeholder = None;
        while let Some(option) = rest.first().filter(|word| word.text.starts_with('-')) {
            rest = &rest[1..];
            let option = option.literal()?;
            if option == "--" {
                break;
            } else if !programs::listed(self.flags, option) {
                let (name, value) = self.option_value(option, &mut rest)?;
                placeholder = placeholder.or((name == "-I").then_some(value));
            }
        }
        let (own, rest) = rest.split_at_checked(self.operands)?;
        own.iter().all(|word| word.literal().is_some()).then_some(())?;
        let sets = |word: &&Word| {
            matches!(self.name, "env" | "sudo" | "time") && word.is_single() && word.prefix().contains('=')
        };
        let (variables, command) = rest.split_at(rest.iter().take_while(sets).count());
        let mut command = fill(command, placeholder);
        if self.name == "xargs" && placeholder.is_none() && !command.is_empty() {
            command.push(Word::unknown("…", Shape::Any));
        }
        add(script, variables.to_vec(), command, depth);
        Some(self.role)
    }

    /// Reads `-n 5`, `-n5`, `--name 5` or `--name=5`.
    fn option_value<'a>(&self, option: &'a str, rest: &mut &'a [Word]) -> Option<(&'a str, &'a str)> {
        if programs::listed(self.options, option) {
            return Some((option, rest.split_off_first()?.literal()?));
        }
        let joined = if option.starts_with("--") { option.split_once('=') } else { option.split_at_checked(2) };
        joined.filter(|(name, _)| programs::listed(self.options, name))
    }
}

/// The words, where those that hold the placeholder of `find` or `xargs` are unknown.
fn fill(words: &[Word], placeholder: Option<&str>) -> Vec<Word> {
    let filled = |word: &Word| placeholder.is_some_and(|placeholder| word.text.contains(placeholder));
    words.iter().map(|word| if filled(word) { Word::unknown(&word.text, Shape::Any) } else { word.clone() }).collect()
}

fn shell(script: &mut Script, name: &str, mut rest: &[Word], depth: usize) -> Option<Role> {
    let mut letters = String::new();
    let operand = loop {
        let word = rest.split_off_first()?.literal()?;
        let Some(option) = word.strip_prefix('-') else { break word };
        option.chars().all(|letter| "celnuxo".contains(letter)).then_some(())?;
        if option.contains('o') {
            rest.split_off_first().filter(|value| value.text == "pipefail")?;
        }
        letters.push_str(option);
    };
    if !letters.contains('c') {
        return (!operand.starts_with("/dev/") && !operand.starts_with('+')).then_some(Role::Other);
    }
    syntax::read(script, operand, depth);
    // Only bash reads all of its language as parsed, and a login shell runs a profile first.
    let alike = name == "bash" || (name == "sh" && !["$'", "[[", "&>"].iter().any(|only| operand.contains(only)));
    Some(if alike && !letters.contains('l') { Role::ReadOnly } else { Role::Other })
}

fn eval(script: &mut Script, arguments: &[Word], depth: usize) -> Option<Role> {
    let words: Vec<_> = arguments.iter().map(Word::literal).collect::<Option<_>>()?;
    syntax::read(script, &words.join(" "), depth);
    Some(Role::ReadOnly)
}

fn find(script: &mut Script, mut rest: &[Word], depth: usize) -> Role {
    // An expansion may turn into an action, or end one early.
    let unclear = rest.iter().any(|word| ["-", ";", "+"].iter().any(|start| word.may_become(start)));
    let mut writes = false;
    while let Some(word) = rest.split_off_first() {
        writes |= programs::listed("-delete -fls -fprint -fprint0 -fprintf", &word.text);
        if programs::listed("-exec -execdir -ok -okdir", &word.text) {
            let ends = |at: &usize| rest[*at].text == ";" || (rest[*at].text == "+" && rest[at - 1].text == "{}");
            let (command, after) = rest.split_at((1..rest.len()).find(ends).unwrap_or(rest.len()));
            // In `-name -exec -o -delete`, what looks like a command is more of the expression.
            writes |= command
                .iter()
                .any(|word| ["-delete", "-exec", "-ok", "-fls", "-fprint"].iter().any(|s| word.text.starts_with(s)));
            add(script, Vec::new(), fill(command, Some("{}")), depth);
            rest = after;
        }
    }
    match (unclear, writes) {
        (true, _) => Role::Launcher,
        (_, true) => Role::Other,
        _ => Role::ReadOnly,
    }
}
