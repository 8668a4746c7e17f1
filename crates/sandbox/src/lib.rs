//! Runs commands in a sandbox that ends with its owner.
