//! What the old service would get wrong, and so stands in the way of a hand-back.

use futures_util::TryStreamExt;

use crate::{
    domain::{Fact, Order, State},
    error::{Error, Result},
    store::{OrderFilter, Store},
};

const NAMED: usize = 20;

pub async fn check_nothing_in_the_way(store: &Store) -> Result<()> {
    let away = store.products_away_from_main(NAMED as i64).await?;
    if !away.is_empty() {
        return Err(Error::Refused(format!(
            "the old service has one location, and these products are among those with stock \
             elsewhere: {}. Run `stockroom serve`, and transfer it to main first",
            away.join("; ")
        )));
    }
    if let Some(order) = store.oldest_order(&State::PENDING).await? {
        return Err(Error::Refused(format!(
            "order {} holds only some of its lines, which the old service cannot finish. Run \
             `stockroom serve` until `stockroom reservation list --state reserving,releasing` is \
             empty",
            order.id
        )));
    }
    let mut open = store.orders(&OrderFilter::in_states([State::Held, State::Approved])).await?;
    let (mut named, mut count) = (Vec::new(), 0);
    while let Some(order) = open.try_next().await? {
        let Some(why) = beyond_old_service(&order) else { continue };
        count += 1;
        named.extend((count <= NAMED).then(|| format!("{} {why}", order.id)));
    }
    if count == 0 {
        return Ok(());
    }
    named.extend((count > NAMED).then(|| format!("and {} more", count - NAMED)));
    Err(Error::Refused(format!(
        "the old service would get these open orders wrong: {}. Run `stockroom serve`, and fulfil \
         or release them first",
        named.join("; ")
    )))
}

/// The old service keeps nothing of an order. It gives back whatever a release lists, by GUID.
fn beyond_old_service(order: &Order) -> Option<&'static str> {
    let facts = order.facts();
    let reasons = [
        (!order.backorders.is_empty(), "is backordered"),
        (facts.has(Fact::Shipped), "has shipped in part"),
        (facts.has(Fact::Amended), "was amended"),
        (order.expiry(None).is_some(), "is due to expire"),
        (order.id.0.guid().is_none(), "has an id that is no GUID"),
        (!order.skus.is_empty(), "names products by SKU"),
    ];
    reasons.into_iter().find(|(applies, _)| *applies).map(|(_, why)| why)
}
