//! Plain summaries of a list of numbers. Each skips NaN, and is NaN if nothing is left.

pub fn mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let mut count = 0.0;
    let present = values.into_iter().filter(|value| !value.is_nan());
    present.inspect(|_| count += 1.0).sum::<f64>() / count
}

pub fn mean_square(values: impl IntoIterator<Item = f64>) -> f64 {
    mean(values.into_iter().map(|value| value * value))
}

/// The mean squared difference between two runs of equal length.
pub fn mean_squared_difference(a: &[f64], b: &[f64]) -> f64 {
    mean_square(a.iter().zip(b).map(|(a, b)| a - b))
}

pub fn variance(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    mean_square(values.iter().map(|value| value - centre))
}

/// The nearest order statistic, so that 0 gives the least value and 1 the greatest.
pub fn quantile(values: impl IntoIterator<Item = f64>, share: f64) -> f64 {
    let mut present: Vec<f64> = values.into_iter().filter(|value| !value.is_nan()).collect();
    let Some(last) = present.len().checked_sub(1) else {
        return f64::NAN;
    };
    *present
        .select_nth_unstable_by((share * last as f64).round() as usize, f64::total_cmp)
        .1
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(values, 0.5)
}

/// Each value less the one `lag` before it. The first `lag` are NaN.
pub fn differences(values: &[f64], lag: usize) -> Vec<f64> {
    let difference = |at: usize| {
        at.checked_sub(lag)
            .map_or(f64::NAN, |old| values[at] - values[old])
    };
    (0..values.len()).map(difference).collect()
}

/// Pearson's, over the pairs that have both values.
pub fn correlation(pairs: impl Iterator<Item = (f64, f64)>) -> f64 {
    let (x, y): (Vec<f64>, Vec<f64>) = pairs.filter(|(x, y)| !(x + y).is_nan()).unzip();
    let [x_mean, y_mean] = [&x, &y].map(|values| mean(values.iter().copied()));
    let covariance = mean(x.iter().zip(&y).map(|(x, y)| (x - x_mean) * (y - y_mean)));
    covariance / (variance(&x) * variance(&y)).sqrt()
}

/// How often a signal goes from well below its mean to well above it, or back.
pub fn crossings(values: &[f64]) -> f64 {
    let centre = mean(values.iter().copied());
    let band = 0.5 * mean(values.iter().map(|value| (value - centre).abs()));
    let clear = values.iter().filter(|&value| (value - centre).abs() > band);
    let sides: Vec<bool> = clear.map(|&value| value > centre).collect();
    sides.windows(2).filter(|pair| pair[0] != pair[1]).count() as f64
}
