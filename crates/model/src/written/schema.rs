//! Reads a reply that a JSON schema constrained.

use serde_json::Value;

use super::wording::{ACTION, ANSWER, ARGUMENTS, FINISH, THOUGHT, TOOL};
use crate::Call;
use crate::fault::{Fault, Flaw};

fn unfenced(reply: &str) -> &str {
    let reply = reply.trim();
    reply.strip_prefix("```json").map_or(reply, |rest| rest.trim_end_matches('`').trim())
}

pub(super) fn is_json(reply: &str) -> bool {
    unfenced(reply).starts_with('{')
}

pub(super) fn read(reply: &str) -> Result<(String, Vec<Call>), Fault> {
    let malformed = |why: &str| Fault::spoiled(Flaw::Malformed, format!("the reply does not follow its schema: {why}"));
    let reply: Value = serde_json::from_str(unfenced(reply)).map_err(|error| malformed(&error.to_string()))?;
    let (thought, action) = (reply[THOUGHT].as_str().unwrap_or_default(), &reply[ACTION]);
    match action[TOOL].as_str().ok_or_else(|| malformed("it names no tool"))? {
        FINISH => {
            let answer = action[ARGUMENTS][ANSWER].as_str().filter(|answer| !answer.trim().is_empty());
            Ok((answer.unwrap_or(thought).into(), Vec::new()))
        }
        name => {
            let arguments = action.get(ARGUMENTS).map(Value::to_string).unwrap_or_default();
            Ok((thought.into(), vec![Call { id: String::new(), name: name.into(), arguments }]))
        }
    }
}
