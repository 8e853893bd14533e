//! The list as the form has it.

use jiff::Timestamp;
use serde::Deserialize;
use strum::{EnumIter, IntoEnumIterator, IntoStaticStr};

use crate::{
    domain::{Kind, Locations},
    http::{console::form::Fields, problem::Problem},
};

/// A longer list belongs in a file.
pub const MAX_ROWS: usize = 1_000;

/// Fewer digits than any barcode has, so that one scanned into the wrong field is noticed.
const MAX_UNITS: u32 = 999_999;

#[derive(Clone, Copy, Default, PartialEq, Deserialize, EnumIter, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Task {
    #[default]
    Receive,
    WriteOff,
    Transfer,
    Count,
}

#[derive(Clone, Default)]
pub struct Row {
    pub code: String,
    /// As it was typed.
    pub units: String,
    /// When it was first scanned. A count is dated by it.
    pub at: Option<Timestamp>,
    pub problem: Option<String>,
}

impl Task {
    pub fn offered(locations: &Locations) -> impl Iterator<Item = Self> {
        Self::iter().filter(|task| *task != Self::Transfer || locations.are_several())
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Receive => "Receive",
            Self::WriteOff => "Write off",
            Self::Transfer => "Transfer",
            Self::Count => "Count",
        }
    }

    pub fn kind(self) -> Kind {
        match self {
            Self::Transfer => Kind::TransferStock,
            Self::Receive | Self::WriteOff | Self::Count => Kind::AdjustStock,
        }
    }

    /// Only a count can be of nothing.
    pub fn least_units(self) -> u32 {
        u32::from(self != Self::Count)
    }
}

impl Row {
    pub fn all_in(fields: &Fields) -> Result<Vec<Self>, Problem> {
        let times = fields.all("at").map(|at| at.parse().ok()).chain(std::iter::repeat(None));
        let rows = fields.all("code").zip(fields.all("units")).zip(times);
        let rows = rows.filter(|((code, units), _)| !code.is_empty() || !units.is_empty());
        let row = |((code, units), at): ((&str, &str), _)| Self {
            code: code.into(),
            units: units.into(),
            at,
            problem: None,
        };
        let rows: Vec<_> = rows.take(MAX_ROWS + 1).map(row).collect();
        if rows.len() > MAX_ROWS {
            return Err(Problem::bad_request(format!(
                "A list may have {MAX_ROWS} rows. Upload a longer one as a file."
            )));
        }
        Ok(rows)
    }

    /// Notes the problem, if there is one.
    pub fn read_units(&mut self, task: Task) -> Option<u32> {
        let allowed = task.least_units()..=MAX_UNITS;
        let units = self.units.parse().ok().filter(|units| allowed.contains(units));
        self.problem = match units {
            _ if self.code.is_empty() => Some("Give a barcode, SKU or name.".into()),
            None => Some(format!("Give a whole number from {} to {MAX_UNITS}.", allowed.start())),
            Some(_) => None,
        };
        units.filter(|_| self.problem.is_none())
    }
}
