//! Ids as DShop stores them: BSON binary subtype 3, in .NET's byte order.

use anyhow::{Result, bail};
use mongodb::bson::{Binary, Bson, spec::BinarySubtype};
use uuid::Uuid;

pub fn to_bson(id: Uuid) -> Bson {
    Bson::Binary(Binary { subtype: BinarySubtype::UuidOld, bytes: id.to_bytes_le().to_vec() })
}

pub fn from_bson(value: &Bson) -> Result<Uuid> {
    match value {
        Bson::Binary(binary) if binary.subtype == BinarySubtype::UuidOld => {
            Ok(Uuid::from_slice_le(&binary.bytes)?)
        }
        other => bail!("{other} is not a legacy GUID"),
    }
}

/// For `#[serde(with = "guid")]`.
pub fn deserialize<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Uuid, D::Error> {
    let value: Bson = serde::Deserialize::deserialize(source)?;
    from_bson(&value).map_err(serde::de::Error::custom)
}
