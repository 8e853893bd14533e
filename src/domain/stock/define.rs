//! `define_location`

use super::{Location, LocationCode, MAX_LOCATIONS};
use crate::domain::{
    Answer, Books, Code, Outcome, Refusal,
    decision::{Decided, Decision, Effect},
    request::Request,
};

/// What is `None` stays as it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Definition {
    pub code: LocationCode,
    pub priority: Option<i32>,
    pub sellable: Option<bool>,
}

pub fn define_location(books: &Books, request: &Request, definition: Definition) -> Decided {
    request.check_not_refused_before()?;
    let Definition { code, priority, sellable } = definition;
    let known = books.locations.find(code).ok();
    let before = known.unwrap_or(Location::new(code));
    let (priority, sellable) =
        (priority.unwrap_or(before.priority), sellable.unwrap_or(before.sellable));
    let location = Location { code, priority, sellable };
    if request.seen.is_some() || known == Some(location) {
        return Err(Outcome::replayed(Answer::Defined(before)).into());
    }
    if known.is_some_and(|known| known.sellable != sellable) {
        let reason = format!("Whether location {code} is sellable cannot change.");
        return Err(Refusal::new(Code::SellableIsFixed, reason).into());
    }
    if known.is_none() && books.locations.iter().len() >= MAX_LOCATIONS {
        let reason = format!("There are {MAX_LOCATIONS} locations already.");
        return Err(Refusal::new(Code::TooManyLocations, reason).into());
    }
    Ok(Decision {
        outcome: Outcome::fresh(Answer::Defined(location)),
        effect: Some(Effect::Location(location)),
    })
}
