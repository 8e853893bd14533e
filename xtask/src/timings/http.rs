//! Commands over HTTP, beside the same through the queue.

use std::time::{Duration, Instant};

use anyhow::Result;
use futures_util::{StreamExt, TryStreamExt, stream};
use serde_json::{Map, Value, json};

use super::{
    Size, lines,
    stopwatch::{ADMIN_TOKEN, Stopwatch},
};
use crate::{Message, Product, Shop, message::random_id};

const CLIENTS: usize = 200;

pub async fn commands(watch: &mut Stopwatch, shop: &Shop, size: Size) -> Result<()> {
    let catalogue: Vec<_> = (0..10_000).map(|_| Product::new(9_000_000)).collect();
    shop.seed(&catalogue).await?;
    let products: Vec<_> = catalogue.iter().map(|product| product.id).collect();
    let mut instance = shop.start_with(&[("admin.token", ADMIN_TOKEN)]).await?;
    let (client, reserve) =
        (reqwest::Client::new(), || Message::reserve(random_id(), &lines(&products)));
    let post = async |url: &str, body: Vec<u8>| {
        let request = client.post(url).bearer_auth(ADMIN_TOKEN).body(body);
        anyhow::Ok(request.send().await?.error_for_status()?.bytes().await.map(drop)?)
    };

    let (url, mut answers) =
        (instance.admin_url("/commands/reserve_products")?, shop.listen().await?);
    let through_the_queue = async || {
        let message = reserve();
        tokio::try_join!(shop.send(&message), answers.answer_to(&message)).map(drop)
    };
    watch.median("an idle reserve, through the queue", through_the_queue).await?;
    watch.median("the same over HTTP", async || post(&url, reserve().body).await).await?;
    answers.drain();

    let count = size.items.min(30_000);
    let (messages, started): (Vec<_>, _) =
        ((0..count).map(|_| reserve()).collect(), Instant::now());
    tokio::try_join!(shop.send_all(&messages), answers.take(count))?;
    watch.rate("reserves per second, through the queue", count, started.elapsed());
    let started = Instant::now();
    let requests = stream::iter(0..count).map(|_| post(&url, reserve().body));
    requests.buffer_unordered(CLIENTS).try_collect::<()>().await?;
    watch.rate("the same over HTTP, from 200 clients", count, started.elapsed());

    tokio::time::sleep(Duration::from_secs(2)).await;
    let url = instance.http_url("/availability").await?;
    for (name, size) in [("`POST /availability`, 20 lines", 20), ("the same, 1,000 lines", 1_000)] {
        let cart: Map<_, Value> =
            products[..size].iter().map(|id| (id.to_string(), json!(1))).collect();
        let body = json!({ "products": cart }).to_string();
        watch.median(name, async || post(&url, body.clone().into()).await).await?;
    }
    Ok(())
}
