//! Splitting a cluster. Each split lasts until the larger side has elected another member, and the
//! run fails if it never does.

use std::time::Duration;

use anyhow::Result;
use tokio::time::sleep;

use crate::{Mongo, Rabbit, eventually};

/// `lasts` is counted from the election.
pub async fn cut_off_primary(mongo: &Mongo, lasts: Duration) -> Result<()> {
    let old = mongo.primary().await?;
    mongo.network.cut_off(old);
    let mut new = old;
    eventually("the other members have elected a primary", async || {
        new = (new + 1) % mongo.size();
        Ok(new != old && mongo.is_primary(new).await?)
    })
    .await?;
    println!("          member {old} is cut off, and member {new} was elected");
    sleep(lasts).await;
    mongo.network.heal();
    Ok(())
}

/// Has `node` lead the queue, and cuts it off. `lasts` is counted from the election.
pub async fn cut_off_leader(
    rabbit: &Rabbit,
    queue: &str,
    node: usize,
    lasts: Duration,
) -> Result<()> {
    eventually("the chosen node leads the queue", async || {
        rabbit.offer_lead(queue, node).await?;
        Ok(rabbit.leader(queue).await? == node)
    })
    .await?;
    rabbit.network.cut_off(node);
    let mut new = node;
    eventually("the other nodes have elected a leader", async || {
        new = rabbit.leader(queue).await?;
        Ok(new != node)
    })
    .await?;
    println!("          node {node} is cut off, and node {new} was elected");
    sleep(lasts).await;
    rabbit.network.heal();
    Ok(())
}
