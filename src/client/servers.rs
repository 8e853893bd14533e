//! The servers that a command works with.

use super::progress;
use crate::{
    broker::Broker,
    config::Config,
    domain::Role,
    error::{Error, Result},
    service::Service,
    store::{OrdersService, Progress, Store},
};

/// Neither is contacted until it is used.
pub struct Servers {
    pub config: Config,
    pub store: Store,
    pub broker: Broker,
    /// Who the journal says made the changes.
    pub actor: Option<String>,
    /// The role of the actor's token, in the console.
    pub role: Option<Role>,
}

impl Servers {
    pub async fn new(config: Config) -> Result<Self> {
        let (store, broker) = (Store::connect(&config).await?, Broker::new(&config)?);
        Ok(Self { config, store, broker, actor: whoami::username().ok(), role: None })
    }

    pub fn of(Service { config, store, broker, .. }: &Service, actor: Option<String>) -> Self {
        Self {
            config: Config::clone(config),
            store: store.clone(),
            broker: broker.clone(),
            actor,
            role: None,
        }
    }

    /// Otherwise a mistyped database would pass for an empty shop.
    pub async fn check_has_books(&self, other_remedy: &str) -> Result<()> {
        if self.store.is_unmigrated().await? {
            return Err(Error::Usage(format!(
                "the database {} has no books. Check mongo.database, or {other_remedy}",
                self.config.mongo.database
            )));
        }
        Ok(())
    }

    /// Gives the names of the migrations that it applied.
    pub async fn migrate(&self) -> Result<Vec<&'static str>> {
        let bar = progress("Upgrading", 0);
        let report = |Progress { collection, done, total }| {
            // Where there is no bar, a line for each tenth shows that it is getting on.
            let tenths = |done: u64| done * 10 / total.max(1);
            if bar.is_hidden() && tenths(done) != tenths(bar.position()) {
                eprintln!("Upgrading {}: {done} of about {total}", collection.name());
            }
            bar.set_message(format!("Upgrading {}", collection.name()));
            bar.set_length(total);
            bar.set_position(done);
        };
        self.store.hello().await?;
        Ok(self.store.migrate(report).await?)
    }

    /// Orders' database: the one that the options name, or else the settings. `None` where neither
    /// does, and it is not in its usual place. One that is named must be there, since a mistyped
    /// one would look like a shop without orders.
    pub async fn orders(
        &self,
        url: Option<&str>,
        database: Option<&str>,
    ) -> Result<Option<OrdersService>> {
        let config = &self.config;
        let by_options = url.or(database).is_some();
        if !by_options && !config.asks_orders() {
            return Ok(None);
        }
        let usual = Some(&*config.orders.database).filter(|name| !name.is_empty());
        let database = database.or(usual).unwrap_or("orders-service").trim();
        let (url, setting) = url.map_or((config.orders_url().expose(), "orders.url"), |url| {
            (url.trim(), "--orders-url")
        });
        let orders = OrdersService::connect(url, setting, database).await?;
        match orders.exists().await {
            Ok(true) => Ok(Some(orders)),
            _ if !by_options && !config.orders.is_named => Ok(None),
            Ok(false) => Err(Error::Usage(format!(
                "the database {database} has no Orders collection. Check {}",
                if by_options {
                    "--orders-url and --orders-database"
                } else {
                    "orders.url and orders.database"
                }
            ))),
            Err(unreadable) => Err(unreadable.into()),
        }
    }
}
