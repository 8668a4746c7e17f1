//! Changes the model in the middle of a conversation.

use capstan_host::{Result, models};

use super::App;
use crate::setup;

impl App {
    fn provider(&self) -> Option<String> {
        let status = self.view.status.as_ref().map(|status| &status.model);
        let model = status.or(self.options.model.as_ref()).or(self.repository.settings.model.name.as_ref())?;
        Some(model.split('/').next()?.into())
    }

    /// A name with no provider is one of the present provider's.
    pub(super) fn use_model(&mut self, model: String) {
        let before = self.provider();
        let model =
            before.as_ref().filter(|_| !model.contains('/')).map_or(model.clone(), |own| format!("{own}/{model}"));
        // An address belongs to its provider: another's key must not go there.
        self.options.base_url.take_if(|_| before.as_deref() != model.split('/').next());
        self.switch_model(model, self.options.base_url.clone());
    }

    fn switch_model(&mut self, model: String, base_url: Option<String>) {
        (self.options.model, self.options.base_url) = (Some(model.clone()), base_url.clone());
        let model = capstan_host::ModelFlags { model: Some(model), base_url, ..Default::default() };
        self.configure(move |flags| flags.model = model);
    }

    pub(super) async fn choose_model(&mut self) -> Result<()> {
        let Some(provider) = self.provider() else { return self.set_up().await.map(drop) };
        let mut settings = self.repository.settings.model.clone();
        settings.choose(&format!("{provider}/any"));
        settings.base_url = self.options.base_url.clone().or(settings.base_url);
        if let Some(name) = setup::pick_model(&mut self.terminal, &models::endpoint(settings)?).await {
            self.use_model(format!("{provider}/{name}"));
        }
        Ok(())
    }

    /// False if the person backed out.
    pub(super) async fn set_up(&mut self) -> Result<bool> {
        let known = self.options.base_url.clone();
        let Some(chosen) = setup::walk_through(&mut self.terminal, &self.repository, known).await? else {
            return Ok(false);
        };
        self.repository = self.repository.home.repository(&self.repository.root)?;
        self.switch_model(chosen.name.unwrap_or_default(), chosen.base_url);
        Ok(true)
    }
}
