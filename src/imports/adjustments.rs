//! Sends the lines of a count or a delivery, each as an adjustment that is applied once.

use super::{lines::Line, rehearsal::rehearse};
use crate::{
    client::{BULK_WINDOW, Sender, Servers, progress},
    domain::{Action, Adjustment, Answer, Code, Outcome, ProductAction, ProductId},
    error::Result,
    sheets::{Problem, Sheet},
};

fn action(line: &Line, adjustment: impl Fn(&Line) -> Adjustment) -> Action {
    Action::Product(ProductId(line.id), ProductAction::Adjust(Box::new(adjustment(line))))
}

/// Fills in what would become of each line. One that would be refused is a problem.
pub async fn check(
    servers: &Servers,
    sheet: &mut Sheet<Line>,
    column: &'static str,
    adjustment: impl Fn(&Line) -> Adjustment,
) -> Result<()> {
    let Sheet { rows, problems, .. } = sheet;
    if !problems.is_empty() {
        return Ok(());
    }
    let take = |line: &mut Line, outcome: Outcome| {
        line.already_applied = outcome.is_replay();
        let cause = outcome.refusal().map(|why| {
            if why.code == Code::AdjustmentConflict {
                "This product was sent before with another number, and that stands.".into()
            } else {
                why.reason.clone()
            }
        });
        problems.extend(cause.map(|cause| Problem::new(line.row, column, cause)));
        if let Outcome::Answered { answer: Answer::Adjusted { stock, .. }, .. } = outcome {
            (line.on_hand, line.shortfall) = (stock.on_hand_at(line.location), stock.shortfall());
        }
    };
    rehearse(servers, rows, |line| action(line, &adjustment), take).await
}

/// Fills in what became of each line.
pub async fn send(
    mut sender: Sender<'_>,
    lines: &mut [Line],
    adjustment: impl Fn(&Line) -> Adjustment,
) -> Result<()> {
    let bar = progress("Adjusting stock", lines.len() as u64);
    for chunk in lines.chunks_mut(BULK_WINDOW) {
        let actions: Vec<_> = chunk.iter().map(|line| action(line, &adjustment).into()).collect();
        for (line, answered) in chunk.iter_mut().zip(sender.ask(&actions).await?) {
            let reply = answered.reply;
            line.already_applied = answered.replay;
            match reply.code {
                Some(_) => (line.on_hand, line.refusal) = (line.on_hand_before, Some(reply.reason)),
                None => (line.on_hand, line.shortfall) = (reply.on_hand(), reply.shortfall),
            }
        }
        bar.inc(chunk.len() as u64);
    }
    sender.close().await;
    Ok(())
}
