//! The console's pages and forms.

use std::time::Instant;

use anyhow::Result;
use uuid::Uuid;

use super::{Size, stopwatch::Stopwatch};
use crate::{Instance, Shop, Visitor, message::random_id};

async fn sign_in(shop: &Shop, instance: &Instance) -> Result<Visitor> {
    let token = shop.run(&["token", "create", "timings", "--role", "admin"]).await?.success()?;
    Visitor::sign_in(instance, token.stdout.trim()).await
}

/// The products are named `item0` and so on, and every order has the first.
pub async fn pages(
    watch: &mut Stopwatch,
    shop: &Shop,
    instance: &Instance,
    order: Uuid,
    size: Size,
) -> Result<()> {
    for (name, path) in [
        ("the overview", "/".into()),
        ("products", "/console/products".into()),
        ("the same, the last page", format!("/console/products?page={}", size.products / 50)),
        ("a search for a word that few names have", "/console/products?q=m999".into()),
        ("a search for an order", format!("/console/products?q={order}")),
        ("the product that every order has", "/console/product?id=item0".into()),
        ("the same, page 20 of its history", "/console/product?id=item0&page=20".into()),
        ("its orders", "/console/orders?product=item0".into()),
        ("the oldest holds", "/console/orders?state=held&oldest=true".into()),
        ("an order", format!("/console/order?id={order}")),
        ("what to reorder", "/console/reorder".into()),
        ("dead letters", "/console/dead-letters".into()),
    ] {
        watch.route(&format!("page: {name}"), &instance.admin_url(&path)?).await?;
    }
    let visitor = sign_in(shop, instance).await?;
    for rows in [10, 1_000] {
        let list: String = (0..rows).map(|number| format!("&code=item{number}&units=3")).collect();
        let book = async || {
            let form =
                visitor.form("/console/scan?task=receive", &format!("key={}{list}", random_id()));
            Ok(form.send().await?.error_for_status()?.bytes().await.map(drop)?)
        };
        watch.median(&format!("booking a scanned list of {rows}"), book).await?;
    }
    Ok(())
}

pub async fn upload(
    watch: &mut Stopwatch,
    shop: &Shop,
    instance: &Instance,
    delivery: &str,
) -> Result<()> {
    let (visitor, started) = (sign_in(shop, instance).await?, Instant::now());
    let (path, confirm) =
        visitor.check_file(&[("sort", "delivery"), ("reference", "upload")], delivery).await?;
    watch.time("the same in the console, to its preview", started.elapsed());
    let started = Instant::now();
    visitor.form(&path, &confirm).send().await?.error_for_status()?;
    visitor.wait_for(&path, "Done:").await?;
    watch.time("and from confirming it", started.elapsed());
    Ok(())
}
