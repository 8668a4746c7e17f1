//! One suite for every backend, through the public API.

#![allow(clippy::unwrap_used)]

/// Makes each `async fn(Backend)` a test of every backend that needs no container engine, and of those `also` named.
/// The container backend gets the same tests in a module called `counterparts`.
macro_rules! on_every_backend {
    ($(also $module:ident = $backend:ident;)? [$($test:ident),* $(,)?]) => {
        on_every_backend!(@on [$($test),*] #[cfg(target_os = "linux")] bubblewrap Bubblewrap);
        on_every_backend!(@on [$($test),*] #[cfg(target_os = "linux")] landlock Landlock);
        on_every_backend!(@on [$($test),*] #[cfg(target_os = "linux")] counterparts Container);
        on_every_backend!(@on [$($test),*] #[cfg(target_os = "macos")] seatbelt Seatbelt);
        on_every_backend!(@also [$($test),*] $($module $backend)?);
    };
    (@also $tests:tt) => {};
    (@also $tests:tt $module:ident $backend:ident) => { on_every_backend!(@on $tests $module $backend); };
    (@on [$($test:ident),*] $(#[$only:meta])? $module:ident $backend:ident) => {
        $(#[$only])?
        mod $module {
            $(#[tokio::test]
            async fn $test() {
                super::$test(capstan_sandbox::Backend::$backend).await
            })*
        }
    };
}

mod bench;
mod choice;
mod commands;
mod counterparts;
mod grants;
#[cfg(target_os = "linux")]
mod mounts;
mod owner;
mod promises;
