//! The ways in which one level may be written.

/// Trimmed from both ends of a level. The exports trim the same.
const WHITE_SPACE: [char; 7] = [' ', '\t', '\n', '\r', '\x0b', '\x0c', '\u{a0}'];
const BOOLEANS: [[&str; 5]; 2] = [
    ["0", "0.0", "false", "False", "FALSE"],
    ["1", "1.0", "true", "True", "TRUE"],
];

pub fn trim(name: &str) -> &str {
    name.trim_matches(WHITE_SPACE)
}

/// The names that a boolean or a whole number gets from different table libraries and files, in
/// the order that they are tried. None for any other text.
pub fn spellings(name: &str) -> Vec<String> {
    if let Some(words) = BOOLEANS.iter().find(|words| words.contains(&name)) {
        return words.map(String::from).into();
    }
    let whole = name.strip_suffix(".0").unwrap_or(name);
    let digits = whole.strip_prefix('-').unwrap_or(whole);
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    if is_number {
        vec![whole.into(), format!("{whole}.0")]
    } else {
        Vec::new()
    }
}
