//! A document of DShop's `Products` collection, apart from its stock.

use jiff::Timestamp;
use mongodb::bson::{Decimal128, RawDocumentBuf, raw::cstr, rawdoc};
use rust_decimal::Decimal;

use crate::{
    domain::{Details, Product, ProductId, Settings, Stock},
    store::{
        fields::{Fields, date, guid},
        stock::document::{StoredStock, append_stock},
    },
};

pub fn price(price: Decimal) -> Decimal128 {
    price.to_string().parse().expect("34 digits hold any 29")
}

pub fn encode(
    product: ProductId,
    details: &Details,
    stock: &Stock,
    now: Timestamp,
) -> RawDocumentBuf {
    let mut document = rawdoc! { "_id": guid(product.0), "createdDate": date(now) };
    append_details(&mut document, details, now);
    append_stock(&mut document, stock);
    document
}

pub fn change_details(details: &Details, now: Timestamp) -> RawDocumentBuf {
    let mut set = RawDocumentBuf::new();
    append_details(&mut set, details, now);
    rawdoc! { "$set": set }
}

fn append_details(document: &mut RawDocumentBuf, details: &Details, now: Timestamp) {
    document.append(cstr!("updatedDate"), date(now));
    document.append(cstr!("name"), details.name.as_str());
    document.append(cstr!("description"), details.description.as_str());
    document.append(cstr!("vendor"), details.vendor.as_str());
    document.append(cstr!("price"), price(details.price));
}

/// What cannot be read is blank, so that an update can mend it.
pub fn decode_details(fields: Fields) -> Details {
    let text = |name| fields.text(name).unwrap_or_default().to_owned();
    Details {
        name: text("name"),
        description: text("description"),
        vendor: text("vendor"),
        price: fields.decimal("price").unwrap_or_default(),
    }
}

/// Without its settings, which are in its record.
pub fn decode(fields: Fields) -> Option<Product> {
    Some(Product {
        id: ProductId(fields.guid("_id")?),
        details: decode_details(fields),
        stock: StoredStock::decode(fields).map(|stored| stored.stock),
        settings: Settings::default(),
    })
}
