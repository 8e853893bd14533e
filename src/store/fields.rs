//! The BSON values that all documents are made of. `docs/storage.md` describes the documents.

use std::str::FromStr;

use jiff::Timestamp;
use mongodb::bson::{
    Binary, Bson, DateTime, RawArrayBuf, RawBinaryRef, RawBson, RawBsonRef, RawDocument,
    RawDocumentBuf,
    raw::{CStr, cstr},
    rawdoc,
    spec::BinarySubtype,
};
use rust_decimal::{Decimal, prelude::ToPrimitive};
use uuid::Uuid;

use crate::domain::{Content, Fingerprint, Id, LocationCode, ProductId, Refusal, Shortage};

/// Stamped on the documents that we write: the earliest format that can read them. Format 3 adds only
/// optional fields, so a fenced instance of format 2 still reaches the write that stops it, where an
/// unreadable document would make it dead-letter the command.
pub const FORMAT: i32 = 2;

/// .NET's legacy form: subtype 3, with the first three groups in little-endian order.
pub fn guid(id: Uuid) -> Binary {
    Binary { subtype: BinarySubtype::UuidOld, bytes: id.to_bytes_le().into() }
}

pub fn id_of(id: Uuid) -> RawBson {
    guid(id).into()
}

pub fn any_id(id: &Id) -> RawBson {
    match id {
        Id::Guid(id) => id_of(*id),
        Id::Text(text) => RawBson::String(text.as_ref().into()),
    }
}

/// The same, for a query.
pub fn queried_id(id: &Id) -> Bson {
    match id {
        Id::Guid(id) => guid(*id).into(),
        Id::Text(text) => text.as_ref().into(),
    }
}

pub fn bytes(bytes: &[u8]) -> Binary {
    Binary { subtype: BinarySubtype::Generic, bytes: bytes.into() }
}

pub fn date(time: Timestamp) -> DateTime {
    DateTime::from_millis(time.as_millisecond())
}

pub fn append_time(document: &mut RawDocumentBuf, name: &CStr, time: Option<Timestamp>) {
    if let Some(time) = time {
        document.append(name, date(time));
    }
}

pub fn append_text(document: &mut RawDocumentBuf, name: &CStr, text: Option<&str>) {
    if let Some(text) = text {
        document.append(name, text);
    }
}

/// For a name that is known only at run time. One with a NUL cannot be stored, and is left out.
pub fn append_named(document: &mut RawDocumentBuf, name: &str, value: impl Into<RawBson>) {
    if let Ok(name) = <&CStr>::try_from(name) {
        document.append(name, value.into());
    }
}

pub fn append_refusal(document: &mut RawDocumentBuf, refusal: Option<&Refusal>) {
    let Some(Refusal { code, reason, shortages }) = refusal else { return };
    let mut refusal = rawdoc! { "code": <&str>::from(code), "reason": reason.as_str() };
    let shortage = |short: &Shortage| {
        rawdoc! { "product": guid(short.product.0), "wanted": short.wanted, "available": short.available }
    };
    if !shortages.is_empty() {
        refusal.append(cstr!("shortages"), shortages.iter().map(shortage).collect::<RawArrayBuf>());
    }
    document.append(cstr!("refusal"), refusal);
}

pub fn append_content(document: &mut RawDocumentBuf, content: &Content) {
    document.append(cstr!("fingerprint"), bytes(&content.fingerprint.0));
    if let Some(as_written) = content.as_written {
        document.append(cstr!("asWritten"), bytes(&as_written.0));
    }
}

fn read_id(value: RawBsonRef) -> Option<Id> {
    match value.as_binary() {
        Some(RawBinaryRef { subtype: BinarySubtype::UuidOld, bytes }) => {
            Uuid::from_slice_le(bytes).ok().map(Id::Guid)
        }
        _ => value.as_str().map(|text| Id::Text(text.into())),
    }
}

/// Typed access to a document's fields. `None` means absent, or of another type.
#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a RawDocument);

impl<'a> Fields<'a> {
    pub fn get(self, name: &str) -> Option<RawBsonRef<'a>> {
        self.0.get(name).ok()?
    }

    /// For a field that may be absent. `None` if it is there and cannot be read, so that no
    /// document is half read and then written back.
    pub fn optional<T>(
        self,
        name: &str,
        read: impl FnOnce(Self, &str) -> Option<T>,
    ) -> Option<Option<T>> {
        if self.get(name).is_some() { read(self, name).map(Some) } else { Some(None) }
    }

    pub fn is_current(self) -> bool {
        self.whole("format") == Some(FORMAT.into())
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        self.get(name)?.as_bool()
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        self.get(name)?.as_str()
    }

    pub fn parsed<T: FromStr>(self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }

    pub fn guid(self, name: &str) -> Option<Uuid> {
        self.id(name)?.guid()
    }

    pub fn id(self, name: &str) -> Option<Id> {
        read_id(self.get(name)?)
    }

    pub fn ids(self, name: &str) -> Option<Vec<Id>> {
        self.get(name)?.as_array()?.into_iter().map(|element| read_id(element.ok()?)).collect()
    }

    /// `main` where none is stored.
    pub fn location(self) -> Option<LocationCode> {
        self.optional("location", Fields::parsed).map(Option::unwrap_or_default)
    }

    pub fn units(self, name: &str) -> Option<u32> {
        self.whole(name)?.try_into().ok()
    }

    pub fn content(self) -> Option<Content> {
        let as_written = self.optional("asWritten", Fields::fingerprint)?;
        Some(Content { fingerprint: self.fingerprint("fingerprint")?, as_written })
    }

    pub fn bytes<const N: usize>(self, name: &str) -> Option<[u8; N]> {
        self.get(name)?.as_binary()?.bytes.try_into().ok()
    }

    pub fn fingerprint(self, name: &str) -> Option<Fingerprint> {
        self.bytes(name).map(Fingerprint)
    }

    pub fn time(self, name: &str) -> Option<Timestamp> {
        Timestamp::from_millisecond(self.get(name)?.as_datetime()?.timestamp_millis()).ok()
    }

    pub fn nested(self, name: &str) -> Option<Self> {
        self.get(name)?.as_document().map(Self)
    }

    /// `None` if any element cannot be read.
    pub fn list<T>(self, name: &str, read: impl Fn(Self) -> Option<T>) -> Option<Vec<T>> {
        self.get(name)?
            .as_array()?
            .into_iter()
            .map(|element| read(Self(element.ok()?.as_document()?)))
            .collect()
    }

    /// The same, and empty where the field is absent.
    pub fn optional_list<T>(self, name: &str, read: impl Fn(Self) -> Option<T>) -> Option<Vec<T>> {
        if self.get(name).is_some() { self.list(name, read) } else { Some(Vec::new()) }
    }

    /// A number of any BSON type.
    pub fn decimal(self, name: &str) -> Option<Decimal> {
        let digits = match self.get(name)? {
            RawBsonRef::Int32(number) => return Some(number.into()),
            RawBsonRef::Int64(number) => return Some(number.into()),
            RawBsonRef::Double(number) => number.to_string(),
            RawBsonRef::Decimal128(number) => number.to_string(),
            // The parser recurses for each digit.
            RawBsonRef::String(digits) if digits.len() <= 100 => digits.to_owned(),
            _ => return None,
        };
        if digits.contains('E') {
            Decimal::from_scientific(&digits).ok()
        } else {
            digits.parse().ok()
        }
    }

    /// A whole number of any BSON type, small enough that sums of such cannot overflow.
    pub fn whole(self, name: &str) -> Option<i64> {
        let number = match self.get(name)? {
            RawBsonRef::Int32(number) => number.into(),
            RawBsonRef::Int64(number) => number,
            _ => self.decimal(name).filter(Decimal::is_integer)?.to_i64()?,
        };
        (number.unsigned_abs() < 1 << 53).then_some(number)
    }

    pub fn refusal(self) -> Option<Option<Refusal>> {
        self.optional("refusal", |fields, name| {
            let refusal = fields.nested(name)?;
            let shortage = |short: Fields| {
                let (wanted, available) = (short.whole("wanted")?, short.whole("available")?);
                Some(Shortage { product: ProductId(short.guid("product")?), wanted, available })
            };
            Some(Refusal {
                shortages: refusal.optional_list("shortages", shortage)?,
                ..Refusal::new(refusal.parsed("code")?, refusal.text("reason")?)
            })
        })
    }
}
