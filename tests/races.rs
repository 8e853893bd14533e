//! What happens between a transaction's read and its write can only make it try again.

use jiff::Timestamp;
use stockroom::{
    domain::{
        Action, Answer, Books, Command, Lines, OrderAction, OrdersEvent, Outcome, ProductId, Rules,
        plan,
    },
    store::{Store, Transaction},
};
use xtask::Mongo;

use crate::support::*;

/// One command's transaction, stopped after its reads.
pub struct Attempt(Transaction, Books, Command);

impl Attempt {
    pub async fn read(mut transaction: Transaction, action: Action) -> Result<Self> {
        let (command, mut books) = (Command::new(action, Some(id().to_string())), Books::default());
        transaction.load_for(&[&command], &mut books, Timestamp::now()).await?;
        Ok(Self(transaction, books, command))
    }

    /// `None` if it does not commit.
    pub async fn write(self) -> Option<Outcome> {
        let (Self(transaction, mut books, command), now) = (self, Timestamp::now());
        let rules =
            Rules { release_grace: Duration::ZERO, hold_for: None, update_sets_quantity: true };
        let outcome = plan(&mut books, &[&command], rules, now).unwrap().pop();
        transaction.commit(books, now).await.ok().and(outcome)
    }
}

pub fn reserve_one(order: Uuid, product: Uuid) -> Action {
    let lines = Lines::new(vec![(ProductId(product), 1)]).unwrap();
    Action::Order(order.into(), OrderAction::reserve(lines))
}

async fn read(store: &Store, action: &Action) -> Result<Attempt> {
    store.hello().await?;
    Attempt::read(store.begin(1).await?, action.clone()).await
}

fn is_reserved(outcome: Option<Outcome>, again: bool) -> bool {
    matches!(outcome, Some(Outcome::Answered { answer: Answer::Reserved(_), replay, .. }) if replay == again)
}

#[tokio::test]
async fn the_loser_of_twins_for_the_last_unit_tries_again_and_is_not_refused() -> Result<()> {
    let shop = shop().await?;
    let (mug, store) = (shop.product(1).await?, store_of(&shop).await?);
    let twin = reserve_one(id(), mug);
    let (winner, loser) = (read(&store, &twin).await?, read(&store, &twin).await?);
    assert!(is_reserved(winner.write().await, false));
    assert_eq!(loser.write().await, None);
    assert!(is_reserved(read(&store, &twin).await?.write().await, true));
    assert_eq!(shop.numbers(mug).await?, (0, 1, 0));
    Ok(())
}

#[tokio::test]
async fn an_approval_that_lands_between_a_releases_read_and_its_write_wins() -> Result<()> {
    let shop = shop().await?;
    let (mug, store, order) = (shop.product(1).await?, store_of(&shop).await?, id());
    assert!(is_reserved(read(&store, &reserve_one(order, mug)).await?.write().await, false));
    let release = Action::Order(order.into(), OrderAction::release(false));
    let approval = Action::Order(order.into(), OrderAction::Event(OrdersEvent::Approved));

    let overtaken = read(&store, &release).await?;
    assert!(read(&store, &approval).await?.write().await.is_some());
    assert_eq!(overtaken.write().await, None);
    let again = read(&store, &release).await?.write().await.context("not answered")?;
    assert_eq!(again.refusal().context("released")?.code.to_string(), "order_approved");
    assert_eq!(shop.numbers(mug).await?, (0, 1, 0));
    Ok(())
}

#[tokio::test]
async fn a_failover_between_the_read_and_the_write_commits_nothing() -> Result<()> {
    let mongo = Mongo::cluster().await?;
    let shop = Shop::on(&Endpoints::shared()?.with_mongo(mongo.url()), PROGRAM).await?;
    let (mug, store) = (shop.product(1).await?, store_of(&shop).await?);
    let (early, late) = (reserve_one(id(), mug), reserve_one(id(), mug));
    let overtaken = read(&store, &early).await?;
    mongo.step_down().await?;
    eventually("the other order has the unit", async || {
        Ok(read(&store, &late).await?.write().await.is_some())
    })
    .await?;
    assert_eq!(overtaken.write().await, None);
    let again = read(&store, &early).await?.write().await.context("not answered")?;
    assert_eq!(again.refusal().context("oversold")?.code.to_string(), "insufficient_stock");
    Ok(())
}
