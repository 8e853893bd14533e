//! A product that cannot be written is retried by itself, while everything else goes on.

use mongodb::ClientSession;
use xtask::Listener;

use crate::support::*;

/// An order for one each of A, B and C, which has taken A and B and waits for the lock on C.
struct HalfHeld {
    instance: Instance,
    lock: ClientSession,
    shop: Shop,
    answers: Listener,
    products: [Uuid; 3],
    order: Uuid,
    reserve: Message,
}

impl HalfHeld {
    async fn new(settings: Settings<'_>) -> Result<Self> {
        let (shop, instance) = running_with(settings).await?;
        let (products, order) = (shop.products([100; 3]).await?, id());
        let (answers, lock) = (shop.listen().await?, shop.lock("Products", products[2]).await?);
        let reserve = Message::reserve(order, &products.map(|product| (product, 1)));
        shop.send(&reserve).await?;
        shop.await_state(order, "reserving").await?;
        let half_held = Self { instance, lock, shop, answers, products, order, reserve };
        assert_eq!(half_held.available().await?, [99, 99, 100]);
        Ok(half_held)
    }

    async fn available(&self) -> Result<[i64; 3]> {
        let [a, b, c] = self.products;
        Ok([
            self.shop.available(a).await?,
            self.shop.available(b).await?,
            self.shop.available(c).await?,
        ])
    }

    async fn ends(mut self, outcome: &str, available: [i64; 3]) -> Result<()> {
        assert_eq!(self.answers.answer_to(&self.reserve).await?.outcome(), outcome);
        assert_eq!(self.available().await?, available);
        self.shop.check_all_is_well().await
    }
}

#[tokio::test]
async fn an_order_waits_for_its_locked_product_while_others_are_answered() -> Result<()> {
    let mut it = HalfHeld::new(&[]).await?;
    assert_eq!(
        it.shop.outcome(&Message::reserve(id(), &[(it.products[0], 5)])).await?,
        "products_reserved"
    );
    it.answers.next().await?;
    assert!(it.answers.next_within(2 * SILENCE).await.is_none());
    assert!(it.instance.is_ready().await);
    assert_eq!(it.instance.metric("stockroom_products_set_aside", &[]).await?, 1.0);
    it.lock.commit_transaction().await?;
    it.ends("products_reserved", [94, 99, 99]).await
}

#[tokio::test]
async fn another_instance_resumes_from_the_ledger() -> Result<()> {
    let mut it = HalfHeld::new(&[]).await?;
    it.instance.kill();
    it.instance = it.shop.start().await?;
    it.lock.abort_transaction().await?;
    it.ends("products_reserved", [99, 99, 99]).await
}

#[tokio::test]
async fn a_release_turns_a_half_held_order_round() -> Result<()> {
    let it = HalfHeld::new(&[]).await?;
    assert_eq!(it.shop.outcome(&Message::release(it.order, &[])).await?, "products_released");
    it.ends("order_already_released", [100; 3]).await
}

#[tokio::test]
async fn the_lines_taken_are_returned_if_the_last_sells_out_meanwhile() -> Result<()> {
    let mut it = HalfHeld::new(&[]).await?;
    let sell_out = doc! { "$set": { "quantity": 0 } };
    it.shop
        .collection("Products")
        .update_one(by_id(it.products[2]), sell_out)
        .session(&mut it.lock)
        .await?;
    it.lock.commit_transaction().await?;
    it.shop.note_supply(it.products[2], -100);
    it.ends("insufficient_stock", [100, 100, 0]).await
}

#[tokio::test]
async fn more_waiting_orders_than_the_prefetch_window_hold_up_no_other() -> Result<()> {
    let mut it = HalfHeld::new(&[("rabbitmq.prefetch", "5")]).await?;
    it.shop.send_all(&orders_for(it.products[2], 40)).await?;
    assert_eq!(
        it.shop.outcome(&Message::reserve(id(), &[(it.products[1], 1)])).await?,
        "products_reserved"
    );
    it.lock.abort_transaction().await?;
    assert_eq!(count_of("products_reserved", &it.answers.take(42).await?), 42);
    assert_eq!(it.available().await?, [99, 98, 59]);
    Ok(())
}

#[tokio::test]
async fn a_release_returns_the_free_lines_once_and_the_locked_one_later() -> Result<()> {
    let mut it = HalfHeld::new(&[]).await?;
    it.lock.abort_transaction().await?;
    it.answers.answer_to(&it.reserve).await?;
    let mut lock = it.shop.lock("Products", it.products[2]).await?;
    let release = Message::release(it.order, &[]);
    it.shop.send_all(&[release.clone(), release.clone().anew()]).await?;
    it.shop.await_state(it.order, "releasing").await?;
    assert!(it.answers.next_within(SILENCE).await.is_none());
    assert_eq!(it.available().await?, [100, 100, 99]);

    lock.abort_transaction().await?;
    assert!(it.answers.take(2).await?.iter().all(|answer| answer.lines().len() == 3));
    assert_eq!(it.available().await?, [100; 3]);
    Ok(())
}

#[tokio::test]
async fn a_waiting_command_outlives_25_restarts() -> Result<()> {
    let mut it = HalfHeld::new(&[]).await?;
    for restart in 0..25 {
        if restart % 2 == 0 {
            it.instance.kill()
        } else {
            assert!(it.instance.terminate().await?.success())
        }
        it.instance = it.shop.start().await?;
    }
    // MongoDB may have expired the lock by now.
    let _ = it.lock.abort_transaction().await;
    it.ends("products_reserved", [99; 3]).await
}

#[tokio::test]
async fn a_locked_ledger_entry_delays_only_its_own_order() -> Result<()> {
    let (shop, _instance) = running().await?;
    let (mug, order, mut answers) = (shop.product(10).await?, id(), shop.listen().await?);
    shop.ask(&Message::reserve(order, &[(mug, 2)])).await?;
    let mut lock = shop.lock("Reservations", order).await?;
    let release = Message::release(order, &[]);
    shop.send(&release).await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");
    assert_eq!(shop.available(mug).await?, 7);
    lock.abort_transaction().await?;
    assert_eq!(answers.answer_to(&release).await?.lines(), [(mug, 2)]);
    Ok(())
}
