//! The variables that commands see: an allow-list of ours, and settings for running unattended.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use crate::error::Result;
use crate::layout::{Layout, Style};
use crate::scrub::scrub;
use crate::{Config, Error};

const GENERAL: &[&str] =
    &["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "LC_COLLATE", "LC_MESSAGES", "TZ", "USER", "LOGNAME"];

/// Each names a folder of tools or packages, which the sandbox shows.
#[rustfmt::skip]
pub(crate) const TOOL_FOLDERS: &[&str] = &[
    "CARGO_HOME", "RUSTUP_HOME", "JAVA_HOME", "MAVEN_HOME", "M2_HOME", "GRADLE_HOME", "GRADLE_USER_HOME", "ANDROID_HOME",
    "VIRTUAL_ENV", "PYENV_ROOT", "CONDA_PREFIX", "UV_CACHE_DIR", "UV_PYTHON_INSTALL_DIR", "PIP_CACHE_DIR", "GOROOT",
    "GOMODCACHE", "NVM_DIR", "VOLTA_HOME", "PNPM_HOME", "BUN_INSTALL", "DENO_DIR", "RBENV_ROOT", "GEM_HOME", "SDKMAN_DIR",
    "ASDF_DIR", "ASDF_DATA_DIR", "MISE_DATA_DIR", "DOTNET_ROOT", "PLAYWRIGHT_BROWSERS_PATH",
];

#[rustfmt::skip]
const TOOL_SETTINGS: &[&str] = &[
    "PATH", "GOPATH", "GOFLAGS", "GOTOOLCHAIN", "RUSTUP_TOOLCHAIN", "RUSTFLAGS", "CARGO_BUILD_JOBS", "CARGO_INCREMENTAL",
    "PYENV_VERSION", "PYTHONPATH", "CONDA_DEFAULT_ENV", "NODE_PATH", "GEM_PATH", "RBENV_VERSION", "CC", "CXX", "CFLAGS",
    "CXXFLAGS", "CPPFLAGS", "LDFLAGS", "PKG_CONFIG_PATH", "LD_LIBRARY_PATH", "LIBRARY_PATH", "CPATH", "SDKROOT",
    "DEVELOPER_DIR", "LOCALE_ARCHIVE",
];

/// Each names certificates, which the sandbox shows.
#[rustfmt::skip]
pub(crate) const CERTIFICATES: &[&str] = &[
    "SSL_CERT_FILE", "SSL_CERT_DIR", "CURL_CA_BUNDLE", "REQUESTS_CA_BUNDLE", "NODE_EXTRA_CA_CERTS", "PIP_CERT",
    "CARGO_HTTP_CAINFO", "GIT_SSL_CAINFO",
];

const PROXIES: &[&str] =
    &["HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "all_proxy", "no_proxy"];

#[rustfmt::skip]
const MIRRORS: &[&str] = &[
    "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST", "UV_INDEX_URL", "UV_DEFAULT_INDEX", "NPM_CONFIG_REGISTRY",
    "npm_config_registry", "GOPROXY", "GOSUMDB", "GOPRIVATE", "RUSTUP_DIST_SERVER",
];

#[rustfmt::skip]
const UNATTENDED: &[(&str, &str)] = &[
    ("CI", "true"), ("TERM", "dumb"), ("NO_COLOR", "1"), ("PAGER", "cat"), ("GIT_PAGER", "cat"), ("GIT_EDITOR", "true"),
    ("GIT_TERMINAL_PROMPT", "0"), ("GIT_OPTIONAL_LOCKS", "0"), ("DEBIAN_FRONTEND", "noninteractive"),
    ("PYTHONDONTWRITEBYTECODE", "1"), ("PYTHONUNBUFFERED", "1"), ("PIP_NO_INPUT", "1"),
    ("PIP_DISABLE_PIP_VERSION_CHECK", "1"), ("npm_config_update_notifier", "false"), ("npm_config_fund", "false"),
];

/// Without these, a package manager retries for minutes, or fails though its cache holds all that it needs.
const OFFLINE: &[(&str, &str)] =
    &[("CARGO_NET_OFFLINE", "true"), ("UV_OFFLINE", "1"), ("PIP_RETRIES", "0"), ("npm_config_fetch_retries", "0")];

/// A worktree's index is a copy, so only size and modification time can match its files.
const GIT: &[(&str, &str)] = &[
    ("core.checkStat", "minimal"),
    ("core.trustctime", "false"),
    ("core.fsmonitor", "false"),
    ("safe.directory", "*"),
    ("commit.gpgSign", "false"),
    ("tag.gpgSign", "false"),
];

pub(crate) fn check(variables: &BTreeMap<String, String>) -> Result<()> {
    let bad =
        |(name, value): &(&String, &String)| name.is_empty() || name.contains(['=', '\0']) || value.contains('\0');
    variables.iter().find(bad).map_or(Ok(()), |(name, _)| Err(Error::BadVariable(name.clone())))
}

/// The absolute paths in one of our own variables, which may be a list.
pub(crate) fn paths(name: &str) -> Vec<PathBuf> {
    env::split_paths(&env::var_os(name).unwrap_or_default()).filter(|path| path.is_absolute()).collect()
}

/// Where `program` is on our `PATH`.
pub(crate) fn find_program(program: &str) -> Option<PathBuf> {
    paths("PATH").into_iter().map(|folder| folder.join(program)).find(|path| path.is_file())
}

/// Without `host_tools` the commands use an image's tools, which our variables do not describe.
pub(crate) fn variables(config: &Config, layout: &Layout, host_tools: bool, network: bool) -> BTreeMap<String, String> {
    let ours = |names: &'static [&str]| names.iter().filter_map(|&name| Some((name.to_owned(), env::var(name).ok()?)));
    let fixed = |pairs: &'static [(&str, &str)]| pairs.iter().map(|&(name, value)| (name.into(), value.into()));
    let mut all: BTreeMap<String, String> = fixed(UNATTENDED).collect();
    // With no locale at all, Java cannot open a path that is not ASCII.
    all.insert("LANG".into(), if cfg!(target_os = "macos") { "en_US.UTF-8" } else { "C.UTF-8" }.into());
    if host_tools {
        all.insert("PATH".into(), "/usr/local/bin:/usr/bin:/bin".into());
        all.extend(ours(GENERAL));
        all.extend(
            ours(TOOL_FOLDERS).chain(ours(TOOL_SETTINGS)).map(|(name, value)| (name, moved(config, layout, value))),
        );
    }
    if network {
        all.extend(ours(PROXIES).chain(ours(CERTIFICATES)));
        all.extend(ours(MIRRORS).map(|(name, url)| (name, String::from_utf8_lossy(&scrub(url.as_bytes())).into())));
    } else {
        all.extend(fixed(OFFLINE));
    }
    let git: Vec<_> = fixed(GIT).chain(layout.git_settings.iter().cloned()).collect();
    all.insert("GIT_CONFIG_COUNT".into(), git.len().to_string());
    for (index, (key, value)) in git.into_iter().enumerate() {
        all.extend([(format!("GIT_CONFIG_KEY_{index}"), key), (format!("GIT_CONFIG_VALUE_{index}"), value)]);
    }
    all.insert("TMPDIR".into(), layout.temporary.to_string_lossy().into());
    all.extend(layout.variables.iter().map(|(name, value)| (name.to_string(), value.to_string_lossy().into())));
    all.extend(config.variables.clone());
    if let Some((first, path)) = layout.programs.as_ref().zip(all.get_mut("PATH")) {
        *path = format!("{}:{path}", first.display());
    }
    all
}

/// With no mount to redirect them, paths into the checkout must name the workspace instead.
fn moved(config: &Config, layout: &Layout, list: String) -> String {
    if layout.style != Style::Direct {
        return list;
    }
    let move_one = |entry: &str| match Path::new(entry).strip_prefix(&config.checkout) {
        Ok(rest) => config.workspace.join(rest).to_string_lossy().into_owned(),
        Err(_) => entry.to_owned(),
    };
    list.split(':').map(move_one).collect::<Vec<_>>().join(":")
}
