//! Asks the linker for two things that save memory and start-up time, where it can do them.

use std::env::var;
use std::path::Path;
use std::process::Command;

/// See `scripts/order.py`.
const ORDER: &str = "link-order.txt";

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    // Only a native build runs on the C library that this script can ask about.
    if var("HOST") != var("TARGET") {
        return;
    }
    // Unpacked, the relocations are megabytes, which Capstan and its sandbox each read at every start and keep mapped.
    if glibc().is_some_and(|version| version >= (2, 36)) {
        println!("cargo::rustc-link-arg-bins=-Wl,-z,pack-relative-relocs");
    }
    // A task runs a sixth of the code, but Linux maps 64 KiB around each function, and so most of it if they lie apart.
    if var("PROFILE").is_ok_and(|profile| profile == "release") {
        println!("cargo::rerun-if-changed={ORDER}");
        if let Some(argument) = ordering() {
            println!("cargo::rustc-link-arg-bins={argument}");
        }
    }
}

fn glibc() -> Option<(u32, u32)> {
    let answer = String::from_utf8(Command::new("getconf").arg("GNU_LIBC_VERSION").output().ok()?.stdout).ok()?;
    let mut numbers = answer.trim().strip_prefix("glibc ")?.split('.').map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// Only LLD takes it, so an empty program is linked with it first.
fn ordering() -> Option<String> {
    let argument =
        format!("-Wl,--no-warn-symbol-ordering,--symbol-ordering-file={}/{ORDER}", var("CARGO_MANIFEST_DIR").ok()?);
    let source = Path::new(&var("OUT_DIR").ok()?).join("empty.rs");
    std::fs::write(&source, "fn main() {}").ok()?;
    let mut rustc = Command::new(var("RUSTC").ok()?);
    rustc.arg(&source).arg("-o").arg(source.with_extension("")).arg(format!("-Clink-arg={argument}"));
    rustc.args(var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default().split_terminator('\x1f'));
    rustc.output().ok()?.status.success().then_some(argument)
}
