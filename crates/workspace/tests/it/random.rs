//! Seeded sequences of changes, compared with what is really on disk.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use capstan_workspace::{By, Tree};

use crate::fixture::{Fixture, Picture, picture};

fn files(mut picture: Picture) -> Picture {
    picture.retain(|_, (mode, _)| *mode != 0);
    picture
}

/// Many of these fail, as a file where a folder is needed. That is part of the mix.
fn change(root: &Path, random: &mut fastrand::Rng) -> std::io::Result<()> {
    let mut path =
        || (0..random.usize(1..4)).fold(root.to_owned(), |path, _| path.join(["a", "a.b", "c"][random.usize(..3)]));
    let (path, other) = (path(), path());
    match random.u8(..8) {
        0 => fs::remove_file(path),
        1 => fs::remove_dir_all(path),
        2 | 3 => fs::rename(path, other),
        4 => symlink("missing/target", path),
        5 => fs::set_permissions(path, fs::Permissions::from_mode(0o755)),
        _ => fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, random.u8(..4).to_string())),
    }
}

#[test]
fn any_snapshot_of_any_history_can_be_restored_and_merged() {
    for seed in 0..12 {
        let (mut random, in_place) = (fastrand::Rng::with_seed(seed), seed % 2 == 0);
        let fixture = Fixture::new("mkdir -p a/a c; echo 0 | tee a/a/a a/c a.b c/a");
        let mut task = fixture.task(in_place);
        let mut history = vec![(Tree::start(), files(task.picture()))];
        for step in 0..40 {
            for _ in 0..random.usize(1..8) {
                let _ = change(&task.place.folder(), &mut random);
            }
            let (tree, seen) = (task.ws.capture(By::Task).unwrap(), files(task.picture()));
            for (earlier, picture) in &history {
                assert_eq!(*earlier == tree, *picture == seen, "seed {seed}, step {step}");
            }
            history.push((tree.clone(), seen));
            let (earlier, expected) = &history[random.usize(..history.len())];
            match random.u8(..8) {
                0 => task.reopen(&tree),
                1 | 2 => {
                    assert_eq!(task.ws.restore(earlier).unwrap(), *earlier);
                    assert_eq!(files(task.picture()), *expected, "seed {seed}, step {step}");
                }
                3 if !in_place => {
                    task.ws.merge(earlier, None).unwrap();
                    assert_eq!(files(picture(&fixture.root)), *expected, "seed {seed}, step {step}");
                }
                _ => {}
            }
        }
    }
}
