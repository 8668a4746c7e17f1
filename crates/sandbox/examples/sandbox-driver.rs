//! For tests: serves as a sandbox's inner half, or owns a sandbox in a process that a test can set up and kill.
//!
//! As an owner it takes settings as JSON, runs each further argument as a command, and prints each result as JSON.
//! A command that starts with `net:` gets the network, one that starts with `start:` runs in the background, and
//! `probe` prints the probe.

use std::time::Duration;

use capstan_sandbox::{Config, Sandbox, enter_if_inside, probe};
use capstan_text::DenyList;
use serde_json::{Value, json};

type Failure = Box<dyn std::error::Error>;

fn main() -> Result<(), Failure> {
    enter_if_inside();
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(own())
}

async fn own() -> Result<(), Failure> {
    let mut arguments = std::env::args().skip(1);
    let settings: Value = serde_json::from_str(&arguments.next().ok_or("give the settings as JSON")?)?;
    let text = |name: &str| settings[name].as_str().ok_or(format!("the settings lack {name}"));
    let (workspace, checkout, scratch) = (text("workspace")?.into(), text("checkout")?.into(), text("scratch")?.into());
    let mut config = Config::new(std::env::current_exe()?, workspace, checkout, scratch, DenyList::new(&[])?);
    config.backend = text("backend")?.parse()?;
    config.image = text("image").ok().map(Into::into);
    config.hidden.extend(text("hidden").map(Into::into));
    config.limits.memory_mb = settings["memory_mb"].as_u64();
    config.limits.processes = settings["processes"].as_u64();
    config.files = serde_json::from_value(settings["files"].clone()).unwrap_or_default();
    let sandbox = Sandbox::new(config.clone());
    for command in arguments {
        let result = match command.split_once(':') {
            None if command == "probe" => {
                probe(&config).map(|found| json!([found.backend.to_string(), found.unenforced]))
            }
            Some(("start", command)) => sandbox.start(command, false).await.map(|id| json!(id)),
            Some(("net", command)) => {
                sandbox.run(command, Duration::from_secs(300), true).await.map(|output| json!(output))
            }
            _ => sandbox.run(&command, Duration::from_secs(300), false).await.map(|output| json!(output)),
        };
        println!("{}", result.unwrap_or_else(|error| json!({ "error": error.to_string() })));
    }
    sandbox.close().await;
    Ok(())
}
