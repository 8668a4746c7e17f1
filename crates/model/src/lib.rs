//! Provider wire formats, retries and rate limits.
