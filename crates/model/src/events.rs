//! Splits a response body into its events, whichever way they are framed.

use std::io;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt, future};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use sse_stream::SseByteStream;
use tokio_util::bytes::Bytes;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use crate::error::root_cause;
use crate::fault::{CHECK_ADDRESS, Fault, Kind};

/// Framing takes some hundred bytes for each token, so this is several times the longest real reply.
const LARGEST_STREAM: usize = 256 << 20;
const LARGEST_DOCUMENT: usize = 16 << 20;

pub(crate) type Events = BoxStream<'static, Result<String, Fault>>;

pub(crate) fn events(response: Response) -> Result<Events, Fault> {
    let kind =
        response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default().to_lowercase();
    if kind.contains("html") {
        return Err(Fault::new(Kind::Refused(CHECK_ADDRESS), "it answered with a web page"));
    }
    if kind.contains("ndjson") {
        let lines =
            FramedRead::new(StreamReader::new(bytes(response)), LinesCodec::new_with_max_length(LARGEST_DOCUMENT));
        return Ok(lines.map_err(|error| broken(&error)).boxed());
    }
    if kind.contains("json") {
        return Ok(stream::once(document(response)).boxed());
    }
    // Some servers leave out the blank line that ends their last event.
    let body = bytes(response).chain(stream::once(future::ok(Bytes::from_static(b"\n\n"))));
    Ok(SseByteStream::new(body).map_err(|error| broken(&error)).try_filter_map(|event| future::ok(event.data)).boxed())
}

/// A whole body as text.
pub(crate) async fn document(mut response: Response) -> Result<String, Fault> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| broken(&error.without_url()))? {
        body.extend_from_slice(&chunk);
        if body.len() > LARGEST_DOCUMENT {
            return Err(Fault::new(Kind::Refused(CHECK_ADDRESS), "its answer is over 16 MiB"));
        }
    }
    let decoded =
        capstan_text::decode("the answer", &body, None).map_err(|_| Fault::unavailable("the answer is not text"))?;
    Ok(decoded.text.to_string())
}

fn bytes(response: Response) -> impl futures::Stream<Item = io::Result<Bytes>> {
    let mut total = 0;
    response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(|error| io::Error::other(error.without_url()))?;
        total += chunk.len();
        if total > LARGEST_STREAM { Err(io::Error::other("it is over 256 MiB")) } else { Ok(chunk) }
    })
}

fn broken(error: &(dyn std::error::Error + 'static)) -> Fault {
    Fault::unavailable(format!("the reply was cut off ({})", root_cause(error)))
}
