//! `cargo xtask schemas`: has Schemathesis hold both listeners to their OpenAPI descriptions.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use crate::{Message, Scratch, Servers, Shop, demo};

const CHECKS: &str = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance";

/// Made-up ids find nothing, so a second run has these.
const REAL_NAMES: &str = r#"
[parameters]
"path.product" = "MUG"
"path.id" = "MUG"
"path.order" = "SO-1"
"path.command" = "reserve_products"
"#;

pub async fn run(binary: &Path) -> Result<()> {
    let (servers, scratch) = (Servers::provide().await?, Scratch::new()?);
    let shop = Shop::on(&servers.endpoints, binary).await?;
    shop.seed(&demo::catalogue()).await?;
    let mut instance = shop.start_with(&[("admin.token", "sesame")]).await?;
    for line in [
        "product configure mug --sku MUG --reorder-point 99",
        "location add north",
        "stock transfer --from main --to north MUG=2",
        "reserve SO-1 MUG=3 --expires-in 1h",
        "ship SO-1 MUG=1",
    ] {
        shop.run(&line.split(' ').collect::<Vec<_>>()).await?.success()?;
    }
    shop.send(&Message::raw("products.ship_products", "?").with_id("MUG")).await?;

    let (api, admin) = (instance.http_url("").await?, instance.admin_url("")?);
    for (base, settings) in [(&api, ""), (&api, REAL_NAMES), (&admin, ""), (&admin, REAL_NAMES)] {
        std::fs::write(scratch.path().join("schemathesis.toml"), settings)?;
        let status = Command::new("schemathesis")
            .args(["run", &format!("{base}/docs/openapi.json"), "--url", base, "--checks", CHECKS])
            .args([
                "--header",
                "Authorization: Bearer sesame",
                "--phases",
                "examples,coverage,fuzzing",
            ])
            .args([
                "--max-examples",
                "30",
                "--generation-deterministic",
                "--suppress-health-check",
                "all",
            ])
            .env("NO_PROXY", "127.0.0.1")
            .current_dir(scratch.path())
            .status()
            .await
            .context("this needs schemathesis on PATH")?;
        ensure!(status.success(), "{base} departs from its description");
    }
    Ok(())
}
