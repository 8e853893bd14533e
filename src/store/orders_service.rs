//! Reads the database of DShop's Orders service. Nothing is ever written to it.

use std::time::Duration;

use futures_util::{Stream, StreamExt, TryStreamExt, future::ready};
use mongodb::bson::{Document, RawDocumentBuf, doc};

use super::{Result, connection::client, deadline::within, fields::Fields, read::among_orders};
use crate::{
    config::Config,
    domain::{Lines, OrderId, OrdersRecord, ProductId},
};

const CHUNK: usize = 2_000;

/// A batch of commands may be waiting for the reply.
const DEADLINE: Duration = Duration::from_secs(3);

#[derive(Clone)]
pub struct OrdersService {
    database: mongodb::Database,
    orders: mongodb::Collection<RawDocumentBuf>,
}

impl OrdersService {
    /// Does not wait for a server. `setting` is what the user calls the URL.
    pub async fn connect(url: &str, setting: &str, database: &str) -> Result<Self> {
        let database = client(url, setting, "stockroom-orders-reader").await?.database(database);
        Ok(Self { orders: database.collection("Orders"), database })
    }

    /// `None` where asking Orders is turned off.
    pub async fn configured(config: &Config) -> Result<Option<Self>> {
        if !config.asks_orders() {
            return Ok(None);
        }
        let url = config.orders_url().expose();
        Self::connect(url, "orders.url", &config.orders.database).await.map(Some)
    }

    pub fn database_name(&self) -> &str {
        self.database.name()
    }

    /// Whether it has its collection, which Orders creates with its first order.
    pub async fn exists(&self) -> Result<bool> {
        let Self { database, orders } = self.clone();
        let looking = async move {
            if orders.find_one(doc! {}).projection(doc! { "_id": 1 }).await?.is_some() {
                return Ok(true);
            }
            let names = database.list_collection_names().filter(doc! { "name": "Orders" });
            Ok(!names.authorized_collections(true).await?.is_empty())
        };
        within(DEADLINE, looking).await?
    }

    pub async fn count(&self) -> Result<u64> {
        Ok(self.orders.estimated_document_count().await?)
    }

    /// `Err` is an order that cannot be read. Its id is all zeros if that cannot be read either.
    pub async fn all(
        &self,
    ) -> Result<impl Stream<Item = Result<Vec<Result<OrdersRecord, OrderId>>>> + Unpin + use<>>
    {
        Ok(self.find(doc! {}).await?.try_chunks(CHUNK).map_err(|error| error.1))
    }

    /// An order that cannot be read is one that Orders does not know.
    pub async fn by_id(&self, ids: &[OrderId]) -> Result<Vec<OrdersRecord>> {
        let (orders, query) = (self.clone(), doc! { "_id": among_orders(ids) });
        within(DEADLINE, async move {
            orders
                .find(query)
                .await?
                .try_filter_map(|record| ready(Ok(record.ok())))
                .try_collect()
                .await
        })
        .await?
    }

    async fn find(
        &self,
        query: Document,
    ) -> Result<impl Stream<Item = Result<Result<OrdersRecord, OrderId>>> + Unpin + use<>> {
        let wanted = doc! {
            "status": 1, "createdDate": 1, "updatedDate": 1, "items._id": 1, "items.quantity": 1
        };
        let cursor = self.orders.find(query).projection(wanted).batch_size(CHUNK as u32).await?;
        Ok(cursor.map(|document| Ok(read(Fields(&document?)))))
    }
}

fn read(fields: Fields) -> Result<OrdersRecord, OrderId> {
    let id = fields.guid("_id");
    let (Some(id), Some(status)) = (id.map(OrderId::from), fields.parsed("status")) else {
        return Err(id.unwrap_or_default().into());
    };
    let items = fields.list("items", |item| {
        Some((ProductId(item.guid("_id")?), item.whole("quantity").unwrap_or(0)))
    });
    // A line of no units took nothing, and the others were still taken.
    let taken = items.into_iter().flatten().filter(|item| item.1 > 0).collect();
    // DShop sets both dates when it makes an order, and need not touch either again.
    let placed_at = fields.time("createdDate");
    let created_by = placed_at.and_then(|placed| placed.checked_add(Duration::from_secs(1)).ok());
    let changed_at = fields
        .time("updatedDate")
        .filter(|updated| created_by.is_some_and(|created| *updated > created));
    Ok(OrdersRecord {
        id,
        status,
        lines: Lines::new(taken).unwrap_or_default(),
        placed_at,
        changed_at,
    })
}
