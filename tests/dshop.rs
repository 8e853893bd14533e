//! Stand-ins for DShop's Orders service with its saga, and for the old Products service.

use futures_util::StreamExt;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;
use xtask::amqp::{Link, Outgoing, QueueKind};

use crate::support::*;

/// Acts on every reserve and release that it gets, and replaces whole documents. It stops when dropped.
pub struct OldService {
    _consumer: AbortOnDropHandle<Result<()>>,
    link: Link,
    queues: [String; 5],
    /// Tells of each marker that it has got to.
    markers: mpsc::UnboundedReceiver<()>,
}

impl OldService {
    pub async fn start(shop: &Shop) -> Result<Self> {
        shop.link().await?;
        let link = Link::open(&shop.endpoints.rabbitmq).await?;
        let mut consumers = Vec::new();
        for (command, queue) in shop.old_queues() {
            link.declare_queue(&queue, QueueKind::Classic).await?;
            link.bind(&queue, &shop.products_exchange, &format!("products.{command}")).await?;
            consumers.push(link.consume(&queue, 0).await?.map(move |delivery| (command, delivery)));
        }
        let (products, (reached, markers)) =
            (shop.collection("Products"), mpsc::unbounded_channel());
        let consumer = tokio::spawn(async move {
            let mut deliveries = futures_util::stream::select_all(consumers);
            while let Some((command, delivery)) = deliveries.next().await {
                let (delivery, sign) =
                    (delivery?, if command == "reserve_products" { -1 } else { 1 });
                let body: Value = serde_json::from_slice(&delivery.data)?;
                for (product, units) in body["products"]
                    .as_object()
                    .into_iter()
                    .flatten()
                    .filter(|line| line.0 != "$id")
                {
                    let mut document =
                        products.find_one(by_id(product.parse()?)).await?.context("product")?;
                    document.remove("stockroom");
                    document.insert("updatedDate", mongodb::bson::DateTime::now());
                    document.insert(
                        "quantity",
                        document.get_i32("quantity")?
                            + sign * units.as_i64().context("units")? as i32,
                    );
                    products.replace_one(by_id(product.parse()?), document).await?;
                }
                delivery.ack(Default::default()).await?;
                if body == "marker" {
                    reached.send(())?;
                }
            }
            Ok(())
        });
        let queues = shop.old_queues().map(|(_, queue)| queue);
        Ok(Self { _consumer: AbortOnDropHandle::new(consumer), link, queues, markers })
    }

    /// Lets it finish what it has been sent, since one that is stopped half-way leaves real doubt.
    pub async fn stop(mut self) -> Result<()> {
        let marker = Message::command("marker", json!("marker"));
        self.link
            .publish(
                self.queues
                    .iter()
                    .map(|queue| Outgoing { routing_key: queue, ..Outgoing::to("", &marker) }),
            )
            .await?;
        for _ in &self.queues {
            self.markers.recv().await.context("the old service has failed")?;
        }
        Ok(self.link.channel.close(200, "stopped".into()).await?)
    }
}

/// The Orders service's collection, kept in the shop's own database so that it goes with it.
pub struct Orders<'a>(pub &'a Shop);

impl Orders<'_> {
    /// The arguments that point a command at it.
    pub fn arguments(&self) -> String {
        format!("--orders-url {} --orders-database {}", self.0.endpoints.mongo, self.0.name)
    }

    pub fn document(order: Uuid, status: &str, (product, units): (Uuid, i64)) -> Document {
        doc! { "_id": guid::to_bson(order), "status": status, "items": [{ "_id": guid::to_bson(product), "quantity": units as i32 }] }
    }

    /// Changes the order and tells no one.
    pub async fn store(&self, order: Uuid, status: &str, line: (Uuid, i64)) -> Result<()> {
        Ok(self
            .0
            .collection("Orders")
            .replace_one(by_id(order), Self::document(order, status, line))
            .upsert(true)
            .await
            .map(drop)?)
    }

    /// Changes the order, and sends what Orders and the saga then send.
    pub async fn set(&self, order: Uuid, status: &str, line: (Uuid, i64)) -> Result<()> {
        self.store(order, status, line).await?;
        let messages = match status {
            "Created" => vec![Message::reserve(order, &[line])],
            "Approved" => vec![Message::approved(order)],
            "Completed" => vec![Message::completed(order)],
            _ => vec![Message::canceled(order), Message::release(order, &[line])],
        };
        self.0.send_all(&messages).await
    }
}
