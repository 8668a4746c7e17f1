//! One life of a sandbox: its start, its sibling with the network, and its end.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::{JoinSet, spawn_blocking};

use crate::backend::{self, Driver, Stage};
use crate::cgroup::Cgroups;
use crate::error::{At, Result};
use crate::layout::{Layout, Style};
use crate::protocol::{Cover, Request, Spec};
use crate::session::Session;
use crate::site::Site;
use crate::{Backend, Config, End, Error, Output, environment, ports};

const SETUP_TIME: Duration = Duration::from_secs(600);

pub(crate) struct Instance {
    driver: &'static dyn Driver,
    stage: Stage,
    offline: Option<Arc<Session>>,
    online: Option<Arc<Session>>,
    /// Found by the watch and not yet in force. Kept here so that a dropped future loses none.
    pending: Vec<Cover>,
    /// The watch has found what no cover can protect.
    is_behind: bool,
    _ports: JoinSet<()>,
}

/// Disk work must not hold up the caller's runtime.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    spawn_blocking(work).await.at(Path::new("a thread"))?
}

impl Instance {
    pub async fn start(config: &Config) -> Result<Self> {
        config.limits.check()?;
        environment::check(&config.variables)?;
        // Starting is the cheapest probe: the backends are examined only when it fails.
        let first = backend::likeliest(config);
        let failure = match first {
            Some(driver) => match Self::start_on(driver, config).await {
                Err(failure @ Error::Start { .. }) => Some(failure),
                other => return other?.set_up().await,
            },
            None => None,
        };
        let probed = config.clone();
        let (driver, _) = blocking(move || backend::choose(&probed)).await?;
        match failure {
            Some(failure) if first.is_some_and(|first| first.backend() == driver.backend()) => Err(failure),
            _ => Self::start_on(driver, config).await?.set_up().await,
        }
    }

    async fn start_on(driver: &'static dyn Driver, config: &Config) -> Result<Self> {
        match Self::start_in(driver, driver.style(), config).await {
            // Either bubblewrap is older than 0.11, or the kernel cannot overlay these folders.
            Err(Error::Start { why, .. }) if driver.style() == Style::Overlays && why.contains("overlay") => {
                Self::start_in(driver, Style::Copies, config).await
            }
            other => other,
        }
    }

    async fn start_in(driver: &'static dyn Driver, style: Style, config: &Config) -> Result<Self> {
        let config = config.clone();
        let stage = blocking(move || {
            let (site, config) = Site::claim(config)?;
            let layout = Layout::plan(&config, &site, style)?;
            let cgroups = if driver.wants_cgroups() { Cgroups::create(config.limits) } else { Cgroups::default() };
            Ok(Stage { config, layout, cgroups, site })
        })
        .await?;
        let forwarded = if style == Style::Direct { &[][..] } else { &stage.config.ports };
        let ports = ports::forward_out(&stage.site.ports(), forwarded).at(&stage.site.ports())?;
        let mut instance =
            Self { driver, stage, offline: None, online: None, pending: Vec::new(), is_behind: false, _ports: ports };
        instance.session(false).await?;
        if !instance.stage.layout.covers.is_empty() {
            let covered = instance.cover(instance.stage.layout.covers.clone()).await;
            covered.map_err(|why| instance.not_started(why))?;
        }
        Ok(instance)
    }

    async fn set_up(mut self) -> Result<Self> {
        let Some(command) = self.stage.config.setup.clone() else { return Ok(self) };
        let answer = self.session(false).await?.ask(Request::Run { command, timeout: SETUP_TIME, keep: true }).await;
        let (how, output) = match answer {
            Ok(Output { end: End::Exit(0), .. }) => {
                self.look(true);
                return Ok(self);
            }
            Ok(Output { end: End::Exit(code), text, .. }) => (format!("failed with status {code}"), text),
            Ok(Output { text, .. }) => (format!("did not end within {} seconds", SETUP_TIME.as_secs()), text),
            Err(error) => ("could not run".into(), error.to_string()),
        };
        self.close().await;
        let output = output[output.ceil_char_boundary(output.len().saturating_sub(2000))..].trim().into();
        Err(Error::Setup { how, output })
    }

    /// Takes note of the files that have appeared in the checkout since the last look.
    pub fn look(&mut self, by_commands: bool) {
        let Some(watch) = &mut self.stage.layout.watch else { return };
        let can_do_harm = self.stage.config.in_place() && !self.stage.config.read_only;
        let Some(found) = watch.news(by_commands || !can_do_harm) else {
            self.is_behind = true;
            return;
        };
        // A granted file stays readable after the user saves it, and so do those in a denied folder that is granted.
        let Stage { config, layout, .. } = &self.stage;
        let is_denied =
            |folder: &Path| folder.strip_prefix(&config.checkout).is_ok_and(|it| config.deny.denies(it, true));
        let is_granted =
            |path: &Path| layout.granted.iter().any(|it| it == path || (path.starts_with(it) && is_denied(it)));
        self.pending.extend(found.into_iter().map(|cover| match cover {
            Cover::Hide(path) if is_granted(&path) => Cover::Freeze(path),
            other => other,
        }));
    }

    /// Brings the sandbox up to date with the checkout. False if it must be started again.
    pub async fn refresh(&mut self, has_background: bool) -> bool {
        // Whoever runs a command holds its session.
        let is_running = [&self.offline, &self.online].into_iter().flatten().any(|held| Arc::strong_count(held) > 1);
        self.look(has_background || is_running);
        if self.is_behind
            || self.stage.layout.is_stale()
            || !self.offline.as_ref().is_some_and(|session| session.is_alive())
        {
            return false;
        }
        if !self.pending.is_empty() && self.cover(self.pending.clone()).await.is_err() {
            return false;
        }
        self.pending.clear();
        true
    }

    async fn cover(&self, covers: Vec<Cover>) -> Result<(), String> {
        let live = |session: &Option<Arc<Session>>| session.as_ref().is_some_and(|session| session.is_alive());
        for network in [false, true].into_iter().filter(|&network| live(self.slot(network))) {
            let mut command = self.driver.cover(&self.stage, network).ok_or("it cannot mount while it runs")?;
            let list =
                self.stage.site.write("covers", &serde_json::to_vec(&covers).map_err(|error| error.to_string())?);
            command.arg(list.map_err(|error| error.to_string())?);
            let output = tokio::process::Command::from(command).output().await.map_err(|error| error.to_string())?;
            if !output.status.success() {
                return Err(String::from_utf8_lossy(&output.stderr).trim().into());
            }
        }
        Ok(())
    }

    fn slot(&self, network: bool) -> &Option<Arc<Session>> {
        if network { &self.online } else { &self.offline }
    }

    pub async fn session(&mut self, network: bool) -> Result<Arc<Session>> {
        if let Some(session) = self.slot(network).as_ref().filter(|session| !network || session.is_alive()) {
            return Ok(session.clone());
        }
        let Stage { site, cgroups, .. } = &self.stage;
        let mut spec = self.spec(network);
        let launch = self.driver.launch(&self.stage, network, &mut spec).map_err(|why| self.not_started(why))?;
        let session = Session::launch(&launch, site, cgroups, &site.report(network)).at(Path::new("/bin/sh"))?;
        if let Err(error) = session.ask::<()>(Request::Open(Box::new(spec))).await {
            session.close(Duration::from_secs(1)).await;
            return Err(self.not_started(if let Error::Refused(why) = error { why } else { site.complaint() }));
        }
        let slot = if network { &mut self.online } else { &mut self.offline };
        Ok(slot.insert(Arc::new(session)).clone())
    }

    fn spec(&self, network: bool) -> Spec {
        let Stage { config, layout, cgroups, .. } = &self.stage;
        let backend = self.driver.backend();
        let forwarded = config.ports.iter().filter(|_| !network && layout.style != Style::Direct);
        Spec {
            folder: layout.folder.clone(),
            temporary: layout.temporary.clone(),
            variables: environment::variables(config, layout, backend != Backend::Container, network),
            ports: forwarded.map(|&port| (port, Layout::inside("ports").join(port.to_string()))).collect(),
            limits: if self.driver.wants_cgroups() { cgroups.unenforced(config.limits) } else { Default::default() },
            confinement: Default::default(),
        }
    }

    fn not_started(&self, why: String) -> Error {
        Error::Start { backend: self.driver.backend(), why }
    }

    pub async fn close(self) {
        for session in [&self.online, &self.offline].into_iter().flatten() {
            session.close(self.driver.linger()).await;
        }
    }
}

impl Drop for Instance {
    fn drop(&mut self) {
        // A caller in the middle of a command may still hold a session.
        [&self.online, &self.offline].into_iter().flatten().for_each(|session| session.hang_up());
    }
}
