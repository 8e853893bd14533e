use jiff::Timestamp;
use xtask::{Visitor, get_field_value};

use crate::support::*;

const ORDER_PATH: &str = "/console/order?id=SO-1";

/// Order `SO-1` has 6 of the product's 10 units reserved.
async fn start_with_order(role: &str) -> Result<(Shop, Instance, Visitor, Uuid)> {
    let (shop, instance, [mug]) = shop_with([("mug", 10)]).await?;
    shop.cli("reserve SO-1 mug=6").await?.success()?;
    let visitor = Visitor::sign_in(&instance, &token(&shop, "ann", role).await?).await?;
    Ok((shop, instance, visitor, mug))
}

/// Opens the order's page, and fills in its form to ship two units.
async fn fill_shipment_form(visitor: &Visitor, product: Uuid) -> Result<String> {
    let key = get_field_value("key", &visitor.read(ORDER_PATH).await?)?;
    Ok(format!("key={key}&command=ship_products&product={product}&units=2"))
}

async fn submit_form(visitor: &Visitor, fields: &str) -> Result<(u16, String)> {
    let response = visitor.form(ORDER_PATH, fields).send().await?;
    Ok((response.status().as_u16(), response.text().await?))
}

async fn get_shipped_quantity(shop: &Shop) -> Result<Value> {
    Ok(shop.cli_json("reservation show SO-1").await?["lines"][0]["shipped"].clone())
}

#[tokio::test]
async fn shipment_without_a_reply_is_pending_and_ships_once_if_entered_again() -> Result<()> {
    let (shop, _instance, visitor, mug) = start_with_order("warehouse").await?;
    let mut lock = shop.lock("Products", mug).await?;
    let first_form = fill_shipment_form(&visitor, mug).await?;
    let (status, page) = submit_form(&visitor, &first_form).await?;
    assert!(status == 504 && page.contains("<h1>No reply yet</h1>"), "{status}: {page}");
    assert!(first_form.contains(&get_field_value("key", &page)?));

    let second_form = fill_shipment_form(&visitor, mug).await?;
    lock.abort_transaction().await?;
    eventually("the first is applied", async || Ok(get_shipped_quantity(&shop).await? == 2))
        .await?;
    let (status, page) = submit_form(&visitor, &second_form).await?;
    assert!(status == 200 && page.contains("nothing more was booked"), "{status}: {page}");
    assert_eq!(get_shipped_quantity(&shop).await?, 2);

    submit_form(&visitor, &fill_shipment_form(&visitor, mug).await?).await?;
    assert_eq!(get_shipped_quantity(&shop).await?, 4);
    Ok(())
}

#[tokio::test]
async fn shipment_of_released_or_missing_units_needs_ship_anyway() -> Result<()> {
    for (change, reason) in [
        ("release SO-1 --force", "has been released"),
        ("stock adjust mug --on-hand 0", "not on hand"),
    ] {
        let (shop, _instance, visitor, mug) = start_with_order("warehouse").await?;
        let form = fill_shipment_form(&visitor, mug).await?;
        shop.cli(change).await?.success()?;
        let (status, page) = submit_form(&visitor, &form).await?;
        assert!(status == 409 && page.contains(reason) && page.contains("Ship anyway"), "{page}");
        assert_eq!(get_shipped_quantity(&shop).await?, 0);

        // The last is a late repeat of the form that was rejected.
        for fields in [format!("{form}&force=on"), form] {
            assert_eq!(submit_form(&visitor, &fields).await?.0, 200, "{change}");
            assert_eq!(get_shipped_quantity(&shop).await?, 2);
        }
    }
    Ok(())
}

#[tokio::test]
async fn orders_role_cannot_raise_on_hand_over_http_or_in_the_console() -> Result<()> {
    let (shop, instance, visitor, mug) = start_with_order("orders").await?;
    let (before_count, secret) = (Timestamp::now(), token(&shop, "checkout", "orders").await?);
    shop.cli("stock adjust mug --on-hand 10").await?.success()?;
    let send_command = async |command: &str, body: Value| {
        let request = HTTP.post(instance.admin_url(&format!("/commands/{command}"))?);
        anyhow::Ok(request.bearer_auth(&secret).json(&body).send().await?.json::<Value>().await?)
    };
    let products = json!({ mug.to_string(): 6 });
    let shipment = json!({ "orderId": "SO-1", "shipmentId": "1", "products": products, "happenedAt": before_count });
    assert_eq!(send_command("ship_products", shipment).await?["products"], products);

    let body = json!({ "orderId": "SO-1", "returnId": "1", "products": products });
    assert_eq!(send_command("return_products", body).await?["code"], "restock_not_allowed");
    let form = format!("key={}&command=return_products&restock=on&product={mug}&units=6", id());
    let (status, page) = submit_form(&visitor, &form).await?;
    assert!(status == 409 && page.contains("cannot restock"), "{page}");
    assert_eq!(shop.available(mug).await?, 10);
    Ok(())
}
