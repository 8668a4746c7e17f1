//! The pure core: events, state, the stage graph and the conversation view.
