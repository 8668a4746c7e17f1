//! One inner half, as its owner sees it: the process that launched it and the MCP connection to it.

use std::ffi::OsString;
use std::io;
use std::net::Shutdown;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::time::Duration;

use rmcp::model::{CallToolRequest, CancelledNotificationParam, ClientRequest, RequestId, ServerResult};
use rmcp::service::{PeerRequestOptions, RunningService, serve_directly};
use rmcp::{Peer, RoleClient, ServiceError};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::DeserializeOwned;
use tokio::process::{Child, Command};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::Error;
use crate::cgroup::Cgroups;
use crate::error::Result;
use crate::protocol::Request;
use crate::site::Site;

/// Stays outside the sandbox and outlives a killed owner, so the cgroups are removed in every case.
const LAUNCHER: &str = r#"a=$1 b=$2 c=$3 report=$4; shift 4
(for g in "$a" "$b" "$c"; do [ -z "$g" ] || echo 0 >"$g" || exit; done; exec "$@" 3>"$report")
[ -z "$a$b$c" ] || PATH=/usr/bin:/bin:$PATH exec rmdir "${a%/*}" "${b%/*}" "${c%/*}" 2>/dev/null"#;

/// How long past its own deadline the inner half may stay silent before it counts as dead.
const PATIENCE: Duration = Duration::from_secs(120);

pub(crate) struct Launch {
    pub arguments: Vec<OsString>,
    /// A container engine needs our environment, and keeps it from the container.
    pub keeps_environment: bool,
}

pub(crate) struct Session {
    client: RunningService<RoleClient, ()>,
    /// A socket rather than pipes: it can be shut down without the runtime's help, and not be opened through `/proc`.
    line: UnixStream,
    launcher: Mutex<Child>,
}

impl Session {
    /// What the launched program writes to descriptor 3 goes to `report`.
    pub fn launch(launch: &Launch, site: &Site, cgroups: &Cgroups, report: &Path) -> io::Result<Self> {
        let (line, theirs) = UnixStream::pair()?;
        let mut command = Command::new("/bin/sh");
        if !launch.keeps_environment {
            command.env_clear();
        }
        command.args(["-c", LAUNCHER, "capstan-sandbox"]).args(cgroups.entrances()).arg(report).args(&launch.arguments);
        command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).stderr(site.log()?);
        // In a group of its own, Ctrl-C at the terminal reaches only the owner.
        let launcher = command.current_dir("/").process_group(0).spawn()?;
        line.set_nonblocking(true)?;
        let transport = tokio::net::UnixStream::from_std(line.try_clone()?)?.into_split();
        Ok(Self { client: serve_directly((), transport, None), line, launcher: Mutex::new(launcher) })
    }

    pub fn is_alive(&self) -> bool {
        let mut line = [PollFd::new(&self.line, PollFlags::IN)];
        let hung_up = poll(&mut line, Some(&Timespec::default())).is_ok() && line[0].revents().contains(PollFlags::HUP);
        !hung_up && !self.client.is_transport_closed()
    }

    pub async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let deadline = match &request {
            Request::Run { timeout, .. } => timeout.saturating_add(PATIENCE),
            _ => PATIENCE,
        };
        let call = serde_json::to_value(request).and_then(serde_json::from_value).map_err(|error| {
            Error::Refused(format!("the sandbox cannot be told of this: {error}\n hint: give it paths in UTF-8"))
        })?;
        let call = ClientRequest::CallToolRequest(CallToolRequest::new(call));
        let sent = self.client.send_cancellable_request(call, PeerRequestOptions::no_options()).await;
        let sent = sent.map_err(|_| Error::Died)?;
        let mut guard = CancelOnDrop { peer: self.client.peer(), id: Some(sent.id.clone()) };
        let answer = timeout(deadline, sent.await_response()).await;
        guard.id = None;
        match answer {
            Ok(Ok(ServerResult::CallToolResult(result))) => {
                let mut content = result.structured_content.unwrap_or_default();
                let value = content.get_mut("value").map(serde_json::Value::take).unwrap_or_default();
                serde_json::from_value(value).map_err(|_| Error::Died)
            }
            Ok(Err(ServiceError::McpError(error))) => Err(Error::Refused(error.message.into_owned())),
            _ => {
                self.hang_up();
                Err(Error::Died)
            }
        }
    }

    /// The end of its input tells the inner half to end everything.
    pub fn hang_up(&self) {
        let _ = self.line.shutdown(Shutdown::Both);
    }

    /// Ends every command, then waits up to `linger` for the sandbox around them to go.
    pub async fn close(&self, linger: Duration) {
        let answered = timeout(Duration::from_secs(10), self.ask::<()>(Request::Close {})).await;
        self.hang_up();
        let mut launcher = self.launcher.lock().await;
        if answered.is_err()
            && let Some(group) = launcher.id().and_then(|id| Pid::from_raw(id as i32))
        {
            let _ = kill_process_group(group, Signal::KILL);
        }
        let _ = timeout(linger, launcher.wait()).await;
    }
}

struct CancelOnDrop<'a> {
    peer: &'a Peer<RoleClient>,
    id: Option<RequestId>,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let (Some(id), Ok(runtime)) = (self.id.take(), tokio::runtime::Handle::try_current()) {
            let peer = self.peer.clone();
            runtime.spawn(async move { peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
        }
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        self.hang_up();
    }
}
