//! Registers the read API with a Consul agent, the way DShop does, so that Fabio routes to it.

use std::{net::SocketAddr, time::Duration};

use reqwest::{Client, Method, RequestBuilder, StatusCode};
use serde_json::{Value, json};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};
use uuid::Uuid;

use crate::{
    config,
    error::{Error, Result},
};

const NAME: &str = "products-service";
const CHECK_EVERY: Duration = Duration::from_secs(3);

pub struct Consul {
    client: Client,
    settings: config::Consul,
    id: String,
    registration: Value,
}

impl Consul {
    /// `None` where no agent is configured.
    pub fn new(
        settings: &config::Consul,
        listening: SocketAddr,
        instance: Uuid,
    ) -> Result<Option<Self>> {
        if settings.url.is_empty() {
            return Ok(None);
        }
        let (host, port) = advertised(&settings.address, listening)?;
        let id = format!("{NAME}:{}", instance.simple());
        let registration = json!({
            "ID": id,
            "Name": NAME,
            "Address": host.trim_matches(['[', ']']),
            "Port": port,
            "Tags": [format!("urlprefix-/{NAME} strip=/{NAME}")],
            "Check": {
                "HTTP": format!("http://{host}:{port}/ping"),
                "Interval": "5s",
                "DeregisterCriticalServiceAfter": "1m",
            },
        });
        let client = Client::builder().timeout(Duration::from_secs(2)).build();
        let client = client.map_err(|error| {
            Error::Usage(format!("cannot make a client for consul.url: {error}"))
        })?;
        Ok(Some(Self { client, settings: settings.clone(), id, registration }))
    }

    /// Deregisters and returns after `stop`. An agent that is away is only logged.
    pub async fn stay_registered(&self, stop: &CancellationToken) {
        let registering = async {
            let mut failing = false;
            loop {
                let result = self.register_if_forgotten().await;
                let failed_before = std::mem::replace(&mut failing, result.is_err());
                if let (Err(error), false) = (result, failed_before) {
                    let error = error.without_url();
                    warn!(%error, "cannot register with Consul, and will keep trying");
                }
                sleep(CHECK_EVERY).await;
            }
        };
        stop.run_until_cancelled(registering).await;
        if let Err(error) =
            self.request(Method::PUT, &format!("deregister/{}", self.id)).send().await
        {
            let error = error.without_url();
            warn!(%error, "cannot deregister from Consul, which drops us once its check fails");
        }
    }

    async fn register_if_forgotten(&self) -> reqwest::Result<()> {
        if self.request(Method::GET, &self.id).send().await?.status() != StatusCode::OK {
            self.request(Method::PUT, "register")
                .json(&self.registration)
                .send()
                .await?
                .error_for_status()?;
            info!(id = self.id, "registered with Consul");
        }
        Ok(())
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let config::Consul { url, token, .. } = &self.settings;
        let request = self.client.request(
            method,
            format!("{}/v1/agent/service/{path}", url.expose().trim_end_matches('/')),
        );
        if token.is_empty() { request } else { request.bearer_auth(token.expose()) }
    }
}

fn advertised(address: &str, listening: SocketAddr) -> Result<(String, u16)> {
    let address = match address {
        "" if listening.ip().is_unspecified() => {
            gethostname::gethostname().to_string_lossy().into_owned()
        }
        "" => listening.to_string(),
        given => given.to_owned(),
    };
    // Under a scheme with no default port, even port 80 is kept.
    let url = reqwest::Url::parse(&format!("tcp://{}", address.trim_start_matches("http://"))).ok();
    let parts = url
        .and_then(|url| Some((url.host_str()?.to_owned(), url.port().unwrap_or(listening.port()))));
    parts.ok_or_else(|| Error::Usage("consul.address must be a host, or host:port".into()))
}
