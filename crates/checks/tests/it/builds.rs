//! Which commands only build.

#[test]
fn only_a_command_whose_output_follows_from_the_project_counts_as_a_build() {
    let builds = [
        "cargo build --release 2>&1 | tail -5",
        "cd web && npm ci && npm run build",
        "rm -rf build; cmake -B build > /dev/null && make -C build",
        "python3 -m venv .venv && .venv/bin/pip install -e .",
        ".venv/bin/pytest -q",
        "./configure && make",
        "python3 tools/generate.py",
        "gcc -o app main.c",
    ];
    let others = [
        "echo 1 > local.py",
        "make > local.py",
        "make && sed -i s/1/2/ dist/app.js",
        "make $(cp a dist/b)",
        "rm local.py",
        "python3 -c 'open(\"local.py\", \"w\")'",
        "python3 - <<EOF\nmake\nEOF",
        "python3 build_mine.py",
        "cargo run",
        "uv run python fix.py",
        "bun run fix.ts",
        "npx replace 1 2 dist/app.js",
    ];
    let is_projects = |path: &str| ["configure", "tools/generate.py"].contains(&path);
    for (commands, expected) in [(&builds[..], true), (&others[..], false)] {
        for command in commands {
            assert_eq!(capstan_checks::only_builds(command, &is_projects), expected, "{command}");
        }
    }
}
