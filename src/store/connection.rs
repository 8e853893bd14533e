//! The client and its options.

use std::{
    sync::{
        Arc, OnceLock,
        atomic::{AtomicBool, AtomicI64, Ordering},
    },
    time::{Duration, Instant},
};

use jiff::Timestamp;
use mongodb::{
    Client, Database,
    bson::{Document, RawDocumentBuf, doc},
    error::ErrorKind,
    options::{ClientOptions, ReadPreference, WriteConcern},
};

use super::{
    Collection, Result, StoreError,
    catalogue::ProductTotal,
    deadline::{DEADLINE, within},
    outbox::Outbox,
    stock::prefix_cache::PrefixCache,
};
use crate::{clock, config::Config};

/// That of MongoDB 5.0, the first with snapshot reads outside transactions.
const MIN_WIRE_VERSION: i32 = 13;

#[derive(Clone)]
pub struct Store {
    pub(super) client: Client,
    pub(super) database: Database,
    /// Marks our transactions on this database, so that no other program's is ever ended.
    pub(super) app_name: Arc<str>,
    pub(super) inbox_retention: Duration,
    /// Once some order has been approved that stays true, and need not be read again.
    pub(super) approved_before: Arc<AtomicBool>,
    /// Known once `hello` has been asked.
    pub(super) sharded: Arc<AtomicBool>,
    /// Whether one command can write to all collections, as on MongoDB 8. Settled by the first `hello`,
    /// and taken back if the server turns it down.
    pub(super) bulk_writes: Arc<OnceLock<AtomicBool>>,
    /// How often the products had been handed back when they were last found to be ours.
    pub(super) epoch: Arc<AtomicI64>,
    pub(super) product_total: Arc<ProductTotal>,
    pub(super) journal_prefixes: Arc<PrefixCache>,
    pub(super) outbox: Arc<Outbox>,
}

/// Does not wait for a server. `setting` is what the user calls the URL.
pub(super) async fn client(url: &str, setting: &str, app_name: &str) -> Result<Client> {
    let mut options = ClientOptions::parse(url).await.map_err(|error| match *error.kind {
        ErrorKind::DnsResolve { message, .. } => StoreError::Unavailable(message),
        // The driver's own text may quote the password.
        _ => StoreError::Misconfigured(format!(
            "{setting} is not a MongoDB URL that can be used. Write \
             mongodb://user:password@host:27017/?option=value, percent-encode the password, \
             and leave out timeoutMS and socketTimeoutMS"
        )),
    })?;
    options.app_name = Some(app_name.to_owned());
    options.write_concern = Some(WriteConcern::majority());
    options.selection_criteria = Some(ReadPreference::Primary.into());
    options.server_selection_timeout.get_or_insert(Duration::from_secs(2));
    options.connect_timeout.get_or_insert(Duration::from_secs(3));
    options.heartbeat_freq.get_or_insert(Duration::from_secs(2));
    options.max_pool_size.get_or_insert(64);
    Ok(Client::with_options(options)?)
}

impl Store {
    pub async fn connect(config: &Config) -> Result<Self> {
        let database = &config.mongo.database;
        let app_name = format!("stockroom/{database}");
        let client = client(config.mongo.url.expose(), "mongo.url", &app_name).await?;
        Ok(Self {
            database: client.database(database),
            client,
            app_name: app_name.into(),
            inbox_retention: config.inbox.retention,
            approved_before: Arc::default(),
            sharded: Arc::default(),
            bulk_writes: Arc::default(),
            epoch: Arc::default(),
            product_total: Arc::default(),
            journal_prefixes: Arc::default(),
            outbox: Arc::new(Outbox::new(config.products.announce_stock)),
        })
    }

    pub(super) fn collection(&self, collection: Collection) -> mongodb::Collection<RawDocumentBuf> {
        self.database.collection(collection.name())
    }

    pub(super) fn epoch(&self) -> i64 {
        self.epoch.load(Ordering::Relaxed)
    }

    pub(super) fn shared(&self) -> mongodb::Collection<Document> {
        self.database.collection(Collection::Shared.name())
    }

    /// Runs `work` under the usual deadline.
    pub async fn promptly<T, F>(&self, work: impl FnOnce(Self) -> F) -> Result<T>
    where
        T: Send + 'static,
        F: Future<Output = Result<T>> + Send + 'static,
    {
        within(DEADLINE, work(self.clone())).await?
    }

    /// For work that depends on the time, where nothing has asked the server yet.
    pub async fn set_clock(&self) -> Result<()> {
        if clock::is_set() { Ok(()) } else { self.hello().await.map(drop) }
    }

    /// Finds the primary, sets our clock by it, and checks that it can run transactions. Says what
    /// it belongs to.
    pub async fn hello(&self) -> Result<String> {
        let ask = |store: Self| async move {
            let asked = Instant::now();
            let hello = store.database.run_command(doc! { "hello": 1 }).await?;
            if let Ok(time) = hello.get_datetime("localTime")
                && let Ok(time) = Timestamp::from_millisecond(time.timestamp_millis())
            {
                clock::set(time, asked);
            }
            Ok(hello)
        };
        let hello = self.promptly(ask).await?;
        check_wire_version(&hello)?;
        match (hello.get_str("setName"), hello.get_str("msg")) {
            // A direct connection also reaches a member that has yet to be elected.
            (Ok(name), _) if matches!(hello.get_bool("isWritablePrimary"), Ok(false)) => {
                Err(StoreError::Unavailable(format!("this member of {name} is not its primary")))
            }
            (Ok(name), _) => {
                let is_8 = hello.get_i32("maxWireVersion").is_ok_and(|version| version >= 25);
                self.bulk_writes.get_or_init(|| is_8.into());
                Ok(format!("replica set {name}"))
            }
            (_, Ok("isdbgrid")) => {
                self.sharded.store(true, Ordering::Relaxed);
                Ok("sharded cluster".into())
            }
            _ if hello.contains_key("isreplicaset") => {
                Err(StoreError::Unavailable("the replica set is not initiated".into()))
            }
            _ => Err(StoreError::Misconfigured(
                "MongoDB is a standalone server, which has no transactions. Restart it with \
                 --replSet rs0 and run rs.initiate(), as docs/cut-over.md describes"
                    .into(),
            )),
        }
    }

    /// The arbiters, if the loss of one member with data would leave no majority to write to.
    /// A router does not tell of its shards' members.
    pub async fn arbiters_that_can_stall_writes(&self) -> Result<Vec<String>> {
        let ask =
            |store: Self| async move { Ok(store.database.run_command(doc! { "hello": 1 }).await?) };
        let hello = self.promptly(ask).await?;
        let members = |kind| hello.get_array(kind).map_or(&[][..], Vec::as_slice);
        // Passive members are left out, since they may have no vote.
        let (with_data, arbiters) = (members("hosts").len(), members("arbiters"));
        let majority = (with_data + arbiters.len()) / 2 + 1;
        let names = arbiters.iter().filter_map(|host| Some(host.as_str()?.to_owned()));
        Ok(if with_data > majority { Vec::new() } else { names.collect() })
    }

    pub async fn server_version(&self) -> Result<String> {
        let build = self.database.run_command(doc! { "buildInfo": 1 }).await?;
        Ok(build.get_str("version").unwrap_or("unknown").to_owned())
    }
}

/// The driver also accepts MongoDB 4.4, on which stock events, `verify` and the reports fail.
fn check_wire_version(hello: &Document) -> Result<()> {
    match hello.get_i32("maxWireVersion") {
        Ok(version) if version < MIN_WIRE_VERSION => Err(StoreError::Misconfigured(format!(
            "MongoDB has wire version {version}, and Stockroom needs {MIN_WIRE_VERSION}. Upgrade \
             MongoDB to 5.0 or later, as docs/cut-over.md describes"
        ))),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mongodb_4_4_is_rejected_and_5_0_is_accepted() {
        let result = check_wire_version(&doc! { "maxWireVersion": 9 });
        assert!(matches!(result, Err(StoreError::Misconfigured(text)) if text.contains("5.0")));
        assert!(check_wire_version(&doc! { "maxWireVersion": 13 }).is_ok());
    }
}
