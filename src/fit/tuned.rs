//! The numbers that were tuned for models of tables: sizes, budgets, penalties and when to stop.
//!
//! None is part of a method's definition: a change here moves accuracy or time, and is to be judged
//! on the development tables of `benches/accuracy`, never on the reported ones. Limits are in
//! `limits.rs`. The thresholds of one self-contained rule, such as a test for near copies, are named
//! at the top of its file.

/// A value for each level of effort.
#[derive(Clone, Copy)]
pub struct ByEffort<T> {
    pub fast: T,
    pub normal: T,
    pub thorough: T,
}

/// The least and the most that a count may be.
#[derive(Clone, Copy)]
pub struct Between {
    pub least: usize,
    pub most: usize,
}

impl Between {
    pub fn limit(self, count: usize) -> usize {
        count.clamp(self.least, self.most)
    }
}

/// Holding rows out.
pub mod splits {
    /// With fewer rows than this, a split would say nothing.
    pub const LEAST_ROWS: usize = 15;
    pub const HOLD_OUT_FRACTION: f64 = 0.15;
    /// More held-out rows than this would add only time.
    pub const MOST_HELD_OUT: usize = 50_000;
    /// The most blocks of time, where the dependence is long.
    pub const LONG_BLOCKS: usize = 5;
    /// A fit of fewer rows than this has no validation measures.
    pub const LEAST_ROWS_TO_SCORE: usize = 8;
    /// Nested folds: this many, or on few rows twice as many, so that little is lost from training.
    pub const NESTED_FOLDS: usize = 5;
    pub const FEW_ROWS: usize = 200;
}

/// The default model as a whole.
pub mod committee {
    use super::{Between, ByEffort};

    /// How many folds the rows are cut into, and how many of those get members.
    #[derive(Clone, Copy)]
    pub struct Folds {
        pub cut: usize,
        pub fitted: usize,
    }

    /// Under this many rows, each member gains most from training on a larger share of them.
    pub const FEW_ROWS: usize = 800;
    /// From this many rows on there are fewer folds, larger batches and wider networks.
    pub const MANY_ROWS: usize = 20_000;
    pub const FOLDS_OF_FEW_ROWS: ByEffort<Folds> = ByEffort {
        fast: Folds { cut: 5, fitted: 3 },
        normal: Folds {
            cut: 10,
            fitted: 10,
        },
        thorough: Folds {
            cut: 15,
            fitted: 15,
        },
    };
    pub const FOLDS: ByEffort<Folds> = ByEffort {
        fast: Folds { cut: 5, fitted: 3 },
        normal: Folds { cut: 5, fitted: 5 },
        thorough: Folds {
            cut: 10,
            fitted: 10,
        },
    };
    /// With many rows, a fold holds out about `MANY_ROWS` of them, and few folds are fitted.
    pub const CUTS_OF_MANY_ROWS: Between = Between {
        least: 10,
        most: 250,
    };
    pub const FITTED_OF_MANY_ROWS: ByEffort<usize> = ByEffort {
        fast: 2,
        normal: 2,
        thorough: 4,
    };
    /// The multiple of each family's usual work.
    pub const BUDGET: ByEffort<f64> = ByEffort {
        fast: 0.35,
        normal: 1.0,
        thorough: 2.0,
    };

    /// One fold in this many is fitted first, and at least two, to find the families that matter.
    pub const FOLDS_PER_FIRST_FOLD: usize = 3;
    /// A family then goes on if it has this weight, or if its relative excess loss is below that over
    /// √rows: about two standard errors.
    pub const PROMISING_WEIGHT: f64 = 0.1;
    pub const PROMISING_MARGIN: f64 = 3.0;
    /// A run that its own fold ended early is made again if the other folds gain this share by going on.
    pub const WORTH_GOING_ON: f64 = 0.01;
    /// A member has this many checkpoints, as far as their weights come to no more than that.
    pub const CHECKPOINTS: Between = Between { least: 6, most: 14 };
    pub const CHECKPOINT_WEIGHTS: usize = 500_000;
    /// Where rows depend on each other, evidence overrates them. The checkpoints of a direct solve
    /// are then these shares of the way from the mean to its solution.
    pub const SHRINKAGES: [f64; 4] = [0.0, 0.3, 0.65, 1.0];

    /// The blend's loss is multiplied by 1 + (this/rows)·Σweight², so that few rows cannot pick one
    /// family out of several that do about as well. Chosen on simulated tables of 20 to 150 rows.
    pub const EVENNESS: f64 = 10.0;
    /// A family with less weight than this is not worth its time at prediction.
    pub const LEAST_WEIGHT: f64 = 0.02;
}

/// Linear models that are fitted for the library's own use: as members, and as starts.
pub mod linear {
    use super::Between;
    use crate::optim::solver::Stopping;

    /// Past this many rows and as many inputs, least squares is by iteration.
    pub const MOST_DIRECT: usize = 3_000;
    /// Alpha starts at this multiple of a network's.
    pub const ALPHA_FACTOR: f64 = 10.0;
    /// Other losses get Levenberg-Marquardt with evidence up to this many weights, and that much work
    /// for one Gauss-Newton matrix. Past either they get L-BFGS.
    pub const MOST_WEIGHTS_FOR_EVIDENCE: usize = 1_200;
    pub const MOST_CURVATURE_WORK: f64 = 3e9;
    pub const WITH_EVIDENCE: Stopping = Stopping {
        max_iter: 25,
        tol: 1e-3,
        patience: usize::MAX,
    };
    pub const BY_GRADIENT: Stopping = Stopping {
        max_iter: 100,
        tol: 1e-5,
        patience: 20,
    };
    /// A committee's member trains on as many rows as make rows × inputs² this, within those.
    pub const MEMBER_WORK: usize = 2_000_000_000;
    pub const MEMBER_ROWS: Between = Between {
        least: 10_000,
        most: 200_000,
    };
    /// About how many Gauss-Newton matrices its fit costs, for ordering tasks and for progress.
    pub const USUAL_ITERATIONS: f64 = 5.0;
}

/// A committee's small tanh networks, on the columns or on a projection of them.
pub mod smooth {
    /// Values are bent towards ± this many sd.
    pub const INPUT_LIMIT: f64 = 10.0;
    /// The larger shape is for this many rows or more, if it has at most that many weights.
    pub const LARGER: [usize; 2] = [16, 8];
    pub const SMALLER: [usize; 2] = [10, 6];
    pub const ROWS_FOR_LARGER: usize = 3_000;
    pub const MOST_WEIGHTS_OF_LARGER: usize = 400;
    /// The least nodes in a layer for each group of a mask.
    pub const NODES_PER_GROUP: usize = 3;
    /// A member trains on as many rows as make rows × outputs × weights² this. The family is left
    /// out if that is under this many of them, or if it has over that many weights.
    pub const CURVATURE_WORK: f64 = 7e8;
    pub const LEAST_ROWS: usize = 1_000;
    pub const MOST_WEIGHTS: usize = 550;
    /// These grow as the root of the budget. The patience is one part in this many of them.
    pub const ITERATIONS: f64 = 160.0;
    pub const ITERATIONS_PER_PATIENCE: usize = 5;
    pub const TOLERANCE: f64 = 1e-3;
    /// About this share of the iterations is used, for ordering tasks and for progress.
    pub const USUAL_SHARE: f64 = 0.3;

    /// A projection has at most this many components, and one for each this many rows.
    pub const PCA_COMPONENTS: usize = 20;
    pub const PLS_COMPONENTS: usize = 16;
    pub const ROWS_PER_COMPONENT: usize = 5;
    /// Its network has one layer: of this many nodes, or that many under this many rows.
    pub const PROJECTED_NODES: usize = 10;
    pub const PROJECTED_NODES_OF_FEW_ROWS: usize = 5;
    pub const FEW_ROWS: usize = 500;
}

/// The committee's families that read only a few columns of a wide table.
pub mod screened {
    use super::Between;

    /// A table is wide if it has at least this many inputs, and at most that many rows for each.
    pub const LEAST_INPUTS: usize = 50;
    pub const MOST_ROWS_PER_INPUT: usize = 4;
    /// The lasso ranks at most this many inputs, and one for each that many rows.
    pub const MOST_ON_PATH: usize = 100;
    pub const ROWS_PER_INPUT_ON_PATH: usize = 3;
    /// For the ranking, under any loss but squares, this share of the responses at each end is pulled in.
    pub const WINSORISED_SHARE: f64 = 0.1;
    /// Where the chosen columns fit no better than chance might, this share of their slopes is kept.
    pub const SHARE_IF_UNCLEAR: f64 = 0.5;
    /// The counts of columns that the other folds choose among. None at all is the mean.
    pub const COLUMNS: [usize; 15] = [0, 1, 2, 3, 4, 6, 8, 11, 15, 20, 27, 36, 50, 70, 100];
    /// A tanh network gets an input for each this many rows, within those limits.
    pub const ROWS_PER_INPUT: usize = 25;
    pub const INPUTS: Between = Between { least: 3, most: 24 };
    /// A wide network gets an input for each row, and at least this many, if that is at most half.
    pub const LEAST_WIDE_INPUTS: usize = 250;
}

/// A committee's wide networks, of two ReLU layers and trained by AdamW.
pub mod wide {
    use super::Between;

    /// What differs between numbers and classes.
    #[derive(Clone, Copy)]
    pub struct ByTask {
        /// Rows that a member sees in all, counting repeats, on a table of middling size.
        pub cases: f64,
        pub learning_rate: f64,
        pub dropout: f64,
        /// In its place where nothing else guards against overfitting: no selection, and not many rows.
        pub unguarded_dropout: f64,
        /// The rounds to wait for a better loss, on few rows.
        pub patience_of_few_rows: usize,
        /// For each number, in the family of fine ramps.
        pub fine_ramps: Between,
    }

    pub const REGRESSION: ByTask = ByTask {
        cases: 192_000.0,
        learning_rate: 0.004,
        dropout: 0.0,
        unguarded_dropout: 0.1,
        patience_of_few_rows: 20,
        fine_ramps: Between {
            least: 20,
            most: 64,
        },
    };
    /// Classifiers use dropout, so they tolerate a higher rate and need fewer steps.
    pub const CLASSIFICATION: ByTask = ByTask {
        cases: 135_000.0,
        learning_rate: 0.007,
        dropout: 0.15,
        unguarded_dropout: 0.15,
        patience_of_few_rows: 12,
        fine_ramps: Between {
            least: 20,
            most: 20,
        },
    };

    /// Under this many rows the cases fall as the root of the rows, down to that share.
    pub const ROWS_FOR_ALL_CASES: f64 = 1_500.0;
    pub const LEAST_SHARE_OF_CASES: f64 = 0.25;
    /// Over this many rows they grow as this power of the rows.
    pub const ROWS_FOR_MORE_CASES: f64 = 5_000.0;
    pub const GROWTH_OF_CASES: f64 = 0.7;
    /// Checks of the held-out loss in a whole run, and how many to wait for a better one.
    pub const ROUNDS: usize = 50;
    pub const PATIENCE: usize = 12;
    /// An average of members gains from training this far past each one's own best loss.
    pub const SLACK: f64 = 0.02;
    pub const BATCH: usize = 64;
    pub const BATCH_OF_MANY_ROWS: usize = 256;
    pub const WEIGHT_DECAY: f64 = 0.1;
    pub const BETA2: f64 = 0.99;
    /// The weights are averaged over about this many steps.
    pub const AVERAGED_STEPS: f64 = 100.0;

    /// Nodes in each layer, by family. The plain one is wider for many rows, or for this many inputs.
    pub const PLAIN_NODES: usize = 64;
    pub const WIDER_NODES: usize = 128;
    pub const INPUTS_FOR_WIDER: usize = 100;
    pub const RAMPS_NODES: usize = 64;
    pub const SPARSE_NODES: usize = 48;
    /// The least nodes in a layer for each group of a mask.
    pub const NODES_PER_GROUP: usize = 8;

    /// Values are bent towards ± this many sd.
    pub const INPUT_LIMIT: f64 = 5.0;
    /// Fine ramps are as many as make this many inputs in all, and have that many rows each.
    pub const FINE_INPUTS: usize = 320;
    pub const ROWS_PER_RAMP: usize = 25;
    pub const COARSE_RAMPS: usize = 12;
    /// Ramps are thinned to keep the inputs below this, and are not worth having if fewer than that.
    pub const MOST_INPUTS: usize = 1_200;
    pub const LEAST_RAMPS: usize = 3;
    /// From fold to fold, the knots move over this share of a ramp.
    pub const KNOT_SHIFT: f64 = 0.9;

    /// How hard the first layer's weights are pulled to zero: each input's together, and each alone.
    #[derive(Clone, Copy)]
    pub struct Pulls {
        pub by_input: f64,
        pub by_link: f64,
    }

    /// These are for this many rows, and fall as the noise in a gradient does.
    pub const ROWS_OF_PULLS: f64 = 2_000.0;
    pub const LIGHT_PULLS: Pulls = Pulls {
        by_input: 0.03,
        by_link: 0.08,
    };
    pub const HEAVY_PULLS: Pulls = Pulls {
        by_input: 0.12,
        by_link: 0.12,
    };
}

/// One network, where the user leaves a choice open.
pub mod single {
    use super::Between;
    use crate::optim::solver::Stopping;

    /// Alpha for each observation's worth of weight, and less where early stopping does the guarding.
    pub const ALPHA: f64 = 0.1;
    pub const ALPHA_WITH_EARLY_STOPPING: f64 = 0.01;

    /// Nodes are two thirds of √rows, within these.
    pub const NODES: Between = Between { least: 8, most: 64 };
    /// Where a Gauss-Newton matrix is needed they are half of √rows, and give at most this many weights.
    pub const NODES_FOR_CURVATURE: Between = Between { least: 4, most: 24 };
    pub const WEIGHTS_FOR_CURVATURE: usize = 800;
    pub const NODES_OF_A_STAGE: usize = 3;
    pub const NODES_PER_GROUP: usize = 3;
    /// The numbers of components that cross-validation chooses among, with this many rows for each.
    pub const COMPONENTS: [usize; 11] = [1, 2, 3, 4, 6, 8, 10, 13, 16, 20, 30];
    pub const ROWS_PER_COMPONENT: usize = 4;

    /// The most weights, and rows × outputs × weights², for Levenberg-Marquardt.
    #[derive(Clone, Copy)]
    pub struct Affordable {
        pub weights: usize,
        pub work: f64,
    }

    pub const CURVATURE_OF_NETWORK: Affordable = Affordable {
        weights: 600,
        work: 1e9,
    };
    pub const CURVATURE_OF_LINEAR: Affordable = Affordable {
        weights: 1_500,
        work: 1e10,
    };
    /// Over this many rows a network is trained by Adam.
    pub const ROWS_FOR_ADAM: usize = 20_000;
    /// A linear model of up to this many weights has evidence whatever its solver.
    pub const LINEAR_WEIGHTS_FOR_EVIDENCE: usize = 500;
    /// From this many rows × weights, single precision saves real time.
    pub const WORK_FOR_SINGLE_PRECISION: usize = 10_000_000;

    /// For a network that the library fits for its own use.
    pub const PLAIN: Stopping = Stopping {
        max_iter: 200,
        tol: 1e-6,
        patience: usize::MAX,
    };
    pub const OF_A_STAGE: Stopping = Stopping {
        max_iter: 50,
        tol: 1e-4,
        patience: 20,
    };
    pub const BY_CURVATURE: Stopping = Stopping {
        max_iter: 200,
        tol: 1e-6,
        patience: 30,
    };
    pub const BY_GRADIENT: Stopping = Stopping {
        max_iter: 1_000,
        tol: 1e-6,
        patience: 100,
    };
    /// A stochastic solver's limit and patience, in steps and then in epochs.
    pub const STEPS: usize = 100_000;
    pub const EPOCHS: Between = Between {
        least: 20,
        most: 2_000,
    };
    pub const PATIENCE_IN_STEPS: usize = 8_000;
    pub const PATIENCE_IN_EPOCHS: Between = Between {
        least: 5,
        most: 300,
    };
    pub const STOCHASTIC_TOLERANCE: f64 = 1e-5;
    /// A linear model has one minimum, and goes all the way to it.
    pub const LINEAR_TOLERANCE: f64 = 1e-12;
    pub const STOCHASTIC_LINEAR_TOLERANCE: f64 = 1e-8;
    /// Evidence keeps moving a network's objective, so its tolerance is this many times looser.
    pub const TOLERANCE_FACTOR_OF_EVIDENCE: f64 = 100.0;
    /// Iterations between its updates, with Levenberg-Marquardt and with any other solver.
    pub const EVIDENCE_PERIOD_BY_CURVATURE: usize = 2;
    pub const EVIDENCE_PERIOD: usize = 20;

    /// Folds to choose among candidates, to stop by, and to choose alpha by.
    pub const CANDIDATE_FOLDS: usize = 5;
    pub const STOPPING_FOLDS: usize = 10;
    pub const PATH_FOLDS: usize = 5;
    /// The path of alphas runs from this share of the rows' weight down to that for each observation.
    pub const STRONGEST_ALPHA: f64 = 0.3;
    pub const STRONGEST_ALPHA_OF_LINEAR: f64 = 100.0;
    pub const WEAKEST_ALPHA: f64 = 1e-4;
    /// It ends once this many alphas in a row have a loss over this factor of the best.
    pub const PATH_PATIENCE: usize = 3;
    pub const CLEARLY_WORSE: f64 = 1.05;
    /// Along it, a weight smaller than this gets that share of its first value back.
    pub const DEAD_WEIGHT: f64 = 0.01;
    pub const REVIVAL: f64 = 0.3;
    /// Boosting waits this many stages over its rate for a better loss, and at least that many.
    pub const BOOST_PATIENCE: f64 = 2.0;
    pub const LEAST_BOOST_PATIENCE: f64 = 5.0;

    /// From this many training rows, the two halves of a hold-out are enough to measure a fit by.
    pub const ROWS_FOR_HALVES: usize = 400;
    /// Nested folds score about this many rows of a network, and of a linear model, which costs little.
    pub const SCORED_ROWS: usize = 200;
    pub const SCORED_ROWS_OF_LINEAR: usize = 1_000;
    /// A full-batch fit that is only for measuring trains on at most this many rows, or that many for
    /// each weight if that is more.
    pub const MEASURING_ROWS: usize = 50_000;
    pub const MEASURING_ROWS_PER_WEIGHT: usize = 200;
}

/// Radial basis networks.
pub mod radial {
    use super::Between;
    use crate::optim::solver::Stopping;

    /// The search for the number of centres and their width sees at most this many rows.
    pub const SEARCH_ROWS: usize = 20_000;
    /// It has this many folds, of which only one is fitted from that many rows on.
    pub const FOLDS: usize = 5;
    pub const ROWS_FOR_ONE_FOLD: usize = 2_000;
    /// Where nothing is chosen, folds score about this many rows.
    pub const SCORED_ROWS: usize = 400;

    /// The most centres that are tried: in any case, to be refined, and with forgetting.
    pub const MOST_CENTRES: usize = 800;
    pub const MOST_REFINED: usize = 30;
    pub const MOST_WITH_FORGETTING: usize = 100;
    /// Where the fit is by iteration, as many as give this many weights, within those.
    pub const WEIGHTS_FOR_ITERATION: usize = 600;
    pub const CENTRES_FOR_ITERATION: Between = Between {
        least: 60,
        most: 300,
    };
    /// Each smaller number is two fifths of the next, down to this.
    pub const LEAST_CENTRES: usize = 6;
    /// More centres must bring the loss under this share of the best, within this many tries.
    pub const GAIN_OF_CENTRES: f64 = 0.995;
    pub const PATIENCE: usize = 2;
    /// k-means sees this many rows for each centre, and at least that many.
    pub const ROWS_PER_CENTRE: usize = 100;
    pub const LEAST_CLUSTERED_ROWS: usize = 5_000;

    /// A width is 2^(step/2) times half the distance to the nearest centre. Steps go from 0 to this.
    pub const WIDEST_STEP: i32 = 14;
    /// Very wide functions need huge weights that cancel, which iterative solvers find slowly.
    pub const WIDEST_FOR_ITERATION: i32 = 5;
    pub const WIDEST_TO_REFINE: i32 = 3;
    pub const FIRST_STEP: i32 = 3;
    /// Very wide functions are a plateau of their own, so these narrower ones are always tried.
    pub const STEPS_ALWAYS_TRIED: [i32; 2] = [2, 5];

    /// Alpha starts at this multiple of a network's.
    pub const ALPHA_FACTOR: f64 = 0.1;
    /// A classifier's then falls by this factor, up to this many times, while that brings the loss
    /// under this share of the best.
    pub const ALPHA_FALL: f64 = 0.25;
    pub const ALPHA_FALLS: i32 = 4;
    pub const GAIN_OF_ALPHA: f64 = 0.999;
    pub const BY_CURVATURE: Stopping = Stopping {
        max_iter: 40,
        tol: 1e-3,
        patience: usize::MAX,
    };
    pub const ITERATIONS_BY_GRADIENT: usize = 300;
    /// With a fixed alpha there is one minimum, and a fit gets this many times as long to find it.
    pub const FIXED_ALPHA_ITERATIONS: usize = 3;
    pub const FIXED_ALPHA_TOLERANCE: f64 = 1e-7;

    /// Refinement by L-BFGS with this memory, and its iterations where no rows can stop it.
    pub const REFINEMENT_MEMORY: usize = 30;
    pub const REFINEMENT: Stopping = Stopping {
        max_iter: 600,
        tol: 1e-6,
        patience: 100,
    };
    pub const UNSTOPPED_ITERATIONS: usize = 20;
    /// A stochastic solver's rate is that for this many times the inputs. Output weights beyond that
    /// would blow up under any fixed rate, and are left as they are.
    pub const RATE_CAUTION: usize = 10;
    pub const FRAGILE_WEIGHT: f64 = 30.0;
}

/// Calibration, and the small networks that predict the size of the noise.
pub mod noise {
    use crate::optim::solver::Stopping;

    /// Of the held-out rows, at most this many are used.
    pub const MOST_ROWS: usize = 6_000;
    /// With fewer of them the size is one constant.
    pub const LEAST_ROWS: f64 = 90.0;
    /// Dependent rows count as at least this many independent ones.
    pub const LEAST_INDEPENDENT: f64 = 5.0;
    pub const FOLDS: usize = 3;
    pub const NODES: usize = 8;
    pub const ALPHA_FACTOR: f64 = 10.0;
    pub const STOPPING: Stopping = Stopping {
        max_iter: 80,
        tol: 1e-5,
        patience: 12,
    };
    /// In sd: columns are bent towards ± this, and predictions are kept within ± that.
    pub const INPUT_LIMIT: f64 = 3.0;
    pub const PREDICTION_LIMIT: f64 = 4.0;
    /// A residual counts as at most this many mean sizes, so that one wild one shapes nothing.
    pub const LARGEST_SIZE: f64 = 20.0;
    /// There are at most this many inputs, and one for each this many rows. Past that, those are kept
    /// whose correlation with the residuals' size has this t.
    pub const MOST_INPUTS: usize = 200;
    pub const ROWS_PER_INPUT: f64 = 10.0;
    pub const SCREENING_T: f64 = 3.0;
    /// The jackknife takes each fold to leave out a share of the rows between these.
    pub const LEAST_LEFT_OUT: f64 = 0.2;
    pub const MOST_LEFT_OUT: f64 = 0.5;

    /// For the delta method, JᵀJ is estimated from this many rows for each weight, and at least that many.
    pub const ROWS_PER_WEIGHT: usize = 3;
    pub const LEAST_GRAM_ROWS: usize = 600;
    /// A network with more than this many weights, and that many rows for each, does without it. It
    /// would cost more than a short fit, and hardly change a prediction interval.
    pub const MANY_WEIGHTS: usize = 400;
    pub const AMPLE_ROWS_PER_WEIGHT: usize = 20;
}

/// The pilot fit that measures the noise for Huber's loss.
pub mod huber {
    pub const MOST_ROWS: usize = 10_000;
    pub const NODES: usize = 16;
    /// In sd of the response: its own threshold, which outliers cannot sway, and the least it may find.
    pub const PILOT_THRESHOLD: f64 = 0.02;
    pub const LEAST_THRESHOLD: f64 = 0.005;
}

/// Distillation.
pub mod distill {
    use super::Between;

    /// Rows are invented: this many for each weight, and then this many to check the result on.
    pub const ROWS_PER_WEIGHT: usize = 40;
    pub const ROWS: Between = Between {
        least: 6_000,
        most: 60_000,
    };
    pub const CHECK_ROWS: usize = 4_000;
    /// Of the cells in a copy of a given row, this share come from other rows.
    pub const SWAPPED: f64 = 0.2;
    pub const ALPHA: f64 = 1e-3;
    /// Levenberg-Marquardt serves up to this many rows × outputs × weights², and then L-BFGS.
    pub const MOST_CURVATURE_WORK: f64 = 3e9;
    pub const ITERATIONS_BY_CURVATURE: usize = 200;
    pub const ITERATIONS_BY_GRADIENT: usize = 1_500;
    pub const TOLERANCE: f64 = 1e-4;
}
