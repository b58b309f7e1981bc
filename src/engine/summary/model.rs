//! What a summary says of the model, and of how its weights were learned.

use super::Summary;
use crate::algorithm::{Learning, Validation};
use crate::base::text::{counted, quoted};
use crate::config::{RankingKind, Settings};
use crate::event::dates_of;
use crate::model::{Item, Model};

/// The prior's share of the scores above which lists are hardly personal.
const MOSTLY: f64 = 0.8;

impl Summary {
    pub(in crate::engine) fn describe_learning(&mut self, learning: Learning, settings: &Settings) {
        let primary = quoted(&settings.primary().name);
        match learning {
            Learning::Done(validation) => self.describe_validation(validation, &primary),
            Learning::TooFewUsers { found, needed } => self.notes.push(format!(
                "the weights are fixed ones: learning them takes {needed} users whose last \
                 {primary} events can be held out, and there are {found}"
            )),
            Learning::NothingPredictable => self.warnings.push(format!(
                "no held-out {primary} event was on an item that could be predicted, so the \
                 weights are fixed ones; personal results need items that several users choose"
            )),
        }
    }

    fn describe_validation(&mut self, validation: Validation, primary: &str) {
        let of_indicators = self.indicators.iter_mut().map(|indicator| &mut indicator.share);
        let of_methods = self.methods.iter_mut().map(|method| &mut method.share);
        for (own, share) in of_indicators.chain(of_methods).zip(&validation.shares) {
            *own = Some(*share);
        }
        if !validation.beats_popularity() {
            self.warnings.push(format!(
                "personal lists do not clearly beat the most popular items; they need more \
                 {primary} events per user, or more kinds of events"
            ));
        } else if validation.prior_share > MOSTLY {
            let warning = "scores come mostly from what is popular lately, and little from users' \
                           histories; train often";
            self.warnings.push(warning.into());
        }
        self.hold_out = Some(validation);
    }

    pub(in crate::engine) fn describe_model(&mut self, model: &Model, settings: &Settings) {
        self.items = model.item_count();
        let of_indicators = self.indicators.iter_mut().map(|indicator| &mut indicator.correlators);
        let of_methods = self.methods.iter_mut().map(|method| &mut method.correlators);
        for (own, signal) in of_indicators.chain(of_methods).zip(&model.signals) {
            *own = signal.nnz();
        }
        self.warn_of_undated_items(model, settings);
        self.warn_of_idle_rankings(model, settings);
    }

    fn warn_of_undated_items(&mut self, model: &Model, settings: &Settings) {
        for name in [&settings.available_date, &settings.expire_date].into_iter().flatten() {
            let lacks_date = |item: &&Item| {
                item.properties.get(name).is_none_or(|v| dates_of(&v).next().is_none())
            };
            let undated = model.items.iter().flatten().filter(lacks_date).count();
            if undated > 0 {
                let (undated, name) = (counted(undated, "item"), quoted(name));
                self.warnings.push(format!(
                    "{undated} will never be recommended, for lack of an ISO 8601 date in {name}"
                ));
            }
        }
    }

    fn warn_of_idle_rankings(&mut self, model: &Model, settings: &Settings) {
        for (place, ranking) in (settings.rank_place(0)..).zip(&settings.rankings) {
            if model.items.iter().flatten().any(|item| item.ranks[place].is_some()) {
                continue;
            }
            let lack = match &ranking.kind {
                RankingKind::UserDefined { property } => {
                    format!("a number in {}", quoted(property))
                }
                RankingKind::Newest { property } => {
                    format!("an ISO 8601 date in {}", quoted(property))
                }
                RankingKind::Rate { shown, .. } => format!("a {} event", quoted(shown)),
                _ => continue,
            };
            self.warnings.push(format!("no item has {lack}, so that ranking orders nothing"));
        }
    }
}
