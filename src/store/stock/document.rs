//! The stock in a document of DShop's `Products` collection. All that we add to it is under `stockroom`.

use jiff::{SignedDuration, Timestamp};
use mongodb::bson::{
    Document, RawArrayBuf, RawBson, RawBsonRef, RawDocument, RawDocumentBuf, doc, raw::cstr, rawdoc,
};

use crate::{
    domain::{Counts, QuantityRange, RecentQuantities, Shelf, Stock},
    store::fields::{Fields, append_named, append_time, date},
};

/// A product's stock with its numbers just as they are stored, which changes are worked out from.
#[derive(Clone, Debug)]
pub struct StoredStock {
    pub stock: Stock,
    quantity: i64,
    quantity_is_int32: bool,
    shortfall: i64,
    /// The quantity by our own books, which shows when another program has changed it.
    booked: Option<i64>,
    has_recent_quantities: bool,
    pub repairs: i64,
}

/// The projection that [`StoredStock`] needs.
pub fn numbers() -> Document {
    doc! { "quantity": 1, "stockroom": 1, "createdDate": 1, "updatedDate": 1 }
}

impl StoredStock {
    pub fn decode(fields: Fields) -> Option<Self> {
        let nothing = RawDocument::from_bytes(&[5, 0, 0, 0, 0]).ok()?;
        let ours =
            Fields(fields.get("stockroom").map_or(Some(nothing), |ours| ours.as_document())?);
        let (mut stock, mut shortfall, mut booked, mut repairs) = (Stock::default(), 0, None, 0);
        let (mut moved_at, mut opened_at, mut recent_quantities) = (None, None, None);
        for field in ours.0 {
            let (name, value) = field.ok()?;
            let (name, time) = (name.as_str(), || ours.time(name.as_str()));
            let number = || {
                value
                    .as_i64()
                    .filter(|number| number.unsigned_abs() < 1 << 53)
                    .or_else(|| ours.whole(name))
            };
            match name {
                "held" => stock.held = number()?,
                "shortfall" => shortfall = number()?,
                "quantity" => booked = Some(number()?),
                "owed" => stock.owed = number()?,
                "backorderLimit" => stock.backorder_limit = number()?,
                "oldestTicket" => stock.oldest_ticket = number()?,
                "nextTicket" => stock.next_ticket = number()?,
                "countedAt" => stock.counts = decode_counts(ours),
                "setAt" => stock.set_at = time(),
                "movedAt" => moved_at = Some(time()),
                "openedAt" => opened_at = Some(time()),
                "recentQuantities" => recent_quantities = decode_recent_quantities(value),
                "locations" => stock.shelves = decode_shelves(value.as_document()?)?,
                "repairs" => repairs = number().unwrap_or(0),
                _ => {}
            }
        }
        let quantity = zero_or(fields, "quantity")?;
        let may_have_opening_stock = booked.is_some() || quantity != 0;
        let creation_time = || may_have_opening_stock.then(|| fields.time("createdDate"))?;
        let recent_quantities = recent_quantities.filter(|_| matches!(moved_at, Some(Some(_))));
        let (moved_at, default_range) = match moved_at {
            // Format 2 kept no range. Nobody has read from Stockroom what another program wrote.
            Some(time) => (time, QuantityRange::UNKNOWN),
            None => (last_written(fields, stock.set_at), QuantityRange::from_quantity(quantity)),
        };
        let stock = Stock {
            balance: quantity - shortfall,
            in_journal: booked.is_some(),
            unexplained: booked.map_or(0, |booked| quantity - booked),
            opened_at: opened_at.unwrap_or_else(creation_time),
            moved_at,
            recent_quantities: recent_quantities
                .or(moved_at.map(|_| RecentQuantities::from_range(default_range)))
                .unwrap_or_default(),
            ..stock
        };
        Some(Self {
            stock,
            quantity,
            quantity_is_int32: fields.0.get_i32("quantity").is_ok(),
            shortfall,
            booked,
            has_recent_quantities: recent_quantities.is_some(),
            repairs,
        })
    }

    /// Takes the quantity as right, and these units as held.
    pub fn opening(&self, held: i64, backorder_limit: i64) -> RawDocumentBuf {
        let mut set = rawdoc! { "stockroom.held": held, "stockroom.quantity": self.quantity };
        if backorder_limit != self.stock.backorder_limit {
            set.append(cstr!("stockroom.backorderLimit"), backorder_limit);
        }
        rawdoc! { "$set": set }
    }

    /// Written as differences, so that products that moved alike can share one statement.
    pub fn change_to(&self, stock: &Stock, now: Timestamp) -> RawDocumentBuf {
        let before = &self.stock;
        let mut add = rawdoc! {
            "stockroom.held": stock.held - before.held,
            "stockroom.quantity": stock.available() - stock.unexplained - self.booked.unwrap_or(0),
        };
        let mut set =
            rawdoc! { "updatedDate": date(now), "stockroom.movedAt": encode_time(stock.moved_at) };
        if stock.moved_at.is_some()
            && (!self.has_recent_quantities || stock.recent_quantities != before.recent_quantities)
        {
            set.append(cstr!("stockroom.recentQuantities"), encode_recent_quantities(stock));
        }
        if !before.in_journal && stock.opened_at.is_none() {
            set.append(cstr!("stockroom.openedAt"), RawBson::Null);
        }
        if self.booked.is_none() {
            // `verify` needs this, should the field be missing because another program erased it.
            let first_move = rawdoc! { "at": date(now), "quantity": self.quantity };
            set.append(cstr!("stockroom.firstMove"), first_move);
        }
        match i32::try_from(stock.available() - self.quantity) {
            Ok(difference) if self.quantity_is_int32 => add.append(cstr!("quantity"), difference),
            _ => set.append(cstr!("quantity"), quantity(stock)),
        }
        if stock.shortfall() != self.shortfall {
            set.append(cstr!("stockroom.shortfall"), stock.shortfall());
        }
        append_seldom_changed(&mut set, "stockroom.", stock, before);
        for shelf in &stock.shelves {
            let path = |field| format!("stockroom.locations.{}{field}", shelf.location);
            match before.shelves.iter().find(|known| known.location == shelf.location) {
                Some(known) if known == shelf => {}
                Some(known) => {
                    append_named(&mut add, &path(".onHand"), shelf.on_hand - known.on_hand);
                    append_named(&mut add, &path(".held"), shelf.held - known.held);
                    append_counts(&mut set, &path("."), &shelf.counts, &known.counts);
                }
                None => append_named(&mut set, &path(""), encode_shelf(shelf)),
            }
        }
        rawdoc! { "$inc": add, "$set": set }
    }
}

fn zero_or(fields: Fields, name: &str) -> Option<i64> {
    fields.optional(name, Fields::whole).map(Option::unwrap_or_default)
}

fn decode_counts(fields: Fields) -> Counts {
    let earlier =
        fields.get("countedBefore").and_then(|times| times.as_array()).into_iter().flatten();
    let earlier = earlier.filter_map(|time| {
        Timestamp::from_millisecond(time.ok()?.as_datetime()?.timestamp_millis()).ok()
    });
    Counts {
        times: earlier.chain(fields.time("countedAt")).collect(),
        sent_at: fields.time("countSentAt"),
    }
}

fn decode_shelves(locations: &RawDocument) -> Option<Vec<Shelf>> {
    let mut shelves = Vec::new();
    for field in locations {
        let (code, shelf) = field.ok()?;
        let shelf = Fields(shelf.as_document()?);
        shelves.push(Shelf {
            location: code.as_str().parse().ok()?,
            sellable: shelf.flag("sellable") != Some(false),
            on_hand: zero_or(shelf, "onHand")?,
            held: zero_or(shelf, "held")?,
            counts: shelf.get("countedAt").map(|_| decode_counts(shelf)).unwrap_or_default(),
        });
    }
    shelves.sort_by_key(|shelf| shelf.location);
    Some(shelves)
}

fn encode_shelf(shelf: &Shelf) -> RawDocumentBuf {
    let mut document = rawdoc! { "onHand": shelf.on_hand, "held": shelf.held };
    if !shelf.sellable {
        document.append(cstr!("sellable"), false);
    }
    append_counts(&mut document, "", &shelf.counts, &Counts::default());
    document
}

/// Appends what differs from `before`, under names that begin with `path`.
fn append_seldom_changed(document: &mut RawDocumentBuf, path: &str, stock: &Stock, before: &Stock) {
    for (name, number, before) in [
        ("owed", stock.owed, before.owed),
        ("backorderLimit", stock.backorder_limit, before.backorder_limit),
        ("oldestTicket", stock.oldest_ticket, before.oldest_ticket),
        ("nextTicket", stock.next_ticket, before.next_ticket),
    ] {
        if number != before {
            append_named(document, &format!("{path}{name}"), number);
        }
    }
    if let Some(time) = stock.set_at.filter(|time| Some(*time) != before.set_at) {
        append_named(document, &format!("{path}setAt"), date(time));
    }
    append_counts(document, path, &stock.counts, &before.counts);
}

fn append_counts(document: &mut RawDocumentBuf, path: &str, counts: &Counts, before: &Counts) {
    let Some((last, earlier)) = counts.times.split_last().filter(|_| counts != before) else {
        return;
    };
    let mut own = rawdoc! { "countedAt": date(*last) };
    append_time(&mut own, cstr!("countSentAt"), counts.sent_at);
    if !earlier.is_empty() {
        own.append(
            cstr!("countedBefore"),
            earlier.iter().copied().map(date).collect::<RawArrayBuf>(),
        );
    }
    for (name, value) in own.iter().flatten() {
        append_named(document, &format!("{path}{}", name.as_str()), value);
    }
}

/// For a document that does not say when its stock moved: any write may have been a sale.
fn last_written(fields: Fields, set_at: Option<Timestamp>) -> Option<Timestamp> {
    let since = fields.time("createdDate").max(set_at);
    let is_later = |written: &Timestamp| {
        since.is_none_or(|since| written.duration_since(since) > SignedDuration::from_secs(1))
    };
    fields.time("updatedDate").filter(is_later)
}

fn encode_time(time: Option<Timestamp>) -> RawBson {
    time.map_or(RawBson::Null, |time| date(time).into())
}

fn encode_recent_quantities(stock: &Stock) -> RawArrayBuf {
    let RecentQuantities { last_day, previous_day } = stock.recent_quantities;
    RawArrayBuf::from_iter([last_day.min, last_day.max, previous_day.min, previous_day.max])
}

fn decode_recent_quantities(value: RawBsonRef) -> Option<RecentQuantities> {
    let mut bounds = value.as_array()?.into_iter().map(|bound| {
        let bound = bound.ok()?;
        bound.as_i64().or(bound.as_i32().map(i64::from))
    });
    let mut read_range = || Some(QuantityRange { min: bounds.next()??, max: bounds.next()?? });
    Some(RecentQuantities { last_day: read_range()?, previous_day: read_range()? })
}

/// 32 bits, as DShop expects. Only a number that another program stored can need more.
fn quantity(stock: &Stock) -> RawBson {
    i32::try_from(stock.available()).map_or(RawBson::Int64(stock.available()), RawBson::Int32)
}

pub fn append_stock(document: &mut RawDocumentBuf, stock: &Stock) {
    let mut ours = rawdoc! {
        "held": stock.held,
        "shortfall": stock.shortfall(),
        "quantity": stock.available(),
        "movedAt": encode_time(stock.moved_at),
        "openedAt": encode_time(stock.opened_at),
    };
    if stock.moved_at.is_some() {
        ours.append(cstr!("recentQuantities"), encode_recent_quantities(stock));
    }
    append_seldom_changed(&mut ours, "", stock, &Stock::default());
    if !stock.shelves.is_empty() {
        let mut shelves = RawDocumentBuf::new();
        for shelf in &stock.shelves {
            append_named(&mut shelves, shelf.location.as_str(), encode_shelf(shelf));
        }
        ours.append(cstr!("locations"), shelves);
    }
    document.append(cstr!("quantity"), quantity(stock));
    document.append(cstr!("stockroom"), ours);
}
