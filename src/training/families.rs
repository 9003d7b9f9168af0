//! The kinds of member that a committee tries, sized to the data and the effort.

use super::context::Context;
use super::mask;
use super::recipe::Recipe;
use super::settings::{Effort, Settings};
use crate::encoding::Style;
use crate::error::Result;
use crate::knob;
use crate::network::{Activation, Architecture, Layer};
use crate::simd::Precision;
use crate::solver::{Adam, Descent, Method, Rule, Schedule, Stopping};

pub struct Family {
    pub name: &'static str,
    pub recipe: Recipe,
    /// A member trains on a sample of its fold if that has more rows.
    pub most_rows: usize,
    /// Rough multiply-adds for one member.
    pub work: f64,
}

pub struct Builder<'a> {
    pub context: &'a Context<'a>,
    pub settings: &'a Settings,
    pub effort: Effort,
    pub rows: usize,
}

impl Builder<'_> {
    /// (folds to cut, folds to fit).
    pub fn folds(&self) -> (usize, usize) {
        let k = knob("folds", 5.0) as usize;
        match (self.effort, self.rows) {
            (Effort::Fast, ..20_000) => (5, 3),
            (Effort::Normal, ..20_000) => (k, k),
            (Effort::Thorough, ..20_000) => (10, 10),
            (effort, rows) => {
                let count = (rows / 20_000).clamp(10, 250);
                (count, if effort == Effort::Thorough { 4 } else { 2 })
            }
        }
    }

    fn budget(&self) -> f64 {
        match self.effort {
            Effort::Fast => 0.35,
            Effort::Normal => 1.0,
            Effort::Thorough => 2.5,
        }
    }

    pub fn linear(&self) -> Result<Family> {
        let inputs = self.context.encoding.inputs(Style::Fenced);
        let most_rows = (2_000_000_000 / (inputs.len() + 1).pow(2)).clamp(10_000, 200_000);
        let recipe = Recipe::linear(self.context, inputs, self.rows.min(most_rows))?;
        Ok(Family { name: "linear", work: 5.0 * recipe.curvature_work(self.rows.min(most_rows)), recipe, most_rows })
    }

    pub fn all(&self) -> Result<Vec<Family>> {
        let mut families = vec![self.linear()?];
        if !families[0].recipe.inputs.is_empty() {
            families.extend(self.smooth()?);
            let plain = self.wide("relu", 0)?;
            let ramps = self.wide("ramps", knob("ramps", 8.0) as usize)?;
            let gains = ramps.recipe.inputs.len() > plain.recipe.inputs.len() && ramps.recipe.inputs.len() <= 1_500;
            families.push(plain);
            families.extend(gains.then_some(ramps));
        }
        Ok(families)
    }

    /// With at least `per_group` nodes in each layer for each group of the mask.
    fn network(&self, style: Style, activation: Activation, widths: &[usize], per_group: usize) -> Result<Recipe> {
        let (inputs, groups) = (self.context.encoding.inputs(style), self.settings.mask.as_deref());
        let least = groups.map_or(0, |groups| per_group * mask::complete(groups, &inputs).len());
        let hidden = widths.iter().map(|&width| Layer::of(activation, width.max(least))).collect();
        let architecture = Architecture::new(inputs.len(), hidden, self.context.response.n_outputs, false)?;
        let masked = mask::masked_weights(&architecture, &inputs, groups)?;
        Ok(Recipe { masked, ..Recipe::plain(self.context, inputs, architecture) })
    }

    /// Small tanh networks by Levenberg-Marquardt with evidence: far ahead on smooth, quiet data.
    fn smooth(&self) -> Result<Option<Family>> {
        let widths = if self.rows < 3_000 { [knob("s1", 10.0) as usize, knob("s2", 6.0) as usize] } else { [knob("s3", 16.0) as usize, knob("s4", 8.0) as usize] };
        let mut recipe = self.network(Style::Soft { limit: knob("slimit", 5.0), ramps: 0 }, Activation::Tanh, &widths, 3)?;
        let size = recipe.architecture.n_weights();
        if size > knob("smax", 600.0) as usize || !self.context.response.criterion.loss.is_smooth() || (self.context.response.is_classes() && knob("sclass", 0.0) == 0.0) {
            return Ok(None);
        }
        let max_iter = (knob("siter", 120.0) * self.budget().sqrt()) as usize;
        (recipe.method, recipe.evidence, recipe.ard) = (Some(Method::LM), true, true);
        recipe.alpha *= knob("salpha", 1.0);
        recipe.stopping = Stopping { max_iter, tol: 1e-3, patience: knob("spat", 25.0) as usize };
        recipe.precision = self.settings.precision.unwrap_or(if knob("s32", 0.0) > 0.0 { Precision::Float32 } else { Precision::Float64 });
        let most_rows = ((1e9 * self.budget()) as usize / (size * size * recipe.architecture.n_outputs)).max(1_000);
        let work = max_iter as f64 * recipe.curvature_work(self.rows.min(most_rows));
        Ok(Some(Family { name: "tanh", recipe, most_rows, work }))
    }

    /// Wide ReLU networks by AdamW.
    fn wide(&self, name: &'static str, ramps: usize) -> Result<Family> {
        let knob = |key: &str, default: f64| knob(&format!("{name}_{key}"), knob(key, default));
        let width = knob("width", if self.rows < 20_000 { 64.0 } else { 128.0 }) as usize;
        let style = Style::Soft { limit: knob("limit", 5.0), ramps };
        let mut recipe = self.network(style, Activation::Relu, &vec![width; knob("depth", 2.0) as usize], 8)?;
        let batch_size = knob("batch", if self.rows < 20_000 { 64.0 } else { 256.0 }) as usize;
        let cases = knob("cases", 192_000.0) * (self.rows as f64 / 5_000.0).max(1.0).powf(0.7) * self.budget();
        let rounds = 50;
        let steps = (cases / (rounds * batch_size) as f64).ceil() as usize;
        recipe.method = Some(Method::Descent(Descent {
            rule: Rule::Adam(Adam { weight_decay: knob("wd", 0.1), beta2: knob("beta2", 0.99), ..Adam::DEFAULT }),
            learning_rate: Some(knob("lr", 0.004)),
            batch_size: Some(batch_size),
            schedule: Schedule::Cosine { rounds, steps, span: knob("span", 100.0) },
        }));
        recipe.alpha = knob("alpha", 0.0);
        recipe.dropout = knob("dropout", 0.0);
        recipe.stopping = Stopping { max_iter: rounds, tol: 0.0, patience: knob("pat", 20.0) as usize };
        Ok(Family { name, work: 2.0 * cases * recipe.architecture.work() as f64, recipe, most_rows: usize::MAX })
    }
}
