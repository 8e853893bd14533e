use super::*;
use crate::{Entry, Line, Stock};

const MUG: Uuid = Uuid::from_u128(1);
const FIRST: Uuid = Uuid::from_u128(2);
const SECOND: Uuid = Uuid::from_u128(3);
const DELIVERY: Uuid = Uuid::from_u128(4);

/// A shop with five mugs, in which every order is for three.
struct Story {
    history: History,
    books: Books,
    dead_letters: Vec<Option<Uuid>>,
}

impl Story {
    fn new() -> Self {
        let history = History {
            opening_stock: [(MUG, 5)].into(),
            orders: [FIRST, SECOND].map(|order| (order, vec![(MUG, 3)])).into(),
            ..History::default()
        };
        Self { history, books: Books::default(), dead_letters: Vec::new() }.stock(5, 0)
    }

    /// The first order has been granted, and is stored so.
    fn one_held() -> Self {
        Self::new()
            .ask(FIRST, Step::Reserve, "products_reserved")
            .stored(FIRST, "held", "held")
            .stock(2, 3)
    }

    fn send(mut self, request: Request) -> Self {
        self.history.events.push(Event::Sent { message_id: Uuid::new_v4(), request });
        self
    }

    fn last_sent(&self) -> Option<Uuid> {
        self.history.events.iter().rev().find_map(|event| match event {
            Event::Sent { message_id, .. } => Some(*message_id),
            Event::Answered(_) => None,
        })
    }

    fn answer(mut self, subject: Uuid, outcome: &str) -> Self {
        let lines = if outcome.starts_with("products_") { vec![(MUG, 3)] } else { Vec::new() };
        let (cause, subject, outcome) = (self.last_sent(), Some(subject), outcome.into());
        self.history.events.push(Event::Answered(Answer {
            cause,
            subject,
            outcome,
            lines,
            harmless: true,
        }));
        self
    }

    fn ask(self, order: Uuid, step: Step, outcome: &str) -> Self {
        self.send(Request::Order(order, step)).answer(order, outcome)
    }

    fn adjust(self, change: Change, outcome: &str) -> Self {
        self.send(Request::Adjustment { id: DELIVERY, product: MUG, change }).answer(MUG, outcome)
    }

    fn dead_lettered(mut self) -> Self {
        self.dead_letters.push(self.last_sent());
        self
    }

    fn stored(mut self, order: Uuid, state: &str, line_state: &str) -> Self {
        let lines =
            vec![Line { product: MUG, units: 3, state: line_state.into(), ..Line::default() }];
        self.books.ledger.retain(|entry| entry.order() != order);
        self.books.ledger.push(Entry {
            id: crate::guid::to_bson(order),
            state: state.into(),
            lines,
        });
        self
    }

    /// Less than nothing available is a shortfall.
    fn stock(mut self, available: i64, held: i64) -> Self {
        let stock = Stock { available: available.max(0), held, shortfall: (-available).max(0) };
        self.books.stock.insert(MUG, stock);
        self
    }

    #[track_caller]
    fn breaks(self, rules: &[Rule]) {
        let violations = check(&self.history, self.books, &self.dead_letters);
        let broken: Vec<_> = violations.iter().map(|violation| violation.rule).collect();
        assert_eq!(broken, rules, "{violations:#?}");
    }
}

#[test]
fn repeats_strays_and_a_just_rejection_break_nothing() {
    Story::one_held()
        .ask(FIRST, Step::Reserve, "products_reserved")
        .send(Request::Order(FIRST, Step::Approved))
        .ask(FIRST, Step::Release, "order_approved")
        .ask(SECOND, Step::Reserve, "insufficient_stock")
        .stored(FIRST, "approved", "held")
        .stored(SECOND, "rejected", "free")
        .breaks(&[]);
}

#[test]
fn an_oversell_is_found_even_if_a_cancellation_hides_it_from_the_books() {
    Story::one_held()
        .ask(SECOND, Step::Reserve, "products_reserved")
        .send(Request::Order(SECOND, Step::Canceled))
        .stored(SECOND, "released", "returned")
        .breaks(&[Rule::NoOversell]);
}

#[test]
fn units_may_be_sold_again_once_their_cancellation_is_on_its_way() {
    Story::one_held()
        .send(Request::Order(FIRST, Step::Canceled))
        .ask(SECOND, Step::Reserve, "products_reserved")
        .stored(FIRST, "released", "returned")
        .stored(SECOND, "held", "held")
        .breaks(&[]);
}

#[test]
fn stock_taken_twice_is_found() {
    Story::one_held().stock(-1, 3).breaks(&[Rule::UnitsAccountedFor, Rule::NoShortfall]);
}

#[test]
fn a_delivery_counts_once_however_often_it_is_answered() {
    let twice = || {
        Story::new()
            .adjust(Change::Delta(4), "stock_adjusted")
            .adjust(Change::Delta(4), "stock_adjusted")
    };
    twice().stock(9, 0).breaks(&[]);
    twice().stock(13, 0).breaks(&[Rule::UnitsAccountedFor]);
}

#[test]
fn an_adjustment_may_not_change_its_verdict() {
    Story::one_held()
        .adjust(Change::Delta(-3), "insufficient_stock")
        .adjust(Change::Delta(-3), "stock_adjusted")
        .breaks(&[Rule::AnswersTrue]);
}

#[test]
fn what_a_count_found_must_show_in_the_stock() {
    let counted = || Story::new().adjust(Change::Count(-1), "stock_adjusted");
    counted().stock(4, 0).breaks(&[]);
    counted().breaks(&[Rule::UnitsAccountedFor]);
}

#[test]
fn a_rejection_with_stock_to_spare_is_untrue() {
    let story = Story::new().ask(FIRST, Step::Reserve, "insufficient_stock");
    story.stored(FIRST, "rejected", "free").breaks(&[Rule::AnswersTrue]);
}

#[test]
fn a_hold_announced_after_its_release_is_untrue() {
    Story::one_held()
        .ask(FIRST, Step::ForceRelease, "products_released")
        .ask(FIRST, Step::Reserve, "products_reserved")
        .stored(FIRST, "released", "returned")
        .stock(5, 0)
        .breaks(&[Rule::AnswersTrue]);
}

#[test]
fn a_stray_release_may_not_free_a_sold_order() {
    Story::one_held()
        .send(Request::Order(FIRST, Step::Approved))
        .ask(FIRST, Step::Release, "products_released")
        .stored(FIRST, "released", "returned")
        .stock(5, 0)
        .breaks(&[Rule::AnswersTrue, Rule::OrdersEndAsRuled]);
}

#[test]
fn a_granted_order_must_be_stored_with_its_lines_held() {
    let granted = || Story::new().ask(FIRST, Step::Reserve, "products_reserved");
    granted().breaks(&[Rule::OrdersEndAsRuled]);
    granted().stored(FIRST, "held", "free").breaks(&[Rule::OrdersEndAsRuled]);
}

#[test]
fn silence_is_found() {
    Story::new().send(Request::Order(FIRST, Step::Reserve)).breaks(&[Rule::CommandsAnswered]);
}

#[test]
fn only_bad_messages_belong_among_the_dead_letters() {
    Story::new().send(Request::Bad).dead_lettered().breaks(&[]);
    Story::new().send(Request::Bad).breaks(&[Rule::OnlyBadMessagesDeadLettered]);
    Story::one_held().dead_lettered().breaks(&[Rule::OnlyBadMessagesDeadLettered]);
}

#[test]
fn an_answer_that_would_stop_a_dshop_consumer_is_found() {
    use lapin::types::AMQPValue;

    let is_harmless = |message: crate::Message| {
        let crate::Message { routing_key, body, properties } = message;
        let arrived = std::time::Instant::now();
        Answer::from(&crate::Received { routing_key, body, properties, arrived }).harmless
    };
    let event = || crate::Message::raw("products.products_reserved", "{}");
    assert!(is_harmless(event()));
    assert!(!is_harmless(event().with_context(r#"{"id":"7"}"#)));
    assert!(!is_harmless(event().with_header("attempt", AMQPValue::LongUInt(1))));
}
