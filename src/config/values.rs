//! Values of settings that need more than serde gives them.

use std::fmt;

use serde::{Deserialize, Serialize, Serializer};

const HIDDEN: &str = "***";

/// Never printed.
#[derive(Clone, Deserialize)]
pub struct Secret(String);

/// Printed without its password. May be several, separated by commas.
#[derive(Clone, Deserialize)]
pub struct Url(String);

macro_rules! hidden {
    ($name:ident) => {
        impl $name {
            pub fn expose(&self) -> &str {
                &self.0
            }

            pub fn is_empty(&self) -> bool {
                self.0.is_empty()
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(self, f)
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }
    };
}

hidden!(Secret);
hidden!(Url);

impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_empty() { "" } else { HIDDEN })
    }
}

/// Works on the text, because a URL that does not parse has a password just the same.
impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes: Vec<_> = self.0.replace(", ", ",").split(",amqp").map(without_secrets).collect();
        f.write_str(&nodes.join(",amqp"))
    }
}

fn without_secrets(url: &str) -> String {
    let (scheme, rest) = url.split_at(url.find("://").map_or(0, |place| place + 3));
    let (login, place) = match rest.rsplit_once('@') {
        Some((login, place)) => (
            login
                .split_once(':')
                .map_or(format!("{HIDDEN}@"), |(user, _)| format!("{user}:{HIDDEN}@")),
            place,
        ),
        None => (String::new(), rest),
    };
    let option = |option: &str| {
        let name = option.split('=').next().unwrap_or_default();
        let is_secret = ["password", "token", "secret", "properties"]
            .iter()
            .any(|word| name.to_lowercase().contains(word));
        if is_secret { format!("{name}={HIDDEN}") } else { option.to_owned() }
    };
    match place.split_once('?') {
        Some((path, options)) => format!(
            "{scheme}{login}{path}?{}",
            options.split('&').map(option).collect::<Vec<_>>().join("&")
        ),
        None => format!("{scheme}{login}{place}"),
    }
}

pub mod duration {
    use std::time::Duration;

    use serde::{Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(duration: &Duration, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&humantime::format_duration(*duration))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Duration, D::Error> {
        super::optional_duration::deserialize(deserializer)?
            .ok_or_else(|| D::Error::custom("expected a duration such as \"30s\""))
    }
}

/// The empty text is none.
pub mod optional_duration {
    use std::time::Duration;

    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(
        duration: &Option<Duration>,
        serializer: S,
    ) -> Result<S::Ok, S::Error> {
        match duration {
            Some(duration) => super::duration::serialize(duration, serializer),
            None => serializer.serialize_str(""),
        }
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(
        deserializer: D,
    ) -> Result<Option<Duration>, D::Error> {
        let text = String::deserialize(deserializer)?;
        let parsed = (!text.is_empty()).then(|| humantime::parse_duration(&text)).transpose();
        parsed.map_err(|_| {
            D::Error::custom("expected a duration such as \"30s\", \"15m\" or \"30d\"")
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Url;

    #[test]
    fn a_url_is_printed_without_its_secrets() {
        for (url, printed) in [
            ("amqp://u:p%40ss@a/%2f, amqps://u:p@ss@b", "amqp://u:***@a/%2f,amqps://u:***@b"),
            ("mongodb://u:p/s?s@a,b/?tls=true", "mongodb://u:***@a,b/?tls=true"),
            (
                "mongodb://a/?tlsCertificateKeyFilePassword=x&w=1",
                "mongodb://a/?tlsCertificateKeyFilePassword=***&w=1",
            ),
            ("u:p@a", "u:***@a"),
            ("https://key@a", "https://***@a"),
        ] {
            assert_eq!(Url(url.into()).to_string(), printed);
        }
    }
}
