use super::*;

fn with(mut command: Command, change: impl FnOnce(&mut Adjustment)) -> Command {
    if let Action::Product(_, ProductAction::Adjust(adjustment)) = &mut command.action {
        change(adjustment);
    }
    send(command.action)
}

#[test]
fn a_count_is_of_the_shelf_so_holds_are_subtracted() {
    let mut world = World::with(&[20]);
    world.decide(&[reserve(1, &[(MUG, 5)]), count(MUG, 12, None)]);
    assert_eq!(world.stock(MUG), (7, 5, 0));
    world.decide(&[count(MUG, 3, None)]);
    assert_eq!(world.stock(MUG), (0, 5, 2));
    world.decide(&[adjust(MUG, Change::delta(3))]);
    assert_eq!(world.stock(MUG), (1, 5, 0));
}

#[test]
fn an_adjustment_is_decided_once_refusals_too() {
    let mut world = World::with(&[2]);
    let (breakage, delivery) = (adjust(MUG, Change::delta(-3)), adjust(MUG, Change::delta(4)));
    assert_eq!(
        world.decide(&[breakage.clone(), delivery.clone()]),
        ["insufficient_stock", "adjusted"]
    );
    let again = [
        with(breakage, |_| {}),
        with(delivery.clone(), |_| {}),
        with(delivery, |other| other.change = Change::delta(5)),
    ];
    assert_eq!(
        world.decide(&again),
        ["insufficient_stock again", "adjusted again", "invalid: adjustment_conflict"]
    );
    assert_eq!(world.stock(MUG).0, 6);
}

#[test]
fn an_adjustment_respects_the_expected_quantity_and_32_bits() {
    let expecting = |quantity| {
        with(adjust(MUG, Change::delta(1)), |adjustment| {
            adjustment.expected_quantity = Some(quantity)
        })
    };
    assert_eq!(
        World::with(&[2]).decide(&[
            expecting(2),
            expecting(2),
            adjust(MUG, Change::delta(i32::MAX)),
            adjust(PEN, Change::delta(1))
        ]),
        ["adjusted", "quantity_changed", "invalid_product_quantity", "product_not_found"]
    );
}

#[test]
fn a_corrected_count_replaces_the_first_and_an_older_one_is_stale() {
    let mut world = World::with(&[20]);
    world.decide(&[reserve(1, &[(MUG, 2)]), count(MUG, 12, Some(100)), dated(150, fulfil(1))]);
    assert_eq!(
        world.decide(&[count(MUG, 15, Some(100)), count(MUG, 1, Some(99))]),
        ["adjusted", "stale_count"]
    );
    assert_eq!(world.stock(MUG), (13, 0, 0));
}

#[test]
fn a_count_from_before_the_adoption_or_over_90_days_ago_is_refused() {
    let mut world = World::with(&[20]);
    world.adopt(&[], 500);
    world.now = 90 * 86_400 + 100;
    assert_eq!(
        world.decide(&[-62_135_596_800, 99, 499, 500].map(|at| count(MUG, 7, Some(at)))),
        ["invalid_count_time", "invalid_count_time", "stale_count", "adjusted"]
    );
    assert_eq!(world.stock(MUG).0, 7);
}

#[test]
fn what_follows_a_count_moves_stock_though_this_clock_is_behind_the_counts() {
    let mut world = World::with(&[20]);
    world.decide(&[reserve(1, &[(MUG, 2)]), count(MUG, 30, None)]);
    world.now -= 8;
    world.decide(&[dated(1_001, adjust(MUG, Change::delta(24))), fulfil(1)]);
    assert_eq!(world.stock(MUG), (52, 0, 0));
}

#[test]
fn count_that_later_shipments_would_take_below_zero_is_rejected() {
    let mut world = World::with(&[20]);
    world.decide(&[reserve(1, &[(MUG, 5)]), dated(600, fulfil(1))]);
    let counts = [4, 5].map(|on_hand| count(MUG, on_hand, Some(500)));
    assert_eq!(world.decide(&counts), ["count_below_shipped", "adjusted"]);
    assert_eq!(world.stocks[&MUG].on_hand(), 0);
}
