//! From an action to the body of the command that asks for it.

use super::{
    Asked,
    body::{Body, Name, Products},
};
use crate::domain::{
    Action, Change, Definition, EntryKind, LocationCode, OrderAction, ProductAction, Skus,
};

pub fn encode_command(asked: &Asked) -> Vec<u8> {
    let body = Body::about(asked.action.kind(), asked.subject());
    let body = match &asked.action {
        Action::Order(_, action) => about_order(body, action, &asked.skus),
        Action::Product(_, action) => about_product(body, action),
        Action::Transfer(transfer) => Body {
            from: Some(transfer.from.as_str()),
            to: Some(transfer.to.as_str()),
            products: Some(Products(&transfer.lines, &asked.skus)),
            happened_at: transfer.happened_at,
            ..body
        },
        Action::Define(Definition { code, priority, sellable }) => Body {
            code: Some(code.as_str()),
            priority: *priority,
            sellable: *sellable,
            ..Body::default()
        },
    };
    body.into_bytes()
}

fn about_order<'a>(body: Body<'a>, action: &'a OrderAction, skus: &'a Skus) -> Body<'a> {
    let body = Body { products: action.lines().map(|lines| Products(lines, skus)), ..body };
    match action {
        OrderAction::Confirm | OrderAction::Event(_) => body,
        OrderAction::Fulfil { happened_at, force, .. } => {
            Body { happened_at: *happened_at, force: force.then_some(true), ..body }
        }
        OrderAction::Reserve { terms, .. } => {
            Body { expires_in: terms.expires_in, location: named(terms.location), ..body }
        }
        OrderAction::Amend { revision, terms, .. } => Body {
            revision: Some(*revision),
            expires_in: terms.expires_in,
            location: named(terms.location),
            ..body
        },
        OrderAction::Release { force, revision, .. } => {
            Body { force: force.then_some(true), revision: *revision, ..body }
        }
        OrderAction::Expire => Body { expired: Some(true), ..body },
        OrderAction::Ship { parcel, force } => Body {
            force: force.then_some(true),
            shipment_id: Some(Name(parcel.id.clone())),
            location: named(parcel.location),
            happened_at: parcel.happened_at,
            ..body
        },
        OrderAction::Return { parcel, restock } => Body {
            return_id: Some(Name(parcel.id.clone())),
            happened_at: parcel.happened_at,
            location: named(parcel.location),
            restock: Some(*restock),
            ..body
        },
        OrderAction::Reinstate { cancels } => Body { undoes_cancels: Some(*cancels), ..body },
    }
}

fn about_product<'a>(body: Body<'a>, action: &'a ProductAction) -> Body<'a> {
    match action {
        ProductAction::Delete | ProductAction::FillBackorders => body,
        ProductAction::Create { details, quantity, location, settings } => {
            let body = Body { location: location.away().map(Into::into), ..body };
            body.with_details(details, Some((*quantity).into())).with_settings(settings)
        }
        ProductAction::Configure(settings) => body.with_settings(settings),
        ProductAction::Update { details, quantity } => Body {
            reference: quantity.omits_zero.then_some("1"),
            keep_quantity: quantity.keep,
            expected_quantity: quantity.expected,
            ..body.with_details(details, quantity.stated.map(i64::from))
        },
        ProductAction::Adjust(adjustment) => {
            let body = Body {
                adjustment_id: Some(Name(adjustment.id.0.clone())),
                location: named(adjustment.location),
                expected_quantity: adjustment.expected_quantity,
                reason: adjustment.reason.as_deref(),
                ..body
            };
            match adjustment.change {
                Change::Delta { units, kind, happened_at } => {
                    let kind = (kind != EntryKind::Adjusted).then(|| kind.into());
                    Body { delta: Some(units), kind, happened_at, ..body }
                }
                Change::Count { on_hand, counted_at } => {
                    Body { on_hand: Some(on_hand.into()), counted_at, ..body }
                }
            }
        }
    }
}

fn named(location: Option<LocationCode>) -> Option<String> {
    location.map(|code| code.to_string())
}
