//! One run of `verify`.

use super::{Verification, finding::finding, orders, products};
use crate::{
    client::Servers, domain::Id, error::Result, operations::marks::is_restored, service::RESTORED,
    store::OrdersService,
};

pub async fn verify(servers: &Servers, orders: Option<&OrdersService>) -> Result<Verification> {
    let mut report = Verification::default();
    servers.check_has_books("run `stockroom doctor`").await?;
    servers.store.set_clock().await?;
    if is_restored(servers).await? {
        let database = Id::Text(servers.config.mongo.database.as_str().into());
        report.findings.push(finding(
            "restored",
            database,
            format!("Orders are waiting: {RESTORED}."),
            None,
        ));
    }
    products::check(&servers.store, &mut report).await?;
    orders::check(servers, orders, &mut report).await?;
    Ok(report)
}
