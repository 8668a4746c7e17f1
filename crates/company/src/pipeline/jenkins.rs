//! Jenkins' builds: of a plain job, or of a multibranch project's job for one branch.

use serde::Deserialize;
use serde_json::Value;

use super::Target;
use super::build::{Build, Builds, Job, State};
use super::tip::Tip;
use crate::service::with_query;
use crate::{Error, Result, Service};

const RUN: &str =
    "number,result,building,actions[lastBuiltRevision[SHA1,branch[name]],revision[hash,pullHash,headHash]]";

#[derive(Deserialize)]
struct Project {
    /// A folder or a multibranch project has these.
    jobs: Option<Vec<Named>>,
    builds: Option<Vec<Run>>,
    #[serde(rename = "inQueue")]
    in_queue: Option<bool>,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
struct Run {
    number: u64,
    result: Option<String>,
    building: bool,
    /// Each plug-in adds its own.
    actions: Option<Vec<Value>>,
}

/// The names from the outermost folder to the job.
type Path = Vec<String>;

pub async fn of_job(jenkins: &Service, job: &str, target: &Target, tip: &Tip<'_>) -> Result<Builds> {
    let mut path: Path = job.split('/').filter(|name| !name.is_empty()).map(String::from).collect();
    let mut project = project(jenkins, &path).await?;
    let mut wanted = Some(target.name());
    if let Some(children) = project.jobs.take() {
        let names = match target {
            Target::Pull(number) => vec![format!("PR-{number}"), format!("MR-{number}")],
            // The job's name is the branch's, escaped.
            Target::Name(name) => vec![name.replace('%', "%25").replace('/', "%2F").replace('#', "%23")],
        };
        let Some(child) = children.into_iter().find(|child| names.contains(&child.name)) else {
            let subject = format!("{}, which is no branch of {job}", target.name());
            return Ok(Builds { subject, is_absent: true, ..Builds::default() });
        };
        path.push(child.name);
        (project, wanted) = (self::project(jenkins, &path).await?, None);
    }
    let runs = project.builds.unwrap_or_default();
    let tells_commits = runs.iter().any(|run| run.revisions().next().is_some());
    // A build that has just begun has not yet said what it checks out.
    let fits = |run: &&Run| {
        let is_early = run.building && run.revisions().next().is_none();
        !tells_commits || is_early || wanted.as_ref().is_none_or(|name| run.is_of(name))
    };
    let is_absent = wanted.as_ref().is_some_and(|name| !runs.iter().any(|run| run.is_of(name)));
    let (mut builds, mut missed) = (Vec::new(), Vec::new());
    if let Some(run) = runs.iter().find(fits) {
        let (build, commits) = (build(jenkins, &path, run), run.commits());
        let is_named = matches!(target, Target::Name(name) if commits.iter().any(|commit| is_commit(commit, name)));
        // Just after a push, the latest build is of the commit before.
        match if is_named { Some(true) } else { tip.is_among(&commits).await } {
            Some(false) => {
                let Build { state, link, remark, .. } = build;
                missed.push(format!("Jenkins has not built this commit; {link} is of {remark} ({})", state.name()));
            }
            None if build.state == State::Passed => {
                let remark = format!("it passed, but may be of an earlier commit; {}", build.remark);
                builds.push(Build { state: State::Unknown, remark, ..build });
            }
            _ => builds.push(build),
        }
    }
    if project.in_queue == Some(true) {
        let (name, link) = (path.join("/"), address(jenkins, &path, &[]).into());
        builds.push(Build { name, state: State::Running, link, remark: "in the queue".into(), jobs: Vec::new() });
    }
    let subject = if tells_commits || !is_absent { format!("{} of {job}", target.name()) } else { job.into() };
    Ok(Builds { subject, builds, missed, is_absent, commit: None })
}

/// The build that the parts of a link name. A job's link means its latest.
pub async fn at(jenkins: &Service, link: &[String]) -> Result<Builds> {
    let (mut path, mut rest) = (Path::new(), link);
    while let [kind, name, after @ ..] = rest
        && matches!(kind.as_str(), "job" | "view")
    {
        path.extend((kind == "job").then(|| name.clone()));
        rest = after;
    }
    if path.is_empty() {
        return Err(Error::invalid("that link is not to a job in Jenkins", "give a link such as .../job/NAME/12/"));
    }
    let number =
        rest.first().filter(|it| it.parse::<u64>().is_ok() || (it.starts_with("last") && it.ends_with("Build")));
    let url = address(jenkins, &path, &[number.map_or("lastBuild", String::as_str), "api", "json"]);
    let run: Run = jenkins.get(with_query(url, &[("tree", RUN)])).await?;
    Ok(Builds { subject: path.join("/"), builds: vec![build(jenkins, &path, &run)], ..Builds::default() })
}

async fn project(jenkins: &Service, path: &Path) -> Result<Project> {
    let tree = format!("inQueue,jobs[name],builds[{RUN}]{{0,100}}");
    jenkins.get(with_query(address(jenkins, path, &["api", "json"]), &[("tree", &tree)])).await
}

fn steps<'a>(path: &'a Path, rest: &[&'a str]) -> Vec<&'a str> {
    path.iter().flat_map(|name| ["job", name]).chain(rest.iter().copied()).collect()
}

/// Made here, because the links in Jenkins' replies follow its own idea of its address.
fn address(jenkins: &Service, path: &Path, rest: &[&str]) -> reqwest::Url {
    jenkins.url(&steps(path, rest))
}

fn build(jenkins: &Service, path: &Path, run: &Run) -> Build {
    let number = &run.number.to_string();
    let state = if run.building { State::Running } else { State::of(run.result.as_deref().unwrap_or_default()) };
    let (name, link) =
        (format!("{} #{number}", path.join("/")), String::from(jenkins.link(&steps(path, &[number, ""]))));
    let commit = run.revisions().find_map(|revision| revision["SHA1"].as_str());
    let remark = commit.map_or("Jenkins does not say of which commit".into(), |commit| format!("commit {commit:.10}"));
    let log = address(jenkins, path, &[number, "consoleText"]);
    let job = Job { id: link.clone(), name: name.clone(), state, remark: String::new(), service: jenkins.clone(), log };
    Build { name, state, link, remark, jobs: vec![job] }
}

fn is_commit(commit: &str, name: &str) -> bool {
    name.len() >= 7 && commit.starts_with(name)
}

impl Run {
    /// What it checked out, and for a pull request the head that Jenkins merged to get that.
    fn commits(&self) -> Vec<&str> {
        let sources = self.actions.iter().flatten().map(|action| &action["revision"]);
        let heads = sources.flat_map(|revision| ["hash", "pullHash", "headHash"].map(|key| &revision[key]));
        self.revisions().map(|revision| &revision["SHA1"]).chain(heads).filter_map(Value::as_str).collect()
    }

    fn revisions(&self) -> impl Iterator<Item = &Value> {
        self.actions.iter().flatten().map(|action| &action["lastBuiltRevision"]).filter(|it| it.is_object())
    }

    fn is_of(&self, name: &str) -> bool {
        self.revisions().any(|revision| {
            let mut branches = revision["branch"].as_array().into_iter().flatten().filter_map(|it| it["name"].as_str());
            let is_branch = |full: &str| {
                let full = full.trim_start_matches("refs/remotes/").trim_start_matches("refs/heads/");
                full.strip_prefix("origin/").unwrap_or(full) == name
            };
            branches.any(is_branch) || revision["SHA1"].as_str().is_some_and(|commit| is_commit(commit, name))
        })
    }
}
