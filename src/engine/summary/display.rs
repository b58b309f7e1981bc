//! A summary as `urec train` prints it.

use std::fmt;

use super::{IndicatorSummary, MethodSummary, Summary};
use crate::algorithm::Validation;
use crate::base::text::{counted, grouped};

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.write_table(f)?;
        if let Some(Validation { held_out, users, k, ndcg, popularity_ndcg, .. }) = &self.hold_out {
            let (own, popularity, users) =
                (ndcg.mean, popularity_ndcg.mean, counted(*users, "user"));
            write!(f, "Hold-out: NDCG@{k} is {own:.4}, and {popularity:.4} for popularity")?;
            writeln!(f, " ({users}; {held_out}).")?;
        }
        self.notes.iter().try_for_each(|note| writeln!(f, "Note: {note}."))?;
        self.dropped.iter().try_for_each(|dropped| writeln!(f, "Dropped: {dropped}."))?;
        self.warnings.iter().try_for_each(|warning| writeln!(f, "Warning: {warning}."))?;
        let stages: Vec<_> =
            self.stages.iter().map(|(name, seconds)| format!("{name} {seconds:.2} s")).collect();
        let total: f64 = self.stages.iter().map(|(_, seconds)| seconds).sum();
        writeln!(f, "Time: {} (total {total:.2} s).", stages.join(", "))?;
        match &self.model {
            Some(id) => write!(
                f,
                "Training completed successfully: model {id}, with {}.",
                counted(self.items, "item")
            ),
            None => write!(f, "Stopped as asked; the serving model is unchanged."),
        }
    }
}

impl Summary {
    /// A row for each signal, and one for the prior.
    fn write_table(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let of_indicators = self.indicators.iter().map(|indicator| &indicator.name);
        let names = of_indicators.chain(self.methods.iter().map(|method| &method.name));
        let width = names.map(|name| name.chars().count()).fold("indicator".len(), usize::max);
        let mut write_row = |name: &str, cells: [String; 4], share: &str| {
            let [events, users, items, correlators] = cells;
            let row = format!(
                "{name:width$} {events:>12} {users:>12} {items:>12} {correlators:>12} {share:>6}"
            );
            writeln!(f, "{}", row.trim_end())
        };
        let percent = |share: Option<f64>| {
            share.map(|share| format!("{:.0}%", 100.0 * share)).unwrap_or_default()
        };
        write_row(
            "indicator",
            ["events", "users", "items", "correlators"].map(String::from),
            if self.hold_out.is_some() { "share" } else { "" },
        )?;
        for IndicatorSummary { name, events, users, items, correlators, share } in &self.indicators
        {
            write_row(
                name,
                [*events, *users, *items, *correlators].map(grouped),
                &percent(*share),
            )?;
        }
        for MethodSummary { name, correlators, share } in &self.methods {
            let cells = [String::new(), String::new(), String::new(), grouped(*correlators)];
            write_row(name, cells, &percent(*share))?;
        }
        if let Some(validation) = &self.hold_out {
            write_row("(prior)", Default::default(), &percent(Some(validation.prior_share)))?;
        }
        Ok(())
    }
}
