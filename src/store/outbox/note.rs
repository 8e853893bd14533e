//! A note's document.

use std::{
    sync::{Mutex, MutexGuard, PoisonError, atomic::AtomicBool},
    time::Duration,
};

use jiff::Timestamp;
use mongodb::bson::{RawArrayBuf, RawDocumentBuf, oid::ObjectId, raw::cstr, rawdoc};
use strum::{EnumCount, IntoStaticStr};
use tokio::sync::Notify;
use uuid::Uuid;

use crate::{
    domain::{Map, OrderId, ProductId, Set, Status},
    store::fields::{FORMAT, Fields, any_id, append_text, date, guid},
};

/// How long a note is its owner's alone.
const OWNED_FOR: Duration = Duration::from_secs(5);

/// Each has its own notes, so that one which is held up delays no other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumCount, IntoStaticStr)]
#[strum(serialize_all = "snake_case")]
pub enum Topic {
    /// Products whose backorders can be filled.
    Fillable,
    /// Orders that are owed nothing more.
    Filled,
    /// The part of a `Filled` note whose events the broker has nacked.
    FilledRetry,
    /// Products whose stock has changed.
    Stock,
}

#[derive(Debug)]
pub struct Note {
    pub(super) id: ObjectId,
    pub owner: Uuid,
    pub products: Vec<ProductId>,
    pub orders: Vec<OrderId>,
    /// The status that a product had by its numbers, unless that was `in_stock`. A new one had none.
    pub before: Map<ProductId, Option<Status>>,
}

/// This process's share of the outbox.
pub struct Outbox {
    pub(super) owner: Uuid,
    notes_stock: bool,
    /// Without `notes_stock`, the changed products that have yet to get their periodic refresh.
    unrecorded_changes: Mutex<Set<ProductId>>,
    pub(in crate::store) is_adopted: AtomicBool,
    pub(super) written: [Notify; Topic::COUNT],
}

impl Note {
    pub fn id(&self) -> String {
        self.id.to_hex()
    }

    pub(super) fn decode(fields: Fields) -> Option<Self> {
        Some(Self {
            id: fields.0.get_object_id("_id").ok()?,
            owner: fields.guid("owner")?,
            products: fields
                .ids("products")?
                .iter()
                .filter_map(|id| id.guid().map(ProductId))
                .collect(),
            orders: fields.ids("orders")?.into_iter().map(OrderId).collect(),
            before: Map::from_iter(fields.optional_list("before", |one| {
                Some((ProductId(one.guid("product")?), one.parsed("status")))
            })?),
        })
    }
}

impl Outbox {
    pub fn new(notes_stock: bool) -> Self {
        Self {
            owner: Uuid::new_v4(),
            notes_stock,
            unrecorded_changes: Mutex::default(),
            is_adopted: AtomicBool::new(false),
            written: Default::default(),
        }
    }

    pub(super) fn lock_unrecorded_changes(&self) -> MutexGuard<'_, Set<ProductId>> {
        self.unrecorded_changes.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For these products, each with the status that it had.
    pub fn stock_note(
        &self,
        changed: impl IntoIterator<Item = (ProductId, Option<Status>)>,
        now: Timestamp,
    ) -> Option<RawDocumentBuf> {
        if !self.notes_stock {
            self.lock_unrecorded_changes().extend(changed.into_iter().map(|(product, _)| product));
            return None;
        }
        let (mut products, mut before) = (Vec::new(), RawArrayBuf::new());
        for (product, status) in changed {
            products.push(product);
            if status != Some(Status::InStock) {
                let mut one = rawdoc! { "product": guid(product.0) };
                append_text(&mut one, cstr!("status"), status.map(Into::into));
                before.push(one);
            }
        }
        let mut note = self.note(Topic::Stock, &products, &[], now)?;
        note.append(cstr!("before"), before);
        Some(note)
    }

    /// `None` where there is nothing to note.
    pub fn note(
        &self,
        topic: Topic,
        products: &[ProductId],
        orders: &[OrderId],
        now: Timestamp,
    ) -> Option<RawDocumentBuf> {
        (!products.is_empty() || !orders.is_empty()).then(|| {
            rawdoc! {
                "_id": ObjectId::new(),
                "format": FORMAT,
                "topic": <&str>::from(topic),
                "owner": guid(self.owner),
                "at": date(now),
                "until": date(owned_until(now)),
                "products": products.iter().map(|product| guid(product.0)).collect::<RawArrayBuf>(),
                "orders": orders.iter().map(|order| any_id(&order.0)).collect::<RawArrayBuf>(),
            }
        })
    }

    pub fn was_written(&self, topic: Topic) {
        self.written[topic as usize].notify_one();
    }
}

pub(super) fn owned_until(now: Timestamp) -> Timestamp {
    now.checked_add(OWNED_FOR).unwrap_or(now)
}
