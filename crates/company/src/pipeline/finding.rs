//! Finds the builds that a branch, a commit, a pull request or a link stands for.

use capstan_settings::ServiceKind;
use reqwest::Url;
use serde::de::IgnoredAny;

use super::build::Builds;
use super::{Pipeline, Target, actions, gitlab, jenkins};
use crate::servers::link;
use crate::{Error, Forge, Result, remote};

/// With the id of a job, if a link named one.
pub type Found = (Builds, Option<String>);

impl Pipeline {
    pub(super) async fn find(&self, given: Option<&str>) -> Result<Found> {
        let Some(given) = given.filter(|given| *given != "HEAD") else {
            return Ok((self.of_own_branch().await?, None));
        };
        if let Some(link) = link(given) {
            return self.at(&link).await;
        }
        let target = match given.strip_prefix(['#', '!']).and_then(|number| number.parse().ok()) {
            Some(number) => Target::Pull(number),
            None if given.len() > 255
                || given.contains("..")
                || given.contains(char::is_whitespace)
                || given == "." =>
            {
                let hint = "give a branch, a commit, a pull request as #12, or a build's link";
                return Err(Error::invalid(format!("\"{given:.100}\" names no commit"), hint));
            }
            None => Target::Name(given.into()),
        };
        Ok((self.of(&target).await?, None))
    }

    /// The task's branch once that has been pushed, and until then the checkout's.
    async fn of_own_branch(&self) -> Result<Builds> {
        if let Some(pushed) = &self.0.pushed {
            return self.of(&Target::Name(pushed.branch.clone())).await;
        }
        let name = async |root| match remote::git(root, &["branch", "--show-current"]).await {
            Some(branch) if branch.is_empty() => remote::git(root, &["rev-parse", "HEAD"]).await,
            branch => branch,
        };
        let (task, user) = (name(&self.0.workspace).await, name(&self.0.checkout).await);
        let user = user.ok_or_else(|| Error::invalid("this folder is on no git branch", "give `ref`"))?;
        let Some(task) = task.filter(|task| *task != user) else { return self.of(&Target::Name(user)).await };
        let found = self.of(&Target::Name(task)).await?;
        if !found.is_absent {
            return Ok(found);
        }
        let found = self.of(&Target::Name(user)).await?;
        Ok(Builds { subject: format!("{}, without this task's changes", found.subject), ..found })
    }

    /// On the forge, and in each Jenkins job of the settings.
    async fn of(&self, target: &Target) -> Result<Builds> {
        let services = &self.0.services;
        let jobs = services.of_kind(ServiceKind::Jenkins).filter_map(|it| Some((it, it.settings().job.as_ref()?)));
        let (jobs, mut answers) = (jobs.collect::<Vec<_>>(), Vec::new());
        let has_forges = services.iter().any(|service| service.kind().is_forge());
        match self.0.forge().await {
            Ok(forge) if has_forges => answers.push(on_forge(&forge, target).await),
            Err(error) if has_forges && jobs.is_empty() => return Err(error),
            _ => {}
        }
        let on_forge = answers.iter().flatten().find_map(|found| found.commit.clone());
        for (jenkins, job) in jobs {
            answers.push(jenkins::of_job(jenkins, job, target, &self.tip(target, on_forge.clone()).await).await);
        }
        let (found, failed): (Vec<_>, Vec<_>) = answers.into_iter().partition(Result::is_ok);
        let mut failed = failed.into_iter().filter_map(Result::err);
        let Some(mut found) = found.into_iter().flatten().reduce(Builds::and) else {
            let unnamed =
                || Error::unavailable("no Jenkins job is configured", "set its `job`, or give a build's link");
            return Err(failed.next().unwrap_or_else(unnamed));
        };
        found.missed.extend(failed.map(|error| error.cause));
        Ok(found)
    }

    pub(super) async fn at(&self, link: &Url) -> Result<Found> {
        let wrong = || Error::invalid("that link is not to a build", "give the link of a run, pipeline or job");
        let number = |text: &str| text.parse::<u64>().map_err(|_| wrong());
        let (service, path) = self.0.services.behind(link)?;
        if service.kind() == ServiceKind::Jenkins {
            let found = jenkins::at(&service, &path).await?;
            let job = found.jobs().next().map(|job| job.id.clone());
            return Ok((found, job));
        }
        let (forge, rest) = Forge::at(Some(service).filter(|it| it.kind().is_forge()).ok_or_else(wrong)?, &path)?;
        let is_gitlab = forge.kind() == ServiceKind::GitLab;
        match rest.as_slice() {
            ["actions", "runs", run, rest @ ..] if !is_gitlab => actions::at(&forge, number(run)?, rest).await,
            ["pipelines", id, ..] if is_gitlab => Ok((gitlab::of_pipeline(&forge, number(id)?).await?, None)),
            ["jobs", id, ..] if is_gitlab => Ok((gitlab::of_job(&forge, number(id)?).await?, Some((*id).into()))),
            ["pull" | "pulls" | "merge_requests", id, ..] => {
                Ok((on_forge(&forge, &Target::Pull(number(id)?)).await?, None))
            }
            ["commit", id, ..] => Ok((on_forge(&forge, &Target::Name((*id).into())).await?, None)),
            _ => Err(wrong()),
        }
    }
}

async fn on_forge(forge: &Forge, target: &Target) -> Result<Builds> {
    let (name, is_gitlab) = (&target.name(), forge.kind() == ServiceKind::GitLab);
    let commit = match target {
        Target::Pull(number) if is_gitlab => return gitlab::of_merge_request(forge, *number).await,
        Target::Pull(number) => Some(forge.pull_request(*number).await?.head.commit),
        Target::Name(_) if is_gitlab => gitlab::commit(forge, name).await?,
        Target::Name(_) => actions::commit(forge, name).await?,
    };
    match commit {
        Some(commit) if is_gitlab => gitlab::of_commit(forge, name, &commit).await,
        Some(commit) => actions::of_commit(forge, name, &commit).await,
        None => {
            // A forge says "not found" of a repository that the token may not see, too.
            forge.service.get::<IgnoredAny>(forge.url(&[])).await?;
            let subject = format!("{name}, which has not been pushed to {}", forge.repository);
            Ok(Builds { subject, is_absent: true, ..Builds::default() })
        }
    }
}
