//! The constants that were chosen for dynamic models, in a section for each job.
//!
//! A note above a group says what it was chosen on, where that is known. Numerical tolerances and
//! limits on memory stay beside their code. So do the constants of a step that the exported
//! steppers read too, in `envelope.rs`, `model.rs`, `run/bias.rs` and `run/online.rs`.

/// Holding out blocks of time.
pub mod blocks {
    /// With fewer samples than this, a split would say nothing.
    pub const LEAST_TO_SPLIT: usize = 25;
    /// A block's edge moves back by up to this share of a block, to the start of a part.
    pub const SNAP: f64 = 0.75;
}

/// Folds, horizons and validation runs.
pub mod plan {
    /// A committee cuts time into this many folds.
    pub const FOLDS: usize = 4;
    /// Training runs free for at most this many samples.
    pub const LONGEST_HORIZON: usize = 512;
    /// The longest training horizon of a series with no inputs.
    pub const FORECAST_HORIZON: usize = 8;
    /// A series is validated at least this far ahead.
    pub const FORECAST_STEPS: usize = 12;
    /// A validation run has at most this many steps.
    pub const LONGEST_VALIDATION: usize = 1_000;
    /// Each fold is validated from about this many origins.
    pub const RUNS_PER_FOLD: usize = 64;
    /// A series needs this many samples for a committee of smoothers.
    pub const LEAST_SERIES: usize = 6;
    /// A series needs this many samples for networks too.
    pub const LEAST_SERIES_FOR_NETWORKS: usize = 100;
    /// Networks see the level of a series only if it has crossed its mean so often. They would take
    /// the path of a random walk for a pull towards some level.
    pub const LEAST_CROSSINGS: f64 = 12.0;
    /// From this many samples on, one network for each fold is enough.
    pub const LONG: usize = 20_000;
    /// A seasonal series is validated for at least this many of its shortest season.
    pub const SEASONS_VALIDATED: f64 = 1.5;
    /// A series needs this many samples for each step of its training horizon.
    pub const SERIES_ROWS_PER_STEP: usize = 20;
    /// A plant needs this many samples for each step of its training horizon.
    pub const PLANT_ROWS_PER_STEP: usize = 4;
    /// A longer horizon than this is approached through a shorter one.
    pub const LONGEST_DIRECT_HORIZON: usize = 24;
    /// Each horizon is about this many times the one before.
    pub const HORIZON_GROWTH: usize = 4;
}

/// The sizes of networks and states.
pub mod structure {
    /// With fewer samples than this, a hybrid model has no hidden layer by default.
    pub const LEAST_FOR_HYBRID: usize = 11;
    /// Where outputs are seldom measured, a network gets this many times the nodes that their
    /// number suggests: each measurement tells of many steps. Chosen on simulated plants.
    pub const SPARSE_NODES: f64 = 2.0;
    /// The sizes of state that are tried for one output. Each further output adds one.
    pub const STATES: [usize; 6] = [1, 2, 3, 4, 6, 8];
    /// The range of the nodes that the number of samples may call for.
    pub const USUAL_NODES: [f64; 2] = [4.0, 20.0];
    /// A hidden layer has at most about this many weights, to keep Levenberg-Marquardt quick.
    pub const MOST_WEIGHTS: usize = 450;
    /// The nodes are the root of the number of samples, over this.
    pub const NODES_DIVISOR: f64 = 4.0;
    /// A hidden layer has this many nodes, however many inputs there are.
    pub const LEAST_NODES: f64 = 3.0;
    /// A trial network is not cut down below this many nodes.
    pub const LEAST_TRIAL_NODES: f64 = 5.0;
    /// A larger state is tried only with this many samples for each of its values.
    pub const SAMPLES_PER_STATE: usize = 40;
    /// A recurrent model's warm-up has this many samples, besides those for its states.
    pub const LEAST_WARMUP: usize = 6;
    /// The samples of warm-up for each state.
    pub const WARMUP_PER_STATE: usize = 3;
    /// The warm-up has at most this many samples.
    pub const LONGEST_WARMUP: usize = 30;
    /// The longest run must be this many times the warm-up.
    pub const RUN_PER_WARMUP: usize = 5;
}

/// The sets of lags that are tried.
pub mod lags {
    /// Lags of the outputs and of the inputs.
    pub struct Spaced {
        pub y: &'static [usize],
        pub u: &'static [usize],
    }

    /// The numbers of consecutive lags that are tried.
    pub const ORDERS: [usize; 6] = [1, 2, 3, 5, 8, 12];
    /// For a finely sampled signal, whose neighbouring lags hold little that is new.
    pub const SPACED: [Spaced; 3] = [
        Spaced {
            y: &[1, 6, 12],
            u: &[0, 6, 12],
        },
        Spaced {
            y: &[1],
            u: &[0, 4, 8, 12, 16, 24, 32, 48],
        },
        Spaced {
            y: &[1, 2, 4, 8, 16],
            u: &[0, 2, 4, 8, 16, 32],
        },
    ];
    /// The orders of the models of differences.
    pub const DIFFERENCED_ORDERS: [usize; 2] = [1, 3];
    /// The orders of the plain ARX models.
    pub const PLAIN_ORDERS: [usize; 11] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20];
    /// Lags of the inputs, where the outputs are seldom measured. Those then have one lag, since
    /// one measurement shows a level but no slope.
    pub const SPARSE: [&[usize]; 12] = [
        &[0],
        &[1],
        &[0, 1, 2],
        &[4],
        &[8],
        &[0, 4, 8, 12],
        &[0, 8, 16, 24],
        &[1, 4, 7],
        &[1, 7],
        &[2, 5, 8],
        &[1, 3, 5, 7, 9],
        &[3, 6],
    ];
    /// An output is sampled finely if its mean squared change is under this share of its variance.
    pub const FINELY_SAMPLED: f64 = 0.2;
    /// An output may integrate if its mean squared change is under this share of its variance.
    pub const MAY_INTEGRATE: f64 = 0.02;
    /// No longer lag is looked for.
    pub const LONGEST_LAG: usize = 48;
    /// Screening compares at most about this many lagged values.
    pub const MOST_SCREENED: usize = 600;
    /// Screening reads at most this many rows.
    pub const MOST_ROWS: usize = 10_000;
    /// A network is tried with at most this many inputs, if any set of lags has so few.
    pub const MOST_INPUTS: usize = 60;
    /// Plain ARX has at most this many inputs.
    pub const MOST_PLAIN_INPUTS: usize = 200;
    /// Forward selection takes at most this many lags for each output.
    pub const MOST_SELECTED: usize = 24;
    /// These orders are also tried with no dead time, in case screening found a false one.
    pub const UNDELAYED_ORDERS: [usize; 2] = [2, 5];
    /// A selected lag must explain this share of what is left, however many rows there are.
    pub const LEAST_SELECTION_GAIN: f64 = 0.02;
    /// Forward selection needs this many rows for each lag that it takes.
    pub const ROWS_PER_SELECTED_LAG: usize = 5;
    /// The longest run must be this many times the longest lag.
    pub const RUN_PER_LAG: usize = 4;
    /// Lags are screened only if the longest run has more samples than this.
    pub const TOO_SHORT_TO_SCREEN: usize = 8;
    /// A dead time of up to this many samples does not shift the lags.
    pub const NEGLIGIBLE_DEAD_TIME: usize = 2;
    /// A network needs this many rows for each of its inputs.
    pub const ROWS_PER_INPUT: usize = 8;
    /// A network also needs this many measured rows for each of its inputs.
    pub const MEASUREMENTS_PER_INPUT: usize = 3;
    /// Plain ARX needs this many measured rows for each of its inputs.
    pub const MEASUREMENTS_PER_PLAIN_INPUT: usize = 5;
}

/// The subspace method.
pub mod linear {
    /// The subspace method's past has at most this many values.
    pub const MOST_PAST: usize = 200;
    /// The subspace method looks at least this far back and ahead, if the record allows.
    pub const LEAST_REACH: usize = 10;
    /// The longest run must be this many times as long as the subspace method looks.
    pub const RUN_PER_REACH: usize = 6;
}

/// Training one system.
pub mod stages {
    use crate::dynamic::training::budget::Iterations;

    /// Past this many weights, L-BFGS takes over from Levenberg-Marquardt.
    pub const MOST_WEIGHTS_FOR_LM: usize = 900;
    /// An iteration simulates at least this many rows of one output, whatever its budget.
    pub const LEAST_ROWS: f64 = 1_200.0;
    /// A standardised mean squared error above this is a run that has blown up.
    pub const BLOWN_UP_LOSS: f64 = 100.0;
    /// For Levenberg-Marquardt, whose steps are few and costly.
    pub const LM_ITERATIONS: Iterations = Iterations {
        most: 120.0,
        patience: 20.0,
    };
    /// For Adam and momentum, in epochs.
    pub const DESCENT_ITERATIONS: Iterations = Iterations {
        most: 600.0,
        patience: 150.0,
    };
    /// For L-BFGS and conjugate gradients.
    pub const OTHER_ITERATIONS: Iterations = Iterations {
        most: 1_500.0,
        patience: 200.0,
    };
    /// The cost of simulating a row, beside the matrix product, in units of half the weights.
    pub const SIMULATION_WORK: f64 = 100.0;
    /// A loss is measured on at most about this many rows.
    pub const MOST_SCORED_ROWS: usize = 50_000;
    /// The subspace method's gain is multiplied by each of these in turn, and the best is kept.
    pub const GAIN_FACTORS: [f64; 5] = [1.0, 0.5, 0.5, 0.2, 0.0];
    /// Linear links get this share of the weight decay, since their weights may be large.
    pub const LINEAR_DECAY: f64 = 0.01;
    /// A recurrent model's other linear maps get this share of the weight decay.
    pub const MAP_DECAY: f64 = 0.1;
    /// A stochastic solver's rate is this over the root of one plus the horizon.
    pub const LEARNING_RATE: f64 = 0.01;
    /// A stage before the last gets this share of the iterations.
    pub const EARLY_STAGE_ITERATIONS: f64 = 0.25;
    /// A linear model is cheap, so it is trained until the objective changes by less than this.
    pub const LINEAR_TOL: f64 = 1e-8;
    /// A network is trained until the objective changes by less than this share.
    pub const NETWORK_TOL: f64 = 1e-3;
    /// A stage is skipped if its starting loss is this many times `BLOWN_UP_LOSS`.
    pub const BLOWN_UP_START: f64 = 1e6;
    /// Whether the corrections settle is checked on at most about this many rows.
    pub const SETTLING_ROWS: usize = 20_000;
    /// The length of the windows in which the corrections must settle.
    pub const SETTLING_WINDOW: usize = 1_000;
    /// The loss in those long windows may be this many times that in short ones.
    pub const SETTLED: f64 = 3.0;
    /// A series keeps a longer horizon only if the loss falls to this share.
    pub const SERIES_MARGIN: f64 = 0.9;
    /// The factor on a member's budget with `effort="fast"`.
    pub const FAST_BUDGET: f64 = 0.5;
    /// The factor on a member's budget with `effort="thorough"`.
    pub const THOROUGH_BUDGET: f64 = 2.5;
    /// Windows overlap if there would otherwise be fewer than this.
    pub const LEAST_WINDOWS: usize = 10;
    /// At most this many windows score one row.
    pub const MOST_OVERLAP: usize = 4;
    /// One-step windows score this many rows each, to spread the cost of their lead.
    pub const FORCED_ROWS: usize = 32;
    /// Past residuals need this many samples to settle from zero.
    pub const RESIDUAL_WARMUP: usize = 8;
}

/// One network.
pub mod single {
    use crate::dynamic::training::budget::Budget;

    /// Candidates are ranked by networks with this share of the nodes.
    pub const TRIAL_NODES: f64 = 0.4;
    /// The budget of each of those networks.
    pub const TRIAL: Budget = Budget {
        iterations: 0.25,
        work: 1e8,
        stops_short: false,
    };
    /// From this many samples on, one block is enough to rank them.
    pub const ONE_BLOCK: usize = 5_000;
    /// Each step up in size must lower the loss by this share.
    pub const SIZE_PENALTY: f64 = 0.02;
    /// The budget of the linear model that a network starts from.
    pub const LINEAR: Budget = Budget {
        iterations: 0.2,
        work: 1e9,
        stops_short: false,
    };
    /// The budget of the final network.
    pub const FULL: Budget = Budget {
        iterations: 1.0,
        work: f64::MAX,
        stops_short: false,
    };
    /// The last of this many blocks is held out to validate the network.
    pub const FINAL_BLOCKS: usize = 5;
    /// Candidates are ranked on this many held-out blocks.
    pub const TRIAL_BLOCKS: usize = 3;
    /// This many numbers of states are tried at first.
    pub const FIRST_STATE_COUNTS: usize = 3;
    /// This many more are tried each time that the largest is best.
    pub const FURTHER_STATE_COUNTS: usize = 2;
    /// A network that stopped early goes on for this share of the iterations, lest it overfit.
    pub const RESUMED_ITERATIONS: f64 = 0.1;
}

/// A hybrid model's step of integration.
pub mod integration {
    /// A hybrid model's step of integration is halved at most this often.
    pub const HALVINGS: usize = 7;
    /// Before training, halving the step may change the standardised outputs by this much.
    pub const FIRST_STEP_ERROR: f64 = 0.02;
    /// After training, halving the step may change the outputs by this share of the RMSE.
    pub const STEP_ERROR_SHARE: f64 = 0.2;
    /// In usual intervals. One step of integration covers an interval that is only a little long.
    pub const FIRST_MAX_STEP: f64 = 1.5;
}

/// A plant's linear members.
pub mod baseline {
    use crate::dynamic::training::budget::Budget;

    /// A committee has at most this many linear members, which bounds the cost of a step.
    pub const MOST_LINEAR_MEMBERS: usize = 6;

    // These were chosen on simulated plants, and on the training rows of measured ones.
    /// The budget for refining a linear model on free runs.
    pub const REFINEMENT: Budget = Budget {
        iterations: 0.07,
        work: 1e8,
        stops_short: true,
    };
    /// The standard error of a difference in log RMSE is at least this, since the folds are few.
    pub const LEAST_STANDARD_ERROR: f64 = 0.04;
    /// The part of that standard error that is estimated from the folds is at most this.
    pub const MOST_STANDARD_ERROR: f64 = 0.3;
    /// A member with less than this share of the weight is dropped.
    pub const LEAST_WEIGHT: f64 = 0.06;
    /// Each way of fitting puts at most this many trials on the shortlist.
    pub const MOST_MEMBERS: usize = 2;
    /// A member is dropped if its squared error in long runs is this many times the best one's.
    pub const UNSTEADY: f64 = 6.0;
    /// Long lags can overfit a repeating record. So a member's squared error is raised by this
    /// share of how much further from plain ARX it is under disturbed inputs.
    pub const SENSITIVITY_COST: f64 = 0.3;
    /// Plain ARX has at least half the weight if its RMSE is within this factor of the best, since
    /// the best is chosen on the same folds and a plant changes after its record ends.
    pub const NEAR_LEADER: f64 = 1.25;
}

/// Choosing the structures of a committee's networks.
pub mod selection {
    use crate::dynamic::training::budget::Budget;

    /// `NEAR_BEST` holds up to this many samples, and narrows with the root of their number.
    pub const NEAR_BEST_SAMPLES: f64 = 1_000.0;

    // These were chosen on simulated plants, and on the training rows of measured ones.
    /// Candidates are ranked by networks with this share of the nodes.
    pub const TRIAL_NODES: f64 = 0.4;
    /// The budget of each of those networks.
    pub const TRIAL: Budget = Budget {
        iterations: 0.15,
        work: 1e8,
        stops_short: true,
    };
    /// The best so many on half of the folds are tried on the other half too.
    pub const FINALISTS: usize = 8;
    /// Members take the finalists whose held-out loss is within this factor of the best.
    pub const NEAR_BEST: f64 = 4.0;
    /// Each step up in size must lower the loss by this share.
    pub const SIZE_PENALTY: f64 = 0.01;
    /// Networks with states join those with lags only if one has a loss lower by this factor.
    pub const STATES_GAIN: f64 = 1.15;
    /// A plant is taken to integrate if networks on differences make this share of the best gain in
    /// RMSE over the linear model. Networks that see its level can overfit the record.
    pub const INTEGRATING: f64 = 0.8;
}

/// Training a committee's networks, and dropping those that diverge.
pub mod networks {
    use crate::dynamic::training::budget::Budget;

    /// The networks for each fold at normal effort, or at thorough effort on a long record.
    pub const NETWORKS_PER_FOLD: usize = 3;
    /// The networks for each fold at thorough effort.
    pub const THOROUGH_NETWORKS_PER_FOLD: usize = 5;

    // These were chosen on simulated plants, and on the training rows of measured ones.
    /// The budget of each network.
    pub const MEMBER: Budget = Budget {
        iterations: 0.5,
        work: 5e8,
        stops_short: false,
    };
    /// The budget on a long record, where members are few and training limits their accuracy.
    pub const LONG_MEMBER: Budget = Budget {
        iterations: 1.0,
        work: 1e9,
        stops_short: false,
    };
    /// The budget with which a network then goes on to all the samples.
    pub const REFIT: Budget = Budget {
        iterations: 0.15,
        work: 1e9,
        stops_short: false,
    };
    /// If less than this share of the networks is stable, those are taken to be lucky and all are
    /// dropped.
    pub const LEAST_KEPT: f64 = 0.4;
    /// A network diverges if its squared error in long runs is this many times the linear model's.
    pub const WORSE_THAN_LINEAR: f64 = 2.0;
    /// A network diverges if disturbed inputs take it this many times as far from the linear model
    /// as usual, in squares.
    pub const DRIVEN_AWAY: f64 = 9.0;
    /// A network diverges if disturbed inputs take an output to this score in the envelope.
    pub const WELL_OUTSIDE: f64 = 1.5;
}

/// The long free runs under disturbed inputs.
pub mod stability {
    /// A part of the record is cut into runs of at most this many rows.
    pub const LONGEST_RUN: usize = 3_000;
    /// About this many rows are run, at most. A shorter record is disturbed in several ways.
    pub const MOST_ROWS: usize = 4_500;
    /// A disturbed input keeps this share of its own value.
    pub const KEPT: f64 = 0.9;
    /// It adds this share of its value at another time, which keeps its size, spectrum and
    /// relations.
    pub const MIXED_IN: f64 = 0.4;
    /// That other time is this share of the record later, in each of the disturbed records. Every
    /// second one runs backwards, to give new sequences as well as new values.
    pub const SHIFTS: [f64; 4] = [0.38, 0.0, 0.71, 0.17];
}

/// The networks' share of the prediction.
pub mod committee {
    // These were chosen on simulated plants, and on the training rows of measured ones.
    /// Networks get no share unless they lower the held-out squared error by this share.
    pub const LEAST_GAIN: f64 = 0.12;
    /// The same for a series, which has fewer held-out runs.
    pub const LEAST_SERIES_GAIN: f64 = 0.3;
    /// With few measurements, a gain of this over the root of their number may be chance.
    pub const CHANCE_GAIN: f64 = 3.0;
    /// The share is raised by up to this factor, since the finished committee has more networks and
    /// samples than a fold's.
    pub const CONFIDENCE: f64 = 1.7;
    /// The raise is complete at this gain.
    pub const CLEAR_GAIN: f64 = 0.3;
    /// The share is halved where the networks' sensitivity is this many times the linear model's
    /// squared error.
    pub const HALVING_SENSITIVITY: f64 = 2.0;
    /// A fold's squared error counts as at least this share of the linear model's usual one.
    pub const ERROR_FLOOR: f64 = 1e-4;
    /// The share is searched for in steps of one over this.
    pub const SHARES_TRIED: u32 = 200;
}

/// Finding seasons.
pub mod seasons {
    /// No longer season is looked for.
    pub const LONGEST_PERIOD: usize = 2_000;
    /// Only the last so many samples are searched.
    pub const MOST_SAMPLES: usize = 20_000;
    /// A series has at most this many seasons.
    pub const MOST_SEASONS: usize = 3;
    /// Periods that series often have, whatever their index says.
    pub const COMMON_PERIODS: [usize; 5] = [4, 7, 12, 24, 52];
    /// Hours in a week and days in a year. A period that is close to one is rounded to it.
    pub const CALENDAR_PERIODS: [usize; 2] = [168, 365];
    /// Two periods are taken for one if they drift apart by at most this share of a cycle.
    pub const ROUGH_MATCH: f64 = 0.25;
    /// The same, for rounding to a calendar period that the index does not suggest.
    pub const CLOSE_MATCH: f64 = 0.12;
    /// A line in the periodogram must have gone through this many cycles.
    pub const LEAST_CYCLES: f64 = 2.5;
    /// A logged series counts later values as at least this share of its least training value.
    pub const LOG_FLOOR: f64 = 0.5;

    // These were chosen on series of the M3 and tourism competitions, and on random walks.
    /// The normal score that a period needs if the index suggests it.
    pub const EXPECTED_SCORE: f64 = 1.3;
    /// The normal score that a common period needs.
    pub const COMMON_SCORE: f64 = 2.6;
    /// The normal score that any other period needs.
    pub const OTHER_SCORE: f64 = 4.0;
    /// A line has this many times the median power of the frequencies around it.
    pub const LINE_POWER: f64 = 50.0;
    /// The same, for a period that the index suggests.
    pub const EXPECTED_LINE_POWER: f64 = 10.0;
    /// A line is compared with this many frequencies around it.
    pub const NEIGHBOURING_FREQUENCIES: usize = 12;
    /// A shorter period than this is found by folding alone.
    pub const SHORTEST_LINE: usize = 20;
    /// Logarithms must raise the log-likelihood of the differences by this much.
    pub const LOG_GAIN: f64 = 8.0;
}

/// Weighting the smoothers of a series.
pub mod series {
    /// The longest run must be this many times a smoother's history, to leave rows to score.
    pub const LEAST_HISTORIES: f64 = 1.5;
    /// A smoother is fitted to at least this many cycles of its seasons.
    pub const LEAST_CYCLES: usize = 5;
    /// A doubtful stationary form's weight falls as this power of its evidence.
    pub const STATIONARITY_POWER: i32 = 4;

    // These were chosen on series of the M3 and tourism competitions.
    /// A form's weight is its mean squared error to the power −SHARPNESS·√(independent runs).
    pub const SHARPNESS: f64 = 1.0;
    /// A stationary form's weight is lowered unless n·(1 − Σ coefficients) reaches this. A random
    /// walk often seems to return to a mean, and one in twenty reaches 14.
    pub const CLEARLY_STATIONARY: f64 = 35.0;
    /// A smoother with less than this share of the weight is dropped.
    pub const LEAST_WEIGHT: f64 = 0.05;
    /// The parameters are fitted to the last so many samples.
    pub const MOST_SAMPLES: usize = 5_000;
}

/// Fitting one smoother.
pub mod smoothing {
    use std::ops::Range;

    /// Where the search for a season's discount starts.
    pub const FIRST_SEASON_DISCOUNT: f64 = 0.8;
    /// Where the search for the level's discount starts.
    pub const FIRST_LEVEL_DISCOUNT: f64 = 0.5;
    /// Where the search for the trend's gain starts.
    pub const FIRST_TREND_GAIN: f64 = 0.1;
    /// Where the search for the trend's damping starts.
    pub const FIRST_DAMPING: f64 = 0.9;
    /// The search's first step, as a share of each parameter's range.
    pub const FIRST_STEP: f64 = 0.25;
    /// The step is halved when a sweep leaves more than this share of the loss.
    pub const STALLED: f64 = 0.999;
    /// An autoregression needs this many values for each lag.
    pub const VALUES_PER_LAG: usize = 8;
    /// An autoregression also needs over this many rows with no missing lag, for each lag.
    pub const WHOLE_ROWS_PER_LAG: usize = 3;

    // These were chosen on series of the M3 and tourism competitions.
    /// The theta method's share of the past drift.
    pub const DRIFT_SHARE: f64 = 0.5;
    /// The range of the trend's damping.
    pub const DAMPING: Range<f64> = 0.8..0.98;
    /// The trend takes at most this share of each move of the level.
    pub const MOST_TREND_GAIN: f64 = 0.6;
    /// An autoregression has at most this many lags.
    pub const LONGEST_AUTOREGRESSION: usize = 12;
    /// A long season is also tried with each phase averaged over about a twelfth of the cycle.
    pub const NEIGHBOURS_PER_PERIOD: usize = 24;
    /// The search ends when its step is below this.
    pub const FINEST_STEP: f64 = 0.01;
}

/// Measuring held-out errors.
pub mod accuracy {
    /// A member keeps this many residuals for forecasts.
    pub const RESIDUALS: usize = 1_000;
    /// Weights count as using up at most this share of the measurements.
    pub const MOST_SPENT: f64 = 0.5;
    /// Only one run in this many goes on past `SHORT_RUN` steps, which bounds the work.
    pub const LONG_RUN_EVERY: usize = 4;
    /// The length of the other runs.
    pub const SHORT_RUN: usize = 50;
    /// A step's mean square is pooled with those within this share of it.
    pub const POOLED_SHARE: f64 = 0.2;
}

/// Forecast bands and soft sensors.
pub mod forecast {
    /// The paths that are simulated for a band.
    pub const PATHS: usize = 1_000;
    /// A very long forecast still has this many paths.
    pub const LEAST_PATHS: usize = 100;
    /// A network gets no paths if its mean squared residual is this many times the networks'
    /// median.
    pub const STRAY: f64 = 9.0;
    /// A path counts as at most this many times the median distance from the middle path, unless
    /// the held-out errors were larger. This keeps a network that runs away out of the width.
    pub const FARTHEST_PATH: f64 = 12.0;
    /// The variance of a first result's surprise, for a model that held no samples out.
    pub const UNKNOWN_VARIANCE: f64 = 0.01;

    // These were chosen on series of the M3 competition.
    /// Shocks mix the residuals with normal noise, which counts as this many residuals.
    pub const NORMAL_RESIDUALS: f64 = 30.0;
    /// The paths of a series count as this many independent errors beside the held-out ones.
    pub const PATHS_AS_ERRORS: f64 = 10.0;
    /// A series' variance is at least this share of that of its paths.
    pub const LEAST_OF_PATHS: f64 = 0.85;
    /// A series' variance is raised by this factor, since its forms were weighted on the same
    /// origins.
    pub const OPTIMISM: f64 = 1.15;
    /// A plant's variance, which rests on n independent errors, is raised by about this over n.
    pub const VARIANCE_ALLOWANCE: f64 = 2.0;
}

/// The limits of the training region.
pub mod envelope {
    /// Relations are looked for only with this many rows for each input.
    pub const ROWS_PER_RELATED_INPUT: usize = 10;

    // The margins were chosen so that under 5% of runs warn on the simulated plants of the benchmarks.
    /// A limit lies beyond the extreme value by this many times its distance from the nearest
    /// decile.
    pub const TAIL_MARGIN: f64 = 2.0;
    /// A limit is moved further out by this share of the range.
    pub const LEAST_MARGIN: f64 = 0.05;
    /// A limit is also moved out by this many ranges, over the times that the signal crossed its
    /// mean.
    pub const CROSSING_MARGIN: f64 = 2.0;
    /// A signal has a trend if its correlation with time is above this.
    pub const TRENDING: f64 = 0.85;
    /// An input with a trend may continue it for this many ranges.
    pub const TREND_MARGIN: f64 = 20.0;
    /// A principal axis of the inputs with less variance than this is a relation among them.
    pub const RELATION_VARIANCE: f64 = 0.05;
    /// Limits are at least this many sds from their middle, so that rounding breaks no exact
    /// relation.
    pub const LEAST_REACH: f64 = 0.2;
    /// With more inputs than this, relations cost too much to look for.
    pub const MOST_RELATED_INPUTS: usize = 200;
    /// Relations are found from at most this many rows.
    pub const MOST_ROWS: usize = 20_000;
}

/// Faults: what all the tests share.
pub mod faults {
    /// A lone value this many sds out is a slip, and is left out of training as a gap is.
    pub const SLIP: f64 = 50.0;
    /// In training, an interval of more than this many usual ones is a gap.
    pub const LONGEST_INTERVAL: f64 = 50.0;
    /// This many measurements in a row show an output's level, slope and curvature.
    pub const MEASURED_IN_A_ROW: usize = 3;
    /// A slip's neighbours are under this share of its size.
    pub const SLIP_NEIGHBOUR: f64 = 0.1;
    /// With fewer samples than this, nothing stands out.
    pub const LEAST_SAMPLES: usize = 30;
    /// An input's excursion was real if an output left its range within this many samples of it.
    pub const RESPONSE_TIME: usize = 50;
    /// The output must have left its range by this share of that range.
    pub const RESPONSE_MARGIN: f64 = 0.25;
    /// A change is compared with the median of those within this many samples.
    pub const NEIGHBOURS: usize = 3;
    /// The regression on the inputs has at most this many lags.
    pub const LONGEST_DEAD_TIME: usize = 48;
    /// That regression needs this many rows for each coefficient.
    pub const ROWS_PER_COEFFICIENT: usize = 10;
    /// That regression has at most this many coefficients.
    pub const MOST_COEFFICIENTS: usize = 150;
    /// That regression reads at most this many rows.
    pub const MOST_ROWS: usize = 5_000;
    /// The ordinary values of a signal lie between these quantiles.
    pub const ORDINARY_QUANTILES: [f64; 2] = [0.01, 0.99];
    /// A change is the plant's own if the inputs account for this share of it.
    pub const EXPLAINED_SHARE: f64 = 0.5;
}

/// Faults: spikes and dropouts.
pub mod excursions {
    /// An edge is a jump of this many times the `LARGE_JUMP` quantile of all jumps.
    pub const EDGE: f64 = 6.0;
    /// An output's edge must also be this many times its true steps, since a signal that often
    /// steps may step twice.
    pub const OVER_TRUE_STEPS: f64 = 2.0;
    /// The size of true steps is that of the jump of this rank, outside all excursions.
    pub const TRUE_STEPS: usize = 3;
    /// The two edges of an excursion cancel, but for this share of the larger.
    pub const MISMATCH: f64 = 0.7;
    /// An excursion of up to this many samples is a spike.
    pub const LONGEST_SPIKE: usize = 3;
    /// The way back is among this many edges after the way out.
    pub const EDGES_SEARCHED: usize = 6;
    /// Spikes in more than this share of the samples are taken to be real.
    pub const MOST_SPIKES: f64 = 0.05;
    /// A signal with one value in this share of its samples rests there, as intermittent demand
    /// does.
    pub const RESTING_ALONE: f64 = 0.25;
    /// The same share, for an input or for an output that has inputs.
    pub const RESTING_WITH_INPUTS: f64 = 0.5;
    /// A far value is this many ranges of the ordinary values beyond them.
    pub const FAR: f64 = 1.0;
    /// A dropout that is not flat stays under this share of the usual value.
    pub const NEAR_ZERO: f64 = 0.1;
    /// Such dropouts are believed only if excursions take at most this share of the samples.
    pub const MOST_NOISY_DROPOUTS: f64 = 0.15;
    /// An input that is far away for more than this share of the samples has two levels.
    pub const MOST_IN_AN_INPUT: f64 = 0.15;
    /// The quantile of the jumps that an edge is measured against.
    pub const LARGE_JUMP: f64 = 0.9;
    /// A dropout at either end of the record has under one in this many of the samples.
    pub const OPEN_DROPOUTS_IN_ALL: usize = 4;
    /// Excursions are seasonal if their spacings agree to this share.
    pub const SPACING_TOLERANCE: f64 = 0.05;
    /// An edge's own change must reach this share of the threshold for its jump.
    pub const LEAST_CHANGE: f64 = 0.5;
    /// The values within a long excursion span less than this share of its edge.
    pub const MOST_SPREAD: f64 = 0.5;
}

/// Faults: zeros and codes.
pub mod far_values {
    /// A zero is far if it is this many ranges from the other values.
    pub const FAR_ZERO: f64 = 0.5;
    /// Any other value is a code if it is this many ranges from them.
    pub const FAR_CODE: f64 = 10.0;
    /// The range is between these quantiles, so that codes are outside it.
    pub const CENTRAL: [f64; 2] = [0.05, 0.95];
    /// Far values in more than this share of a plant's samples are taken to be real.
    pub const MOST_WITH_INPUTS: f64 = 0.4;
    /// The same for a series with no inputs, whose zeros may well be a shop's closed days.
    pub const MOST_ALONE: f64 = 0.01;
    /// A value is near zero if it is under this share of the range's distance from zero.
    pub const NEAR_ZERO: f64 = 0.5;
}

/// Faults: frozen sensors and held results.
pub mod repeats {
    /// A freeze lasts at least this many samples.
    pub const SHORTEST_FREEZE: usize = 6;
    /// A plateau is a freeze if chance would give one as long in this share of records.
    pub const FALSE_ALARMS: f64 = 1e-3;
    /// A sensor is coarse if this share of its samples repeat, apart from any freeze.
    pub const COARSE: f64 = 0.15;
    /// A coarse sensor that was frozen leaves its plateau by this many times its usual large step.
    pub const THAW: f64 = 3.0;
    /// A value that the signal dwells at so often is a stop or a dead zone.
    pub const VISITS: usize = 3;
    /// A change of this many times the least one is more than one step of a coarse sensor.
    pub const OVER_ONE_STEP: f64 = 1.5;
    /// The quantile of the steps that a thaw is measured against.
    pub const LARGE_STEP: f64 = 0.9;
    /// A signal needs this many plateaus to be taken for held laboratory results.
    pub const LEAST_RESULTS: usize = 8;
    /// Results are held if this share of the plateaus last a multiple of the usual time.
    pub const REGULAR: f64 = 0.85;
    /// Results are also held if this share of the changes are larger than a coarse sensor's step.
    pub const LARGE_CHANGES: f64 = 0.7;
    /// Results are not held if more than this share of the plateaus are single samples.
    pub const MOST_SINGLES: f64 = 0.15;
    /// Steps that the inputs explain to this R² are the plant's own.
    pub const EXPLAINED: f64 = 0.75;
}
