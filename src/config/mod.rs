//! Settings: `config/default.toml`, then an optional file, then the environment.

mod values;

use std::{
    collections::BTreeMap,
    net::SocketAddr,
    num::{NonZeroU16, NonZeroU32},
    path::Path,
    time::Duration,
};

use config::{ConfigError, Environment, File, FileFormat, Value, ValueKind};
use serde::{Deserialize, Serialize, de::IgnoredAny};
pub use values::{Secret, Url};

use crate::domain::Rules;

const DEFAULTS: &str = include_str!("../../config/default.toml");

/// Gives every section the same derives. What each key means is said once, in the defaults file.
macro_rules! sections {
    ($($name:ident $fields:tt)*) => {$(
        #[derive(Clone, Debug, Deserialize, Serialize)]
        #[serde(deny_unknown_fields)]
        pub struct $name $fields
    )*};
}

sections! {
    Config {
        pub rabbitmq: RabbitMq,
        pub mongo: Mongo,
        pub batch: Batch,
        pub retry: Retry,
        pub orders: Orders,
        pub products: Products,
        pub inbox: Inbox,
        pub http: Http,
        pub admin: Admin,
        pub shutdown: Shutdown,
        pub consul: Consul,
        pub log: Log,
        pub traces: Traces,
    }
    RabbitMq {
        pub url: Url,
        pub queue: String,
        pub exchange: String,
        pub prefetch: NonZeroU16,
        pub ca_file: String,
    }
    Mongo { pub url: Url, pub database: String }
    Batch { pub max_commands: NonZeroU16 }
    Retry { pub attempts: NonZeroU32 }
    Orders {
        pub exchange: String,
        #[serde(with = "values::duration")]
        pub release_grace: Duration,
        #[serde(with = "values::optional_duration")]
        pub hold_for: Option<Duration>,
        pub url: Url,
        pub database: String,
        /// Whether the user has named Orders' database or its server, and so expects it to be there.
        #[serde(skip)]
        pub is_named: bool,
    }
    Products { pub update_sets_quantity: bool, pub announce_stock: bool }
    Inbox {
        #[serde(with = "values::duration")]
        pub retention: Duration,
    }
    Http {
        pub listen: SocketAddr,
        #[serde(with = "values::duration")]
        pub idle_timeout: Duration,
    }
    Admin {
        pub listen: SocketAddr,
        #[serde(with = "values::duration")]
        pub idle_timeout: Duration,
        pub token: Secret,
    }
    Shutdown {
        #[serde(with = "values::duration")]
        pub delay: Duration,
    }
    Consul { pub url: Url, pub address: String, pub token: Secret }
    Log { pub format: LogFormat, pub level: String }
    Traces { pub url: Url }
}

#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum LogFormat {
    Text,
    Json,
}

impl Config {
    /// The error names the key, and quotes no secret.
    pub fn load(file: Option<&Path>) -> Result<Self, String> {
        check_underscores()?;
        let given = config::Config::builder()
            .add_source(Vec::from_iter(file.map(|file| File::from(file).format(FileFormat::Toml))))
            .add_source(
                Environment::with_prefix("STOCKROOM").separator("__").source(Some(environment()?)),
            )
            .build()
            .map_err(describe)?;
        let is_given = |key| given.get_string(key).is_ok_and(|value| !value.trim().is_empty());
        let names_orders = is_given("orders.url") || is_given("orders.database");
        let mut all = config::Config::builder()
            .add_source(File::from_str(DEFAULTS, FileFormat::Toml))
            .add_source(given)
            .build()
            .map_err(describe)?;
        trim("", &mut all.cache)?;
        let mut config: Self = all.try_deserialize().map_err(describe)?;
        config.orders.is_named = names_orders;
        config.check()?;
        Ok(config)
    }

    /// What is learnt from Orders' database is passed on as its events, so it needs those too.
    pub fn asks_orders(&self) -> bool {
        !self.orders.database.is_empty() && !self.orders.exchange.is_empty()
    }

    pub fn orders_url(&self) -> &Url {
        if self.orders.url.is_empty() { &self.mongo.url } else { &self.orders.url }
    }

    pub fn rules(&self) -> Rules {
        Rules {
            // With Orders' events off there is no word to wait for.
            release_grace: if self.orders.exchange.is_empty() {
                Duration::ZERO
            } else {
                self.orders.release_grace
            },
            hold_for: self.orders.hold_for,
            update_sets_quantity: self.products.update_sets_quantity,
        }
    }

    fn check(&self) -> Result<(), String> {
        let is_name = |name: &str| (1..=200).contains(&name.len()) && !name.starts_with("amq.");
        let is_web = |url: &Url| {
            url.is_empty()
                || reqwest::Url::parse(url.expose())
                    .is_ok_and(|url| url.scheme().starts_with("http"))
        };
        let (name, web) = (
            "a name of 1 to 200 bytes that does not begin with amq.",
            "empty, or an http:// or https:// URL",
        );
        let is_database =
            |name: &str| name.len() < 64 && !name.contains(['/', '\\', '.', ' ', '"', '$']);
        let database = "a name of 1 to 63 bytes without spaces or any of / \\ . \" $";
        let idle_timeouts = Duration::from_secs(1)..=Duration::from_hours(24);
        let idle_range = "from 1s to 24h";
        let rules = [
            ("rabbitmq.queue", is_name(&self.rabbitmq.queue), name),
            ("rabbitmq.exchange", is_name(&self.rabbitmq.exchange), name),
            (
                "orders.exchange",
                self.orders.exchange.is_empty() || is_name(&self.orders.exchange),
                name,
            ),
            (
                "mongo.database",
                !self.mongo.database.is_empty() && is_database(&self.mongo.database),
                database,
            ),
            ("orders.database", is_database(&self.orders.database), database),
            (
                "orders.hold_for",
                self.orders.hold_for != Some(Duration::ZERO),
                "longer than zero, or \"\" to hold for ever",
            ),
            ("http.idle_timeout", idle_timeouts.contains(&self.http.idle_timeout), idle_range),
            ("admin.idle_timeout", idle_timeouts.contains(&self.admin.idle_timeout), idle_range),
            ("consul.url", is_web(&self.consul.url), web),
            ("traces.url", is_web(&self.traces.url), web),
        ];
        match rules.iter().find(|(_, holds, _)| !holds) {
            Some((key, _, expected)) => Err(format!("{key} must be {expected}")),
            None => Ok(()),
        }
    }
}

/// A value from a file of secrets often ends in a line feed, and would name another database.
#[expect(clippy::wildcard_enum_match_arm, reason = "the other kinds hold no text")]
fn trim(key: &str, value: &mut Value) -> Result<(), String> {
    match &mut value.kind {
        ValueKind::String(text) if text.trim().contains(char::is_control) => {
            return Err(format!("{key} must be one line, without control characters"));
        }
        ValueKind::String(text) => *text = text.trim().into(),
        ValueKind::Table(table) => {
            for (name, value) in table {
                trim(format!("{key}.{name}").trim_start_matches('.'), value)?;
            }
        }
        _ => {}
    }
    Ok(())
}

/// The settings in the environment, with those named by `_FILE` read from their files.
fn environment() -> Result<config::Map<String, String>, String> {
    let mut settings = config::Map::new();
    for (name, value) in std::env::vars_os() {
        let Some(name) =
            name.to_str().filter(|name| name.to_uppercase().starts_with("STOCKROOM__"))
        else {
            continue;
        };
        // `rabbitmq.ca_file` is a setting itself, and none is called `ca`.
        let (name, value) =
            match name.strip_suffix("_FILE").filter(|setting| !setting.ends_with("__CA")) {
                Some(setting) if std::env::var_os(setting).is_some() => {
                    return Err(format!("both {setting} and {name} are set. Unset one"));
                }
                // The path is not quoted, in case it is the secret itself.
                Some(setting) => {
                    let content = std::fs::read_to_string(value);
                    (
                        setting,
                        content
                            .map_err(|error| format!("cannot read the file in {name}: {error}"))?,
                    )
                }
                None => (name, value.into_string().map_err(|_| format!("{name} is not UTF-8"))?),
            };
        settings.insert(name.to_owned(), value);
    }
    Ok(settings)
}

/// A setting with single underscores would be passed over, and its default used.
fn check_underscores() -> Result<(), String> {
    let sections: BTreeMap<String, BTreeMap<String, IgnoredAny>> = config::Config::builder()
        .add_source(File::from_str(DEFAULTS, FileFormat::Toml))
        .build()
        .and_then(config::Config::try_deserialize)
        .map_err(describe)?;
    for (section, keys) in sections {
        for key in keys.keys() {
            let right = format!("STOCKROOM__{section}__{key}").to_uppercase();
            let is_set = |name: &String| std::env::var_os(name).is_some();
            let near = [right.replace("__", "_"), right.replacen("__", "_", 1)];
            if let Some(wrong) = near.into_iter().find(is_set).filter(|_| !is_set(&right)) {
                return Err(format!("{wrong} is not read. Write it as {right}"));
            }
        }
    }
    Ok(())
}

#[expect(clippy::wildcard_enum_match_arm, reason = "the library's list is open")]
fn describe(error: ConfigError) -> String {
    match error {
        // The lines in between quote the file, passwords included.
        ConfigError::FileParse { uri, cause } => {
            let cause = cause.to_string();
            let (place, what) = (
                cause.lines().next().unwrap_or_default(),
                cause.lines().last().unwrap_or_default(),
            );
            format!("{}: {place}: {what}", uri.unwrap_or_default())
        }
        other => {
            // A value under a misspelt section may be a secret too.
            let text = other.to_string();
            match (text.split_once("string \""), text.rsplit_once("\", expected")) {
                (Some((before, _)), Some((_, after))) => format!("{before}text, expected{after}"),
                _ => text,
            }
        }
    }
}
