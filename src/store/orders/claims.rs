//! Shares out the chores that held orders call for, so that each is done by one instance.

use jiff::Timestamp;
use mongodb::bson::{Document, doc};
use strum::IntoStaticStr;
use uuid::Uuid;

use crate::{
    clock,
    domain::{OrderId, State},
    store::{
        Collection, Result, Store,
        fields::{Fields, date, guid},
        read::among_orders,
    },
};

pub const CLAIM_SIZE: usize = 2_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "camelCase")]
pub enum Chore {
    /// With when a hold must have begun for `orders.hold_for` to be up.
    Expiry(Option<Timestamp>),
    MissedEvent,
    SecondAnswer,
}

#[derive(Clone, Copy)]
pub struct Claim {
    chore: Chore,
    id: Uuid,
}

impl Claim {
    pub fn new(chore: Chore) -> Self {
        Self { chore, id: Uuid::new_v4() }
    }

    fn mark(self, until: Timestamp) -> Document {
        doc! { "$set": { self.chore.field(): { "claim": guid(self.id), "until": date(until) } } }
    }

    fn among(self, orders: &[OrderId]) -> Document {
        doc! { "_id": among_orders(orders), format!("{}.claim", self.chore.field()): guid(self.id) }
    }
}

impl Chore {
    fn field(self) -> String {
        format!("claims.{}", <&str>::from(self))
    }

    /// The orders for which it is due, and that no one has claimed.
    fn unclaimed(self) -> Document {
        let (held, now) = (<&str>::from(State::Held), date(clock::now()));
        let mut query = doc! { "state": held };
        if let Self::Expiry(began_before) = self {
            let own_time = doc! { "state": held, "expiresAt": { "$lte": now } };
            let by_default = began_before.map(|time| {
                doc! { "state": held, "since": { "$lte": date(time) }, "expiresAt": { "$exists": false } }
            });
            query = doc! { "$or": by_default.into_iter().chain([own_time]).collect::<Vec<_>>() };
        }
        let claimed = doc! { "$gt": now };
        query.insert(format!("{}.until", self.field()), doc! { "$not": claimed });
        query
    }
}

impl Store {
    /// As many as one claim takes.
    pub async fn orders_due(&self, chore: Chore) -> Result<Vec<OrderId>> {
        self.order_ids(chore.unclaimed()).await
    }

    /// Gives those for which it is still due, and that no one else has claimed. A claim lapses at
    /// `until`, in case its instance dies, and goes when the entry next changes.
    pub async fn claim(
        &self,
        claim: Claim,
        orders: &[OrderId],
        until: Timestamp,
    ) -> Result<Vec<OrderId>> {
        let mut unclaimed = claim.chore.unclaimed();
        unclaimed.insert("_id", among_orders(orders));
        self.collection(Collection::Ledger).update_many(unclaimed, claim.mark(until)).await?;
        self.order_ids(claim.among(orders)).await
    }

    pub async fn extend_claim(
        &self,
        claim: Claim,
        orders: &[OrderId],
        until: Timestamp,
    ) -> Result<()> {
        self.collection(Collection::Ledger)
            .update_many(claim.among(orders), claim.mark(until))
            .await?;
        Ok(())
    }

    async fn order_ids(&self, query: Document) -> Result<Vec<OrderId>> {
        let mut cursor = self
            .collection(Collection::Ledger)
            .find(query)
            .projection(doc! { "_id": 1 })
            .limit(CLAIM_SIZE as i64)
            .await?;
        let mut ids = Vec::new();
        while cursor.advance().await? {
            ids.extend(Fields(cursor.current()).id("_id").map(OrderId));
        }
        Ok(ids)
    }
}
