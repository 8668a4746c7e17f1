//! A custom tool that makes an HTTP request. An argument cannot change the host or leave its place in the URL.

use std::sync::OnceLock;

use capstan_settings::CustomTool;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue, RETRY_AFTER};
use reqwest::{Method, Url};
use serde_json::Value;

use super::template::{Values, first_place};
use super::{MOST_BYTES, text};
use crate::address::{Resolver, http_url};
use crate::fault::Fault;
use crate::transport::http;

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub struct Request {
    url: String,
    method: Method,
    headers: HeaderMap,
    body: Option<Value>,
    client: OnceLock<Result<reqwest::Client, String>>,
}

impl Request {
    pub fn new(url: &str, tool: &CustomTool, resolver: &Resolver<'_>) -> Result<Self, String> {
        let url = resolver.variables.expand(url)?;
        let fixed = first_place(&url, &tool.parameters).map(|(before, ..)| before);
        if fixed.is_some_and(|fixed| !fixed.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']))) {
            return Err("an argument would choose the host; put places only in the path or the query".into());
        }
        http_url(&url)?;
        let method = tool.method.as_deref().unwrap_or(if tool.body.is_some() { "POST" } else { "GET" });
        let method = method.to_uppercase().parse().map_err(|_| format!("{method:?} is no HTTP method"))?;
        let mut headers = resolver.headers(&tool.headers)?;
        if tool.body.is_some() {
            headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
        }
        Ok(Self { url, method, headers, body: tool.body.clone(), client: OnceLock::new() })
    }

    /// The response, and whether it worked.
    pub async fn run(&self, values: &Values<'_>) -> Result<(String, bool), Fault> {
        let url = self.url(values).map_err(Fault::Rejected)?;
        let client = self.client.get_or_init(|| http::client(&url)).clone().map_err(Fault::Barred)?;
        let mut request = client.request(self.method.clone(), url).headers(self.headers.clone());
        if let Some(body) = self.body.as_ref().and_then(|template| values.fill_json(template)) {
            request = request.body(body.to_string());
        }
        let mut response = request.send().await.map_err(|error| Fault::of_request(&error))?;
        let status = response.status();
        if matches!(status.as_u16(), 429 | 502..=504) {
            let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok());
            return Err(Fault::of_status(status.as_u16(), retry_after));
        }
        let mut bytes = Vec::new();
        while bytes.len() < MOST_BYTES
            && let Some(chunk) = response.chunk().await.map_err(|error| Fault::of_request(&error))?
        {
            bytes.extend(chunk);
        }
        let body = text("the response", &bytes);
        let worked = status.is_success();
        Ok((if worked && !body.is_empty() { body } else { format!("[HTTP {status}]\n{body}") }, worked))
    }

    /// A pair of the query whose argument was not given is left out.
    fn url(&self, values: &Values<'_>) -> Result<Url, String> {
        let encode = |value: String| utf8_percent_encode(&value, RESERVED).to_string();
        let (path, query) = self.url.split_once('?').unwrap_or((&self.url, ""));
        let mut segments = Vec::new();
        for template in path.split('/') {
            let segment =
                values.fill(template, encode).ok_or_else(|| format!("The argument for {template} is missing."))?;
            if segment != template && matches!(segment.as_str(), "" | "." | "..") {
                return Err(format!("{segment:?} would lead to another address, so nothing was sent."));
            }
            segments.push(segment);
        }
        let pairs: Vec<String> = query.split_terminator('&').filter_map(|pair| values.fill(pair, encode)).collect();
        let mut url = http_url(&segments.join("/"))?;
        url.set_query(Some(pairs.join("&")).filter(|query| !query.is_empty()).as_deref());
        Ok(url)
    }
}
