//! For macOS: a Seatbelt profile, applied by `sandbox-exec`.

use std::path::Path;

use super::{Driver, Stage, Words};
use crate::layout::{Kind, Mount, Style};
use crate::protocol::Spec;
use crate::session::Launch;
use crate::{Backend, Config};

pub(super) struct Seatbelt;

const PROGRAM: &str = "/usr/bin/sandbox-exec";

/// What any process needs. The keychain's services are not among them.
const BASE: &str = r#"(version 1)
(deny default)
(allow process-fork process-exec sysctl-read file-read-metadata ipc-posix-sem ipc-posix-shm pseudo-tty)
(allow signal process-info* (target same-sandbox))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom") (literal "/dev/dtracehelper"))
(allow file-read* file-write* file-ioctl (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind network-inbound (local ip "localhost:*"))
"#;

const ONLINE: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration") (global-name "com.apple.networkd"))
"#;

const OFFLINE: &str = "(allow network-outbound (remote ip \"localhost:*\"))\n";

impl Driver for Seatbelt {
    fn backend(&self) -> Backend {
        Backend::Seatbelt
    }

    fn style(&self) -> Style {
        Style::Direct
    }

    fn probe(&self, _: &Config) -> Result<(String, Vec<String>), String> {
        if !Path::new(PROGRAM).exists() {
            return Err("it needs macOS".into());
        }
        Words::default().add([&PROGRAM, &"-p", &"(version 1)(allow default)", &"/usr/bin/true"]).ask()?;
        let version = Words::default().split("/usr/bin/sw_vers -productVersion").ask()?;
        let unenforced = [
            "CPU, memory and processes: not limited",
            "loopback: shared with the host, so its local servers can be reached",
            "signals: a command can end its own sandbox, and one that calls setsid outlives it",
            "other tasks: their git indexes, which name files, can be read",
            "metadata: whether a file outside exists, and its size, can be seen",
            "overlays: ignored folders are cloned, and in place are read-only; toolchains and /tmp are not writable",
            "late files: in place, a denied file made after the start can be read",
        ];
        Ok((format!("macOS {version}"), unenforced.map(String::from).into()))
    }

    fn launch(&self, stage: &Stage, network: bool, _: &mut Spec) -> Result<Launch, String> {
        let mut profile = [BASE, if network { ONLINE } else { OFFLINE }].concat();
        let mut words = Words::default();
        words.add([&PROGRAM]);
        // The last rule that matches decides, as the innermost mount does. Paths go in as parameters, never as text.
        for (index, Mount { at, kind }) in stage.layout.mounts.iter().enumerate() {
            let path = format!("(subpath (param \"P{index}\"))");
            let sockets = format!("(allow network-bind network-outbound {path})\n");
            profile += &match kind {
                Kind::Read(_) => format!("(allow file-read* file-map-executable {path}) (deny file-write* {path})\n"),
                Kind::Write(_) => format!("(allow file-read* file-map-executable file-write* {path})\n{sockets}"),
                Kind::Substitute(_) | Kind::Blank => format!("(deny file-read-data file-write* {path})\n"),
                Kind::Overlay { .. } | Kind::Link(_) => continue,
            };
            if stage.layout.granted.contains(at) {
                profile += &sockets;
            }
            let mut parameter = std::ffi::OsString::from(format!("P{index}="));
            parameter.push(at);
            words.add([&"-D", &parameter]);
        }
        Ok(words.add([&"-p", &profile]).serve(&stage.config.program))
    }
}
