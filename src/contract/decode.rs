//! From a message's body to an action.

use jiff::Timestamp;
use uuid::Uuid;

use super::{
    context::CLOCK_TOLERANCE,
    json,
    members::{Members, invalid},
};
use crate::domain::{
    Action, Adjustment, AdjustmentId, Change, Code, Definition, Details, EntryKind, Family, Id,
    Kind, Lines, LocationCode, MAX_BARCODES, MAX_UNITS, OrderAction, OrderId, OrdersEvent, Parcel,
    ProductAction, ProductId, QuantityUpdate, Refusal, SettingsChange, Skus, Terms, Transfer,
};

pub const MAX_BODY_BYTES: usize = 1 << 20;
pub const MAX_LINES: usize = 5_000;
pub const MAX_REASON_CHARS: usize = 1_000;

/// How far into an oversized body its id is looked for.
const MAX_SEARCHED_BYTES: usize = 4 * MAX_BODY_BYTES;

const EXPIRY_MESSAGE_ID_PREFIX: &str = "expiry:";

const A_LOCATION: &str = "up to 32 letters, digits, - or _";
const AN_ALIAS: &str = "1 to 128 printable characters, other than a GUID";

/// What a body asks for. The action has stand-ins for the products that it names by these SKUs.
#[derive(Clone, Debug, PartialEq)]
pub struct Asked {
    pub action: Action,
    pub skus: Skus,
}

/// A message that is refused on its own content, with no look at the books.
#[derive(Debug, PartialEq)]
pub struct Undecodable {
    /// The order or product that it is about, where that can be made out.
    pub subject: Option<Id>,
    pub refusal: Refusal,
}

impl Asked {
    /// The order or product that it is about, as it was written.
    pub fn subject(&self) -> Id {
        self.action
            .product()
            .map_or_else(|| self.action.subject(), |product| self.skus.name(product))
    }
}

impl From<Action> for Asked {
    fn from(action: Action) -> Self {
        Self { action, skus: Skus::default() }
    }
}

pub fn decode(kind: Kind, body: &[u8], now: Timestamp) -> Result<Asked, Undecodable> {
    decode_with(kind, body, now, |reader| reader.action(kind))
}

/// Like [`decode`], but a release may be marked `expired`, as in a `catch-up` file.
pub fn decode_historical(kind: Kind, body: &[u8], now: Timestamp) -> Result<Asked, Undecodable> {
    decode_with(kind, body, now, |reader| {
        let is_expiry = kind == Kind::ReleaseProducts
            && reader.members.flag("expired")? == Some(true)
            && !reader.is_forced()?;
        if is_expiry {
            Ok(Action::Order(OrderId(reader.members.id("orderId")?), OrderAction::Expire))
        } else {
            reader.action(kind)
        }
    })
}

/// Decodes a message from the queue. Only the service's own releases can be marked `expired`: from
/// any other sender that is an ordinary release, which always gets a reply.
pub fn decode_delivery(
    kind: Kind,
    message_id: Option<&str>,
    body: &[u8],
    now: Timestamp,
) -> Result<Asked, Undecodable> {
    let suffix = message_id.and_then(|id| id.strip_prefix(EXPIRY_MESSAGE_ID_PREFIX));
    if suffix.is_some_and(|suffix| Uuid::try_parse(suffix).is_ok()) {
        decode_historical(kind, body, now)
    } else {
        decode(kind, body, now)
    }
}

/// An id for a command that Stockroom sends itself. [`decode_delivery`] recognises an expiry by it.
pub fn new_message_id(action: &Action) -> String {
    let is_expiry = matches!(action, Action::Order(_, OrderAction::Expire));
    format!("{}{}", if is_expiry { EXPIRY_MESSAGE_ID_PREFIX } else { "" }, Uuid::new_v4())
}

/// A question about availability is a reserve that has no order.
pub fn decode_question(body: &[u8], order: OrderId, now: Timestamp) -> Result<Asked, Undecodable> {
    decode_with(Kind::ReserveProducts, body, now, |reader| {
        let (lines, terms) = (reader.some_lines()?, reader.terms()?);
        Ok(Action::Order(order, OrderAction::Reserve { lines, terms }))
    })
}

fn decode_with(
    kind: Kind,
    body: &[u8],
    now: Timestamp,
    read: impl FnOnce(&mut Reader) -> Result<Action, Refusal>,
) -> Result<Asked, Undecodable> {
    let too_large = body.len() > MAX_BODY_BYTES;
    let text = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let (members, syntax) = Members::read(&text[..text.len().min(MAX_SEARCHED_BYTES)]);
    let mut reader = Reader { members, skus: Skus::default(), now };
    let action = match syntax {
        _ if too_large => {
            Err(Refusal::new(Code::MessageTooLarge, "The body is larger than 1 MiB."))
        }
        // The error's own text may quote the body.
        Err(error) => Err(invalid(format!(
            "The body is not a JSON object: see line {}, column {}.",
            error.line(),
            error.column()
        ))),
        Ok(()) => read(&mut reader),
    };
    match action {
        Ok(action) => Ok(Asked { action, skus: reader.skus }),
        Err(mut refusal) => {
            reader.skus.respell(&mut refusal.reason);
            Err(Undecodable { subject: reader.members.id(subject_member(kind)).ok(), refusal })
        }
    }
}

pub(super) fn subject_member(kind: Kind) -> &'static str {
    match kind.family() {
        Family::OrderCommand => "orderId",
        Family::TransferCommand => "transferId",
        Family::LocationCommand => "code",
        Family::ProductCommand | Family::Internal | Family::OrdersEvent => "id",
    }
}

struct Reader<'a> {
    members: Members<'a>,
    skus: Skus,
    now: Timestamp,
}

impl Reader<'_> {
    fn action(&mut self, kind: Kind) -> Result<Action, Refusal> {
        let order = self.id(subject_member(kind)).map(OrderId);
        let event = |event| OrderAction::Event(event);
        Ok(match kind {
            Kind::ReserveProducts => Action::Order(
                order?,
                OrderAction::Reserve { lines: self.some_lines()?, terms: self.terms()? },
            ),
            Kind::AmendOrder => Action::Order(order?, self.amendment()?),
            Kind::ConfirmOrder => Action::Order(order?, OrderAction::Confirm),
            Kind::ReleaseProducts => self.release(order)?,
            Kind::ShipProducts => Action::Order(
                order?,
                OrderAction::Ship { parcel: self.parcel("shipmentId")?, force: self.is_forced()? },
            ),
            Kind::FulfilOrder => Action::Order(
                order?,
                OrderAction::Fulfil {
                    lines: self.lines()?,
                    happened_at: self.happened_at()?,
                    force: self.is_forced()?,
                },
            ),
            Kind::ReturnProducts => {
                let restock = self.members.flag("restock")? != Some(false);
                Action::Order(
                    order?,
                    OrderAction::Return { parcel: self.parcel("returnId")?, restock },
                )
            }
            Kind::OrderApproved => match self.members.number("undoesCancels", 1) {
                Ok(Some(cancels)) => Action::Order(order?, OrderAction::Reinstate { cancels }),
                Ok(None) | Err(_) => Action::Order(order?, event(OrdersEvent::Approved)),
            },
            Kind::OrderCanceled => Action::Order(order?, event(OrdersEvent::Canceled)),
            Kind::OrderRevoked => Action::Order(order?, event(OrdersEvent::Revoked)),
            Kind::OrderCompleted => Action::Order(order?, event(OrdersEvent::Completed)),
            Kind::CreateProduct => Action::Product(
                self.members.required("id", "a GUID", json::parsed)?,
                ProductAction::Create {
                    details: self.details()?,
                    quantity: self.members.units("quantity", 0)?.unwrap_or(0),
                    location: self.location()?.unwrap_or_default(),
                    settings: self.settings()?,
                },
            ),
            Kind::UpdateProduct => Action::Product(self.product()?, self.update()?),
            Kind::ConfigureProduct => {
                Action::Product(self.product()?, ProductAction::Configure(self.settings()?))
            }
            Kind::DeleteProduct => Action::Product(self.product()?, ProductAction::Delete),
            Kind::AdjustStock => {
                Action::Product(self.product()?, ProductAction::Adjust(self.adjustment()?))
            }
            Kind::TransferStock => Action::Transfer(self.transfer()?),
            Kind::DefineLocation => Action::Define(Definition {
                code: self.members.required("code", A_LOCATION, json::parsed)?,
                priority: self.members.get("priority", "a whole number of 32 bits", |value| {
                    json::whole_number(value)?.try_into().ok()
                })?,
                sellable: self.members.flag("sellable")?,
            }),
            Kind::FillBackorders => Action::Product(self.product()?, ProductAction::FillBackorders),
        })
    }

    fn id(&self, name: &str) -> Result<Id, Refusal> {
        let id: Id = self.members.id(name)?;
        if id.is_unset() {
            return Err(invalid(format!("'{name}' is all zeros, as an id is that was never set.")));
        }
        Ok(id)
    }

    fn product(&mut self) -> Result<ProductId, Refusal> {
        self.members.required("id", "a GUID or a SKU", |value| self.skus.read(&json::text(value)?))
    }

    fn is_forced(&self) -> Result<bool, Refusal> {
        Ok(self.members.flag("force")? == Some(true))
    }

    fn release(&mut self, order: Result<OrderId, Refusal>) -> Result<Action, Refusal> {
        let force = self.is_forced()?;
        // A ledger can have a hold under the unset id, and there must be a way to end it.
        let order = if force { self.members.id("orderId")? } else { order? };
        let revision = self.members.number("revision", 0)?;
        Ok(Action::Order(order, OrderAction::Release { lines: self.lines()?, force, revision }))
    }

    fn amendment(&mut self) -> Result<OrderAction, Refusal> {
        let revision = self.members.number("revision", 1)?;
        let revision = revision.ok_or_else(|| invalid("'revision' is missing."))?;
        Ok(OrderAction::Amend { revision, lines: self.some_lines()?, terms: self.terms()? })
    }

    fn terms(&self) -> Result<Terms, Refusal> {
        Ok(Terms { expires_in: self.members.number("expiresIn", 1)?, location: self.location()? })
    }

    fn location(&self) -> Result<Option<LocationCode>, Refusal> {
        self.members.get("location", A_LOCATION, json::parsed)
    }

    fn transfer(&mut self) -> Result<Box<Transfer>, Refusal> {
        let [from, to] =
            ["from", "to"].map(|name| self.members.required(name, A_LOCATION, json::parsed));
        let (id, from, to) = (self.id("transferId")?, from?, to?);
        if from == to {
            return Err(invalid("'from' and 'to' are the same location."));
        }
        Ok(Box::new(Transfer {
            id,
            from,
            to,
            lines: self.some_lines()?,
            happened_at: self.happened_at()?,
        }))
    }

    fn parcel(&mut self, id: &str) -> Result<Box<Parcel>, Refusal> {
        Ok(Box::new(Parcel {
            id: self.id(id)?,
            lines: self.some_lines()?,
            location: self.location()?,
            happened_at: self.happened_at()?,
        }))
    }

    fn happened_at(&self) -> Result<Option<Timestamp>, Refusal> {
        match self.members.time("happenedAt")? {
            Some(time) if self.is_ahead(time) => Err(invalid("'happenedAt' is in the future.")),
            // .NET's default date is no date.
            time => Ok(time.filter(|time| *time > Timestamp::UNIX_EPOCH)),
        }
    }

    fn is_ahead(&self, time: Timestamp) -> bool {
        time.duration_since(self.now) > CLOCK_TOLERANCE
    }

    fn some_lines(&mut self) -> Result<Lines, Refusal> {
        let none = || Refusal::new(Code::NoProducts, "The order lists no products.");
        Some(self.lines()?).filter(|lines| !lines.is_empty()).ok_or_else(none)
    }

    fn lines(&mut self) -> Result<Lines, Refusal> {
        let Some(products) = self.members.get("products", "an object", Some)? else {
            return Ok(Lines::default());
        };
        let mut entries = Vec::new();
        let mut refusal = None;
        let read = json::for_each_member(products.get().as_bytes(), |name, units| {
            match (self.skus.read(name), json::whole_number(units)) {
                _ if name.eq_ignore_ascii_case("$id") || name.eq_ignore_ascii_case("$type") => {}
                _ if entries.len() == MAX_LINES => {
                    refusal = Some(Refusal::new(
                        Code::MessageTooLarge,
                        "The order has more than 5,000 lines.",
                    ));
                }
                (Some(product), Some(units)) => entries.push((product, units)),
                (Some(product), None) => {
                    refusal = Some(invalid(format!(
                        "The quantity of product {product} is not a whole number."
                    )))
                }
                (None, _) => refusal = Some(invalid("A key of 'products' is no GUID or SKU.")),
            }
            refusal.is_none()
        });
        read.map_err(|_| refusal.unwrap_or_else(|| invalid("'products' is not an object.")))?;
        Lines::new(entries)
    }

    fn update(&self) -> Result<ProductAction, Refusal> {
        let (details, members) = (self.details()?, &self.members);
        let quantity = QuantityUpdate {
            stated: members.units("quantity", 0)?,
            keep: members.flag("keepQuantity")?,
            expected: members.units("expectedQuantity", 0)?,
            omits_zero: members.get("$id", "anything", Some).is_ok_and(|id| id.is_some()),
        };
        Ok(ProductAction::Update { details, quantity })
    }

    fn details(&self) -> Result<Box<Details>, Refusal> {
        let members = &self.members;
        let price = members.get("price", "a number", |value| {
            json::is_number(value).then(|| json::decimal(value))
        })?;
        let too_long = || {
            Refusal::new(
                Code::InvalidProductPrice,
                "Product price cannot be kept exactly in 28 digits.",
            )
        };
        let details = Details {
            name: members.text("name")?.unwrap_or_default(),
            description: members.text("description")?.unwrap_or_default(),
            vendor: members.text("vendor")?.unwrap_or_default(),
            price: price.map(|exact| exact.ok_or_else(too_long)).transpose()?.unwrap_or_default(),
        };
        if let Some((field, limit)) = details.too_long() {
            let reason = format!("'{field}' is longer than {limit} characters.");
            return Err(Refusal::new(Code::MessageTooLarge, reason));
        }
        details.validate()?;
        Ok(Box::new(details))
    }

    fn settings(&self) -> Result<Box<SettingsChange>, Refusal> {
        let members = &self.members;
        let barcodes = members.clearable("barcodes", |members, name| {
            let expected = format!("a list of at most {MAX_BARCODES} texts, each of {AN_ALIAS}");
            members.get(name, &expected, |list| {
                let list: Vec<_> = serde_json::from_str(list.get()).ok()?;
                (list.len() <= MAX_BARCODES)
                    .then(|| list.into_iter().map(json::parsed).collect())?
            })
        })?;
        let units = |name| members.clearable(name, |members, name| members.units(name, 0));
        Ok(Box::new(SettingsChange {
            sku: members
                .clearable("sku", |members, name| members.get(name, AN_ALIAS, json::parsed))?,
            barcodes: barcodes.map(Option::unwrap_or_default),
            reorder_point: units("reorderPoint")?,
            backorder_limit: units("backorderLimit")?.map(Option::unwrap_or_default),
        }))
    }

    fn adjustment(&self) -> Result<Box<Adjustment>, Refusal> {
        let (members, counted_at) = (&self.members, self.members.time("countedAt")?);
        if counted_at.is_some_and(|time| self.is_ahead(time)) {
            return Err(Refusal::new(Code::InvalidCountTime, "'countedAt' is in the future."));
        }
        let delta = members.units("delta", -MAX_UNITS)?;
        let change = match (delta, members.units("onHand", 0)?) {
            (Some(units), None) => {
                let kind = members.get("kind", "received, damaged, lost or found", |value| {
                    json::parsed(value).filter(|kind| EntryKind::OF_DELTAS.contains(kind))
                })?;
                Change::Delta {
                    units,
                    kind: kind.unwrap_or(EntryKind::Adjusted),
                    happened_at: self.happened_at()?,
                }
            }
            // Ignoring `happenedAt` would take an old count for one that was made just now.
            (None, Some(on_hand)) if counted_at.is_none() => {
                Change::Count { on_hand, counted_at: self.happened_at()? }
            }
            (None, Some(on_hand)) => Change::Count { on_hand, counted_at },
            _ => {
                return Err(invalid("Exactly one of 'delta' and 'onHand' must be given."));
            }
        };
        let reason = members.text("reason")?;
        if reason.as_ref().is_some_and(|reason| reason.chars().count() > MAX_REASON_CHARS) {
            return Err(Refusal::new(
                Code::MessageTooLarge,
                "'reason' is longer than 1,000 characters.",
            ));
        }
        let id = AdjustmentId(self.id("adjustmentId")?);
        let expected_quantity = members.units("expectedQuantity", 0)?;
        Ok(Box::new(Adjustment {
            id,
            location: self.location()?,
            change,
            expected_quantity,
            reason,
        }))
    }
}
