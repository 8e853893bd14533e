//! Registration with a real Consul agent.

use xtask::{Process, Scratch, free_port};

use crate::support::*;

/// It keeps nothing, so one that is started again has forgotten every service.
fn agent(port: u16, scratch: &Scratch) -> Result<Process> {
    let ports = json!({ "ports": { "http": port, "server": free_port(), "serf_lan": free_port(), "serf_wan": -1, "dns": -1, "grpc": -1 }, "disable_update_check": true });
    let settings = scratch.path().join("consul.json");
    std::fs::write(&settings, ports.to_string())?;
    let mut command = std::process::Command::new(xtask::tools::find("consul", "consul")?);
    Process::spawn(
        command.args(["agent", "-dev", "-bind=127.0.0.1", "-config-file"]).arg(settings),
        &scratch.path().join("log"),
    )
}

#[tokio::test]
async fn it_registers_whenever_consul_does_not_know_it_and_deregisters_at_shutdown() -> Result<()> {
    let (port, scratch) = (free_port(), Scratch::new()?);
    let url = format!("http://127.0.0.1:{port}");
    let (_shop, mut instance) = running_with(&[("consul.url", &url)]).await?;
    let services = async |query: &str| -> Result<Vec<Value>> {
        Ok(http_get(format!("{url}/v1/health/service/products-service{query}"))
            .await?
            .json()
            .await?)
    };

    let forgetful = agent(port, &scratch)?;
    eventually("its check passes", async || Ok(services("?passing").await?.len() == 1)).await?;
    let service = services("").await?.remove(0)["Service"].take();
    assert_eq!(service["Tags"], json!(["urlprefix-/products-service strip=/products-service"]));
    assert_eq!(
        service["ID"],
        format!(
            "products-service:{}",
            http_get(instance.http_url("/id").await?).await?.text().await?
        )
    );
    drop(forgetful);

    let _agent = agent(port, &scratch)?;
    eventually("it registers again", async || Ok(services("").await?.len() == 1)).await?;
    assert!(instance.terminate().await?.success());
    eventually("it is gone", async || Ok(services("").await?.is_empty())).await
}
