//! GitLab's pipelines, with those that they start.

use std::collections::{BTreeSet, VecDeque};

use serde::Deserialize;

use super::build::{Build, Builds, Job, State};
use crate::servers::or_missed;
use crate::service::with_query;
use crate::{Forge, Result};

const MOST_PIPELINES: usize = 30;

#[derive(Deserialize)]
struct Commit {
    id: String,
    #[serde(default)]
    parent_ids: Vec<String>,
}

#[derive(Deserialize)]
struct Pipeline {
    id: u64,
    project_id: Option<u64>,
    sha: String,
    #[serde(rename = "ref")]
    branch: String,
    status: String,
    source: Option<String>,
    web_url: Option<String>,
    yaml_errors: Option<String>,
}

/// A job, or a bridge to another pipeline.
#[derive(Deserialize)]
struct Part {
    id: u64,
    name: String,
    status: String,
    web_url: String,
    allow_failure: Option<bool>,
    failure_reason: Option<String>,
    downstream_pipeline: Option<Pipeline>,
}

/// `None` if the project has no such branch, tag or commit.
pub async fn commit(forge: &Forge, name: &str) -> Result<Option<String>> {
    match forge.service.get::<Commit>(forge.url(&["repository", "commits", name])).await {
        Err(error) if error.is_not_found() => Ok(None),
        commit => Ok(Some(commit?.id)),
    }
}

pub async fn of_commit(forge: &Forge, name: &str, commit: &str) -> Result<Builds> {
    let url = with_query(forge.url(&["pipelines"]), &[("sha", commit)]);
    let mut pipelines: Vec<Pipeline> = forge.service.list(url, None).await?;
    // Newest first. A commit may have been built for other branches too, with other jobs.
    if pipelines.iter().any(|pipeline| pipeline.branch == name) {
        pipelines.retain(|it| it.branch == name || it.branch.starts_with("refs/merge-requests/"));
    }
    let mut seen = BTreeSet::new();
    pipelines.retain(|it| seen.insert((it.branch.clone(), it.source.as_deref() == Some("external"))));
    Ok(with_jobs(forge, pipelines, Builds::of_commit(name, commit, &forge.repository)).await)
}

/// Its pipeline may run on a merge commit, which no branch has.
pub async fn of_merge_request(forge: &Forge, number: u64) -> Result<Builds> {
    #[derive(Deserialize)]
    struct MergeRequest {
        sha: Option<String>,
        head_pipeline: Option<Pipeline>,
    }
    let MergeRequest { sha, head_pipeline } =
        forge.service.get(forge.url(&["merge_requests", &number.to_string()])).await?;
    let commit = sha.or(head_pipeline.as_ref().map(|pipeline| pipeline.sha.clone())).unwrap_or_default();
    let mut found = Builds::of_commit(&format!("!{number}"), &commit, &forge.repository);
    let Some(pipeline) = head_pipeline else { return Ok(found) };
    // Just after a push, or after one that starts none, the pipeline is still that of the commit before.
    if pipeline.sha != commit && !is_merge_of(forge, &pipeline, &commit).await? {
        let Pipeline { id, sha, status, .. } = pipeline;
        found.missed.push(format!("GitLab has not built this commit; pipeline {id} is of commit {sha:.10} ({status})"));
        return Ok(found);
    }
    Ok(with_jobs(forge, vec![pipeline], found).await)
}

async fn is_merge_of(forge: &Forge, pipeline: &Pipeline, commit: &str) -> Result<bool> {
    if !pipeline.branch.starts_with("refs/merge-requests/") {
        return Ok(false);
    }
    let built: Commit = forge.service.get(forge.url(&["repository", "commits", &pipeline.sha])).await?;
    Ok(built.parent_ids.iter().any(|parent| parent == commit))
}

pub async fn of_pipeline(forge: &Forge, id: u64) -> Result<Builds> {
    let pipeline: Pipeline = forge.service.get(forge.url(&["pipelines", &id.to_string()])).await?;
    let found = Builds::of_commit(&pipeline.branch, &pipeline.sha, &forge.repository);
    Ok(with_jobs(forge, vec![pipeline], found).await)
}

pub async fn of_job(forge: &Forge, id: u64) -> Result<Builds> {
    #[derive(Deserialize)]
    struct Owned {
        pipeline: Pipeline,
    }
    let Owned { pipeline } = forge.service.get(forge.url(&["jobs", &id.to_string()])).await?;
    of_pipeline(forge, pipeline.id).await
}

async fn with_jobs(forge: &Forge, pipelines: Vec<Pipeline>, mut found: Builds) -> Builds {
    let (service, own) = (&forge.service, pipelines.first().and_then(|pipeline| pipeline.project_id));
    let mut left = VecDeque::from(pipelines);
    while let Some(pipeline) = left.pop_front() {
        if found.builds.len() == MOST_PIPELINES {
            found.missed.push(format!("only the first {MOST_PIPELINES} pipelines were read"));
            break;
        }
        let other = pipeline.project_id.filter(|id| Some(*id) != own).map(|id| id.to_string());
        let (project, id) = (other.as_ref().unwrap_or(&forge.repository), &pipeline.id.to_string());
        let parts =
            async |kind| service.list::<Part>(service.url(&["projects", project, "pipelines", id, kind]), None).await;
        let (jobs, bridges) = (parts("jobs").await, parts("bridges").await);
        let bridges = or_missed(bridges, "a pipeline's children", &mut found.missed);
        left.extend(bridges.into_iter().filter_map(|bridge| bridge.downstream_pipeline));
        let job = |part: Part| {
            let allowed =
                (part.allow_failure == Some(true) && part.status == "failed").then(|| "allowed to fail".into());
            Job {
                log: service.url(&["projects", project, "jobs", &part.id.to_string(), "trace"]),
                id: if other.is_some() { part.web_url } else { part.id.to_string() },
                name: part.name,
                state: State::of(&part.status),
                remark: allowed.or(part.failure_reason).unwrap_or_default(),
                service: service.clone(),
            }
        };
        let jobs = or_missed(jobs, "a pipeline's jobs", &mut found.missed).into_iter().map(job).collect();
        found.builds.push(Build {
            name: format!("pipeline {id} on {}", pipeline.branch),
            state: State::of(&pipeline.status),
            link: pipeline.web_url.unwrap_or_default(),
            remark: pipeline.yaml_errors.unwrap_or_default(),
            jobs,
        });
    }
    found
}
