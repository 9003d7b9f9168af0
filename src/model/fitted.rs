//! The fitted value, and its predictions for a table.

use std::fmt;
use std::sync::OnceLock;

use super::predictor::Predictor;
use super::resume::Resume;
use super::support::Support;
use super::uncertainty::Uncertainty;
use crate::data::{Matrix, Rows, View2};
use crate::encoding::{Encoder, Encoding, Note, Table};
use crate::error::{Result, ensure};
use crate::heads::{Heads, check_offset};
use crate::members::{Member, OnRows, Source, TileSpace};
use crate::parallel::Job;
use crate::simd::write_rows;

/// Multiply-adds that encoding one cell is counted as.
const WORK_PER_CELL: usize = 30;

/// An encoding of the columns, a weighted list of members, and a head for each response.
#[derive(Clone, Debug)]
pub struct Model {
    pub encoding: Encoding,
    pub heads: Heads,
    /// Heaviest first.
    pub members: Vec<Member>,
    pub support: Support,
    pub uncertainty: Uncertainty,
    pub resume: Resume,
    pub(crate) on_rows: RowCache,
}

/// The members laid out for one row, on first use. A copy starts empty, since it may be changed.
#[derive(Default)]
pub(crate) struct RowCache(pub(super) OnceLock<Vec<Box<dyn OnRows>>>);

impl Clone for RowCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

impl fmt::Debug for RowCache {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("RowCache")
    }
}

impl Model {
    /// Multiply-adds to predict one row.
    pub fn work(&self) -> usize {
        WORK_PER_CELL * self.encoding.columns.len()
            + self.members.iter().map(Member::work).sum::<usize>()
    }

    /// The member that stands for the model where one network is wanted: the heaviest that is not
    /// linear, or else the heaviest.
    pub fn leading_member(&self) -> &Member {
        let networks = || {
            self.members
                .iter()
                .filter(|member| member.network().is_ok())
        };
        networks()
            .find(|member| !member.is_linear())
            .or_else(|| networks().next())
            .unwrap_or(&self.members[0])
    }

    /// Runs `task` on a table's rows, and then says what was new in them.
    pub(super) fn with_predictor<R>(
        &self,
        members: &[Member],
        table: &Table,
        offset: Option<View2<f64>>,
        task: impl FnOnce(Predictor, Source, Rows) -> Result<R>,
    ) -> Result<(R, Vec<Note>)> {
        let encoder = Encoder::new(&self.encoding, table)?;
        let rows = Rows::First(table.rows);
        let n_outputs = self.heads.n_outputs();
        if let Some(offset) = offset {
            let expected = (table.rows, n_outputs);
            ensure!(
                offset.dim() == expected,
                Data,
                "offset has shape {:?}, not {expected:?}",
                offset.dim()
            );
            check_offset(offset, rows)?;
        }
        let link_offset = self.heads.link_offset(offset, table.rows);
        let offset = link_offset
            .as_ref()
            .map(|values| Matrix::new(values, n_outputs));
        let predictor = Predictor {
            members,
            heads: &self.heads,
            offset,
        };
        let result = task(
            predictor,
            Source::Table(&encoder, table.columns.len()),
            rows,
        )?;
        Ok((result, encoder.review(rows)?))
    }

    /// Row-major predictions in the user's units by these members, such as one fold's.
    pub fn predict_by(
        &self,
        job: &Job,
        members: &[Member],
        table: &Table,
        offset: Option<View2<f64>>,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        let (mut predictions, notes) =
            self.with_predictor(members, table, offset, |predictor, source, rows| {
                predictor.predictions(job, source, rows)
            })?;
        self.heads
            .to_user(&mut predictions, offset, Rows::First(table.rows));
        Ok((predictions, notes))
    }

    /// Each row's distance outside the training data or, `by_column`, its share for each column.
    pub fn extrapolation(&self, job: &Job, table: &Table, by_column: bool) -> Result<Vec<f64>> {
        let encoder = Encoder::new(&self.encoding, table)?.marking_unseen();
        let rows = Rows::First(table.rows);
        let measure = if by_column {
            Support::blame
        } else {
            Support::scores
        };
        let values = measure(
            &self.support,
            job,
            Source::Table(&encoder, table.columns.len()),
            rows,
        )?;
        encoder.review(rows).map(|_| values)
    }

    /// The outputs of one layer in each network of the leading member, side by side and row-major.
    /// Layer 0 is the inputs.
    pub fn transform(
        &self,
        job: &Job,
        table: &Table,
        layer: usize,
    ) -> Result<(Vec<f64>, Vec<Note>)> {
        let encoder = Encoder::new(&self.encoding, table)?;
        let rows = Rows::First(table.rows);
        let member = self.leading_member();
        let depth = member.hidden().len();
        ensure!(
            layer <= depth,
            Setting,
            "the network has {depth} hidden layers"
        );
        let links = &member.network()?.architecture.links[layer];
        let networks = member.function().networks();
        let width = links.fan_in() * networks.len();
        let make = || TileSpace::new(Source::Table(&encoder, table.columns.len()));
        let values = job.map_tiles(rows, width, member.work(), make, |space, tile, result| {
            space.move_to(tile);
            for (index, network) in networks.iter().enumerate() {
                let pass = space.pass::<f64>(member.input_layer(), &network.architecture);
                pass.forward(&network.weights);
                write_rows(
                    &pass.sources(links)[..links.fan_in()],
                    &mut result[index * links.fan_in()..],
                    width,
                );
            }
        })?;
        Ok((values, encoder.review(rows)?))
    }
}
