//! Tests against what others made. They need `openssl`, the data that `CAPSTAN_SHARED` names, and a Python
//! (`CAPSTAN_SDK_PYTHON`, else `python3`) with the packages `openai`, `anthropic`, `google-genai` and `ollama`.

mod recordings;
mod sdks;
mod servers;

use std::path::PathBuf;

fn shared(path: &str) -> PathBuf {
    let beside = || PathBuf::from(env!("CARGO_MANIFEST_DIR")).join("../../../shared");
    std::env::var_os("CAPSTAN_SHARED").map_or_else(beside, PathBuf::from).join(path)
}
