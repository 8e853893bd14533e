//! Formats the fields of a text log line, so that no value can start another line or field.

use std::fmt::{self, Debug};

use tracing::field::{Field, Visit};
use tracing_subscriber::{
    field::{RecordFields, VisitOutput},
    fmt::format::{DefaultVisitor, FormatFields, Writer},
};

use crate::printable::printable;

/// The default format escapes `&str` values, but writes the message and `Display` values verbatim.
pub struct EscapedFields;

struct EscapingVisitor<'a>(DefaultVisitor<'a>);

impl<'a> FormatFields<'a> for EscapedFields {
    fn format_fields<R: RecordFields>(&self, writer: Writer<'a>, fields: R) -> fmt::Result {
        let mut visitor = EscapingVisitor(DefaultVisitor::new(writer, true));
        fields.record(&mut visitor);
        visitor.0.finish()
    }
}

impl Visit for EscapingVisitor<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        if field.name() == "message" {
            self.0.record_str(field, &printable(value));
        } else {
            self.0.record_str(field, value);
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        let text = format!("{value:?}");
        if text.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"=\\".contains(&byte)) {
            self.0.record_debug(field, &format_args!("{text}"));
        } else {
            self.record_str(field, &text);
        }
    }
}
