//! The servers of `docker-compose.yml`, for machines that have Docker and nothing else.

use anyhow::{Context, Result, ensure};
use tokio::process::Command;
use uuid::Uuid;

use super::{Endpoints, mongo, rabbit};
use crate::{cargo::workspace_root, free_port, process::Undertaker};

pub struct Containers {
    endpoints: Endpoints,
    _remover: Undertaker,
}

impl Containers {
    pub async fn start() -> Result<Self> {
        let file = workspace_root().join("docker-compose.yml");
        let project = format!("stockroom-{}", Uuid::new_v4().simple());
        let _remover = Undertaker::hire(
            r#"docker compose --file "$1" --project-name "$2" down --volumes --timeout 0"#,
            &[file.as_os_str(), project.as_ref()],
        )?;
        let (mongo_port, rabbit_port) = (free_port(), free_port());
        let output = Command::new("docker")
            .args(["compose", "--project-name", &project, "--file"])
            .arg(&file)
            .args(["up", "--detach", "--wait", "mongo", "rabbitmq"])
            .env("MONGO_PORT", mongo_port.to_string())
            .env("RABBITMQ_PORT", rabbit_port.to_string())
            .output()
            .await
            .context("running docker")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        let last_line = complaint.lines().last().unwrap_or_default();
        ensure!(output.status.success(), "docker compose failed: {last_line}");
        let endpoints = Endpoints {
            mongo: mongo::direct_url(mongo_port),
            rabbitmq: rabbit::node_url(rabbit_port),
        };
        Ok(Self { endpoints, _remover })
    }

    pub fn endpoints(&self) -> &Endpoints {
        &self.endpoints
    }
}
