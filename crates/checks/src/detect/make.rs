//! Makefiles with a `test`, `check` or `lint` target, for the code that nothing better covers.

use super::{Builder, Tree, is_sample};
use crate::Kind;
use crate::commands::{self, Script};
use crate::makefile::Makefile;
use crate::paths::{self, Family};

/// In the order that Make looks for them.
const NAMES: &str = "GNUmakefile makefile Makefile";

pub fn detect(tree: &Tree<'_>, builder: &mut Builder) {
    for folder in tree.folders_with(NAMES).into_iter().filter(|folder| !is_sample(folder)) {
        let makefile = read(tree, folder);
        let does_something = |target: &&str| makefile.does_something(target);
        let goal = ["test", "check"].into_iter().find(does_something);
        let goal = goal.filter(|goal| !repeats_other_tests(builder, folder, &makefile, goal));
        if goal.is_none() && !does_something(&"lint") {
            continue;
        }
        let package = builder.package(folder, Family::Other, goal.is_some());
        if let Some(goal) = goal {
            builder.run(package, Kind::Tests, "make", &format!("make {goal}"));
            builder.project.scripts.extend(started_files(folder, &makefile, [goal]));
        }
        if does_something(&"lint") {
            builder.run(package, Kind::Lint, "make", "make lint");
        }
    }
}

/// Whether the target only wraps a runner that was detected already, and so covers no other code.
fn repeats_other_tests(builder: &Builder, folder: &str, makefile: &Makefile, goal: &str) -> bool {
    let steps = makefile.rules_behind([goal]).into_iter().flat_map(|(_, rule)| rule.recipe);
    let recipe = steps.map(str::to_lowercase).collect::<Vec<_>>().join(" ");
    builder.project.packages.iter().any(|package| {
        let runners = match package.family {
            Family::Rust => "cargo",
            Family::Python => "pytest unittest python python3 tox",
            Family::Node => "npm pnpm yarn bun npx node",
            Family::Go => "go",
            Family::Jvm => "mvn mvnw gradle gradlew",
            Family::Other => return false,
        };
        package.has_tests
            && (paths::within(&package.folder, folder).is_some() || paths::within(folder, &package.folder).is_some())
            && recipe.split(|letter: char| !letter.is_alphanumeric()).any(|word| paths::among(word, runners))
    })
}

pub fn read(tree: &Tree<'_>, folder: &str) -> Makefile {
    let name = NAMES.split(' ').find(|name| tree.has(folder, name));
    name.map(|name| Makefile::parse(&tree.read(folder, name))).unwrap_or_default()
}

pub fn started_files<'a>(
    folder: &str,
    makefile: &'a Makefile,
    goals: impl IntoIterator<Item = &'a str>,
) -> Vec<Script> {
    let steps = makefile.rules_behind(goals).into_iter().flat_map(|(_, rule)| rule.recipe);
    steps.flat_map(|step| commands::scripts(folder, &step.replace("$(PYTHON)", "python"))).collect()
}
