//! A consumer that does whatever each delivery says. The chaos checker must catch it out.

use anyhow::Result;
use mongodb::{
    Database,
    bson::{Document, doc},
};

use super::{Request, Verdict, guarded_hold};
use crate::guid;

pub async fn handle(database: &Database, request: &Request) -> Result<Verdict> {
    let products = database.collection::<Document>("Products");
    let add = async |product, available: i64, held: i64| {
        let change = doc! { "$inc": { "quantity": available, "stockroom.held": held } };
        products.update_one(doc! { "_id": guid::to_bson(product) }, change).await
    };
    let record = async |state, line_state| {
        let ledger = database.collection("Reservations");
        let order = doc! { "_id": guid::to_bson(request.subject) };
        ledger.replace_one(order, request.entry(state, line_state)).upsert(true).await
    };
    match request.name.as_str() {
        "reserve_products" => {
            for &(product, units) in &request.lines {
                let (enough, take) = guarded_hold(product, units);
                if products.update_one(enough, take).await?.matched_count == 0 {
                    record("rejected", "free").await?;
                    return Ok(request.reserved(false));
                }
            }
            record("held", "held").await?;
            Ok(request.reserved(true))
        }
        "release_products" => {
            for &(product, units) in &request.lines {
                add(product, units, -units).await?;
            }
            record("released", "returned").await?;
            Ok(request.granted("products_released"))
        }
        "adjust_stock" => {
            add(request.subject, request.body["delta"].as_i64().unwrap_or(0), 0).await?;
            Ok(request.granted("stock_adjusted"))
        }
        _ => Ok(request.granted("order_fulfilled")),
    }
}
