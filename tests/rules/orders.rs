use std::time::Duration;

use super::*;
use OrdersEvent::{Approved, Canceled, Completed, Revoked};

#[test]
fn a_later_order_in_a_batch_sees_what_an_earlier_one_took() {
    let mut world = World::with(&[5]);
    let outcomes = world.plan(&[reserve(1, &[(MUG, 3)]), reserve(2, &[(MUG, 3)])]);
    assert_eq!(word(&outcomes[0]), "reserved");
    assert_eq!(
        outcomes[1].refusal().unwrap().reason,
        format!("Not enough of product {MUG}: 3 wanted, 2 available.")
    );
    assert_eq!(world.stock(MUG), (2, 3, 0));
}

#[test]
fn each_state_gives_its_own_answers() {
    let first = || reserve(1, &[(MUG, 2)]);
    for (before, to_reserve, to_release, to_fulfil) in [
        (vec![first()], "reserved again", "released", "fulfilled"),
        (vec![first(), says(Approved, 1)], "reserved again", "order_approved", "fulfilled"),
        (vec![first(), fulfil(1)], "reserved again", "order_already_fulfilled", "fulfilled again"),
        (
            vec![first(), says(Canceled, 1), says(Completed, 1)],
            "reserved again",
            "order_already_fulfilled",
            "fulfilled again",
        ),
        (
            vec![reserve(2, &[(MUG, 5)]), first(), release(2)],
            "insufficient_stock again",
            "released nothing",
            "order_not_held",
        ),
        (
            vec![first(), release(1)],
            "order_already_released again",
            "released again",
            "order_not_held",
        ),
        (
            vec![first(), says(Approved, 1), says(Revoked, 1)],
            "order_already_released again",
            "released",
            "order_not_held",
        ),
        (
            vec![first(), says(Approved, 1), forced_release(1)],
            "order_already_released again",
            "released",
            "order_not_held",
        ),
        (vec![release(1)], "order_already_released", "released nothing again", "order_not_held"),
    ] {
        for (command, expected) in
            [(first(), to_reserve), (release(1), to_release), (fulfil(1), to_fulfil)]
        {
            let mut world = World::with(&[5]);
            world.decide(&before);
            assert_eq!(world.decide(&[command]), [expected], "after {before:#?}");
        }
    }
}

#[test]
fn a_refused_fulfil_adds_no_fact_and_its_redelivery_has_no_effect() {
    let mut world = World::with(&[5]);
    let early = fulfil(1);
    assert_eq!(world.decide(std::slice::from_ref(&early)), ["order_not_held"]);
    assert!(world.ledger.is_empty());
    assert_eq!(
        world.decide(&[reserve(1, &[(MUG, 2)]), early]),
        ["reserved", "order_not_held again"]
    );
    assert_eq!(world.state(1), State::Held);
}

#[test]
fn a_sold_order_takes_what_is_not_there_and_returns_pay_the_shortfall_first() {
    let mut world = World::with(&[3]);
    world.decide(&[reserve(1, &[(MUG, 2)]), says(Approved, 2)]);
    assert_eq!(world.decide(&[reserve(2, &[(MUG, 4)])]), ["reserved"]);
    assert_eq!(world.stock(MUG), (0, 6, 3));
    world.decide(&[release(1)]);
    assert_eq!(world.stock(MUG), (0, 4, 1));
}

#[test]
fn a_line_whose_product_was_missing_has_nothing_to_give_back() {
    let mut world = World::with(&[5]);
    assert_eq!(
        world.decide(&[reserve(1, &[(MUG, 1), (PEN, 1)]), says(Approved, 1)]),
        ["product_not_found", "noted"]
    );
    world.add(PEN, 7);
    world.decide(&[says(Canceled, 1)]);
    assert_eq!([world.stock(MUG), world.stock(PEN)], [(5, 0, 0), (7, 0, 0)]);
}

#[test]
fn a_new_approval_takes_a_missing_product_that_is_back_once() {
    for (sale, held) in [(Approved, 2), (Completed, 0)] {
        let (mut world, first) = (World::with(&[5]), says(Approved, 1));
        world.decide(&[first.clone(), says(sale, 1), reserve(1, &[(MUG, 1), (PEN, 2)])]);
        assert_eq!(world.decide(&[says(Approved, 1)]), ["noted again"]);
        world.add(PEN, 7);
        assert_eq!(world.decide(&[first]), ["noted again"]);
        assert_eq!(world.decide(&[says(Approved, 1), says(Approved, 1)]), ["noted", "noted again"]);
        assert_eq!([world.stock(MUG), world.stock(PEN)], [(4, held / 2, 0), (5, held, 0)]);
    }
}

#[test]
fn other_lines_or_other_content_under_a_known_id_conflict_and_move_nothing() {
    let mut world = World::with(&[5, 5]);
    let first = reserve(1, &[(MUG, 2), (PEN, 1)]);
    let same_id = Command::new(reserve(2, &[(MUG, 1)]).action, first.message_id.clone());
    let part =
        about(1, OrderAction::Release { lines: lines(&[(MUG, 2)]), force: true, revision: None });
    assert_eq!(
        world.decide(&[first, reserve(1, &[(MUG, 3), (PEN, 1)]), part, same_id]),
        [
            "reserved",
            "invalid: order_conflict",
            "invalid: order_conflict",
            "invalid: message_conflict"
        ]
    );
    assert_eq!(world.stock(MUG), (3, 2, 0));
}

#[test]
fn a_release_waits_only_for_a_held_order_in_a_shop_that_approves() {
    let mut world = World::with(&[9]);
    world.rules.release_grace = Duration::from_secs(30);
    world.decide(&[1, 2, 3, 4].map(|number| reserve(number, &[(MUG, 1)])));
    assert_eq!(world.decide(&[release(1), says(Approved, 9)]), ["released", "noted"]);
    assert_eq!(
        world.decide(&[release(2), forced_release(3), says(Canceled, 4), release(4)]),
        ["waits", "released", "noted", "released"]
    );
    assert_eq!(
        world.decide(&[Command { waited: Duration::from_secs(30), ..release(2) }]),
        ["released"]
    );
}

#[test]
fn giving_a_product_up_rejects_a_first_reserve_and_fails_any_other_move() {
    let mut world = World::with(&[5, 5]);
    let both = [(MUG, 1), (PEN, 1)];
    world.decide(&[reserve(1, &both)]);
    world.obstacles.insert(Key::Product(PEN), Obstacle::SetAside);
    let (waiting, releasing) = (reserve(2, &both), release(1));
    assert_eq!(world.decide(&[waiting.clone(), releasing.clone()]), ["waits", "waits"]);
    assert_eq!([world.state(1), world.state(2)], [State::Releasing, State::Reserving]);

    world.obstacles.insert(Key::Product(PEN), Obstacle::GivenUp);
    assert_eq!(
        world.decide(&[waiting, releasing.clone()]),
        ["product_unavailable", "failed: product_unavailable"]
    );
    world.obstacles.clear();
    assert_eq!(world.decide(&[releasing, forced_release(2)]), ["released", "released nothing"]);
    assert_eq!([world.stock(MUG), world.stock(PEN)], [(5, 0, 0); 2]);
}

#[test]
fn a_ledger_entry_that_is_set_aside_delays_its_own_commands_alone() {
    let mut world = World::with(&[5]);
    world.obstacles.insert(Key::Order(order(1)), Obstacle::SetAside);
    assert_eq!(
        world.decide(&[reserve(1, &[(MUG, 1)]), reserve(2, &[(MUG, 1)])]),
        ["waits", "reserved"]
    );
    assert_eq!(world.stock(MUG), (4, 1, 0));
}

/// Fingerprints are stored, so a change here would turn every redelivery into a conflict.
#[test]
fn fingerprints_stay_the_same_between_versions() {
    let command = Command::new(reserve(1, &[(PEN, 1), (MUG, 2)]).action, Some("m".into()));
    assert_eq!(
        Uuid::from_bytes(command.fingerprint.short()).to_string(),
        "04d73e6f-1d11-6542-8741-ffcba2831588"
    );
    assert_eq!(
        Uuid::from_bytes(command.inbox_key.unwrap().0).to_string(),
        "4b142ac7-231b-ecd8-4226-77d0cec342e7"
    );
}
