//! `serve`, `worker` and `user`: the team server, its fleet, and who may use it.

use capstan_fleet::{Dispatch, Worker};
use capstan_host::{Home, Result};
use capstan_server::{Account, Budget, Role, Scope, Serve, Service, User, check_repo, check_team};
use capstan_store::Store;
use serde::Serialize;
use serde_json::json;

use crate::args::{Details, UserCommand};
use crate::output::{complain, printable, say, say_json, table};

pub async fn serve(home: &Home, options: &Serve, dispatch: &Dispatch, json: bool) -> Result<i32> {
    let service = Service::open(home, options.policy.clone())?;
    let runner = capstan_fleet::runner(home, &options.policy, dispatch).await?;
    let has_users = !User::all(&home.store()?)?.is_empty();
    let listening = |url: &str| {
        if json {
            say_json(&json!({"type": "listening", "url": url}));
        } else {
            say(format_args!("Listening on {url}"));
        }
        if !has_users {
            complain("Nobody can sign in yet. Get a token with: capstan user add NAME --role admin");
        }
    };
    capstan_server::serve(service, options, runner, listening).await?;
    Ok(0)
}

pub async fn worker(home: &Home, options: Worker, json: bool) -> Result<i32> {
    let ready = || if json { say_json(&json!({"type": "ready"})) } else { say("Waiting for tasks") };
    capstan_fleet::work(home, options, ready).await?;
    Ok(0)
}

pub fn user(home: &Home, command: UserCommand, json: bool) -> Result<i32> {
    let store = &home.store()?;
    match command {
        UserCommand::Add { name, role, details } => {
            details.check(store)?;
            let user = details.over(User { name, role, team: None, email: None, repos: None, disabled: false });
            user.add(store)?;
            say_token(store, &user, "", None, json)?;
        }
        UserCommand::Set { name, role, details, all_repos, forget_rules } => {
            details.check(store)?;
            let mut user = details.over(User::named(store, &name)?);
            user.role = role.unwrap_or(user.role);
            user.repos.take_if(|_| all_repos);
            user.save(store)?;
            if forget_rules {
                user.forget_rules(store)?;
            }
            say_users(&[user], json);
        }
        UserCommand::List => say_users(&User::all(store)?, json),
        UserCommand::Disable { name } => set_disabled(store, &name, true, json)?,
        UserCommand::Enable { name } => set_disabled(store, &name, false, json)?,
        UserCommand::Token { name, label, days } => say_token(store, &User::named(store, &name)?, &label, days, json)?,
        UserCommand::Tokens { name } => say_tokens(store, &User::named(store, &name)?, json)?,
        UserCommand::Revoke { name, id } => {
            let user = User::named(store, &name)?;
            user.revoke(store, id.as_deref())?;
            if id.is_some() || json {
                say_tokens(store, &user, json)?;
            } else {
                say(format_args!("Revoked every token and session of {}.", user.name));
            }
        }
        UserCommand::Budget { name, team, per, tokens, new, .. } => {
            if team && tokens.is_some() && !new {
                check_team(store, &name)?.into_iter().for_each(complain);
            }
            let account = Account { scope: if team { Scope::Team } else { Scope::User }, name, period: per };
            match tokens {
                Some(tokens) => say_budgets(&[account.set(store, tokens)?], json),
                None => {
                    account.lift(store)?;
                    if !json {
                        say(format_args!("Lifted {account}."));
                    }
                }
            }
        }
        UserCommand::Budgets => say_budgets(&Budget::all(store)?, json),
    }
    Ok(0)
}

impl Details {
    fn check(&self, store: &Store) -> Result<()> {
        if self.new {
            return Ok(());
        }
        let teams = self.team.iter().filter(|team| !team.is_empty()).map(|team| check_team(store, team));
        for remark in teams.chain(self.repos.iter().map(|repo| check_repo(store, repo))) {
            remark?.into_iter().for_each(complain);
        }
        Ok(())
    }

    fn over(self, user: User) -> User {
        User {
            team: self.team.or(user.team).filter(|team| !team.is_empty()),
            email: self.email.or(user.email).filter(|email| !email.is_empty()),
            repos: Some(self.repos).filter(|repos| !repos.is_empty()).or(user.repos),
            ..user
        }
    }
}

fn set_disabled(store: &Store, name: &str, disabled: bool, json: bool) -> Result<()> {
    let user = User { disabled, ..User::named(store, name)? };
    user.save(store)?;
    say_users(&[user], json);
    Ok(())
}

fn say_token(store: &Store, user: &User, label: &str, days: Option<u32>, json: bool) -> Result<()> {
    let issued = user.issue_token(store, label, days)?;
    if json {
        say_json(&json!({"user": user.name, "id": issued.id, "token": issued.token}));
    } else {
        say(issued.token);
    }
    Ok(())
}

fn say_all<T: Serialize, const N: usize>(items: &[T], json: bool, header: [&str; N], row: impl Fn(&T) -> [String; N]) {
    if json {
        return items.iter().for_each(say_json);
    }
    let rows = items.iter().map(|item| row(item).map(|cell| printable(&cell).into_owned()).to_vec());
    table(&[header.map(String::from).to_vec()].into_iter().chain(rows).collect::<Vec<_>>());
}

fn say_users(users: &[User], json: bool) {
    say_all(users, json, ["USER", "ROLE", "TEAM", "EMAIL", "REPOSITORIES"], |user| {
        let role = format!("{}{}", user.role, if user.disabled { " (disabled)" } else { "" });
        let repos = match &user.repos {
            _ if user.role == Role::Admin => "all".into(),
            Some(repos) => repos.join(", "),
            None => "unrestricted ones".into(),
        };
        let [team, email] = [&user.team, &user.email].map(|text| text.clone().unwrap_or("-".into()));
        [user.name.clone(), role, team, email, repos]
    });
}

fn say_tokens(store: &Store, user: &User, json: bool) -> Result<()> {
    say_all(&user.tokens(store)?, json, ["ID", "CREATED", "EXPIRES", "LABEL"], |token| {
        [token.id.clone(), token.created.clone(), token.expires.clone().unwrap_or("never".into()), token.label.clone()]
    });
    Ok(())
}

fn say_budgets(budgets: &[Budget], json: bool) {
    say_all(budgets, json, ["BUDGET", "TOKENS", "SPENT"], |budget| {
        [budget.account.to_string(), budget.tokens.to_string(), budget.spent.to_string()]
    });
}
