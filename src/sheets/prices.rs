//! What only a price column as a whole can tell.

use std::collections::BTreeSet;

use rust_decimal::Decimal;

use super::cell::Cell;
use super::error::quoted;
use super::number::Mark;

#[derive(Default)]
pub struct Prices {
    decimal_marks: BTreeSet<char>,
    currencies: BTreeSet<&'static str>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Price {
    /// Above zero.
    pub value: Decimal,
    /// The mark of a price such as `1.234`, which may as well group thousands.
    pub doubtful_mark: Option<char>,
}

impl Prices {
    pub fn read(&mut self, cell: &Cell) -> Result<Price, String> {
        let (price, currency) = cell.money()?;
        if price.value <= Decimal::ZERO {
            return Err(format!("{} is not above zero", quoted(&cell.text()?)));
        }
        self.currencies.extend(currency);
        let mut doubtful_mark = None;
        match price.mark {
            Mark::Absent => {}
            Mark::Decimal(mark) => drop(self.decimal_marks.insert(mark)),
            Mark::Ambiguous(mark) => doubtful_mark = Some(mark),
        }
        Ok(Price { value: price.value, doubtful_mark })
    }

    /// Beside `19.99`, `1.234` has decimals. `1,234` stays in doubt there, because it may be a
    /// typed decimal comma and a wrong guess would multiply the price by a thousand.
    pub fn vouch_for(&self, price: &mut Price) {
        price.doubtful_mark.take_if(|mark| self.decimal_marks.iter().eq([&*mark]));
    }

    pub fn notice(self) -> Option<String> {
        let signs = Vec::from_iter(self.currencies);
        (signs.len() > 1).then(|| {
            let signs = signs.join(", ");
            format!("The prices have different currency signs ({signs}). Nothing is converted.")
        })
    }
}

impl Price {
    pub fn doubt(self) -> Option<String> {
        let written = self.value.to_string().replace('.', &self.doubtful_mark?.to_string());
        Some(format!(
            "`{written}` is ambiguous; write {} if it is thousands, or {written}0 if it has decimals",
            self.value.mantissa(),
        ))
    }
}
