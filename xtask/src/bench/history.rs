//! Gives a shop a long past, much sooner than sending it all through the queue would.

use anyhow::{Result, bail, ensure};
use futures_util::TryStreamExt;
use mongodb::bson::{Bson, DateTime, Document, doc, oid::ObjectId};
use rand::RngExt;

use crate::{Shop, guid, message::random_id};

/// Copies the orders that the service has written, their inbox records and their shipments, under
/// new ids until there are `orders`. So the documents and index entries are the service's own.
pub async fn multiply(shop: &Shop, orders: usize) -> Result<()> {
    let books = shop.books().await?;
    ensure!(!books.ledger.is_empty(), "there are no orders to copy");
    let copies = orders.div_ceil(books.ledger.len()) - 1;
    tokio::try_join!(
        copy(shop, "Reservations", doc! {}, copies),
        copy(shop, "Inbox", doc! {}, copies),
        copy(shop, "Movements", doc! { "entries.kind": "shipped" }, copies),
    )?;

    // The copies have taken units too, which the products and the journal must know of.
    let (held, shipped) = (books.units("held"), books.units("shipped"));
    let (mut openings, then) = (Vec::new(), DateTime::from_millis(0));
    for &product in books.stock.keys() {
        let [held, shipped] =
            [&held, &shipped].map(|all| all.get(&product).unwrap_or(&0) * copies as i64);
        let (id, units) = (guid::to_bson(product), held + shipped);
        if units > 0 {
            let hold = doc! { "$inc": { "stockroom.held": held } };
            shop.collection("Products").update_one(doc! { "_id": &id }, hold).await?;
            let entry = doc! { "kind": "opening", "units": units, "happened": then };
            openings.push(doc! { "format": 2, "product": id, "at": then, "from": then, "units": units, "goods": 0, "entries": [entry] });
            shop.note_supply(product, units);
        }
    }
    if !openings.is_empty() {
        shop.collection("Movements").insert_many(openings).await?;
    }
    // Otherwise the next run would pay for writing all this to disk.
    shop.database.client().database("admin").run_command(doc! { "fsync": 1 }).await?;
    Ok(())
}

async fn copy(shop: &Shop, collection: &str, which: Document, copies: usize) -> Result<()> {
    let collection = shop.collection(collection);
    let mut documents: Vec<Document> = collection.find(which).await?.try_collect().await?;
    for _ in 0..if documents.is_empty() { 0 } else { copies } {
        for id in documents.iter_mut().filter_map(|document| document.get_mut("_id")) {
            renew(id)?;
        }
        collection.insert_many(&documents).ordered(false).await?;
    }
    Ok(())
}

/// Makes an id random again, keeping its type and size.
fn renew(id: &mut Bson) -> Result<()> {
    match id {
        Bson::Binary(binary) => rand::rng().fill(&mut binary.bytes[..]),
        Bson::ObjectId(id) => *id = ObjectId::new(),
        Bson::String(text) => {
            let fresh = random_id().to_string();
            text.replace_range(text.len().saturating_sub(fresh.len()).., &fresh);
        }
        other => bail!("cannot make up an id like {other}"),
    }
    Ok(())
}
