//! Each fault by itself. `cargo xtask chaos` mixes them.

mod instances;
mod mongodb;
mod rabbitmq;

use crate::support::*;

/// Sends an order for the last unit during a fault. It must be granted, once, after `heal`.
pub async fn last_unit_survives(
    shop: &Shop,
    instance: &Instance,
    product: Uuid,
    heal: impl AsyncFnOnce() -> Result<()>,
) -> Result<()> {
    let mut answers = shop.listen().await?;
    shop.send(&Message::reserve(id(), &[(product, 1)])).await?;
    becomes_ready(instance, false).await?;
    assert_eq!(http_get(instance.admin_url("/health")?).await?.status(), 200);
    heal().await?;
    assert_eq!(answers.next().await?.outcome(), "products_reserved");
    becomes_ready(instance, true).await?;
    assert_eq!(shop.numbers(product).await?, (0, 1, 0));
    shop.check_all_is_well().await
}
