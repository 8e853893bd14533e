//! The fields of each command's body, as `docs/asyncapi.json` describes them.

use crate::domain::Kind;

/// `None` for a message that cannot be sent over HTTP.
pub fn get_field_names(kind: Kind) -> Option<&'static [&'static str]> {
    Some(match kind {
        Kind::ReserveProducts => &["orderId", "products", "expiresIn", "location"],
        Kind::AmendOrder => &["orderId", "revision", "products", "expiresIn", "location"],
        Kind::ConfirmOrder => &["orderId"],
        Kind::ReleaseProducts => &["orderId", "products", "revision", "force"],
        Kind::ShipProducts => {
            &["orderId", "shipmentId", "products", "location", "happenedAt", "force"]
        }
        Kind::FulfilOrder => &["orderId", "products", "happenedAt", "force"],
        Kind::ReturnProducts => {
            &["orderId", "returnId", "products", "restock", "location", "happenedAt"]
        }
        Kind::CreateProduct => &[
            "id",
            "name",
            "description",
            "vendor",
            "price",
            "quantity",
            "location",
            "sku",
            "barcodes",
            "reorderPoint",
            "backorderLimit",
        ],
        Kind::UpdateProduct => &[
            "id",
            "name",
            "description",
            "vendor",
            "price",
            "quantity",
            "keepQuantity",
            "expectedQuantity",
        ],
        Kind::ConfigureProduct => &["id", "sku", "barcodes", "reorderPoint", "backorderLimit"],
        Kind::DeleteProduct => &["id"],
        Kind::AdjustStock => &[
            "id",
            "adjustmentId",
            "delta",
            "onHand",
            "location",
            "kind",
            "happenedAt",
            "countedAt",
            "expectedQuantity",
            "reason",
        ],
        Kind::TransferStock => &["transferId", "from", "to", "products", "happenedAt"],
        Kind::DefineLocation => &["code", "priority", "sellable"],
        Kind::FillBackorders
        | Kind::OrderApproved
        | Kind::OrderCanceled
        | Kind::OrderRevoked
        | Kind::OrderCompleted => return None,
    })
}

#[cfg(test)]
mod tests {
    use anyhow::Context;
    use serde_json::Value;
    use strum::IntoEnumIterator;

    use super::*;

    #[test]
    fn every_field_in_the_asyncapi_description_is_known() -> anyhow::Result<()> {
        let description: Value = serde_json::from_slice(&std::fs::read("docs/asyncapi.json")?)?;
        for kind in Kind::iter() {
            let Some(known_names) = get_field_names(kind) else { continue };
            let payload = &description["channels"][kind.name()]["messages"][kind.name()]["payload"];
            for name in payload["properties"].as_object().context(kind)?.keys() {
                assert!(known_names.contains(&name.as_str()), "{kind} lacks {name}");
            }
        }
        Ok(())
    }
}
