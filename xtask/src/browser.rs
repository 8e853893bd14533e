//! A real browser: Firefox without a window, driven through WebDriver.

use std::{env, net::TcpStream, process::Command};

use anyhow::{Context, Result};
use fantoccini::{Client, ClientBuilder, Locator, elements::Element};
use hyper_util::client::legacy::connect::HttpConnector;
use serde_json::{Value, json};

use crate::{Process, Scratch, eventually, free_port, tools};

/// Firefox's own package leaves its libraries to the system, and a server has none of them.
const PACKAGES: [&str; 8] = [
    "firefox",
    "geckodriver",
    "gtk3",
    "alsa-lib",
    "dbus",
    "xorg-libxcomposite",
    "xorg-libxdamage",
    "xorg-libxcursor",
];

/// It is as narrow as Firefox goes, which is about a phone's width.
pub struct Browser {
    pub client: Client,
    _driver: Process,
    _home: Scratch,
}

impl Browser {
    pub async fn start() -> Result<Self> {
        let driver = tools::install("geckodriver", "browser", &PACKAGES)?;
        let (home, port) = (Scratch::new()?, free_port());
        let mut command = Command::new(&driver);
        command.args(["--port", &port.to_string(), "--websocket-port", &free_port().to_string()]);
        command.env_clear().envs(env::var_os("PATH").map(|path| ("PATH", path)));
        command.envs(["HOME", "TMPDIR"].map(|name| (name, home.path())));
        command.env("LD_LIBRARY_PATH", driver.with_file_name("../lib")).env("TZ", "Asia/Tokyo");
        let _driver = Process::spawn(&mut command, &home.path().join("driver.log"))?;
        eventually("geckodriver listens", async || {
            Ok(TcpStream::connect(("127.0.0.1", port)).is_ok())
        })
        .await?;

        // Only loopback goes round a proxy, so with one that is not there nothing else is reached.
        let nowhere = "127.0.0.1:9";
        let wanted = json!({
            "proxy": { "proxyType": "manual", "httpProxy": nowhere, "sslProxy": nowhere },
            "moz:firefoxOptions": { "binary": driver.with_file_name("FirefoxApp/firefox"), "args": ["-headless"] },
        });
        let client = ClientBuilder::new(HttpConnector::new())
            .capabilities(serde_json::from_value(wanted)?)
            .connect(&format!("http://127.0.0.1:{port}"))
            .await
            .with_context(|| _driver.last_words())?;
        client.set_window_size(390, 800).await?;
        Ok(Self { client, _driver, _home: home })
    }

    pub async fn evaluate(&self, expression: &str) -> Result<Value> {
        Ok(self.client.execute(&format!("return {expression}"), Vec::new()).await?)
    }

    /// Waits for a page that has loaded, and has this in its text.
    pub async fn shows(&self, text: &str) -> Result<()> {
        let mut last = Value::Null;
        let shown = eventually("the page shows it", async || {
            // It fails while one page gives way to the next.
            last = self
                .evaluate("document.readyState == 'complete' && document.body.innerText")
                .await
                .unwrap_or_default();
            Ok(last.as_str().is_some_and(|page| page.contains(text)))
        });
        shown.await.with_context(|| format!("no {text:?} in {last}"))
    }

    pub async fn find(&self, selector: &str) -> Result<Element> {
        self.client.find(Locator::Css(selector)).await.with_context(|| selector.to_owned())
    }

    /// `\n` is the Enter key, and `\t` the Tab key.
    pub async fn type_into(&self, selector: &str, text: &str) -> Result<()> {
        let keys = text.replace('\n', "\u{e007}").replace('\t', "\u{e004}");
        Ok(self.find(selector).await?.send_keys(&keys).await?)
    }

    /// The button, link or folded section with this text.
    pub async fn press(&self, text: &str) -> Result<()> {
        let path = format!(
            "//main//*[self::button or self::a or self::summary][normalize-space() = '{text}']"
        );
        Ok(self
            .client
            .find(Locator::XPath(&path))
            .await
            .with_context(|| text.to_owned())?
            .click()
            .await?)
    }

    pub async fn choose(&self, value: &str) -> Result<()> {
        let path = format!("//option[@value = '{value}' or (not(@value) and . = '{value}')]");
        Ok(self
            .client
            .find(Locator::XPath(&path))
            .await
            .with_context(|| value.to_owned())?
            .click()
            .await?)
    }
}
