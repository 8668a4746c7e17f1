//! What went wrong with one try, and whether another can go better.

use std::time::{Duration, SystemTime};

use capstan_text::tokens;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::error::root_cause;

#[derive(Debug)]
pub(crate) struct Fault {
    pub kind: Kind,
    pub why: String,
    /// How long the server asks us to wait.
    pub wait: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// No connection, a server error, silence or a cut stream.
    Unavailable,
    RateLimited,
    /// The model answered, but the reply cannot be used.
    Spoiled(Flaw),
    TooLong(Option<usize>),
    Unauthorized,
    /// Holds the hint.
    Refused(&'static str),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flaw {
    Capped,
    Repeats,
    Malformed,
}

pub(crate) const CHECK_ADDRESS: &str = "check the model's name and --base-url, which usually ends in /v1";
pub(crate) const FILTERED: Kind = Kind::Refused("reword the request, or use another model");
const PROXY_LOGIN: Kind = Kind::Refused("put the user and password in the proxy's URL");

const TOO_LONG: [&str; 17] = [
    "context_length_exceeded",
    "exceed_context_size",
    "context length",
    "context window",
    "context size",
    "context limit",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "request_too_large",
    "request too large",
    "maximum prompt length",
    "maximum model length",
    "exceeds the maximum number of tokens",
    "range of input length",
    "exceeded model token limit",
    "reduce the length of the messages",
];

/// The window is the first number after one of these.
const BEFORE_WINDOW: [&str; 13] = [
    "\"n_ctx\":",
    "maximum context length is",
    "maximum context length of",
    "maximum prompt length is",
    "maximum model length of",
    "context length of only",
    "available context size (",
    "number of tokens allowed (",
    "input length should be [1,",
    "model token limit:",
    "configured limit of",
    "too large for model with",
    " > ",
];

const OUT_OF_CREDIT: [&str; 4] = ["insufficient_quota", "credit balance", "insufficient balance", "arrearage"];
const NO_TOOLS: [&str; 4] = ["does not support tools", "--jinja", "--enable-auto-tool-choice", "support tool use"];

impl Fault {
    pub fn new(kind: Kind, why: impl Into<String>) -> Fault {
        Fault { kind, why: why.into(), wait: None }
    }

    pub fn unavailable(why: impl Into<String>) -> Fault {
        Fault::new(Kind::Unavailable, why)
    }

    pub fn spoiled(flaw: Flaw, why: impl Into<String>) -> Fault {
        Fault::new(Kind::Spoiled(flaw), why)
    }

    pub fn of_transport(error: reqwest::Error) -> Fault {
        let why = root_cause(&error.without_url());
        if why.contains("certificate") {
            Fault::new(Kind::Refused("if your company signs its own certificates, name them in ca_file"), why)
        } else if why.contains("corrupt message") {
            Fault::new(Kind::Refused("the server does not speak TLS; try http:// in --base-url"), why)
        } else if why.contains("proxy authorization required") {
            Fault::new(PROXY_LOGIN, why)
        } else {
            Fault::unavailable(why)
        }
    }

    pub fn of_response(status: u16, headers: &HeaderMap, body: &str) -> Fault {
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        let json = json.get(0).unwrap_or(&json);
        let why = format!("HTTP {status}: {}", summary(json, body));
        Fault { kind: classify(status, body), why, wait: retry_after(headers).or_else(|| retry_info(json)) }
    }

    /// An error inside a stream that began with 200.
    pub fn of_event(event: &Value) -> Fault {
        let error = event.get("error").unwrap_or(event);
        let number = |key: &str| error[key].as_u64().or_else(|| error[key].as_str()?.parse().ok());
        let stated = ["status_code", "code", "status"].into_iter().filter_map(number).find(|n| (400..600).contains(n));
        let body = error.to_string();
        let named = [("rate_limit", 429), ("authentication", 401), ("invalid_request", 400), ("invalid_prompt", 400)];
        let named = named.into_iter().find(|(word, _)| body.contains(word)).map(|(_, status)| status);
        let status = stated.and_then(|status| u16::try_from(status).ok()).or(named).unwrap_or(500);
        Fault { kind: classify(status, &body), why: summary(event, &body), wait: retry_info(event) }
    }
}

fn classify(status: u16, body: &str) -> Kind {
    let body = body.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    match status {
        300..=399 => {
            Kind::Refused("redirects are not followed, to protect the key; give the final address as --base-url")
        }
        _ if status == 402 || says(&OUT_OF_CREDIT) => {
            Kind::Refused("add credit with the provider, or use another model")
        }
        // A request above a whole minute's token allowance never passes, however long it waits.
        429 if !says(&["request too large"]) => Kind::RateLimited,
        _ if status == 413 || says(&TOO_LONG) => Kind::TooLong(window(&body)),
        _ if says(&NO_TOOLS) => {
            Kind::Refused("this server takes no native tool calls; pass --tool-calls schema or text")
        }
        // llama.cpp reports this as a server error, but waiting does not help.
        _ if says(&["roles must alternate"]) => {
            Kind::Refused("the model's chat template wants turns to alternate; pass --tool-calls text or schema")
        }
        _ if says(&["tool_use_failed", "error parsing tool call"]) => Kind::Spoiled(Flaw::Malformed),
        401 | 403 => Kind::Unauthorized,
        _ if says(&["api_key_invalid"]) => Kind::Unauthorized,
        404 if says(&["' not found"]) => {
            Kind::Refused("check the model's name; Ollama gets a model with `ollama pull NAME`")
        }
        404 | 405 | 501 => Kind::Refused(CHECK_ADDRESS),
        407 => PROXY_LOGIN,
        408 | 409 | 425 | 499 | 500.. => Kind::Unavailable,
        _ => Kind::Refused(
            "the same request would fail again; check the model's name and settings, or use another model",
        ),
    }
}

fn window(body: &str) -> Option<usize> {
    BEFORE_WINDOW.iter().find_map(|phrase| {
        let after = body.split_once(phrase)?.1.trim_start();
        let digits = after.chars().take_while(|c| c.is_ascii_digit() || *c == ',').filter(char::is_ascii_digit);
        digits.collect::<String>().parse().ok().filter(|window| *window >= 256)
    })
}

/// The server's own words, on one short line with nothing that could steer a terminal.
fn summary(json: &Value, body: &str) -> String {
    let places = ["/error/metadata/raw", "/error/message", "/error", "/message", "/detail"];
    let message = places.iter().find_map(|place| json.pointer(place)?.as_str()).unwrap_or(body);
    let words = message.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let line = words.collect::<Vec<_>>().join(" ");
    // Cutting between words never leaves half of an echoed key, which redaction would miss.
    match tokens::head(&line, 200) {
        "" => "no explanation".into(),
        head if head.len() < line.len() => format!("{} …", head.rsplit_once(' ').map_or(head, |(whole, _)| whole)),
        _ => line,
    }
}

fn seconds(text: &str, unit: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(text.trim().parse::<f64>().ok()? * unit).ok()
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let date = |name: &str| httpdate::parse_http_date(header(name)?).ok();
    header("retry-after-ms")
        .and_then(|text| seconds(text, 0.001))
        .or_else(|| seconds(header("retry-after")?, 1.0))
        .or_else(
            // The server's clock is the better one to measure its own date against.
            || date("retry-after")?.duration_since(date("date").unwrap_or_else(SystemTime::now)).ok(),
        )
}

/// Google names the wait in the body.
fn retry_info(json: &Value) -> Option<Duration> {
    let details = json["error"]["details"].as_array()?;
    details.iter().find_map(|detail| seconds(detail["retryDelay"].as_str()?.strip_suffix('s')?, 1.0))
}
