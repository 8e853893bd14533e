//! Finds the header row, and in it the columns that a kind of sheet needs.

use std::cmp::Reverse;

use super::cell::{Cell, Record};
use super::choices::{Choices, column_option};
use super::columns::{
    BIN_WORDS, COUNT_WORDS, Column, LABEL_WORDS, OTHER_WORDS, SIGNS_OF_FOREIGN_IDS, STOCK_WORDS,
    TIME_WORDS, heading_key,
};
use super::error::{SheetError, column_letters, quoted};

/// How many rows of titles and remarks may stand above the header.
const MAX_ROWS_ABOVE: usize = 100;

const MAX_HEADING_CHARS: usize = 100;

/// The byte-order mark of UTF-8, as Windows-1252, -1250, -1251 and Mac Roman show it.
const MISREAD_MARKS: [&str; 4] = ["ï»¿", "ď»ż", "п»ї", "Ôªø"];

/// The columns that name a product. The first is the one that messages speak of.
const NAMING: [Column; 6] =
    [Column::Name, Column::Id, Column::Product, Column::Sku, Column::Barcode, Column::Barcodes];

/// The columns of one kind of sheet, and what the user has said about this one.
pub struct Layout<'a> {
    /// A header has one of these, beside one that names the product.
    pub values: &'static [Column],
    pub optional: &'static [Column],
    /// Whether a list of barcodes, one to a unit, will do instead.
    pub takes_scans: bool,
    pub choices: &'a Choices,
}

impl Layout<'_> {
    fn reads(&self, column: Column) -> bool {
        [&NAMING, self.values, self.optional].iter().any(|group| group.contains(&column))
    }

    pub fn wanted(&self) -> String {
        let value = self.values.first().map_or("", |column| column.heading());
        format!(
            "a column for the product (`name`, `sku`, `barcode` or `id`) and one such as `{value}`"
        )
    }
}

pub struct Heading {
    pub at: u32,
    pub text: String,
    /// `None` where the heading is unknown, or another stands for its column.
    pub column: Option<Column>,
}

#[derive(Default)]
pub struct Header {
    /// 0 for a list of barcodes that has none.
    pub row: u32,
    pub headings: Vec<Heading>,
    /// The columns that are read, and where they are.
    pub columns: Vec<(Column, u32)>,
    /// The number of cells in a CSV file's header, blank ones included.
    pub width: u32,
    /// Whether each row stands for one unit.
    pub lists_scans: bool,
    missing: Vec<Column>,
    twice: Option<(Column, u32, u32)>,
}

impl Header {
    /// The first row that has every required column or, failing that, the one that comes closest,
    /// so that the error can say what it lacks.
    pub fn search<'a>(
        records: impl Iterator<Item = Result<Record<'a>, SheetError>>,
        layout: &Layout,
    ) -> Result<Option<Self>, SheetError> {
        let (mut closest, mut scans, mut only_scans) = (None::<Self>, None, layout.takes_scans);
        for record in records.take(MAX_ROWS_ABOVE + 1) {
            let record = record?;
            let header = Self::of(&record, layout);
            if header.is_complete() {
                return Ok(Some(header));
            }
            if header.lacks() < closest.as_ref().map_or(2, Self::lacks) {
                closest = Some(header);
            }
            scans = lone_code(&record);
            only_scans &= scans.is_some();
        }
        let unheaded = scans.filter(|_| only_scans).map(|at| Self {
            columns: vec![(Column::Product, at)],
            width: at + 1,
            lists_scans: true,
            ..Self::default()
        });
        Ok(closest.or(unheaded))
    }

    fn of(record: &Record, layout: &Layout) -> Self {
        let texts = record.cells.iter().map(|(at, cell)| {
            let text = cell.text().unwrap_or_default();
            let text: String = text.chars().take(MAX_HEADING_CHARS).collect();
            (*at, heading_key(&text), text)
        });
        let texts: Vec<_> = texts.collect();
        let has_foreign_ids =
            texts.iter().any(|(_, key, _)| SIGNS_OF_FOREIGN_IDS.contains(&&**key));
        let chosen: Vec<_> = (layout.choices.columns.iter())
            .filter(|choice| !choice.text.is_empty())
            .map(|choice| (choice.column, heading_key(&choice.text)))
            .collect();
        let meaning = |key: &str, text: &str| {
            let by_choice = chosen.iter().find(|(_, chosen)| chosen == key);
            by_choice.map(|(column, _)| (*column, 0)).or_else(|| {
                Column::headed(key).or(is_bin(text).then_some((Column::Bin, 0))).filter(
                    |(column, _)| {
                        !(layout.choices.names(*column)
                            || (*column == Column::Id && has_foreign_ids))
                    },
                )
            })
        };
        let mut known: Vec<_> =
            texts.iter().filter_map(|(at, key, text)| Some((meaning(key, text)?, *at))).collect();
        known.sort_by_key(|((_, rank), _)| *rank);

        let width = record.split.map_or(0, |split| split.width);
        let mut header = Self { row: record.row, width, ..Self::default() };
        let mut taken: Vec<((Column, usize), u32)> = Vec::new();
        for ((column, rank), at) in known {
            match taken.iter().find(|((other, _), _)| *other == column && column != Column::Bin) {
                Some(&((_, best), first)) if best == rank && layout.reads(column) => {
                    header.twice = Some((column, first, at));
                }
                Some(_) => {}
                None => taken.push(((column, rank), at)),
            }
        }
        taken.sort_by_key(|(_, at)| *at);
        let column_at =
            |at| taken.binary_search_by_key(&at, |(_, at)| *at).ok().map(|n| taken[n].0.0);
        header.headings = texts
            .into_iter()
            .map(|(at, _, text)| Heading { at, text, column: column_at(at) })
            .collect();
        header.columns = taken.iter().map(|((column, _), at)| (*column, *at)).collect();
        // One heading may be chosen for two columns.
        for (column, key) in chosen {
            let heading = header.headings.iter().find(|heading| heading_key(&heading.text) == key);
            let unmet = heading.filter(|_| !header.has(column));
            header.columns.extend(unmet.map(|heading| (column, heading.at)));
        }
        header.columns.retain(|(column, _)| layout.reads(*column));
        header.find_missing(layout);
        header
    }

    fn find_missing(&mut self, layout: &Layout) {
        let naming = NAMING.into_iter().find(|column| self.has(*column));
        let has_value =
            layout.values.iter().any(|value| self.has(*value) && Some(*value) != naming);
        let suits_a_scan = |heading: &Heading| match heading.column {
            Some(Column::Bin) => self.has(Column::Barcode),
            Some(column) => matches!(column, Column::Barcode | Column::Sku | Column::Location),
            None => TIME_WORDS.are_in(&heading.text),
        };
        self.lists_scans = layout.takes_scans && self.headings.iter().all(suits_a_scan);
        let chosen = layout.choices.columns.iter().filter(|choice| !choice.text.is_empty());
        let mut missing: Vec<_> = chosen.map(|choice| choice.column).collect();
        missing.retain(|column| !self.has(*column));
        missing.truncate(1);
        if missing.is_empty() {
            missing.extend(naming.is_none().then_some(Column::Name));
            let lacks_value = !(has_value || (self.lists_scans && naming.is_some()));
            missing.extend(layout.values.first().filter(|_| lacks_value));
        } else if self.columns.is_empty() {
            missing.push(Column::Name);
        }
        self.missing = missing;
    }

    /// How many required columns are missing. A row that lacks two is no header.
    pub fn lacks(&self) -> usize {
        self.missing.len()
    }

    pub fn is_complete(&self) -> bool {
        self.missing.is_empty()
    }

    pub fn position(&self, column: Column) -> Option<u32> {
        self.columns.iter().find(|(known, _)| *known == column).map(|(_, at)| *at)
    }

    pub fn has(&self, column: Column) -> bool {
        self.position(column).is_some()
    }

    pub fn heading_of(&self, column: Column) -> Option<&Heading> {
        self.headings.iter().find(|heading| heading.column == Some(column))
    }

    /// Only an export would have `held`.
    pub fn is_export(&self) -> bool {
        self.heading_of(Column::Held).is_some()
    }

    pub fn unknown(&self) -> impl Iterator<Item = &Heading> {
        self.headings.iter().filter(|heading| heading.column.is_none() && !heading.text.is_empty())
    }

    /// A column that was meant to be read, under a heading of the user's own, must not pass unseen.
    pub fn notice(&self) -> Option<String> {
        let is_unread = |heading: &&Heading| match heading.column {
            Some(column) => !self.has(column) && !self.is_export(),
            None => !heading.text.is_empty(),
        };
        let unread: Vec<_> = self.headings.iter().filter(is_unread).collect();
        let named: Vec<_> = unread.iter().take(12).map(|heading| quoted(&heading.text)).collect();
        let more = match unread.len() - named.len() {
            0 => String::new(),
            more => format!(", and {more} more"),
        };
        (!named.is_empty())
            .then(|| format!("Columns that were not read: {}{more}.", named.join(", ")))
    }

    /// Accepts the outcome of a search only if rows can be read by it.
    pub fn usable(found: Option<Self>, layout: &Layout) -> Result<Self, SheetError> {
        let header = found.ok_or_else(|| SheetError::NoHeader { wanted: layout.wanted() })?;
        let row = header.row;
        if header.unknown().any(|one| MISREAD_MARKS.iter().any(|mark| one.text.contains(mark))) {
            return Err(SheetError::Garbled);
        }
        if let Some(&column) = header.missing.first() {
            let mut choices = layout.choices.columns.iter();
            if let Some(choice) = choices.find(|one| one.column == column && !one.text.is_empty()) {
                return Err(SheetError::NoSuchHeading { row, heading: quoted(&choice.text) });
            }
            let is_likely = |text: &str| match column {
                Column::Price => OTHER_WORDS.are_in(text),
                _ => column.holds_units() && may_be_stock(text),
            };
            let likely = header.unknown().find(|heading| is_likely(&heading.text));
            let heading = likely
                .or(header.unknown().next().filter(|_| header.unknown().count() == 1))
                .map_or("HEADING", |one| &one.text);
            let (wanted, option) = (layout.wanted(), column_option(column, heading));
            return Err(SheetError::MissingColumn {
                row,
                missing: column.heading(),
                wanted,
                option,
            });
        }
        match header.twice {
            Some((column, first, second)) => Err(SheetError::ColumnTwice {
                row,
                heading: column.heading(),
                first: column_letters(first),
                second: column_letters(second),
            }),
            None => Ok(header),
        }
    }
}

/// The texts of the row that has the most, which is the header whatever it calls its columns.
pub fn wordiest_row<'a>(
    records: impl Iterator<Item = Result<Record<'a>, SheetError>>,
) -> Vec<String> {
    let texts = |record: Record| {
        let texts = record.cells.iter().filter_map(|(_, cell)| cell.text().ok());
        let words = texts.filter(|text| text.contains(char::is_alphabetic));
        words.map(|text| text.chars().take(MAX_HEADING_CHARS).collect()).collect::<Vec<_>>()
    };
    let rows = records.take(MAX_ROWS_ABOVE + 1).map_while(Result::ok).map(texts);
    rows.min_by_key(|texts| Reverse(texts.len())).unwrap_or_default()
}

/// Whether an unknown heading speaks of units.
pub fn may_be_stock(heading: &str) -> bool {
    (COUNT_WORDS.are_in(heading) || STOCK_WORDS.are_in(heading))
        && !OTHER_WORDS.are_in(heading)
        && !heading.ends_with('?')
}

/// `Shelf no.` says where, but `Shelf 2` may say how many.
fn is_bin(heading: &str) -> bool {
    let mut words = heading.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    BIN_WORDS.are_in(heading) && words.all(|word| BIN_WORDS.has(word) || LABEL_WORDS.has(word))
}

/// Where the row's only cell is, if that looks like a barcode or a SKU.
pub fn lone_code(record: &Record) -> Option<u32> {
    let is_code = |cell: &Cell| {
        cell.text().is_ok_and(|text| {
            text.contains(|c: char| c.is_ascii_digit())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c))
        })
    };
    match &record.cells[..] {
        [(at, cell)] if is_code(cell) => Some(*at),
        _ => None,
    }
}
