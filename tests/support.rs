//! What the tests share beyond the rig in `xtask`.

pub use std::time::Duration;

pub use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use mongodb::ClientSession;
pub use mongodb::bson::{Document, doc};
pub use serde_json::{Value, json};
use stockroom::{config::Config, store::Store};
pub use uuid::Uuid;
pub use xtask::{
    Endpoints, HTTP, Instance, Message, Product, Proxy, Received, Settings, Shop, eventually,
    eventually_within, guid,
};

pub const PROGRAM: &str = env!("CARGO_BIN_EXE_stockroom");

/// Long enough for a message that should not come to have come.
pub const SILENCE: Duration = Duration::from_millis(1_500);

pub fn id() -> Uuid {
    Uuid::new_v4()
}

pub async fn shop() -> Result<Shop> {
    Shop::open(PROGRAM).await
}

/// A shop with one instance.
pub async fn running() -> Result<(Shop, Instance)> {
    running_with(&[]).await
}

pub async fn running_with(settings: Settings<'_>) -> Result<(Shop, Instance)> {
    let shop = shop().await?;
    let instance = shop.start_with(settings).await?;
    Ok((shop, instance))
}

/// The service's own store, on the shop's database.
pub async fn store_of(shop: &Shop) -> Result<Store> {
    let mut config = Config::load(None).map_err(anyhow::Error::msg)?;
    config.mongo.url = serde_json::from_value(json!(shop.endpoints.mongo))?;
    config.mongo.database = shop.name.clone();
    // Some tests decide at dates in 1970, and their inbox records must not expire.
    config.inbox.retention = Duration::from_secs(500 * 365 * 86_400);
    Ok(Store::connect(&config).await?)
}

/// An instance that reaches one server, `mongo.url` or `rabbitmq.url`, through a link that can be broken.
pub async fn behind_proxy(shop: &Shop, setting: &str) -> Result<(Instance, Proxy)> {
    let Endpoints { mongo, rabbitmq } = &shop.endpoints;
    let proxy = Proxy::to(if setting == "mongo.url" { mongo } else { rabbitmq }).await?;
    Ok((shop.start_with(&[(setting, proxy.url())]).await?, proxy))
}

/// One-unit orders for one product.
pub fn orders_for(product: Uuid, count: usize) -> Vec<Message> {
    (0..count).map(|_| Message::reserve(id(), &[(product, 1)])).collect()
}

pub fn count_of(outcome: &str, answers: &[Received]) -> usize {
    answers.iter().filter(|answer| answer.outcome() == outcome).count()
}

pub async fn becomes_ready(instance: &Instance, ready: bool) -> Result<()> {
    eventually("readiness changes", async || Ok(instance.is_ready().await == ready)).await
}

pub fn by_id(id: Uuid) -> Document {
    doc! { "_id": guid::to_bson(id) }
}

fn product_command(name: &str, product: Uuid, members: Value) -> Message {
    let mut body = json!({ "$id": "1", "id": product, "name": " Tea Pot ", "description": " Żółty\n1 l ", "vendor": "ACME", "price": 19.5 });
    body.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    Message::command(name, body)
}

pub fn create(product: Uuid, members: Value) -> Message {
    product_command("create_product", product, members)
}

pub fn update(product: Uuid, members: Value) -> Message {
    product_command("update_product", product, members)
}

pub fn delete(product: Uuid) -> Message {
    Message::command("delete_product", json!({ "id": product }))
}

/// One member of each element, in order.
pub fn column(list: &Value, member: &str) -> Value {
    list.as_array().into_iter().flatten().map(|element| element[member].clone()).collect()
}

pub fn adjust(product: Uuid, member: &str, units: i64) -> Message {
    Message::command("adjust_stock", json!({ "id": product, "adjustmentId": id(), member: units }))
}

pub fn minutes_ago(minutes: i64) -> Timestamp {
    Timestamp::now() - SignedDuration::from_mins(minutes)
}

pub async fn shop_with<const N: usize>(
    products: [(&str, i32); N],
) -> Result<(Shop, Instance, [Uuid; N])> {
    let (shop, instance) = running().await?;
    let products = products.map(|(name, quantity)| Product::named(name, quantity));
    shop.seed(&products).await?;
    Ok((shop, instance, products.map(|product| product.id)))
}

pub async fn token(shop: &Shop, name: &str, role: &str) -> Result<String> {
    let created = shop.run(&["token", "create", name, "--role", role]).await?.success()?;
    Ok(created.stdout.trim().into())
}

/// Waits longer than the service does for a database that has gone silent.
pub async fn http_get(url: String) -> Result<reqwest::Response> {
    Ok(HTTP.get(url).timeout(Duration::from_secs(15)).send().await?)
}

pub trait Conveniences {
    /// The refusal's code, or else the event's name.
    async fn outcome(&self, command: &Message) -> Result<String>;
    /// Available, held and shortfall.
    async fn numbers(&self, product: Uuid) -> Result<(i64, i64, i64)>;
    /// Runs a command line, its words separated by spaces.
    async fn cli(&self, line: &str) -> Result<xtask::Output>;
    /// The JSON of a command line that must succeed.
    async fn cli_json(&self, line: &str) -> Result<Value>;
    /// Holds a document in an open transaction, as another program would.
    async fn lock(&self, collection: &str, id: Uuid) -> Result<ClientSession>;
    /// Changes a product behind the service's back.
    async fn tamper(&self, product: Uuid, change: Document) -> Result<()>;
    async fn validate(&self, collection: &str, validator: Document) -> Result<()>;
    /// Every unit is accounted for, and nothing was dead-lettered.
    async fn check_all_is_well(&self) -> Result<()>;
}

impl Conveniences for Shop {
    async fn outcome(&self, command: &Message) -> Result<String> {
        Ok(self.ask(command).await?.outcome())
    }

    async fn numbers(&self, product: Uuid) -> Result<(i64, i64, i64)> {
        let stock = self.stock(product).await?;
        Ok((stock.available, stock.held, stock.shortfall))
    }

    async fn cli(&self, line: &str) -> Result<xtask::Output> {
        self.run(&line.split(' ').collect::<Vec<_>>()).await
    }

    async fn cli_json(&self, line: &str) -> Result<Value> {
        self.cli(&format!("{line} --json")).await?.success()?.json()
    }

    async fn lock(&self, collection: &str, id: Uuid) -> Result<ClientSession> {
        let mut session = self.database.client().start_session().await?;
        session.start_transaction().await?;
        self.collection(collection)
            .update_one(by_id(id), doc! { "$inc": { "lockedBy": 1 } })
            .session(&mut session)
            .await?;
        Ok(session)
    }

    async fn tamper(&self, product: Uuid, change: Document) -> Result<()> {
        Ok(self.collection("Products").update_one(by_id(product), change).await.map(drop)?)
    }

    async fn validate(&self, collection: &str, validator: Document) -> Result<()> {
        Ok(self
            .database
            .run_command(doc! { "collMod": collection, "validator": validator })
            .await
            .map(drop)?)
    }

    async fn check_all_is_well(&self) -> Result<()> {
        self.check_books().await?;
        assert_eq!(self.depth(".dead-letters").await?, 0);
        Ok(())
    }
}
