//! Catches a mistyped team or repository, which would leave a user outside a budget or without their repository.

use std::collections::BTreeSet;

use capstan_store::Store;

use crate::budgets::{Budget, Scope};
use crate::problem::{Problem, Result, log};
use crate::table::Table;
use crate::users::User;

/// Every name that a server has served, so that commands know them while none runs.
const SERVED: Table<()> = Table::named("served");

/// At a server's start. Users who were added before any start could not be checked then.
pub(crate) fn note_served<'a>(store: &Store, mut names: impl Iterator<Item = &'a String>) -> Result<()> {
    names.try_for_each(|name| SERVED.put_new(store, name, &()).map(drop))?;
    let served = served(store)?;
    for user in User::all(store)? {
        for repo in user.repos.iter().flatten().filter(|repo| !served.contains(*repo)) {
            log(format_args!("{} was given the repository {repo}, which no server has served", user.name));
        }
    }
    Ok(())
}

fn served(store: &Store) -> Result<BTreeSet<String>> {
    Ok(SERVED.scan(store, "", None, usize::MAX)?.into_iter().map(|(name, ())| name).collect())
}

/// Refuses a repository that no server has served. Before the first start it returns what to tell instead.
pub fn check_repo(store: &Store, name: &str) -> Result<Option<String>> {
    let served = served(store)?;
    if served.is_empty() {
        return Ok(Some(format!(
            "No server has run yet, so {name} is not checked: `serve --repo` must give that name."
        )));
    } else if served.contains(name) {
        return Ok(None);
    }
    let known = served.into_iter().collect::<Vec<_>>().join(", ");
    let hint = format!("name one of {known}; or pass --new, if a server is about to serve it");
    Err(Problem::invalid(format!("no server has served a repository {name:?}"), hint))
}

/// Refuses a new team whose name is nearly a known one's. For any other new team it returns what to tell.
pub fn check_team(store: &Store, name: &str) -> Result<Option<String>> {
    let budgeted = Budget::all(store)?.into_iter().filter(|budget| matches!(budget.account.scope, Scope::Team));
    let teams = User::all(store)?.into_iter().filter_map(|user| user.team).chain(budgeted.map(|it| it.account.name));
    let (teams, wanted): (BTreeSet<_>, _) = (teams.map(|team| team.to_lowercase()).collect(), name.to_lowercase());
    if teams.contains(&wanted) {
        return Ok(None);
    }
    match teams.iter().find(|team| is_slip(&wanted, team)) {
        Some(near) => Err(Problem::invalid(
            format!("there is no team {name:?}"),
            format!("write {near}, or pass --new to start it"),
        )),
        None => Ok(Some(format!("{name} is a new team: until now it had no user and no budget."))),
    }
}

/// Teams that are numbered or lettered, such as `web1` or `team-a`, differ by one sign on purpose.
fn is_slip(one: &str, other: &str) -> bool {
    let stem = |name: &str| {
        let lettered = name.rsplit_once(['-', '_', '.']).filter(|(_, last)| last.chars().count() == 1);
        lettered.map_or(name, |(stem, _)| stem).trim_end_matches(|it: char| it.is_ascii_digit()).to_owned()
    };
    let allowed = (other.chars().count() / 3).min(2);
    stem(one) != stem(other) && strsim::damerau_levenshtein(one, other) <= allowed
}
