//! Everything that can go wrong, in the kinds that callers tell apart.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The rows or columns cannot be used as they are.
    #[error("{0}")]
    Data(String),
    /// A setting is out of range, or cannot take effect on this data.
    #[error("{0}")]
    Setting(String),
    /// A size is past a stated limit.
    #[error("{0}")]
    Limit(String),
    #[error(
        "training diverged at iteration {iteration}: the loss went from {from:.3e} to {to:.3e}. \
         Lower the solver's learning_rate"
    )]
    Diverged {
        iteration: usize,
        from: f64,
        to: f64,
    },
    /// Bytes are not a model that can be read.
    #[error("{0}")]
    File(String),
    /// A simulation left all reasonable bounds.
    #[error("{0}")]
    BlowUp(String),
    /// The model cannot say how uncertain it is.
    #[error("{0}")]
    NoInterval(String),
    #[error("interrupted")]
    Interrupted,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns early with an error of the given kind unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $kind:ident, $($message:tt)+) => {{
        let holds: bool = $condition;
        if !holds {
            return Err($crate::error::Error::$kind(format!($($message)+)).into());
        }
    }};
}
pub(crate) use ensure;
