//! Documents as each release has stored them. Add to these, and never change them.

use mongodb::bson::{Binary, DateTime, spec::BinarySubtype};

use crate::support::*;

fn bytes(hex: &str) -> Binary {
    let byte = |place| u8::from_str_radix(&hex[place..place + 2], 16).unwrap();
    Binary { subtype: BinarySubtype::Generic, bytes: (0..hex.len()).step_by(2).map(byte).collect() }
}

#[tokio::test]
async fn what_version_0_1_stored_opens_whole() -> Result<()> {
    let shop = Shop::unmigrated(&Endpoints::shared()?, PROGRAM).await?;
    let [order, mug, gone, adjustment] = [1, 0x100, 0x101, 0x200].map(Uuid::from_u128);
    let (guid, at) =
        (guid::to_bson, |second: i64| DateTime::from_millis(1_700_000_000_000 + 1_000 * second));
    for (collection, document) in [
        ("Stockroom", doc! { "_id": "ownership", "state": "ours" }),
        ("Stockroom", doc! { "_id": "approvals", "writes": 1_i64 }),
        (
            "Products",
            doc! {
                "_id": guid(mug), "name": "mug", "description": "d", "vendor": "v", "price": 1, "quantity": 0,
                "stockroom": { "held": 2_i64, "shortfall": 1_i64, "quantity": 0_i64, "countedAt": at(3) },
            },
        ),
        ("ProductRecords", doc! { "_id": guid(gone), "deleted": true }),
        (
            "Reservations",
            doc! {
                "_id": guid(order), "state": "approved", "moved": true, "since": at(2),
                "lines": [{ "product": guid(mug), "units": 2, "state": "held" }],
                "steps": [
                    { "event": "reserve_asked", "at": at(0), "message": "m", "moves": "t" },
                    { "event": "release_asked", "at": at(1), "moves": "r" },
                    { "event": "approved", "at": at(2), "moves": "t" },
                ],
            },
        ),
        (
            "Inbox",
            doc! { "_id": bytes("4b142ac7231becd8422677d0cec342e7"), "fingerprint": bytes("fd6eedb05939eadf03d3dc807f36df9cc21f8b26486cb0c485d3361908a7fca9"), "expiresAt": DateTime::MAX },
        ),
        (
            "Movements",
            doc! {
                "_id": guid(adjustment), "product": guid(mug), "cause": "adjusted", "at": at(4), "dated": at(4),
                "change": -1_i64, "reported": -1_i64, "note": "broken", "fingerprint": bytes("c00f4d6033e97ea8841798643dc79549c0b04e7be67ecca70061c0c3aa09cff7"),
            },
        ),
    ] {
        shop.collection(collection).insert_one(document).await?;
    }
    let _instance = shop.start().await?;

    let history = shop.cli_json("product history mug").await?;
    assert_eq!(
        (column(&history, "change"), &history[0]["note"]),
        (json!([-1, -2, 2, -2]), &json!("broken"))
    );
    let breakage = json!({ "id": mug, "adjustmentId": adjustment, "delta": -1 });
    for (command, outcome) in [
        (Message::reserve(order, &[(mug, 2)]).with_id("m"), "products_reserved"),
        (Message::reserve(id(), &[(mug, 2)]).with_id("m"), "message_conflict"),
        (Message::release(order, &[]), "order_approved"),
        (Message::command("adjust_stock", breakage), "stock_adjusted"),
        (create(gone, json!({})), "product_deleted"),
    ] {
        assert_eq!(shop.outcome(&command).await?, outcome);
    }
    assert_eq!(shop.numbers(mug).await?, (0, 2, 1));
    Ok(())
}

#[tokio::test]
async fn the_sending_time_of_a_stored_count_is_read() -> Result<()> {
    let (shop, _instance, [mug]) = shop_with([("mug", 5)]).await?;
    let (counted, sent) = (minutes_ago(9).as_millisecond(), minutes_ago(8).as_millisecond());
    let stored = doc! { "countedAt": DateTime::from_millis(counted), "countSentAt": DateTime::from_millis(sent) };
    shop.tamper(mug, doc! { "$set": { "stockroom": stored } }).await?;
    let at = jiff::Timestamp::from_millisecond;
    let count = adjust(mug, "onHand", 9).with_member("countedAt", at(counted)?.to_string());
    assert_eq!(shop.outcome(&count.created_at(at(sent - 1)?)).await?, "stale_count");
    Ok(())
}
