//! The sheets that give a number of units for each product: a shelf count, and a delivery.

use std::path::Path;

use super::cell::{Cell, units};
use super::choices::{Choices, column_option};
use super::columns::{COUNT_WORDS, Column, LOCATION_WORDS, OTHER_WORDS, heading_key, says_total};
use super::error::quoted;
use super::header::{Header, Heading, Layout, may_be_stock};
use super::naming::{Naming, Titles};
use super::row::{Row, read_defaults};
use super::table::{self, Table};
use super::{Sheet, SheetError, about_rows, number};
use crate::domain::{LocationCode, name_key};

const OPTIONAL: [Column; 6] = {
    use Column::*;
    [Location, Bin, Handle, Option1, Option2, Option3]
};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Count,
    Delivery,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct UnitsRow {
    pub row: u32,
    pub naming: Naming,
    pub location: Option<LocationCode>,
    /// What tells it from the product's other rows at that location, such as a bin and a lot.
    pub bin: String,
    /// `None` where it is blank or hidden, which never means zero. At most `i32::MAX`.
    pub units: Option<u32>,
    /// Whether it is a row of totals, unless some product has its name.
    pub is_total: bool,
}

impl Purpose {
    /// The first leaves no doubt. The others are read where it is absent.
    fn columns(self) -> &'static [Column] {
        match self {
            Self::Count => &[Column::Count, Column::OnHand, Column::Quantity],
            Self::Delivery => &[Column::Received, Column::Quantity, Column::Count],
        }
    }

    fn column(self) -> Column {
        match self {
            Self::Count => Column::Count,
            Self::Delivery => Column::Received,
        }
    }
}

struct Reader<'a> {
    purpose: Purpose,
    choices: &'a Choices,
    titles: Titles,
    /// Made at the first row, when the header is known.
    plan: Option<Plan>,
    sum: (u64, u32),
    sum_rows: Vec<u32>,
}

struct Plan {
    column: Column,
    /// Columns that may be the units or the location, and are so if any row has such a value there.
    rivals: Vec<(Column, u32, String)>,
    confirmed_rival: Option<usize>,
}

pub fn read_units(
    path: impl AsRef<Path>,
    purpose: Purpose,
    choices: &Choices,
) -> Result<Sheet<UnitsRow>, SheetError> {
    let location = read_defaults(choices, &[Column::Location], |row| {
        row.read(Column::Location, Cell::location)
    })?;
    let layout =
        Layout { values: purpose.columns(), optional: &OPTIONAL, takes_scans: true, choices };
    let (titles, plan, sum, sum_rows) = Default::default();
    let mut reader = Reader { purpose, choices, titles, plan, sum, sum_rows };
    let Table { mut sheet, header, .. } =
        table::read(path.as_ref(), &layout, |row| reader.row(row))?;
    sheet.rows.iter_mut().for_each(|row| row.location = row.location.or(location));

    let plan = reader.plan.unwrap_or_else(|| Plan::new(&header, purpose, choices));
    let heading = |column| header.heading_of(column).map_or("", |heading| &heading.text);
    let read = heading(plan.column);
    if plan.column == Column::OnHand
        && header.unknown().any(|one| one.text.starts_with("on hand at "))
    {
        return Err(SheetError::AllLocations);
    }
    match plan.confirmed_rival.and_then(|index| plan.rivals.get(index)) {
        Some((Column::Location, _, rival)) => {
            let options = [rival, ""].map(|heading| column_option(Column::Location, heading));
            return Err(SheetError::MayBeLocation { heading: quoted(rival), options });
        }
        Some((_, _, rival)) => {
            let options = [read, rival].map(|heading| column_option(purpose.column(), heading));
            return Err(SheetError::TwoNumbers { headings: [read, rival].map(quoted), options });
        }
        None => {}
    }
    // An export may have been stripped of `held`, but no other kind of file has a backorder limit.
    let is_export = header.is_export() || header.heading_of(Column::BackorderLimit).is_some();
    if is_export && plan.column == Column::OnHand && !choices.names(Column::OnHand) {
        return Err(SheetError::ExportWithoutCount);
    }
    let others = purpose.columns().iter().any(|other| *other != plan.column && header.has(*other));
    if header.lists_scans {
        sheet.notices.push("The file has no numbers, so each row is one unit.".into());
    } else if purpose == Purpose::Delivery && plan.column == Column::Count {
        sheet.notices.push(format!(
            "The units under {} are added to stock. If they are all that is on the shelves, this \
             is a count and no delivery.",
            quoted(read)
        ));
    } else if others {
        sheet.notices.push(format!("The units are read from the column {}.", quoted(read)));
    }
    sheet
        .notices
        .extend(about_rows("Rows that add up others, and so are left out", &reader.sum_rows));
    Ok(sheet)
}

impl Plan {
    fn new(header: &Header, purpose: Purpose, choices: &Choices) -> Self {
        let present = || purpose.columns().iter().copied().filter(|column| header.has(*column));
        let chosen = present().find(|column| choices.names(*column));
        // An export's `quantity` is what is available: never what was counted, or what has come.
        let mut eligible = present().filter(|one| *one != Column::Quantity || !header.is_export());
        let column = chosen.or(eligible.next()).or(present().next()).unwrap_or(purpose.column());
        let is_rival = |Heading { text, column: known, .. }: &&Heading| match known {
            _ if chosen.is_some() => false,
            Some(Column::Held) => column == Column::Quantity,
            Some(other) => column != purpose.column() && eligible.clone().any(|one| one == *other),
            None if column == purpose.column() => {
                let is_alike = Column::headed(&heading_key(text));
                is_alike.is_some_and(|(alike, _)| alike == column)
                    || (COUNT_WORDS.are_in(text) && may_be_stock(text))
            }
            None => !OTHER_WORDS.are_in(text) && text.contains(char::is_alphanumeric),
        };
        let numbers = header.headings.iter().filter(is_rival).map(|one| (column, one));
        let knows_location = header.has(Column::Location) || choices.names(Column::Location);
        let places = header.unknown().filter(|Heading { text, .. }| {
            !knows_location && LOCATION_WORDS.are_in(text) && !may_be_stock(text)
        });
        let rivals = places.map(|one| (Column::Location, one)).chain(numbers);
        let rivals =
            rivals.map(|(column, one)| (column, one.at, one.text.clone())).take(100).collect();
        Self { column, rivals, confirmed_rival: None }
    }
}

impl Reader<'_> {
    fn row(&mut self, row: &mut Row) -> Option<UnitsRow> {
        let plan =
            self.plan.get_or_insert_with(|| Plan::new(row.header, self.purpose, self.choices));
        let confirms = |(column, at, _): &(Column, u32, String)| {
            let cell = row.record.cell(*at);
            cell.is_some_and(|cell| *column == Column::Location || begins_with_a_number(cell))
        };
        plan.confirmed_rival =
            plan.confirmed_rival.or_else(|| plan.rivals.iter().position(confirms));

        let (column, purpose, total) = (plan.column, self.purpose, Naming::of_total(row));
        let is_total = total.is_some();
        let naming = total.unwrap_or_else(|| Naming::read(row, &mut self.titles));
        // Beside an id the name is only a label, and a broken one does no harm.
        row.problems.retain(|problem| naming.id.is_none() || problem.column != "name");
        let units = match row.header.lists_scans {
            _ if row.record.is_hidden => None,
            true => Some(1),
            false => row.read(column, |cell| read_number(cell, purpose)),
        };
        if naming.is_empty() && row.problems.is_empty() {
            match (units, self.sum) {
                (Some(units), (sum, 2..)) if sum == u64::from(units) => {
                    self.sum_rows.push(row.number())
                }
                (None, _) => {}
                _ => row
                    .report(Column::Name, "is blank; say which product this is, or delete the row"),
            }
            return None;
        }
        if let Some(units) = units.filter(|_| !is_total) {
            self.sum = (self.sum.0 + u64::from(units), self.sum.1 + 1);
        }
        let bins = row.header.columns.iter().filter(|(column, _)| *column == Column::Bin);
        let bin = |(_, at): &(Column, u32)| row.record.cell(*at).map(Cell::key).unwrap_or_default();
        let bin = match row.header.lists_scans {
            true => row.number().to_string(),
            false => bins.map(|at| name_key(&bin(at))).collect::<Vec<_>>().join("\n"),
        };
        // By whole words, since a lot may be called `SUM-27`.
        if bin.split_whitespace().any(says_total) {
            self.sum_rows.push(row.number());
            return None;
        }
        let location = if is_total { None } else { row.read(Column::Location, Cell::location) };
        Some(UnitsRow { row: row.number(), naming, location, bin, units, is_total })
    }
}

/// As `12` and `12 pcs` do, and a date does not.
fn begins_with_a_number(cell: &Cell) -> bool {
    let is_number = |word: &str| number::parse(word.trim_end_matches(char::is_alphabetic)).is_ok();
    cell.text().is_ok_and(|text| text.split(' ').next().is_some_and(is_number))
}

fn read_number(cell: &Cell, purpose: Purpose) -> Result<u32, String> {
    let text = cell.text()?;
    if purpose == Purpose::Count && text.starts_with('+') {
        let remedy = "a count is all that is on the shelf, and `stock receive` adds to it";
        return Err(format!("{} looks like a change; {remedy}", quoted(&text)));
    }
    if looks_like_a_barcode(&text) {
        let remedy = "if it really is the number of units, enter it with `stock adjust`";
        return Err(format!("{} looks like a barcode; {remedy}", quoted(&text)));
    }
    units(cell.whole_number()?)
}

/// Long enough to be one, and for the shortest kinds, with a valid check digit.
fn looks_like_a_barcode(text: &str) -> bool {
    let Some(digits) = text.chars().rev().map(|c| c.to_digit(10)).collect::<Option<Vec<_>>>()
    else {
        return false;
    };
    let weighted = digits.iter().zip([1, 3].iter().cycle()).map(|(digit, weight)| digit * weight);
    (11..=14).contains(&digits.len())
        || ((8..=10).contains(&digits.len()) && weighted.sum::<u32>() % 10 == 0)
}
