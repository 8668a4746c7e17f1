//! `push` and `post-review`: a person publishes what a task made.

use std::io::{self, Read};
use std::path::Path;

use capstan_broker::{Comment, Review};
use capstan_host::push::{self, PullWish, Wish};
use capstan_host::{Failure, Home, Result, current_checkout};
use capstan_review::{code, inert};
use console::style;
use serde::Deserialize;
use serde_json::json;

use crate::args::{PostReview, Push, Route};
use crate::output::{complain, printable, say, say_json};

const LARGEST_REVIEW: u64 = 32 << 20;

fn tell(line: &str) {
    complain(printable(line));
}

pub async fn push(home: &Home, arguments: Push, json: bool) -> Result<i32> {
    let Push { task, branch, message, unverified, allow_default_branch, no_secret, route, .. } = arguments;
    let Push { pr, base, title, body, draft, .. } = arguments;
    let Route { remote, direct } = route;
    let pull_request = pr.then_some(PullWish { base, title, body, draft });
    let wish =
        Wish { remote, branch, message, pull_request, unverified, default_branch: allow_default_branch, no_secret };
    let pushed = push::push(home, &task, wish, direct, &tell).await?;
    if json {
        say_json(&pushed);
    } else {
        let (place, commit) = (format!("{} on {}", pushed.branch, pushed.remote), &pushed.commit[..12]);
        let line = if pushed.moved {
            format!("Pushed {commit} to {place}.")
        } else {
            format!("{place} is at {commit} already.")
        };
        say(printable(&line));
        pushed.pull_request.iter().for_each(|url| say(format_args!("Pull request: {}", printable(url))));
        pushed.warnings.iter().for_each(|warning| say(style(printable(warning)).yellow()));
    }
    pushed.problem.map_or(Ok(0), |problem| Err(Failure::new(problem)))
}

#[derive(Deserialize)]
struct Draft {
    summary: String,
    head: Option<String>,
    findings: Vec<Finding>,
}

#[derive(Deserialize)]
struct Finding {
    path: String,
    line: u64,
    severity: String,
    message: String,
    #[serde(default)]
    deleted: bool,
}

pub async fn post_review(home: &Home, PostReview { file, pr, route }: PostReview, json: bool) -> Result<i32> {
    let Draft { summary, head, findings } = read(&file)?;
    let commit =
        head.ok_or_else(|| Failure::usage("the review is of no commit\n hint: review the pull request itself"))?;
    let said = |it: &Finding| format!("**{}**: {}", inert(&it.severity), inert(&it.message));
    // A deleted file has no line to hang a comment on.
    let (deleted, findings): (Vec<_>, Vec<_>) = findings.into_iter().partition(|finding| finding.deleted);
    let deleted: String = deleted.iter().map(|it| format!("\n\n{} (deleted) {}", code(&it.path), said(it))).collect();
    let comment = |it: Finding| Comment { body: said(&it), path: it.path, line: it.line };
    let (count, comments) = (findings.len(), findings.into_iter().map(comment).collect());
    let body = format!("{}{deleted}\n\nDrafted by a model with Capstan.", summary.trim()).trim().to_owned();
    let (review, repository) =
        (Review { pull_request: pr, commit, body, comments }, home.repository(&current_checkout()?.root)?);
    let url = push::post_review(&repository, route.remote.as_deref(), review, route.direct, &tell).await?;
    if json {
        say_json(&json!({"pull_request": pr, "comments": count, "url": url}));
    } else {
        say(format_args!("Posted the review. {}", printable(&url.unwrap_or_default())));
    }
    Ok(0)
}

fn read(file: &Path) -> Result<Draft> {
    let name = file.display().to_string();
    let wrong = |why: &dyn std::fmt::Display| {
        Failure::usage(format!(
            "cannot read a review from {name}: {why}\n hint: give what `capstan review --json` printed"
        ))
    };
    let input: Box<dyn Read> = match name.as_str() {
        "-" => Box::new(io::stdin()),
        _ => Box::new(std::fs::File::open(file).map_err(|error| wrong(&error))?),
    };
    let bytes = capstan_text::read_bounded(input, LARGEST_REVIEW).map_err(|error| wrong(&error))?;
    let text = capstan_text::decode(&name, &bytes, None).map_err(Failure::usage)?.text;
    serde_json::from_str(&text).map_err(|error| wrong(&error))
}
