//! Chooses and connects a task's models.

use capstan_core::Options;
use capstan_model::{Endpoint, Model};
use capstan_runtime::Models;
use capstan_settings::ModelSettings;

use crate::Repository;
use crate::{Failure, Result};

/// Our instructions and tool definitions alone take a third of this.
const LEAST_WINDOW: usize = 4_000;

const NO_MODEL: &str = "no model is set
 hint: run `capstan` in a terminal, and it helps you choose one.
       Or name one with --model, with CAPSTAN_MODEL, or as `model = \"…\"` in your capstan.toml. For example:
         ANTHROPIC_API_KEY=… capstan run \"…\" --model anthropic/MODEL
         OPENAI_API_KEY=… capstan run \"…\" --model openai/MODEL
         capstan run \"…\" --model ollama/MODEL
         capstan run \"…\" --model compatible/MODEL --base-url http://127.0.0.1:8080/v1";

pub async fn connect(repository: &Repository, options: &Options) -> Result<Models> {
    let settings = &repository.settings;
    let mut main = settings.model.clone();
    if let Some(name) = &options.model {
        main.choose(name);
    }
    main.base_url = options.base_url.clone().or(main.base_url);
    main.tool_calls = options.tool_calls.clone().or(main.tool_calls);
    main.context_window = options.context_window.or(main.context_window);
    if main.name.is_none() {
        let untrusted = repository.untrusted().map(|note| format!("\n       {note}")).unwrap_or_default();
        return Err(Failure::usage(format!("{NO_MODEL}{untrusted}")));
    }
    let optional = async |settings: &Option<ModelSettings>| match settings {
        Some(settings) => model(settings.clone()).await.map(Some),
        None => Ok(None),
    };
    let (main, fallback, cheap) =
        tokio::try_join!(model(main), optional(&settings.fallback_model), optional(&settings.cheap_model))?;
    if let Some(small) =
        [Some(&main), fallback.as_ref()].into_iter().flatten().find(|model| model.window() < LEAST_WINDOW)
    {
        return Err(Failure::usage(format!(
            "{} has a window of {} tokens, and a task needs {LEAST_WINDOW}\n hint: serve it with a larger window, or \
             correct --context-window",
            small.name(),
            small.window()
        )));
    }
    Ok(Models { main: Some(main), fallback, cheap })
}

async fn model(settings: ModelSettings) -> Result<Model> {
    Model::connect(&endpoint(settings)?).await.map_err(Failure::usage)
}

pub fn endpoint(settings: ModelSettings) -> Result<Endpoint> {
    Ok(Endpoint {
        model: settings.name.unwrap_or_default(),
        base_url: settings.base_url,
        tool_calls: settings.tool_calls.map(|mode| mode.parse()).transpose().map_err(Failure::usage)?,
        context_window: settings.context_window,
        max_output_tokens: settings.max_output_tokens,
        headers: settings.headers,
        key_command: settings.key_command,
        ca_file: settings.ca_file,
        proxy: settings.proxy,
        concurrency: settings.concurrency,
        requests_per_minute: settings.requests_per_minute,
        tokens_per_minute: settings.tokens_per_minute,
        first_byte_seconds: settings.first_byte_seconds,
        silence_seconds: settings.silence_seconds,
        patience_seconds: settings.patience_seconds,
    })
}
