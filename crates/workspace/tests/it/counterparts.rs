//! Needs `git-lfs`.

use crate::fixture::Fixture;
use crate::layouts::round_trip;

#[test]
fn lfs_files_are_whole_in_the_workspace_and_pointers_in_the_commit() {
    let fixture = Fixture::new(
        "git lfs install --local; git lfs track '*.bin'; head -c 3000000 /dev/urandom > model.bin; echo t | tee text.bin gone.bin mode.bin",
    );
    let (mut task, tree) = round_trip(
        &fixture,
        "test $(wc -c < model.bin) = 3000000; echo more >> model.bin; echo n | tee -a new.bin text.bin; rm gone.bin; chmod +x mode.bin",
    );
    task.ws.merge(&tree, Some("Update the model")).unwrap();
    assert_eq!(
        fixture.sh("git status --short; git show HEAD:model.bin | tail -n 1; git show HEAD:new.bin | tail -n 1"),
        "size 3000005\nsize 2\n"
    );
    assert_eq!(fixture.sh("rm model.bin; git checkout -q model.bin; tail -c 5 model.bin"), "more\n");
}
