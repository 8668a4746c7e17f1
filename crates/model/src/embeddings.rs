//! Asks an OpenAI-compatible `/embeddings` endpoint for vectors.

use std::time::Duration;

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use crate::attempt::rejection;
use crate::fault::{CHECK_ADDRESS, Fault, Kind};
use crate::http::Http;
use crate::provider::{Provider, Target};
use crate::retry::Tries;
use crate::{Endpoint, Failure, SetupError};

/// A search waits for the answer and can do without it, so both are shorter than a chat's.
const PATIENCE_SECONDS: u64 = 5;
const REPLY_SECONDS: u64 = 60;

pub struct Embeddings {
    target: Target,
    http: Http,
    patience: Duration,
    reply_time: Duration,
}

#[derive(Deserialize)]
struct Answer {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl Embeddings {
    /// Checks the settings. It sends nothing.
    pub async fn connect(endpoint: &Endpoint) -> Result<Embeddings, SetupError> {
        endpoint.check_limits()?;
        let target = Target::new(endpoint)?;
        let seconds = |given: Option<u64>, usual| Duration::from_secs(given.unwrap_or(usual).min(u32::MAX.into()));
        Ok(Embeddings {
            http: Http::new(&target, endpoint).await?,
            patience: seconds(endpoint.patience_seconds, PATIENCE_SECONDS),
            reply_time: seconds(endpoint.first_byte_seconds, REPLY_SECONDS),
            target,
        })
    }

    /// The credentials in use, for redaction.
    pub fn secrets(&self) -> Vec<String> {
        self.http.secrets()
    }

    /// One vector for each text, in order, trying again where that can help.
    pub async fn embed(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Failure> {
        let mut tries = Tries::new(self.patience);
        loop {
            tries.start();
            let key = self.http.key.current();
            let fault = match self.try_once(texts).await {
                Ok(vectors) => return Ok(vectors),
                Err(fault) => fault,
            };
            if fault.kind == Kind::Unauthorized && !std::mem::replace(&mut tries.refreshed_key, true) {
                match self.http.key.refresh(key.as_deref()).await {
                    Ok(true) => continue,
                    Ok(false) => {}
                    Err(error) => return Err(Failure::Refused { account: error.to_string(), usage: tries.usage }),
                }
            }
            tokio::time::sleep(tries.after(&fault).ok_or_else(|| self.failure(&tries, &fault))?).await;
        }
    }

    async fn try_once(&self, texts: &[String]) -> Result<Vec<Vec<f32>>, Fault> {
        let path = self.target.base.path().trim_end_matches("/embeddings").to_owned();
        let mut url = self.target.base.clone();
        url.set_path(&format!("{path}/embeddings"));
        let body = json!({ "model": self.target.model, "input": texts, "encoding_format": "float" }).to_string();
        let request = self.http.request(Method::POST, url).body(body).timeout(self.reply_time);
        let response = request.send().await.map_err(Fault::of_transport)?;
        if !response.status().is_success() {
            return Err(rejection(response).await);
        }
        let answer = serde_json::from_str::<Answer>(&crate::events::document(response).await?);
        let mut items = answer.map(|answer| answer.data).unwrap_or_default();
        items.sort_by_key(|item| item.index);
        if items.len() != texts.len() || items.iter().any(|item| item.embedding.is_empty()) {
            return Err(Fault::new(Kind::Refused(CHECK_ADDRESS), "its answer is not one vector for each text"));
        }
        Ok(items.into_iter().map(|item| item.embedding).collect())
    }

    fn failure(&self, tries: &Tries, fault: &Fault) -> Failure {
        let hint = match fault.kind {
            Kind::Unauthorized => self.http.key.hint(),
            _ if matches!(self.target.provider, Provider::Anthropic | Provider::Gemini) => {
                "name the model as compatible/NAME, with the base_url of an OpenAI-compatible endpoint".into()
            }
            _ => "check the server, and the name and base_url under [embedding_model]".into(),
        };
        let why = capstan_text::Redactor::new(self.secrets()).redact(&fault.why).into_owned();
        let (model, address) = (&self.target.model, self.target.address());
        let account = format!("{model} at {address} gave no embeddings: {why}\n hint: {hint}");
        match fault.kind {
            Kind::Unavailable | Kind::RateLimited => Failure::Unreachable { account, usage: tries.usage },
            _ => Failure::Refused { account, usage: tries.usage },
        }
    }
}
