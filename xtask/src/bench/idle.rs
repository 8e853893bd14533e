//! One message at a time, with nothing else going on.

use std::time::{Duration, Instant};

use anyhow::Result;
use mongodb::{Client, bson::doc};

use super::load::{Load, Shape};
use crate::{Instance, Message, Product, Shop, eventually, figures::quantile, message::subject_of};

const ORDERS: usize = 16;

/// Medians, in milliseconds.
pub struct Idle {
    /// From sending it to hearing its answer.
    pub reserve: f64,
    /// An approval's, a cancel's and a completion's transaction. They have no answer to wait for.
    pub events: [f64; 3],
}

pub async fn measure(
    shop: &Shop,
    catalogue: &[Product],
    stockroom: Option<&Instance>,
) -> Result<Idle> {
    let (mut reserves, mut events) = (Vec::new(), [(); 3].map(|()| Vec::new()));
    for (number, reserve) in Load::new(Shape::Zipf, catalogue, ORDERS).messages.iter().enumerate() {
        let sent = Instant::now();
        let answer = shop.ask(reserve).await?;
        anyhow::ensure!(answer.name() == "products_reserved", "{}", answer.json());
        reserves.push(milliseconds(answer.arrived - sent));
        if let (Some(instance), Some(order)) = (stockroom, subject_of(&answer.json())) {
            events[0].push(transaction_time(shop, instance, Message::approved(order)).await?);
            let end = [Message::canceled, Message::completed][number % 2](order);
            events[1 + number % 2].push(transaction_time(shop, instance, end).await?);
        }
    }
    shop.check_books().await?;
    Ok(Idle {
        reserve: quantile(&reserves, 0.5),
        events: events.map(|times| quantile(&times, 0.5)),
    })
}

async fn transaction_time(shop: &Shop, instance: &Instance, message: Message) -> Result<f64> {
    let total = || instance.metric("stockroom_transaction_seconds_sum", &[]);
    let before = total().await?;
    shop.send(&message).await?;
    eventually("it has committed", async || Ok(total().await? > before)).await?;
    Ok((total().await? - before) * 1000.0)
}

/// The median time of a command that costs MongoDB nothing.
pub async fn round_trip(url: &str) -> Result<f64> {
    let (admin, mut times) = (Client::with_uri_str(url).await?.database("admin"), Vec::new());
    for _ in 0..9 {
        let sent = Instant::now();
        admin.run_command(doc! { "ping": 1 }).await?;
        times.push(milliseconds(sent.elapsed()));
    }
    Ok(quantile(&times, 0.5))
}

fn milliseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1000.0
}
