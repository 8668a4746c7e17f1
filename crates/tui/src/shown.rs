//! How patches, plans, questions and results look, here and in `capstan run`.

use capstan_core::prompt::some_of;
use capstan_core::{Outcome, Question, Reason, Report, State, Status, Step};
use capstan_host::{Merge, outcome_name};
use capstan_text::{counted, printable};
use console::{Style, style};

/// At most `most_lines` lines of a patch. The caller's stream decides whether colours show.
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

pub fn checklist(plan: &[Step], current: usize) -> String {
    let line = |(index, step): (usize, &Step)| {
        let mark = [style("✓").green(), style("▸").cyan(), style("·").dim()];
        let goal = printable(&step.goal).replace('\n', " ");
        format!("  {} {}. {goal}", mark[(index.cmp(&current) as i8 + 1) as usize], index + 1)
    };
    plan.iter().enumerate().map(line).collect::<Vec<_>>().join("\n")
}

/// The exact command or diff, and the rule that "always" would grant.
pub fn subject(question: &Question, plain: &Style) -> String {
    match question {
        Question::Open { text } => printable(text).into_owned(),
        Question::Approval { tool, subject, always, .. } => {
            let shown = if tool == "run_command" {
                plain.clone().bold().apply_to(format!("$ {}", printable(subject))).to_string()
            } else {
                coloured(subject, usize::MAX, plain)
            };
            let rules: Vec<String> = always.iter().map(ToString::to_string).collect();
            let granted = plain.clone().dim().apply_to(format!("\"Always\" allows: {}", printable(&rules.join(", "))));
            if rules.is_empty() { shown } else { format!("{shown}\n{granted}") }
        }
    }
}

pub fn label(outcome: Option<Outcome>, reason: Option<Reason>) -> String {
    let text = style(outcome_name(outcome) + &reason.map(|reason| format!(" ({reason})")).unwrap_or_default()).bold();
    match outcome {
        Some(Outcome::Failed) => text.red(),
        Some(outcome) if outcome.is_success() => text.green(),
        _ => text.yellow(),
    }
    .to_string()
}

/// Whether a check passed, and a few words on it.
pub fn check_remark(report: &Report) -> (bool, String) {
    match (report.status, report.tests_run) {
        (Status::Passed, Some(tests)) => (true, format!("{} passed", counted(tests as usize, "test"))),
        (Status::Passed, None) => (true, "passed".into()),
        (Status::Failed, _) => (false, "failed".into()),
        (Status::NoTests, _) => (false, "no test ran".into()),
        (Status::CannotStart, _) => (false, "cannot start".into()),
        (Status::TimedOut, _) => (false, "timed out".into()),
    }
}

pub fn finished_call(good: bool, headline: &str, remark: &str) -> String {
    let mark = if good { style("✓").green() } else { style("✗").red() };
    let remark = if remark.is_empty() { String::new() } else { format!("  {}", style(printable(remark)).dim()) };
    format!("  {mark} {}{remark}", printable(headline))
}

pub fn undone(snapshot: usize, restored: &[String]) -> String {
    if restored.is_empty() {
        format!("Already at snapshot {snapshot}.")
    } else {
        format!("Back at snapshot {snapshot}. Restored: {}", printable(&some_of(restored)))
    }
}

pub fn merged(merge: &Merge, state: &State) -> String {
    let files = format!("{}: {}", counted(merge.files.len(), "file"), printable(&some_of(&merge.files)));
    match &merge.commit {
        Some(commit) => format!("Merged and committed as {}, {files}", &commit[..commit.len().min(12)]),
        None if state.tree.is_start() => "Nothing to merge: the task changed no file.".into(),
        None if state.setup.in_place || merge.files.is_empty() => "The changes are in your checkout already.".into(),
        None => format!("Merged, uncommitted, {files}"),
    }
}
