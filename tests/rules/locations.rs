use super::*;

/// Mugs and pens: 1 and 1 at north, which goes first, 5 and 0 at main, and 3 and 3 at south.
fn world() -> World {
    let mut world = World::with(&[9, 4]);
    world.decide(&[
        define("North", 1, true),
        define("south", 200, true),
        define("transit", 1, false),
        transfer("main", "north", &[(MUG, 1), (PEN, 1)]),
        transfer("main", "south", &[(MUG, 3), (PEN, 3)]),
    ]);
    world
}

fn held(world: &World, number: u8) -> Vec<String> {
    let name = |product| if product == MUG { "mug" } else { "pen" };
    let allocations = world.ledger[&order(number)].allocations().into_iter();
    allocations
        .map(|(product, location, units)| format!("{units} {} {location}", name(product)))
        .collect()
}

fn mugs_on_hand(world: &World) -> [i64; 4] {
    ["north", "main", "south", "transit"].map(|text| world.stocks[&MUG].on_hand_at(code(text)))
}

#[test]
fn an_order_is_held_at_the_first_location_that_has_it_all_or_else_at_few() {
    for (wanted, expected) in [
        (&[(MUG, 1), (PEN, 1)][..], &["1 mug north", "1 pen north"][..]),
        (&[(MUG, 2)], &["2 mug main"]),
        (&[(MUG, 2), (PEN, 1)], &["2 mug south", "1 pen south"]),
        (&[(MUG, 8), (PEN, 3)], &["5 mug main", "3 mug south", "3 pen south"]),
    ] {
        let mut world = world();
        world.decide(&[reserve(1, wanted)]);
        assert_eq!(held(&world, 1), expected);
    }
}

#[test]
fn an_order_that_names_a_location_has_that_alone_and_no_backorder() {
    let mut world = world();
    assert_eq!(
        world.decide(&[
            allow_backorders(MUG, 9),
            at("north", reserve(1, &[(MUG, 2)])),
            at("transit", reserve(2, &[(MUG, 1)])),
            at("east", reserve(3, &[(MUG, 1)])),
            at("south", amend(1, 1, &[(MUG, 2)])),
            amend(1, 2, &[(MUG, 4)]),
            at("main", amend(1, 3, &[(MUG, 4)])),
        ])[1..],
        [
            "insufficient_stock",
            "insufficient_stock",
            "location_not_found",
            "amended",
            "insufficient_stock",
            "amended"
        ]
    );
    assert_eq!(held(&world, 1), ["4 mug main"]);
}

#[test]
fn a_shortfall_at_one_location_limits_the_others_until_a_transfer_covers_it() {
    let mut world = world();
    world.decide(&[at("main", reserve(1, &[(MUG, 5)])), at("main", count(MUG, 2, None))]);
    assert_eq!(world.stock(MUG), (1, 5, 0));
    assert_eq!(
        world.decide(&[
            at("south", reserve(2, &[(MUG, 2)])),
            transfer("south", "transit", &[(MUG, 2)]),
            transfer("south", "main", &[(MUG, 3), (PEN, 4)]),
            transfer("south", "main", &[(MUG, 3)]),
            transfer("north", "transit", &[(MUG, 1)]),
        ]),
        [
            "insufficient_stock",
            "insufficient_stock",
            "insufficient_stock",
            "transferred",
            "transferred"
        ]
    );
    assert_eq!((world.stock(MUG), mugs_on_hand(&world)), ((0, 5, 0), [0, 5, 0, 1]));
}

#[test]
fn goods_leave_from_where_they_are_held_or_said_to_and_come_back_there() {
    let mut world = world();
    world.decide(&[
        reserve(1, &[(MUG, 4)]),
        ship(1, "a", &[(MUG, 1)]),
        at("south", ship(1, "b", &[(MUG, 2)])),
    ]);
    assert_eq!((held(&world, 1), mugs_on_hand(&world)), (vec!["1 mug main".into()], [1, 4, 1, 0]));
    world.decide(&[
        at("transit", take_back(1, "r", &[(MUG, 1)], true)),
        take_back(1, "s", &[(MUG, 2)], true),
    ]);
    assert_eq!((world.stock(MUG), mugs_on_hand(&world)), ((7, 1, 0), [1, 4, 3, 1]));
}

#[test]
fn each_location_has_its_own_count_which_only_its_own_goods_bring_forward() {
    let mut world = world();
    assert_eq!(
        world.decide(&[count(MUG, 4, None), at("east", count(MUG, 4, None))]),
        ["location_required", "location_not_found"]
    );
    world.now = 2_000;
    world.decide(&[dated(1_600, transfer("main", "north", &[(MUG, 2)]))]);
    world.decide(&[
        at("north", count(MUG, 4, Some(1_500))),
        at("south", count(MUG, 0, Some(1_400))),
    ]);
    assert_eq!(mugs_on_hand(&world), [6, 3, 0, 0]);
    // South's count had seen these leave, and main has not been counted.
    assert_eq!(
        world.decide(&[dated(1_300, transfer("south", "main", &[(MUG, 3)]))]),
        ["transferred"]
    );
    assert_eq!(mugs_on_hand(&world), [6, 6, 0, 0]);
}

#[test]
fn an_update_goes_by_priority_and_a_delete_empties_every_location() {
    let set = |units: u32| {
        let quantity =
            QuantityUpdate { stated: Some(units), keep: Some(false), ..QuantityUpdate::default() };
        send(Action::Product(MUG, ProductAction::Update { details: Box::default(), quantity }))
    };
    let mut world = world();
    world.decide(&[set(2)]);
    assert_eq!(mugs_on_hand(&world), [0, 0, 2, 0]);
    world.decide(&[set(6)]);
    assert_eq!(mugs_on_hand(&world), [4, 0, 2, 0]);
    assert_eq!(world.decide(&[send(Action::Product(MUG, ProductAction::Delete))]), ["deleted"]);
}

#[test]
fn a_location_stays_sellable_or_not_and_there_are_at_most_fifty() {
    let mut world = world();
    let first = define("north", 7, true);
    assert_eq!(
        world.decide(&[first.clone(), define("north", 300, true), first, define("main", 1, false)]),
        ["defined", "defined", "defined again", "sellable_is_fixed"]
    );
    assert_eq!(world.locations.iter().last().map(|last| last.code), Some(code("north")));
    let said = world
        .decide(&(0..47).map(|number| define(&number.to_string(), 1, true)).collect::<Vec<_>>());
    assert_eq!(said[45..], ["defined", "too_many_locations"]);
    assert_eq!(
        world.decide(&[transfer("main", "0", &[(MUG, 1)]), at("0", count(MUG, 2, None))]),
        ["transferred", "adjusted"]
    );
}

#[test]
fn reserve_that_an_amendment_overtook_moves_the_order_to_its_location() {
    let mut world = world();
    world.decide(&[amend(1, 1, &[(MUG, 2)])]);
    assert_eq!(world.decide(&[at("south", reserve(1, &[(MUG, 1)]))]), ["reserved"]);
    assert_eq!(held(&world, 1), ["2 mug south"]);
    assert_eq!(world.decide(&[amend(1, 2, &[(MUG, 4)])]), ["insufficient_stock"]);
}

#[test]
fn overtaken_reserve_is_rejected_for_good_if_its_location_cannot_supply_the_order() {
    let mut world = world();
    let late_reserve = || at("north", reserve(1, &[(MUG, 1)]));
    world.decide(&[amend(1, 1, &[(MUG, 2)])]);
    assert_eq!(
        world.decide(&[late_reserve(), transfer("south", "north", &[(MUG, 3)]), late_reserve()]),
        ["insufficient_stock", "transferred", "insufficient_stock again"]
    );
    assert_eq!(held(&world, 1), ["2 mug main"]);
}

#[test]
fn order_rejected_for_an_unknown_location_keeps_that_location() {
    let mut world = world();
    world.decide(&[at("east", reserve(1, &[(MUG, 1)])), define("east", 300, true)]);
    world.decide(&[transfer("south", "east", &[(MUG, 1)]), amend(1, 1, &[(MUG, 1)])]);
    assert_eq!(held(&world, 1), ["1 mug east"]);
}

#[test]
fn transfers_dated_before_a_count_move_at_most_what_the_source_had_then() {
    let mut world = world();
    world.now = 2_000;
    world.decide(&[
        dated(1_400, at("main", adjust(MUG, Change::delta(10)))),
        at("main", count(MUG, 5, Some(1_500))),
        dated(1_600, at("main", adjust(MUG, Change::delta(100)))),
    ]);
    for (time, quantity, outcome) in [
        (1_300, 1_200, "insufficient_stock"),
        (1_300, 6, "insufficient_stock"),
        (1_400, 12, "transferred"),
        (1_300, 4, "insufficient_stock"),
        (1_300, 3, "transferred"),
        (1_450, 1, "insufficient_stock"),
    ] {
        let command = dated(time, transfer("main", "north", &[(MUG, quantity)]));
        assert_eq!(world.decide(&[command]), [outcome], "{quantity} at {time}");
    }
    assert_eq!(mugs_on_hand(&world), [16, 105, 3, 0]);
}

#[test]
fn backdated_transfer_in_the_batch_of_its_count_waits_and_is_then_limited() {
    let mut world = world();
    world.now = 2_000;
    let backdated = dated(1_300, transfer("main", "north", &[(MUG, 6)]));
    assert_eq!(
        world.decide(&[at("main", count(MUG, 5, None)), backdated.clone()]),
        ["adjusted", "waits"]
    );
    assert_eq!(world.decide(&[backdated]), ["insufficient_stock"]);
}

#[test]
fn backdated_transfer_cannot_take_on_hand_past_32_bits() {
    let mut world = world();
    world.now = 2_000;
    world.decide(&[at("main", count(MUG, MAX_UNITS as u32 - 4, Some(1_500)))]);
    let backdated = dated(1_300, transfer("main", "north", &[(MUG, 1)]));
    assert_eq!(world.decide(&[backdated]), ["invalid_product_quantity"]);
}
