//! Amending, expiring, confirming, shipping and returning, by example.

use std::time::Duration;

use super::*;

fn expiring(seconds: u32, mut command: Command) -> Command {
    if let Action::Order(_, OrderAction::Reserve { terms, .. } | OrderAction::Amend { terms, .. }) =
        &mut command.action
    {
        terms.expires_in = Some(seconds);
    }
    send(command.action)
}

fn expire() -> Command {
    about(1, OrderAction::Expire)
}

fn confirm() -> Command {
    about(1, OrderAction::Confirm)
}

#[test]
fn only_the_difference_moves_and_a_refusal_leaves_the_order_as_it_was() {
    let mut world = World::with(&[82, 1]);
    let too_much = amend(1, 2, &[(MUG, 83), (PEN, 2)]);
    let outcomes =
        world.plan(&[reserve(1, &[(MUG, 81)]), amend(1, 1, &[(MUG, 82)]), too_much.clone()]);
    let short = |product, wanted, available| Shortage { product, wanted, available };
    assert_eq!(outcomes[2].refusal().unwrap().shortages, [short(MUG, 1, 0), short(PEN, 2, 1)]);
    assert_eq!([world.stock(MUG), world.stock(PEN)], [(0, 82, 0), (1, 0, 0)]);

    let restock = [adjust(MUG, Change::delta(9)), adjust(PEN, Change::delta(9))];
    world.decide(&restock);
    assert_eq!(
        world.decide(&[send(too_much.action), amend(1, 2, &[(MUG, 1)]), amend(1, 3, &[(PEN, 1)])]),
        ["insufficient_stock again", "invalid: order_conflict", "amended"]
    );
    assert_eq!([world.stock(MUG), world.stock(PEN)], [(91, 0, 0), (9, 1, 0)]);
}

#[test]
fn the_highest_revision_wins_even_ahead_of_the_reserve() {
    let mut world = World::with(&[9, 9]);
    let outcomes =
        world.plan(&[amend(1, 2, &[(PEN, 2)]), amend(1, 1, &[(MUG, 5)]), reserve(1, &[(MUG, 3)])]);
    assert_eq!(
        outcomes.iter().map(word).collect::<Vec<_>>(),
        ["amended", "stale_revision", "reserved"]
    );
    assert_eq!(
        answer(&outcomes[2]),
        &Answer::Reserved(Hold { lines: lines(&[(PEN, 2)]), ..Hold::default() })
    );
    assert_eq!(
        world.decide(&[reserve(1, &[(MUG, 3)]), reserve(1, &[(MUG, 4)])]),
        ["reserved again", "invalid: order_conflict"]
    );
}

#[test]
fn release_lists_the_current_lines_or_those_of_the_revision_that_it_names() {
    for (units, revision, outcome) in [
        (3, None, "released"),
        (1, Some(0), "released"),
        (2, Some(1), "released"),
        (3, Some(1), "released"),
        (4, Some(3), "released"),
        (1, None, "invalid: order_conflict"),
        (2, None, "invalid: order_conflict"),
        (2, Some(0), "invalid: order_conflict"),
        (1, Some(2), "invalid: order_conflict"),
    ] {
        let mut world = World::with(&[9]);
        world.decide(&[
            reserve(1, &[(MUG, 1)]),
            amend(1, 2, &[(MUG, 3)]),
            amend(1, 1, &[(MUG, 2)]),
        ]);
        let release =
            OrderAction::Release { lines: lines(&[(MUG, units)]), force: false, revision };
        assert_eq!(world.decide(&[about(1, release)]), [outcome], "{units} of {revision:?}");
    }
}

#[test]
fn an_amendment_keeps_the_time_unless_it_has_its_own_and_an_extension_beats_the_expiry() {
    let mut world = World::with(&[9]);
    world.rules.hold_for = Some(Duration::from_secs(100));
    world.decide(&[reserve(1, &[(MUG, 1)])]);
    world.now += 60;
    let outcomes = world.plan(&[amend(1, 1, &[(MUG, 2)])]);
    assert!(
        matches!(answer(&outcomes[0]), Answer::Amended { hold, .. } if hold.expires_at == Some(second(1_100)))
    );
    world.now += 40;
    assert_eq!(
        world.decide(&[expiring(5, amend(1, 2, &[(MUG, 2)])), expire()]),
        ["amended", "noted"]
    );
    world.now += 5;
    assert_eq!(
        answer(&world.plan(&[expire()])[0]),
        &Answer::Released { lines: lines(&[(MUG, 2)]), expired: true }
    );
}

#[test]
fn an_expiry_has_its_grace_and_a_confirm_never_turns_that_on() {
    let mut world = World::with(&[9]);
    world.rules.release_grace = Duration::from_secs(30);
    let first = [
        reserve(2, &[(MUG, 1)]),
        about(2, OrderAction::Confirm),
        reserve(3, &[(MUG, 1)]),
        release(3),
    ];
    assert_eq!(world.decide(&first), ["reserved", "confirmed", "reserved", "released"]);
    world.decide(&[says(OrdersEvent::Approved, 2), expiring(1, reserve(1, &[(MUG, 1)]))]);
    world.now += 1;
    assert_eq!(world.decide(&[expire(), confirm(), expire()]), ["waits", "confirmed", "noted"]);
}

#[test]
fn a_late_confirm_takes_the_stock_again_or_is_refused_until_a_new_revision() {
    let mut world = World::with(&[1]);
    world.decide(&[expiring(1, reserve(1, &[(MUG, 1)]))]);
    world.now += 1;
    assert_eq!(
        world.decide(&[
            expire(),
            reserve(2, &[(MUG, 1)]),
            confirm(),
            release(2),
            confirm(),
            amend(1, 1, &[(MUG, 1)]),
            confirm()
        ]),
        [
            "released",
            "reserved",
            "insufficient_stock",
            "released",
            "insufficient_stock again",
            "amended",
            "confirmed"
        ]
    );
}

#[test]
fn a_fulfilment_lists_the_order_or_what_its_shipments_left() {
    let fulfil = |units| {
        let lines = lines(&[(MUG, units)]);
        about(1, OrderAction::Fulfil { lines, happened_at: None, force: false })
    };
    let mut world = World::with(&[5]);
    world.decide(&[reserve(1, &[(MUG, 3)]), ship(1, "a", &[(MUG, 1)])]);
    assert_eq!(
        world.decide(&[fulfil(1), fulfil(2), fulfil(2), fulfil(3), amend(1, 1, &[(MUG, 4)])]),
        [
            "invalid: order_conflict",
            "fulfilled",
            "fulfilled again",
            "fulfilled again",
            "order_already_fulfilled"
        ]
    );
    assert_eq!(world.stock(MUG), (2, 0, 0));
}

#[test]
fn goods_that_a_count_has_seen_leave_or_come_back_move_no_stock_again() {
    let mut world = World::with(&[5]);
    world.decide(&[reserve(1, &[(MUG, 3)]), count(MUG, 4, Some(500))]);
    let late =
        [dated(400, ship(1, "a", &[(MUG, 2)])), dated(450, take_back(1, "r", &[(MUG, 1)], true))];
    assert_eq!(world.decide(&late), ["shipped", "returned"]);
    assert_eq!(world.stock(MUG), (3, 1, 0));
    world.decide(&[dated(700, take_back(1, "s", &[(MUG, 1)], true)), count(MUG, 4, Some(600))]);
    assert_eq!(world.stock(MUG), (4, 1, 0));
}

#[test]
fn a_change_waits_whole_for_a_product_that_is_set_aside_and_for_no_other() {
    let mut world = World::with(&[5, 5]);
    world.decide(&[reserve(1, &[(MUG, 2), (PEN, 2)])]);
    world.obstacles.insert(Key::Product(PEN), Obstacle::SetAside);
    let both = [amend(1, 2, &[(MUG, 4), (PEN, 1)]), ship(1, "b", &[(MUG, 1), (PEN, 1)])];
    assert_eq!(world.decide(&both), ["waits", "waits"]);
    assert_eq!(
        world.decide(&[amend(1, 1, &[(MUG, 3), (PEN, 2)]), ship(1, "a", &[(MUG, 1)])]),
        ["amended", "shipped"]
    );
    world.obstacles.clear();
    assert_eq!(world.decide(&both), ["amended", "shipped"]);
    assert_eq!([world.stock(MUG), world.stock(PEN)], [(1, 2, 0), (4, 0, 0)]);
}

#[test]
fn an_order_that_has_had_its_last_change_can_still_end() {
    let mut world = World::with(&[5_000]);
    let revisions =
        (1..=MAX_INSTRUCTIONS as u32).map(|number| amend(1, number, &[(MUG, number.into())]));
    assert!(world.decide(&revisions.collect::<Vec<_>>()).iter().all(|said| said == "amended"));
    assert_eq!(
        world.decide(&[
            amend(1, 1_001, &[(MUG, 1)]),
            ship(1, "a", &[(MUG, 1)]),
            amend(1, 7, &[(MUG, 7)]),
            fulfil(1)
        ]),
        ["order_too_long", "order_too_long", "amended again", "fulfilled"]
    );
}

#[test]
fn forced_release_of_superseded_lines_frees_nothing_and_points_to_amend_order() {
    let mut world = World::with(&[9, 9]);
    world.decide(&[reserve(1, &[(MUG, 1)]), amend(1, 1, &[(MUG, 1), (PEN, 2)]), confirm()]);
    let release = OrderAction::Release { lines: lines(&[(MUG, 1)]), force: true, revision: None };
    let refusal = world.plan(&[about(1, release)])[0].refusal().cloned().unwrap();
    assert_eq!(refusal.code, Code::OrderConflict);
    assert!(refusal.reason.contains("amend_order"), "{}", refusal.reason);
    assert_eq!([world.stocks[&MUG].held, world.stocks[&PEN].held], [1, 2]);
}

#[test]
fn revived_order_gets_its_last_expires_in() {
    for reserved_quantity in [1, 99] {
        let mut world = World::with(&[9]);
        world.decide(&[expiring(60, reserve(1, &[(MUG, reserved_quantity)]))]);
        for revision in [1, 2] {
            world.now += 100;
            world.decide(&[expire(), amend(1, revision, &[(MUG, 2)])]);
            assert_eq!(world.ledger[&order(1)].expiry(None), Some(second(world.now + 60)));
        }
    }
}

#[test]
fn revived_order_of_format_2_derives_expires_in_from_its_expiry_time() {
    let mut stored = Order { expires_at: Some(second(160)), ..Order::new(order(1)) };
    stored.lines.push(Line { freed: 1, ..Line::new(MUG, 1) });
    stored.steps =
        vec![Step::new(Fact::ReserveAsked, second(100)), Step::new(Fact::Expired, second(161))];
    let mut world = World::with(&[9]);
    world.adopt(&[stored], 200);
    world.decide(&[amend(1, 1, &[(MUG, 2)])]);
    assert_eq!(world.ledger[&order(1)].expiry(None), Some(second(world.now + 60)));
}

#[test]
fn overtaken_reserve_sets_the_expiry_in_place_of_hold_for() {
    let mut world = World::with(&[9]);
    world.rules.hold_for = Some(Duration::from_secs(900));
    let amendments = [1, 2].map(|revision| amend(1, revision, &[(MUG, 2)]));
    world.decide(&amendments);
    world.decide(&[expiring(60, reserve(1, &[(MUG, 1)]))]);
    assert_eq!(world.ledger[&order(1)].expires_at, Some(second(world.now + 60)));
}

#[test]
fn historical_expiry_applies_early_but_only_once() {
    let mut world = World::with(&[9]);
    let expiry = Command { is_historical: true, ..expire() };
    let commands = [reserve(1, &[(MUG, 1)]), expiry.clone(), amend(1, 1, &[(MUG, 2)]), expiry];
    assert_eq!(world.decide(&commands), ["reserved", "released", "amended", "noted"]);
    assert_eq!(world.state(1), State::Held);
}
