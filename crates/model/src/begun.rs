//! A reply whose start is written for the model, which goes on from there.

use std::sync::Arc;

#[derive(Clone)]
pub struct Begun {
    pub text: String,
    pub temperature: f64,
    /// Given what the model has added so far, whether the rest is of no use. On a CPU each token is worth saving.
    pub is_enough: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}
