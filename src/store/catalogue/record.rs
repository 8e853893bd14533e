//! A document of the `ProductRecords` collection. These are kept apart from DShop's documents so
//! that they survive both a delete and a spell under the old service.

use mongodb::bson::{RawArrayBuf, RawDocumentBuf, raw::cstr, rawdoc};

use crate::{
    domain::{Barcode, LastUpdate, ProductId, ProductRecord, Settings, Sku},
    store::fields::{FORMAT, Fields, append_text, append_time, bytes, guid},
};

pub fn encode(product: ProductId, record: &ProductRecord) -> RawDocumentBuf {
    let mut document =
        rawdoc! { "_id": guid(product.0), "format": FORMAT, "deleted": record.deleted };
    if let Some(fingerprint) = record.created_with {
        document.append(cstr!("createdWith"), bytes(&fingerprint.0));
    }
    if let Some(update) = record.last_update {
        document.append(cstr!("updatedWith"), bytes(&update.fingerprint.0));
        append_time(&mut document, cstr!("detailsChangedAt"), update.changed_details_at);
        if let Some(sent_at) = update.sent_at {
            // As text, because a BSON date drops all below a millisecond.
            document.append(cstr!("updateSentAt"), sent_at.to_string());
        }
    }
    append_text(&mut document, cstr!("formerName"), record.former_name.as_deref());
    append_text(&mut document, cstr!("formerSku"), record.former_sku.as_ref().map(Sku::as_str));
    append_settings(&mut document, &record.settings);
    document
}

fn append_settings(document: &mut RawDocumentBuf, settings: &Settings) {
    let Settings { sku, barcodes, reorder_point, backorder_limit } = settings;
    if let Some(sku) = sku {
        document.append(cstr!("sku"), sku.as_str());
        document.append(cstr!("skuAlias"), guid(sku.alias().0));
    }
    if !barcodes.is_empty() {
        let aliases = barcodes.iter().map(|barcode| guid(barcode.alias().0));
        document.append(
            cstr!("barcodes"),
            barcodes.iter().map(Barcode::as_str).collect::<RawArrayBuf>(),
        );
        document.append(cstr!("barcodeAliases"), aliases.collect::<RawArrayBuf>());
    }
    if let Some(units) = reorder_point {
        document.append(cstr!("reorderPoint"), units.cast_signed());
    }
    if *backorder_limit > 0 {
        document.append(cstr!("backorderLimit"), backorder_limit.cast_signed());
    }
}

pub fn decode_settings(fields: Fields) -> Option<Settings> {
    let barcodes = fields.optional("barcodes", Fields::ids)?.unwrap_or_default();
    Some(Settings {
        sku: fields.optional("sku", Fields::parsed)?,
        barcodes: barcodes
            .iter()
            .map(|text| text.to_string().parse().ok())
            .collect::<Option<_>>()?,
        reorder_point: fields.optional("reorderPoint", Fields::units)?,
        backorder_limit: fields.optional("backorderLimit", Fields::units)?.unwrap_or(0),
    })
}

/// Records of earlier formats mean the same.
pub fn decode(fields: Fields) -> Option<ProductRecord> {
    let sent_at = fields.optional("updateSentAt", Fields::parsed)?;
    let changed_details_at = fields.optional("detailsChangedAt", Fields::time)?;
    let update = |fingerprint| LastUpdate { fingerprint, sent_at, changed_details_at };
    Some(ProductRecord {
        created_with: fields.optional("createdWith", Fields::fingerprint)?,
        last_update: fields.optional("updatedWith", Fields::fingerprint)?.map(update),
        deleted: fields.optional("deleted", Fields::flag)?.unwrap_or(false),
        former_name: fields.text("formerName").map(str::to_owned),
        former_sku: fields.parsed("formerSku"),
        settings: decode_settings(fields)?,
    })
}
