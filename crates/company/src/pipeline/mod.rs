//! The `pipeline` server: the state of builds, and the logs of those that failed.

mod actions;
mod build;
mod excerpt;
mod finding;
mod gitlab;
mod jenkins;
mod scrub;
mod sieve;
mod tip;

use std::sync::Arc;
use std::time::{Duration, Instant};

use capstan_mcp::meta::Facts;
use capstan_settings::ServiceKind;
use capstan_tools::{Call, Outcome, Reply, Tools, cut};
use futures::future::BoxFuture;
use serde::Deserialize;

use crate::servers::{Learned, link, text_or_number};
use crate::{Company, Error, ErrorKind, Result};
use build::{Builds, Job, State};
use sieve::Sieve;

const LONGEST_WAIT: Duration = Duration::from_secs(600);
const LONGEST_POLL: Duration = Duration::from_secs(30);
const LONGEST_DOWNLOAD: Duration = Duration::from_secs(600);
const MOST_LOGS: usize = 3;
const LOG_TOKENS: usize = 4_500;

pub struct Pipeline(pub Company);

enum Target {
    /// A branch, a tag or a commit.
    Name(String),
    Pull(u64),
}

impl Target {
    fn name(&self) -> String {
        match self {
            Self::Name(name) => name.clone(),
            Self::Pull(number) => format!("#{number}"),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct StatusArguments {
    #[serde(default, rename = "ref", deserialize_with = "text_or_number")]
    given: Option<String>,
    wait_seconds: Option<u32>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LogArguments {
    #[serde(default, rename = "ref", deserialize_with = "text_or_number")]
    given: Option<String>,
    #[serde(default, deserialize_with = "text_or_number")]
    job: Option<String>,
}

impl Tools for Pipeline {
    fn call(self: Arc<Self>, mut call: Call) -> BoxFuture<'static, Outcome> {
        Box::pin(async move {
            let pipeline = Self(self.0.for_call(&call));
            let learned = match call.tool.name {
                "get_build_status" => pipeline.status(call.arguments()?).await,
                _ => pipeline.logs(call.arguments()?, LOG_TOKENS.min(call.max_tokens / 4 * 3)).await,
            };
            let reply = self.0.reply(&call, learned, |text, room| Ok(cut::end(text, room, "[cut]").into()))?;
            Ok(Reply { facts: Some(Facts::Polled), ..reply })
        })
    }
}

impl Company {
    /// The redacted parts that failed of a commit's latest builds. `None` if no job of them has failed.
    pub async fn failed_log(&self, commit: &str, max_tokens: usize) -> Result<Option<String>> {
        let pipeline = Pipeline(self.clone());
        let (mut found, _) = pipeline.find(Some(commit)).await?;
        let jobs = pipeline.failed_jobs(&mut found).await;
        if jobs.is_empty() {
            let unread =
                Error::unavailable(found.missed.join("; "), "let the forge's token read builds and their logs");
            return if found.missed.is_empty() { Ok(None) } else { Err(unread) };
        }
        let learned = Learned { text: String::new(), missed: found.missed };
        let Learned { mut text, missed } = pipeline.read_logs(&jobs, learned, LOG_TOKENS.min(max_tokens)).await?;
        text.extend(missed.iter().map(|gap| format!("[{gap}]\n")));
        Ok(Some(self.redactor().redact(&text).into_owned()))
    }
}

impl Pipeline {
    async fn status(&self, StatusArguments { given, wait_seconds }: StatusArguments) -> Result<Learned> {
        let end = Instant::now() + LONGEST_WAIT.min(Duration::from_secs(wait_seconds.unwrap_or_default().into()));
        let mut pause = Duration::from_secs(1);
        loop {
            let (found, _) = self.find(given.as_deref()).await?;
            let left = end.saturating_duration_since(Instant::now());
            // Just after a push, there is no build yet.
            if left.is_zero() || !(found.is_running() || found.builds.is_empty()) {
                return Ok(Learned { text: found.describe(), missed: found.missed });
            }
            tokio::time::sleep(pause.min(left)).await;
            pause = LONGEST_POLL.min(pause * 2);
        }
    }

    async fn logs(&self, LogArguments { given, job }: LogArguments, max_tokens: usize) -> Result<Learned> {
        if let Some(id) = job.as_ref().filter(|job| job.parse::<u64>().is_ok() && given.is_none()) {
            return self.read_logs(&[actions::job(&self.0.forge().await?, id)], Learned::default(), max_tokens).await;
        }
        let (mut found, job) = match job.as_deref().and_then(link) {
            Some(link) => self.at(&link).await?,
            None => self.find(given.as_deref()).await.map(|(found, linked)| (found, job.or(linked)))?,
        };
        let jobs = match job {
            Some(job) => vec![named(&found, &job)?],
            None => self.failed_jobs(&mut found).await,
        };
        let text = match jobs.is_empty() {
            true => format!("No failed job has a log that can be read here.\n{}", found.describe()),
            false => format!("Of {}:\n", found.subject),
        };
        self.read_logs(&jobs, Learned { text, missed: found.missed }, max_tokens).await
    }

    /// A failed status that links to a configured Jenkins has its log there.
    async fn failed_jobs(&self, found: &mut Builds) -> Vec<Job> {
        let mut builds: Vec<_> = found.builds.iter().collect();
        builds.sort_by_key(|build| build.state);
        let jobs = builds.iter().flat_map(|build| &build.jobs).filter(|job| job.state == State::Failed);
        let mut jobs: Vec<Job> = jobs.cloned().collect();
        for build in builds.iter().filter(|build| build.state == State::Failed && build.jobs.is_empty()) {
            let behind = link(&build.link).and_then(|link| self.0.services.behind(&link).ok());
            let Some((service, path)) = behind.filter(|it| it.0.kind() == ServiceKind::Jenkins) else {
                found.missed.push(format!("\"{}\" failed, and no configured service has a log of it", build.name));
                continue;
            };
            match jenkins::at(&service, &path).await {
                Ok(there) => jobs.extend(there.jobs().find(|job| jobs.iter().all(|it| it.id != job.id)).cloned()),
                Err(error) => found.missed.push(error.cause),
            }
        }
        jobs
    }

    async fn read_logs(&self, jobs: &[Job], mut learned: Learned, max_tokens: usize) -> Result<Learned> {
        let (jobs, others) = jobs.split_at(jobs.len().min(MOST_LOGS));
        let mut errors = Vec::new();
        for job in jobs {
            match self.read_log(job, max_tokens / jobs.len(), &mut learned.missed).await {
                Ok(text) => learned.text += &text,
                Err(error) => errors.push(error),
            }
        }
        if let Some(error) = errors.first().filter(|_| errors.len() == jobs.len()) {
            return Err(error.clone());
        }
        learned.missed.extend(errors.into_iter().map(|error| error.cause));
        learned.text.extend(others.iter().map(|job| format!("[also failed: {} (job {})]\n", job.name, job.id)));
        Ok(learned)
    }

    async fn read_log(&self, job: &Job, max_tokens: usize, missed: &mut Vec<String>) -> Result<String> {
        let Job { id, name, state, remark, service, log } = job;
        let mut response = service.open(log.clone(), "*/*").await.map_err(|error| match error.is_not_found() {
            true => {
                Error { hint: "check the job; its log may not be there before it ends, or has expired".into(), ..error }
            }
            false => error,
        })?;
        let mut sieve = Sieve::default();
        let download = async {
            while let Some(chunk) = response.chunk().await.map_err(|error| service.broken(error).cause)? {
                sieve.feed(&chunk);
            }
            Ok(())
        };
        let ended = tokio::time::timeout(LONGEST_DOWNLOAD, download).await;
        let broken: Option<String> = ended.unwrap_or_else(|_| Err("it took over 10 minutes".into())).err();
        let (size, secrets, is_whole) = (sieve.size(), self.0.secrets(), broken.is_none());
        missed.extend(broken.map(|why| format!("the log of job {id} lacks all after byte {size}: {why}")));
        let read = move || excerpt::of(&scrub::text(sieve.finish(is_whole), &secrets), max_tokens);
        let excerpt = tokio::task::spawn_blocking(read).await;
        let excerpt = excerpt.map_err(|error| Error::new(ErrorKind::Lost, error.to_string(), "try again"))?;
        let state = Some(state.name()).filter(|_| *state != State::Unknown).unwrap_or_default();
        let about = [&format!("job {id}"), state, remark, &format!("{size} bytes of log")];
        let about = about.iter().filter(|part| !part.is_empty()).copied().collect::<Vec<_>>().join(", ");
        Ok(format!("=== {name} ({about})\n{}\n", if size == 0 { "[the log is empty]" } else { &excerpt }))
    }
}

fn named(found: &Builds, wanted: &str) -> Result<Job> {
    let jobs = found.jobs().filter(|job| job.id == wanted || job.name.eq_ignore_ascii_case(wanted));
    jobs.min_by_key(|job| job.state).cloned().ok_or_else(|| {
        let cause = format!("the latest builds of {} have no job \"{wanted:.100}\"", found.subject);
        Error::invalid(cause, "take its id from get_build_status, and leave out `ref`")
    })
}
