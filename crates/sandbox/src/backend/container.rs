//! A container of the user's image, run by Podman or Docker.

use std::ffi::OsString;
use std::fs;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use rustix::process::{Resource, getegid, geteuid, getrlimit};

use super::{Driver, Stage, Words, those};
use crate::environment::find_program;
use crate::layout::{Kind, Layout, Mount, Style};
use crate::protocol::{INSIDE, Spec};
use crate::session::Launch;
use crate::{Backend, Config};

pub(super) struct Container;

/// The first engine that has the image. We never pull one.
fn engine(config: &Config) -> Result<(PathBuf, &str), String> {
    let image = config.image.as_deref().ok_or("no image is set")?;
    if !cfg!(target_os = "linux") {
        return Err("it runs Capstan's own executable, so the host must be Linux".into());
    }
    let mut reasons = Vec::new();
    for engine in ["podman", "docker"].into_iter().filter_map(find_program) {
        match Words::default().add([&engine]).split("image inspect --format {{.Id}} --").add([&image]).ask() {
            Ok(_) => return Ok((engine, image)),
            Err(why) => reasons.push(format!("{} cannot use the image {image}: {why}", engine.display())),
        }
    }
    Err(if reasons.is_empty() { "neither podman nor docker is installed".into() } else { reasons.join("; ") })
}

/// One `--mount` value. Both engines read it as a line of CSV.
fn mount_option(fields: &[(&str, &Path)]) -> OsString {
    let quoted = fields.iter().map(|(key, value)| {
        let value = value.as_os_str().as_bytes().split(|&byte| byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]);
        [b"\"", key.as_bytes(), &value, b"\""].concat()
    });
    OsString::from_vec(quoted.collect::<Vec<_>>().join(&b","[..]))
}

fn bind(words: &mut Words, source: &Path, at: &Path, writable: bool) {
    let none = Path::new("");
    let fields = [("type=bind", none), ("source=", source), ("target=", at), ("readonly", none)];
    words.add([&"--mount", &mount_option(&fields[..if writable { 3 } else { 4 }])]);
}

/// The shared libraries that we run on. The image may have another C library, or an older one.
fn libraries() -> Vec<PathBuf> {
    let maps = fs::read_to_string("/proc/self/maps").unwrap_or_default();
    let mut all: Vec<PathBuf> = maps.lines().filter_map(|line| Some(line[line.find('/')?..].into())).collect();
    all.retain(|path| path.file_name().is_some_and(|name| name.to_string_lossy().contains(".so")) && path.is_file());
    all.sort();
    all.dedup();
    all
}

fn limits(words: &mut Words, config: &Config) {
    let limits = config.limits;
    words.split(&format!(
        "--memory {0} --memory-swap {0} --pids-limit {1}",
        limits.memory_bytes(),
        limits.process_count()
    ));
    if let Some(cpus) = limits.cpus {
        words.split(&format!("--cpus {}", cpus.min(std::thread::available_parallelism().map_or(1, usize::from))));
    }
    // An engine's defaults may be above what it is allowed to set.
    // Podman also lowers its own limit on processes to the kernel's largest id, which is 32,768 by default.
    for (name, resource, cap) in [("nofile", Resource::Nofile, 1 << 16), ("nproc", Resource::Nproc, 1 << 15)] {
        if let Some(most) = getrlimit(resource).maximum {
            words.split(&format!("--ulimit {name}={0}:{0}", most.min(cap)));
        }
    }
}

impl Driver for Container {
    fn backend(&self) -> Backend {
        Backend::Container
    }

    fn style(&self) -> Style {
        Style::Image
    }

    fn linger(&self) -> Duration {
        Duration::from_secs(10)
    }

    fn probe(&self, config: &Config) -> Result<(String, Vec<String>), String> {
        let version = Words::default().add([&engine(config)?.0, &"--version"]).ask()?;
        let unenforced = those([
            (true, "overlays: ignored folders are copied, and the tools are the image's"),
            (true, "limits: commands with the network have their own"),
            (true, "late sockets: one that the host makes in a visible folder can be reached"),
        ]);
        Ok((version, unenforced))
    }

    fn launch(&self, stage: &Stage, network: bool, _: &mut Spec) -> Result<Launch, String> {
        let (engine, image) = engine(&stage.config)?;
        let mut words = Words::default();
        words.add([&engine]).split("run --rm --interactive --pull never --log-driver none --read-only --cap-drop ALL");
        words.split("--security-opt no-new-privileges --security-opt label=disable --workdir /");
        words.split(if network { "--network host" } else { "--network none" });
        words.split(&format!("--user {}:{}", geteuid().as_raw(), getegid().as_raw()));
        if engine.ends_with("podman") {
            words.split("--http-proxy=false --read-only-tmpfs=false");
            words.split(if geteuid().is_root() { "" } else { "--userns keep-id" });
        }
        limits(&mut words, &stage.config);
        for Mount { at, kind } in &stage.layout.mounts {
            match kind {
                Kind::Read(source) | Kind::Substitute(source) => bind(&mut words, source, at, false),
                Kind::Write(source) => bind(&mut words, source, at, true),
                Kind::Blank => bind(&mut words, &blank(stage, at).map_err(|error| error.to_string())?, at, false),
                Kind::Overlay { .. } | Kind::Link(_) => {}
            }
        }
        let (folder, program) = (Layout::inside("lib"), Layout::inside("program"));
        let mut loader = None;
        for library in libraries() {
            let name = library.file_name().unwrap_or_default();
            let at = folder.join(soname(&name.to_string_lossy()));
            bind(&mut words, &library, &at, false);
            loader = loader.or(name.as_bytes().starts_with(b"ld-").then_some(at));
        }
        match &loader {
            Some(loader) => words.add([&"--entrypoint", loader, &"--", &image, &"--library-path", &folder, &program]),
            None => words.add([&"--entrypoint", &program, &"--", &image]),
        };
        Ok(Launch { keeps_environment: true, ..words.add([&INSIDE, &"serve"]).launch() })
    }
}

/// The name that programs ask for: `libz.so.1` for `libz.so.1.3`.
fn soname(file: &str) -> String {
    match file.split_once(".so.") {
        Some((stem, version)) => format!("{stem}.so.{}", version.split('.').next().unwrap_or(version)),
        None => file.into(),
    }
}

/// A folder to mount at `at` that holds nothing but the mount points for what is mounted below it.
fn blank(stage: &Stage, at: &Path) -> std::io::Result<PathBuf> {
    let folder = stage.site.join("blanks").join(crate::site::key(at));
    fs::create_dir_all(&folder)?;
    for mount in stage.layout.mounts.iter().filter(|mount| mount.at != at) {
        let Ok(point) = mount.at.strip_prefix(at).map(|rest| folder.join(rest)) else { continue };
        if matches!(&mount.kind, Kind::Read(source) if !source.is_dir()) {
            point.parent().map(fs::create_dir_all).transpose()?;
            fs::write(point, "")?;
        } else if !matches!(mount.kind, Kind::Substitute(_)) {
            fs::create_dir_all(point)?;
        }
    }
    Ok(folder)
}
