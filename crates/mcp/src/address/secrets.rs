//! Finds the credentials in what a server is given, so that they can be redacted from what it says.

use capstan_text::Redactor;
use serde_json::{Map, Value};

/// In a variable, a header or a query pair. Some servers take their headers as a JSON object in one variable.
pub(super) fn in_named(name: &str, value: &str) -> Vec<String> {
    if let Ok(pairs) = serde_json::from_str::<Map<String, Value>>(value) {
        let inner = pairs.iter().filter_map(|(name, value)| Some(in_named(name, value.as_str()?)));
        return inner.flatten().chain(is_secret(name).then(|| value.into())).collect();
    }
    // After a scheme such as `Bearer`, the last word is the credential.
    let forms = [Some(value), value.split_whitespace().last()];
    forms.into_iter().flatten().filter(|_| is_secret(name)).map(String::from).collect()
}

/// In `--api-key VALUE`, `--token=VALUE`, `-e TOKEN=VALUE` and `--header "Authorization: Bearer VALUE"`.
pub(super) fn in_arguments(words: &[String]) -> Vec<String> {
    let joined = words.iter().filter_map(|word| word.split_once(['=', ':']));
    let apart = words.iter().zip(words.iter().skip(1));
    let apart = apart.filter(|(flag, value)| flag.starts_with('-') && !flag.contains('=') && !value.starts_with('-'));
    let pairs = joined.chain(apart.map(|(flag, value)| (flag.as_str(), value.as_str())));
    pairs.flat_map(|(name, value)| in_named(name, value.trim())).collect()
}

fn is_secret(name: &str) -> bool {
    let name = name.trim().to_ascii_uppercase().replace('-', "_");
    ["AUTHORIZATION", "COOKIE"].iter().any(|end| name.ends_with(end))
        || !Redactor::secrets_among([(name, String::new())]).is_empty()
}
