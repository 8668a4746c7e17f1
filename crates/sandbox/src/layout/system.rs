//! The system's folders: an allow-list, read-only.

use std::path::Path;

use super::{Kind, Planner};
use crate::environment::{CERTIFICATES, paths};

#[rustfmt::skip]
const FOLDERS: &[&str] = &[
    "/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/snap", "/sys/devices/system",
    "/nix/store", "/gnu/store", "/run/current-system", "/home/linuxbrew/.linuxbrew", "/var/lib/ca-certificates",
    "/System", "/Library", "/Applications", "/private/etc", "/private/var/select", "/private/var/db/timezone",
];

/// Root owns these, and so needs no capability to read them.
#[rustfmt::skip]
const ROOTS_SECRETS: &[&str] = &[
    "/etc/shadow", "/etc/shadow-", "/etc/gshadow", "/etc/gshadow-", "/etc/ssh", "/etc/ssl/private", "/etc/pki/tls/private",
    "/etc/letsencrypt", "/etc/krb5.keytab", "/etc/wireguard", "/etc/NetworkManager/system-connections", "/etc/kubernetes",
    "/etc/apt/auth.conf", "/etc/apt/auth.conf.d", "/etc/docker",
];

impl Planner<'_> {
    pub(super) fn system(&mut self) {
        for folder in FOLDERS.iter().map(Path::new) {
            match folder.read_link() {
                Ok(target) => self.add(folder, Kind::Link(target)),
                Err(_) if folder.is_dir() => self.show(folder),
                Err(_) => {}
            }
        }
        if !self.config.checkout.starts_with("/var/tmp") && !self.layout.home.starts_with("/var/tmp") {
            self.add("/var/tmp", Kind::Link("/tmp".into()));
        }
        for name in CERTIFICATES.iter().flat_map(|name| paths(name)).chain(["/etc/resolv.conf".into()]) {
            let Ok(real) = name.canonicalize() else { continue };
            if !self.shows(&real) && !real.starts_with(&self.config.checkout) {
                self.show(&real);
            }
            self.alias(&name, &real);
        }
        if rustix::process::geteuid().is_root() {
            self.secrets.extend(ROOTS_SECRETS.iter().map(Into::into));
        }
    }
}
