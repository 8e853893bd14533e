//! How many commands MongoDB is sent, which is what latency over a network comes to.

use xtask::Mongo;

use crate::support::*;

#[tokio::test]
async fn each_step_of_a_saga_is_one_read_one_write_and_a_commit() -> Result<()> {
    let mongo = Mongo::start().await?;
    let shop = Shop::on(&Endpoints::shared()?.with_mongo(mongo.url()), PROGRAM).await?;
    let (_instance, [mug, pen]) = (shop.start().await?, shop.products([5, 5]).await?);
    let counts = async || {
        let status = mongo.admin(0, doc! { "serverStatus": 1 }).await?;
        let commands = status.get_document("metrics")?.get_document("commands")?;
        let count = |name| commands.get_document(name).and_then(|one| one.get_i64("total"));
        anyhow::Ok([
            count("aggregate")?,
            count("bulkWrite")?,
            count("commitTransaction")?,
            count("insert")?,
        ])
    };
    let before = counts().await?;
    for (end, state) in
        [(Message::canceled as fn(_) -> _, "released"), (Message::completed, "fulfilled")]
    {
        let order = id();
        let reserve = Message::reserve(order, &[(mug, 1), (pen, 2)]);
        for (message, state) in
            [(reserve, "held"), (Message::approved(order), "approved"), (end(order), state)]
        {
            shop.send(&message).await?;
            shop.await_state(order, state).await?;
        }
    }
    let sent: Vec<_> =
        counts().await?.iter().zip(before).map(|(now, before)| now - before).collect();
    assert_eq!(sent, [6, 6, 6, 0]);

    shop.ask(&Message::command("configure_product", json!({ "id": mug, "sku": "MUG" }))).await?;
    let before = counts().await?;
    shop.ask(&Message::reserve(id(), &[]).with_member("products", json!({ "MUG": 1 }))).await?;
    let sent: Vec<_> =
        counts().await?.iter().zip(before).map(|(now, before)| now - before).collect();
    assert_eq!(sent, [2, 1, 1, 0], "a SKU takes one more read");
    Ok(())
}

#[tokio::test]
async fn mongodb_8_that_is_kept_compatible_with_7_is_written_as_7_is() -> Result<()> {
    let mongo = Mongo::start().await?;
    mongo.admin(0, doc! { "setFeatureCompatibilityVersion": "7.0", "confirm": true }).await?;
    let shop = Shop::unmigrated(&Endpoints::shared()?.with_mongo(mongo.url()), PROGRAM).await?;
    let mug = shop.product(5).await?;
    shop.cli("adopt --no-open-orders").await?.success()?;
    let _instance = shop.start().await?;
    assert_eq!(shop.outcome(&Message::reserve(id(), &[(mug, 1)])).await?, "products_reserved");
    shop.cli("verify").await?.success().map(drop)
}
