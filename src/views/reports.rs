//! What an auditor or a buyer asks for. On hand at one time, plus the movements after it up to
//! another, is on hand at that other.

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use strum::IntoEnumIterator;
use utoipa::ToSchema;
use uuid::Uuid;

use super::history::with_remark;
use crate::{
    contract::Name,
    domain::{EntryKind, LocationCode, Map, Product, ProductId, Set},
    sheets::Field,
    store::{Movement, MovementFilter, Result, Store},
};

const ROWS_AT_A_TIME: usize = 2_000;

/// How people know a product.
#[derive(Clone, Serialize, ToSchema)]
pub struct Called {
    pub product: Uuid,
    pub sku: Option<String>,
    /// `None` for one that another program deleted.
    pub name: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct OnHandRow {
    #[serde(flatten)]
    pub called: Called,
    pub location: String,
    pub on_hand: i64,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MovementRow {
    pub happened_at: Timestamp,
    pub recorded_at: Timestamp,
    #[serde(flatten)]
    pub called: Called,
    pub location: String,
    pub units: i64,
    pub kind: &'static str,
    pub who: Option<String>,
    pub order_id: Option<Name>,
    /// The id of its shipment, return, transfer or adjustment.
    pub reference: Option<Name>,
    pub note: Option<String>,
}

#[derive(Serialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ReorderRow {
    #[serde(flatten)]
    pub called: Called,
    pub available: i64,
    pub shortfall: i64,
    pub reorder_point: u32,
    /// Shipped in the days that were asked about.
    pub sold: i64,
    /// How long what is available lasts at that rate. `None` where nothing was sold.
    pub days_of_cover: Option<i64>,
}

impl Called {
    fn of(product: &Product) -> Self {
        let sku = product.settings.sku.as_ref().map(ToString::to_string);
        Self { product: product.id.0, sku, name: Some(product.details.name.clone()) }
    }

    /// For each of these, whether or not it still exists.
    async fn load(store: &Store, ids: &[ProductId]) -> Result<Map<ProductId, Self>> {
        let (products, mut deleted) =
            tokio::try_join!(store.product_map(ids), store.find_deleted_records(ids))?;
        let mut gone = |id: &ProductId| {
            let record = deleted.remove(id).unwrap_or_default();
            let sku = record.former_sku.map(|sku| sku.to_string());
            Self { product: id.0, sku, name: record.former_name }
        };
        Ok(ids
            .iter()
            .map(|id| (*id, products.get(id).map_or_else(|| gone(id), Self::of)))
            .collect())
    }

    fn fields(&self) -> [Field; 3] {
        [
            Field::text(self.product),
            Field::or_blank(self.sku.as_ref()),
            Field::or_blank(self.name.as_ref()),
        ]
    }
}

impl OnHandRow {
    pub const HEADINGS: [&str; 5] = ["id", "sku", "name", "location", "on hand"];

    pub fn fields(&self) -> Vec<Field> {
        self.called
            .fields()
            .into_iter()
            .chain([Field::text(&self.location), Field::Number(self.on_hand)])
            .collect()
    }
}

impl MovementRow {
    pub const HEADINGS: [&str; 12] = [
        "happened",
        "recorded",
        "id",
        "sku",
        "name",
        "location",
        "units",
        "kind",
        "who",
        "order",
        "reference",
        "note",
    ];

    pub fn fields(&self) -> Vec<Field> {
        let times = [self.happened_at, self.recorded_at].map(Field::Time);
        let what = [
            Field::text(&self.location),
            Field::Number(self.units),
            Field::text(self.kind),
            Field::or_blank(self.who.as_ref()),
        ];
        let ids = [&self.order_id, &self.reference].map(|id| Field::or_blank(id.as_ref()));
        [&times[..], &self.called.fields(), &what, &ids, &[Field::or_blank(self.note.as_ref())]]
            .concat()
    }

    fn new(Movement { entry, .. }: Movement, called: Called) -> Self {
        let is_offset = entry.kind == EntryKind::Counted && entry.seen_by_count.is_some();
        let remark = match entry.stated {
            _ if is_offset => Some("the count had already seen this".into()),
            _ if entry.kind == EntryKind::ChangedOutside => {
                Some("changed by another program".into())
            }
            Some(count) if entry.kind == EntryKind::Counted => {
                Some(format!("{count} on the shelf"))
            }
            Some(_) | None => None,
        };
        Self {
            happened_at: entry.happened,
            recorded_at: entry.recorded,
            called,
            location: entry.location.to_string(),
            units: entry.units,
            kind: shown_as(entry.kind),
            who: entry.actor,
            order_id: entry.order.map(|order| Name(order.0)),
            reference: entry.reference.map(Name),
            note: with_remark(entry.note, remark),
        }
    }
}

impl ReorderRow {
    pub const HEADINGS: [&str; 8] =
        ["id", "sku", "name", "available", "shortfall", "reorder point", "sold", "days of cover"];

    pub fn fields(&self) -> Vec<Field> {
        let numbers = [self.available, self.shortfall, self.reorder_point.into(), self.sold]
            .map(Field::Number);
        [&self.called.fields()[..], &numbers, &[Field::number_or_blank(self.days_of_cover)]]
            .concat()
    }
}

/// All that `verify --repair` enters is one kind to a reader.
fn shown_as(kind: EntryKind) -> &'static str {
    let is_a_repair = matches!(kind, EntryKind::ChangedOutside | EntryKind::HeldRebuilt);
    if is_a_repair { EntryKind::Repaired } else { kind }.into()
}

pub fn movement_kinds() -> impl Iterator<Item = &'static str> {
    EntryKind::iter().filter(|kind| shown_as(*kind) == <&str>::from(kind)).map(shown_as)
}

pub fn kinds_called(names: &[String]) -> Vec<EntryKind> {
    EntryKind::iter()
        .filter(|kind| names.iter().any(|name| name.eq_ignore_ascii_case(shown_as(*kind))))
        .collect()
}

/// By name, with a row for `main` and for each other location that the product has been at. Last come
/// those that have been deleted since `as_of`.
pub async fn on_hand(
    store: &Store,
    as_of: Option<Timestamp>,
    only: Option<LocationCode>,
) -> Result<impl Stream<Item = Result<OnHandRow>> + use<>> {
    let present = store.products_by_name("", None).await?.map_ok(|product| Called::of(&product));
    let present =
        present.try_chunks(ROWS_AT_A_TIME).map_err(|error| error.1).map_ok(|chunk| (chunk, true));
    let find_gone = |store: Store| async move {
        let name = |store: Store, ids: Vec<_>| async move {
            Result::<_>::Ok((Called::load(&store, &ids).await?.into_values().collect(), false))
        };
        let gone = store.products_gone().await?;
        Result::<_>::Ok(gone.and_then(move |ids| name(store.clone(), ids)))
    };
    let gone = stream::iter(as_of.map(|_| store.clone())).then(find_gone).try_flatten();
    let rows = move |store: Store, (chunk, exist): (Vec<Called>, bool)| async move {
        let ids: Vec<_> = chunk.iter().map(|called| ProductId(called.product)).collect();
        let mut on_hand = store.on_hand_at(&ids, as_of.unwrap_or(Timestamp::MAX)).await?;
        let mut rows = Vec::new();
        for called in chunk {
            let shelves = on_hand.remove(&ProductId(called.product)).into_iter().flatten();
            for (location, on_hand) in shelves.filter(|(code, units)| {
                only.is_none_or(|only| only == *code) && (exist || *units != 0)
            }) {
                rows.push(Ok(OnHandRow {
                    called: called.clone(),
                    location: location.to_string(),
                    on_hand,
                }));
            }
        }
        Ok(stream::iter(rows))
    };
    let store = store.clone();
    Ok(present.chain(gone).and_then(move |chunk| rows(store.clone(), chunk)).try_flatten())
}

pub async fn movements(
    store: &Store,
    filter: &MovementFilter,
) -> Result<impl Stream<Item = Result<MovementRow>> + use<>> {
    let rows = |store: Store, chunk: Vec<Movement>| async move {
        let ids: Set<_> = chunk.iter().map(|movement| movement.product).collect();
        let names = Called::load(&store, &Vec::from_iter(ids)).await?;
        let row = move |movement: Movement| {
            let called = names.get(&movement.product)?.clone();
            Some(Ok(MovementRow::new(movement, called)))
        };
        Ok(stream::iter(chunk.into_iter().filter_map(row)))
    };
    let chunks =
        store.movements(filter).await?.try_chunks(5 * ROWS_AT_A_TIME).map_err(|error| error.1);
    let store = store.clone();
    Ok(chunks.and_then(move |chunk| rows(store.clone(), chunk)).try_flatten())
}

/// Those that will run out soonest come first.
pub async fn to_reorder(store: &Store, days: u16, now: Timestamp) -> Result<Vec<ReorderRow>> {
    let since =
        now.checked_sub(SignedDuration::from_hours(24 * i64::from(days))).unwrap_or_default();
    let (mut chunks, mut rows) = (store.with_reorder_points().await?, Vec::new());
    while let Some(ids) = chunks.try_next().await? {
        let products = store.products_by_id(&ids).await?;
        let levels = |product: &Product| {
            Some((product.stock.as_ref()?.balance, product.settings.reorder_point?))
        };
        let low: Vec<_> = products
            .iter()
            .filter_map(|product| Some((product, levels(product)?)))
            .filter(|(_, (balance, point))| *balance <= (*point).into())
            .collect();
        let shipped = store
            .shipped_since(&low.iter().map(|(product, _)| product.id).collect::<Vec<_>>(), since)
            .await?;
        rows.extend(low.into_iter().map(|(product, (balance, reorder_point))| {
            let (available, sold) =
                (balance.max(0), shipped.get(&product.id).copied().unwrap_or(0));
            let days_of_cover = (available * i64::from(days)).checked_div(sold);
            ReorderRow {
                called: Called::of(product),
                available,
                shortfall: available - balance,
                reorder_point,
                sold,
                days_of_cover,
            }
        }));
    }
    rows.sort_by_cached_key(|row| {
        (-row.shortfall, row.days_of_cover.unwrap_or(i64::MAX), row.called.name.clone())
    });
    Ok(rows)
}
