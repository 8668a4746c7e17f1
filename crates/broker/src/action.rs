//! What the broker can be asked to do, and what becomes of a request. This is its wire format.

use serde::{Deserialize, Serialize};

use crate::{Error, Kind, MOST_PACK_BYTES, Result};

/// In characters. GitHub takes no longer body or comment.
const LONGEST_TEXT: usize = 65_000;
const LONGEST_NAME: usize = 250;
const MOST_COMMENTS: usize = 1_000;
/// In bytes. Every list of requests holds each review twice, as its action and its plan.
const LARGEST_REVIEW: usize = 2 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Action {
    /// Its name in the broker's settings.
    pub repository: String,
    pub act: Act,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Act {
    Push {
        branch: String,
        commit: String,
        pull_request: Option<PullRequest>,
    },
    /// Starts a target's pipeline on a branch or tag, provided that it is still at `commit`.
    Run {
        stage: Stage,
        target: String,
        #[serde(rename = "ref")]
        reference: String,
        commit: String,
    },
    Review(Review),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Build,
    Staging,
    Production,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PullRequest {
    pub base: String,
    pub title: String,
    pub body: String,
    pub draft: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Review {
    pub pull_request: u64,
    /// The head that was reviewed.
    pub commit: String,
    pub body: String,
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Comment {
    pub path: String,
    pub line: u64,
    pub body: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    pub id: String,
    pub link: String,
    pub requester: String,
    /// A person asked, not an agent, so approving it carries it out.
    pub direct: bool,
    pub action: Action,
    /// The broker's own account of what it will do.
    pub plan: String,
    /// What the requester says and the broker cannot check, such as that the tests pass.
    pub claims: Vec<String>,
    /// The commits of a push, as the broker received them. Lists leave it out.
    #[serde(default)]
    pub changes: String,
    /// Seconds since the Unix epoch.
    pub expires: u64,
    pub standing: Standing,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Standing {
    Waiting,
    Approved {
        approval: Approval,
    },
    Denied {
        by: String,
        why: String,
    },
    Expired,
    /// After a crash it stays so: it may have happened, and is not repeated.
    Acting,
    Done {
        done: Done,
    },
    Failed {
        error: Error,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub request: String,
    /// Of the action and the plan.
    pub digest: String,
    pub approver: String,
    pub expires: u64,
    pub signature: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Done {
    /// Of the pull request, the review or the pipeline.
    pub url: Option<String>,
    /// A branch was pushed, but this kept its pull request from being opened.
    pub problem: Option<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Filing {
    pub action: Action,
    #[serde(default)]
    pub claims: Vec<String>,
    /// For a push: the objects that the remote lacks, in base64.
    #[serde(default)]
    pub pack: String,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Redemption {
    pub action: Action,
    pub approval: Approval,
}

impl Stage {
    pub fn name(self) -> &'static str {
        match self {
            Self::Build => "build",
            Self::Staging => "staging",
            Self::Production => "production",
        }
    }
}

impl Act {
    /// Nothing that passes can be taken for an option or a refspec, or add a line to a plan.
    pub fn check(&self) -> Result<()> {
        match self {
            Self::Push { branch, commit, pull_request } => {
                pull_request.iter().try_for_each(PullRequest::check)?;
                check_ref(branch).and(check_commit(commit))
            }
            Self::Run { reference, commit, .. } => check_ref(reference).and(check_commit(commit)),
            Self::Review(Review { commit, body, comments, .. }) => {
                if comments.len() > MOST_COMMENTS {
                    return Err(Kind::Invalid.because("a review has more than 1,000 comments", "post it in parts"));
                }
                if body.len() + comments.iter().map(|it| it.path.len() + it.body.len()).sum::<usize>() > LARGEST_REVIEW
                {
                    return Err(Kind::Invalid.because("a review is larger than 2 MiB", "post it in parts"));
                }
                comments.iter().try_for_each(|it| check_line("a path", &it.path, 4_096).and(check_text(&it.body)))?;
                check_commit(commit).and(check_text(body))
            }
        }
    }

    pub(crate) fn is_production(&self) -> bool {
        matches!(self, Self::Run { stage: Stage::Production, .. })
    }
}

impl PullRequest {
    pub fn check(&self) -> Result<()> {
        check_ref(&self.base).and(check_line("the title", &self.title, LONGEST_NAME)).and(check_text(&self.body))
    }
}

/// Narrower than git's own rule, because pipelines put the name into shell commands.
pub fn check_ref(name: &str) -> Result<()> {
    let is_part = |part: &str| {
        part.starts_with(|c: char| c.is_alphanumeric() || c == '_')
            && part.chars().all(|c| c.is_alphanumeric() || "-_.+".contains(c))
            && !part.ends_with('.')
            && !part.ends_with(".lock")
    };
    let is_reserved = name == "HEAD" || ["refs/", "heads/", "tags/"].iter().any(|start| name.starts_with(start));
    if name.len() <= LONGEST_NAME && !name.contains("..") && !is_reserved && name.split('/').all(is_part) {
        return Ok(());
    }
    let hint = "use at most 250 bytes of letters, digits, `-`, `_`, `.` and `/`, as in capstan/fix-login";
    Err(Kind::Invalid.because(format_args!("{:?} is not a plain branch or tag name", shortened(name)), hint))
}

/// `bytes` is the size of a push's pack.
pub(crate) fn check_pack(bytes: usize) -> Result<()> {
    if bytes <= MOST_PACK_BYTES {
        return Ok(());
    }
    Err(Kind::Invalid.because("the push is larger than 100 MiB", "push the large files with git"))
}

fn check_commit(commit: &str) -> Result<()> {
    if matches!(commit.len(), 40 | 64) && commit.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Ok(());
    }
    Err(Kind::Invalid.because(format_args!("{:?} is not a commit", shortened(commit)), "give its whole id"))
}

fn check_line(what: &str, text: &str, longest: usize) -> Result<()> {
    if !text.trim().is_empty() && text.chars().count() <= longest && !text.contains(char::is_control) {
        return Ok(());
    }
    Err(Kind::Invalid.because(format_args!("{what} is not one line of 1 to {longest} characters"), "rewrite it"))
}

fn check_text(text: &str) -> Result<()> {
    if text.chars().count() <= LONGEST_TEXT {
        return Ok(());
    }
    Err(Kind::Invalid.because("a text to post is longer than 65,000 characters", "shorten it"))
}

pub(crate) fn shortened(text: &str) -> String {
    text.chars().take(LONGEST_NAME).collect()
}
