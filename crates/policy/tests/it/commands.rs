//! Which commands run unasked with no rules.

use capstan_policy::{Basis, Policy, Verdict};
use proptest::prelude::*;
use proptest::strategy::ValueTree;
use proptest::test_runner::TestRunner;

use crate::{auto, expect, kind, policy, run};

#[test]
fn read_only_commands_run_unasked() {
    let commands = [
        "ls -la",
        "echo 中文 \"$x个\" {\u{10ffff}} {1..😀}; ls 文档/*.md",
        "/bin/ls src/*.rs",
        "cat 'a b' \"报价 $HOME\" | head -n 5 2>&1",
        "cd src && grep -rn 'fn main$' . | sort -u | uniq -c || true",
        "echo step$((3+1000))",
        "echo \"$(pwd)\" `date` ${HOME} ${x:-none} $? # rm x",
        "(ls; pwd) 2>/dev/null; { ls; }",
        "diff <(sort a) <(sort b)",
        "wc -l < notes.txt",
        "cat <<'EOF'\n$(rm x) `rm y`\nEOF",
        "cat <<EOF | wc -l\nin $HOME at $(pwd)\nEOF\n",
        "grep x <<< \"$y\"",
        "for f in *.py; do wc -l \"$f\"; done",
        "if [ -f a ]; then cat a; else echo none; fi",
        "[[ -d a && $x == b ]] && test -e a",
        "ls | while read -r line; do echo \"$line\"; done",
        "n=$(ls | wc -l); echo $n",
        "LC_ALL=C sort a",
        "env LANG=C timeout -s KILL 5 nice -n5 ls",
        "find . -name '*.rs' -exec grep -l x {} \\; -print",
        "find src -type f -print0 | xargs -0 wc -l",
        "ls | xargs -I {} cat {}",
        "bash -c 'ls | wc -l'",
        "sed -n '10,20p;/a\\/b/p' a; sed 's/a/b/g' a",
        "awk -F: '{print $1}' a",
        "rg --pretty -n foo src/*.rs",
        "git status --short && git -C sub --no-pager log --oneline -5 HEAD@{1} -- '*.rs'",
        "git diff HEAD~1; git branch -a; git stash list; git config --get user.name",
        "ls \\\n  -l",
        "printf '%s\\n' a; command -v cargo; cut -d$'\\t' -f1 a",
        "grep -r 'git push' .",
        "",
    ];
    expect(&policy(&[], &[], &[]), "allow", &commands);
    assert_eq!(run(&policy(&[], &[], &[]), "ls", false), Verdict::Allow(Basis::ReadOnlyCommand));
}

#[test]
fn one_part_that_writes_or_runs_makes_the_command_ask() {
    let commands = [
        "cargo test",
        "echo {PATH}>/dev/null; ls",
        "pytest",
        "./ls",
        "ls && rm x",
        "ls; rm x",
        "ls | rm x",
        "ls & rm x",
        "ls\nrm x",
        "ls\n\\rm x",
        "ls > x",
        "ls >> x",
        "ls &> x",
        "ls >& x",
        "ls >| x",
        "> x",
        "> x ls",
        "cat <> x",
        "{ ls; } > x",
        "ls > $f",
        "echo $(rm x)",
        "echo \"`rm x`\"",
        "cat <(rm x)",
        "x=$(rm x)",
        "echo ${x:-$(rm x)}",
        "echo ${x:-`rm x`}",
        "cat <<EOF\n$(rm x)\nEOF",
        "cat <<EOF\n  $(rm x)\nEOF",
        "cat <<EOF\n`rm x`\nEOF",
        "cat <<EOF > x\na\nEOF",
        "cat <<EOF && rm x\na\nEOF",
        "cat <<< $(rm x)",
        "echo \\ #; rm x",
        "echo `echo \\`rm x\\``",
        "echo $((x))",
        "((x))",
        "[[ $x -eq 1 ]]",
        "[ -v 'a[$(rm x)]' ]",
        "[ a > b ]",
        "echo ${x@P}",
        "echo ${!x}",
        "printf -v PATH .",
        "PATH=. ls",
        "PATH=.; ls",
        "for PATH in .; do ls; done",
        "export PATH=.",
        "read PATH",
        "env LD_PRELOAD=x ls",
        "env -S 'rm x'",
        "timeout 5 rm x",
        "ls | xargs rm",
        "ls | xargs sort",
        "sudo ls",
        "sh -c 'rm x'",
        "sh -c \"$x\"",
        "echo ls | sh",
        "eval rm x",
        "$x",
        "l*",
        "ls() { rm x; }; ls",
        "find . -delete",
        "find . >/dev/null -delete",
        "ls && find . 2>&1 -delete",
        "find . -exec rm {} +",
        "find $x",
        "find . -exec sh -c 'cat {}' \\;",
        "find . -de\\\nlete",
        "find . -{delete,print}",
        "find . -fprint x",
        "sort -o x a",
        "sort -uox a",
        "sort --out=x a",
        "sort *",
        "uniq a b",
        "rg --pre sh x",
        "tee x",
        "sed -i s/a/b/ a",
        "sed s/a/b/ a -i",
        "sed 's/a/b/w x' a",
        "sed 1e a",
        "awk 'BEGIN{system(\"ls\")}'",
        "git commit",
        "git -c core.pager=x log",
        "git diff --output=x",
        "git branch new",
        "git branch -D a",
        "git stash",
        "git config a.b c",
        "git grep -Ox a",
        "git tag v1",
        "cat < /dev/tcp/localhost/1",
        "echo 'open",
        "case a in a) ls;; esac",
    ];
    expect(&policy(&[], &[], &[]), "ask", &commands);
}

/// Bash is the judge: whatever passes as read-only leaves an empty folder empty.
#[test]
fn bash_agrees_that_what_passes_as_read_only_writes_nothing() {
    let pieces = [
        " ",
        " ",
        "\n",
        ";",
        "'",
        "\"",
        "`",
        "\\",
        "\\\n",
        "#",
        "$",
        "$(",
        ")",
        "(",
        "${a:-",
        "}",
        "{",
        "$'",
        "\r",
        "&&",
        "|",
        "touch x",
        ";touch x;",
        "$(touch x)",
        "`touch x`",
        "\ntouch x\n",
        ">x",
        "echo ",
        "a",
        "=",
        "==",
        "[",
        "]",
        "\t",
        " <<E\n",
        " <<'E'\n",
        " <<-E\n",
        "\nE\n",
        "E",
        " 2>&1 ",
        "\\'",
        "\\\\",
        "$a",
        "<(",
        "中",
        "!",
    ];
    let tails = proptest::collection::vec(proptest::sample::select(pieces.to_vec()), 1..8);
    let (mut runner, folder, mut ran) = (TestRunner::deterministic(), tempfile::tempdir().unwrap(), 0);
    let cases = std::env::var("PROPTEST_CASES").map_or(6000, |cases| cases.parse().unwrap());
    for _ in 0..cases {
        let command = format!("echo {}", tails.new_tree(&mut runner).unwrap().current().concat());
        if command.contains('x') && kind(&run(&policy(&[], &[], &[]), &command, false)) == "allow" {
            let mut bash = std::process::Command::new("bash");
            bash.args(["-c", &command]).env_clear().env("PATH", "/usr/bin:/bin").current_dir(&folder).output().unwrap();
            assert_eq!(std::fs::read_dir(&folder).unwrap().count(), 0, "{command:?}");
            ran += 1;
        }
    }
    assert!(ran > 50, "only {ran} commands passed");
}

#[test]
fn auto_allows_what_the_sandbox_contains_but_not_the_network() {
    let policy = auto(policy(&[], &[], &[]));
    expect(&policy, "allow", &["rm -rf build > log", "$x", "git stash push", "git commit -m push", "pytest -k push"]);
    assert_eq!(kind(&run(&policy, "ls", true)), "ask");
}

#[test]
fn a_push_asks_whatever_the_rules() {
    let pushes = [
        "git push",
        "ls && /usr/bin/git -C a -c x=y 'pu'sh origin",
        "echo $(env git push)",
        "bash -c 'git push'",
        "git $verb",
        "$git push",
        "git -c alias.p=push p",
        "git subtree push",
        "git send-pack x",
        "echo git push | sh",
        "watch 'git push'",
        "git submodule foreach git push",
        "f() { git push; }; f",
        "git pu\\\nsh",
        "git >/dev/null push",
    ];
    let policy = auto(policy(&["run_command", "run_command(git push *)", "run_command(network: *)"], &[], &[]));
    expect(&policy, "ask", &pushes);
    assert!(matches!(run(&policy, "git push", true), Verdict::Ask { always, .. } if always.is_empty()));
}

#[test]
fn without_a_sandbox_every_command_is_confirmed() {
    let policy = Policy { sandboxed: false, ..auto(policy(&["run_command"], &[], &["run_command(rm *)"])) };
    assert!(matches!(run(&policy, "ls", false), Verdict::Ask { always, .. } if always.is_empty()));
    expect(&policy, "deny", &["rm x"]);
}

#[test]
fn a_read_only_task_denies_the_network_and_plain_writes() {
    let policy = Policy { read_only: true, ..policy(&[], &[], &[]) };
    expect(&policy, "deny", &["ls > x", "ls; /bin/rm x", "sed -i s/a/b/ x", "git commit", "sh -c 'cp /tmp/a b'"]);
    expect(&policy, "ask", &["cargo test", "ls > /tmp/x", "cp a /tmp/b"]);
    expect(&policy, "allow", &["ls 2>/dev/null"]);
    assert_eq!(kind(&run(&policy, "ls", true)), "deny");
}

#[test]
fn long_commands_are_judged_and_those_past_the_limits_are_not_run() {
    let policy = policy(&[], &[], &[]);
    let nested = |depth| format!("{}ls{}", "echo $(".repeat(depth), ")".repeat(depth));
    expect(&policy, "allow", &[&format!("{}ls", "ls && ".repeat(5000)), &nested(20)]);
    expect(&policy, "ask", &[&nested(5000), &format!("{}ls", "env ".repeat(5000)), &"cat <<E ".repeat(9000)]);
    expect(&policy, "deny", &[&"ls;".repeat(50_000)]);
}

#[test]
fn a_wide_character_where_an_operator_could_stand_asks() {
    let commands = ["[ a 中 b ]", "[[ a é b ]]", "[ 1 ≠ 2 ] && ls", "echo $((1 × 2))", "echo ${a中}"];
    expect(&policy(&[], &[], &[]), "ask", &commands);
}

#[test]
fn long_broken_text_is_given_up_on_but_long_sound_text_is_read() {
    let policy = auto(policy(&[], &[], &["run_command(rm *)"]));
    // Only a finished parse could see the `rm`.
    expect(&policy, "ask", &[&format!("rm x\n{}", "a(b)c".repeat(25_000))]);
    let text = "word $a ".repeat(12_000);
    let sound = [
        format!("cat <<E\n{}E", format!("{}\n", &text[..400]).repeat(240)),
        format!("cat <<'E'\n{text}\nE"),
        format!("echo \"{text}\""),
        format!("echo {text}"),
    ];
    expect(&policy, "allow", &sound.each_ref().map(String::as_str));
}
