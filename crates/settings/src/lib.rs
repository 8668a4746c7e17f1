//! Layered settings and trust in a repository.
