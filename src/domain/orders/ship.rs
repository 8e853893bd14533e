//! `ship_products`

use std::time::Duration;

use super::{Fact, InstructionId, Parcel, State, draft::Draft, picking::MissingUnits};
use crate::domain::{
    Answer, Code, Outcome, Stock, Wait,
    decision::{Decided, Stop},
};

/// How long a shipment of backordered units waits for a delivery to be assigned to its backorders.
const BACKORDER_FILL_TIMEOUT: Duration = Duration::from_secs(5);

pub fn ship(mut draft: Draft, parcel: &Parcel, force: bool) -> Decided {
    let (instruction, known) = draft.instruction(InstructionId::Shipment(parcel.id.clone()))?;
    if known.is_none() {
        draft.request.check_not_refused_before()?;
        draft.check_room(&parcel.lines)?;
        let from = draft.books.locations.named(parcel.location)?;
        let (facts, places) = (draft.facts, draft.order.places());
        // Goods that have left are a fact, whatever ended the hold while word of them was on its way.
        let was_overtaken = facts.target() == State::Released
            && (facts.is_ended() || facts.has(Fact::Expired))
            && (facts.has(Fact::Approved) || !facts.has(Fact::Rejected));
        let mut moves = Vec::new();
        for (product, units) in parcel.lines.iter() {
            let line = places.get(&product).map(|place| (*place, &draft.order.lines[*place]));
            let most = line
                .map_or(0, |(_, line)| if was_overtaken { line.unshipped() } else { line.held });
            let Some((place, _)) = line.filter(|_| units <= most) else {
                let why = format!("holds {most} of product {product}, so {units} cannot ship");
                return Err(draft.refusal(Code::MoreThanHeld, &why).into());
            };
            moves.push((place, units));
        }
        draft.books.check_movable(parcel.lines.iter().map(|(product, _)| product))?;
        draft.add_step(Fact::Shipped, Some(instruction));
        for (place, units) in moves {
            draft.ship(place, units, from, draft.request.happened(parcel.happened_at))?;
        }
        check_on_hand(&draft, force)?;
    }
    draft.finish(|draft| {
        let (id, lines) = (parcel.id.clone(), parcel.lines.clone());
        Some(Answer::Shipped { id, lines, remaining: draft.order.units(|line| line.held) })
    })
}

/// Rejects the command if `draft` has shipped units that are not on hand for its order.
pub(super) fn check_on_hand(draft: &Draft, force: bool) -> Result<(), Stop> {
    let command = draft.request.command;
    let Some(MissingUnits { product, quantity, location }) =
        draft.missing_units.filter(|_| !force && !command.is_historical)
    else {
        return Ok(());
    };
    let cause = match location {
        Some(location) => format!("not on hand at {location}"),
        None if command.age < BACKORDER_FILL_TIMEOUT
            && draft.books.stocks.get(&product)?.is_some_and(Stock::has_backorders_to_fill) =>
        {
            return Err(Outcome::Wait(Wait::BackorderFill).into());
        }
        None => "backordered".into(),
    };
    let reason = format!(
        "cannot ship {quantity} of product {product}: they are {cause}. Enter the delivery, \
         transfer or count first, or use force if the goods have left"
    );
    Err(draft.refusal(Code::NotOnHand, &reason).into())
}
