//! Turns folders, settings and flags into the parts that a task runs on.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use capstan_core::{Options, Setup, Terms};
use capstan_grep::{CacheFolder, Grep};
use capstan_guidance::{Roles, Skills};
use capstan_index::Index;
use capstan_policy::Policy;
use capstan_runtime::{Models, Surroundings};
use capstan_settings::{DEFAULT_BUDGET, Folders, Settings, Wish};
use capstan_text::{DenyList, Redactor};
use capstan_workspace::Place;

use crate::kin::Family;
use crate::{Failure, Home, Result, embedder, servers};

const DEFAULT_CHECK_SECONDS: u64 = 1_800;

/// A relay's results get the full size.
fn window(models: &Models) -> usize {
    models.main.as_ref().map_or(128_000, |model| model.window())
}

/// A checkout and the settings that hold there.
#[derive(Clone)]
pub struct Repository {
    pub home: Home,
    pub root: PathBuf,
    pub settings: Settings,
    pub deny: DenyList,
}

impl Repository {
    /// A task that works in the checkout could edit its settings, so it keeps every restriction that it has had.
    pub fn keep_restrictions(&mut self, terms: &Terms) -> Result<()> {
        fn keep<T: Clone + PartialEq>(now: &mut Vec<T>, before: &[T]) {
            now.extend(before.iter().filter(|item| !now.contains(item)).cloned().collect::<Vec<_>>());
        }
        keep(&mut self.settings.rules.deny, &terms.policy.rules.deny);
        keep(&mut self.settings.rules.ask, &terms.policy.rules.ask);
        keep(&mut self.settings.deny_paths, &terms.deny_paths);
        let kept = DenyList::new(&self.settings.deny_paths).map_err(Failure::usage)?;
        self.deny = kept.inside(self.deny.clone(), Path::new(""));
        Ok(())
    }

    /// A server's terms of today hold for its earlier tasks too. Its tools come with the flags, each time.
    pub(crate) fn still_granted(&self, remembered: Options) -> Options {
        let Some(tenant) = &self.home.tenant else { return remembered };
        let allows_auto = !tenant.forbids_auto && self.settings.permit(Wish { auto: true, ..Wish::default() }).is_ok();
        Options { auto: remembered.auto && allows_auto, enabled: Vec::new(), mcp_configs: Vec::new(), ..remembered }
    }

    /// For the secrets that are known before a task runs. Its driver adds those that come later, such as a renewed key.
    pub fn redactor(&self, models: &Models) -> Redactor {
        let mut granted = Redactor::secrets_among(self.settings.sandbox.variables.clone());
        granted.extend(self.company().services.secrets());
        let database = capstan_store::chosen().and_then(|postgres| postgres.password()).map(String::from);
        Redactor::from_environment(models.all().flat_map(|model| model.secrets()).chain(granted).chain(database))
    }

    /// What is in force under these options, if the system's policy allows it.
    pub fn terms(&self, options: &Options, models: &Models) -> Result<Terms> {
        let settings = &self.settings;
        let default_budget = DEFAULT_BUDGET.min(settings.max_budget().unwrap_or(u64::MAX));
        let budget = options.budget.or(settings.budget).unwrap_or(default_budget);
        let auto = options.auto || settings.auto;
        let names: Vec<&str> = models.all().map(|model| model.name()).collect();
        settings.permit(Wish { auto, no_sandbox: options.no_sandbox, budget, models: &names })?;
        if options.plan && options.attempts.is_some_and(|count| count > 1) {
            let hint = "leave one out: each attempt makes its own plan";
            return Err(Failure::usage(format!("--plan and --attempts do not go together\n hint: {hint}")));
        }
        // Hooks and relocated servers work in the task's own workspace.
        let shares_tree = options.shares_tree && settings.hooks.is_empty() && settings.builtin.is_empty();
        // A task remembers no secret, and an address can hold one.
        let redactor = self.redactor(models);
        let base_url = options.base_url.clone().filter(|url| redactor.redact(url) == *url);
        Ok(Terms {
            options: Options { base_url, shares_tree, ..options.clone() },
            model: models.main.as_ref().map_or("none", |model| model.name()).into(),
            window: window(models),
            budget,
            deny_paths: settings.deny_paths.clone(),
            small_model: models.main.as_ref().is_some_and(|model| model.is_small()),
            policy: Policy {
                rules: settings.rules.clone(),
                auto,
                read_only: options.read_only,
                sandboxed: !options.no_sandbox,
            },
        })
    }

    /// A new task's place, and nothing else.
    pub(crate) fn setup(&self, task: &str, in_place: bool) -> Setup {
        let (home, checkout, deny) = (self.home.path().to_owned(), self.root.clone(), self.deny.clone());
        let place = Place { home, task: task.into(), checkout, in_place, deny };
        let (workspace, folder, checks) = (place.folder(), String::new(), Vec::new());
        Setup { workspace, checkout: place.checkout, in_place, folder, checks, relay: false, parent: None, clone: None }
    }

    /// One cache for the checkout and all its worktrees.
    pub fn index(&self) -> Index {
        let cache = CacheFolder::of(&self.root, &self.home.path().join(capstan_index::CACHES));
        let index = Index::new(cache, self.deny.clone());
        match &self.settings.embedding_model {
            Some(model) => index.with_embedder(Arc::new(embedder::Remote::new(model, &self.settings))),
            None => index,
        }
    }

    /// Regex search in `root`, which is the checkout or one of its worktrees. They share one index.
    pub fn grep(&self, root: &Path) -> Grep {
        Grep::new(root.to_owned(), self.deny.clone(), capstan_grep::cache_folder(self.home.path(), &self.root))
    }

    pub fn skills(&self) -> Skills {
        let Folders { user_home, config, .. } = &self.home.folders;
        Skills::find(&self.root, user_home.as_deref(), config, &self.deny)
    }

    /// With what a user should know about the settings and skills that were left out.
    pub fn surroundings(&self, options: &Options, models: Models) -> Result<(Surroundings, Vec<String>)> {
        let skills = self.skills();
        let Folders { user_home, config, .. } = &self.home.folders;
        let roles = Roles::find(&self.root, user_home.as_deref(), config, &self.deny);
        let problems = skills.problems().iter().chain(roles.problems()).cloned();
        let warnings = self.untrusted().into_iter().chain(problems).collect();
        let listings = [roles.listing(window(&models) / 64), skills.listing(window(&models) / 16)];
        let surroundings = Surroundings {
            home: self.home.path().to_owned(),
            user: self.home.user.clone(),
            deny: self.deny.clone(),
            skills: listings.join("\n\n").trim().into(),
            hooks: self.settings.hooks.clone(),
            kin: Box::new(Family { repository: self.clone(), roles }),
            check_timeout: Duration::from_secs(self.settings.check_timeout_seconds.unwrap_or(DEFAULT_CHECK_SECONDS)),
            servers: Box::new(servers::BuiltIn::new(self, options, skills)?),
            index: self.index(),
            purse: self.home.purse.clone(),
            unsaved: self.home.unsaved.clone(),
            models,
        };
        Ok((surroundings, warnings))
    }

    pub fn untrusted(&self) -> Option<String> {
        let keys = capstan_core::prompt::some_of(&self.settings.untrusted);
        (!keys.is_empty()).then(|| {
            format!("This repository's settings are left out until you read them and run `capstan trust`: {keys}")
        })
    }
}
