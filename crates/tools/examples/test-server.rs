//! The executable that the tests need: a sandbox's inner half, or else the `files` server on stdio.

#[tokio::main(flavor = "current_thread")]
async fn serve() -> Result<(), Box<dyn std::error::Error>> {
    let server = capstan_tools::files(".".into(), capstan_text::DenyList::new(&[])?);
    Ok(capstan_tools::serve_stdio(server).await?)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    capstan_sandbox::enter_if_inside();
    serve()
}
