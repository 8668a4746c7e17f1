//! Keeps track of what commands write where no snapshot looks.

use capstan_core::{Event, Input, State, prompt};

use crate::Error;
use crate::world::World;

impl World {
    /// Tells of the ignored files that commands have changed, whether or not a check depends on them.
    pub(in crate::world) fn tell_of_unheld(&mut self, state: &State) -> Result<Option<Input>, Error> {
        // A child's are told by its parent.
        if state.setup.parent.is_some() {
            return Ok(None);
        }
        let unheld = self.unheld()?;
        let names = prompt::some_of(&unheld);
        let text = format!("Commands changed files that no diff holds, so your checkout does not get these: {names}.");
        Ok((!unheld.is_empty() && !state.missed.contains(&text)).then_some(Input::Record(Event::Missed { text })))
    }

    /// What commands other than builds have changed outside the tree. It ends the watch, unless one still runs.
    pub(in crate::world) fn unheld(&mut self) -> Result<Vec<String>, Error> {
        let goes_on = self.background.running().is_some();
        let files = self.workspace()?;
        let unheld = files.unheld()?;
        if goes_on {
            files.workspace.watch_unheld()?;
        }
        Ok(unheld)
    }

    /// Before a command: what a build writes can be made again from the tree, and what any other writes is watched.
    pub(in crate::world) fn before_command(&mut self, command: &str) -> Result<(), Error> {
        let checkout = &self.place.checkout;
        if capstan_checks::only_builds(command, &|script| checkout.join(script).is_file()) {
            self.unheld().map(drop)
        } else {
            Ok(self.workspace()?.workspace.watch_unheld()?)
        }
    }
}
