//! Numbers and users' text, as the page spells them.

use maud::{Markup, html};

/// The longest name of a column, state, sequence or symbol, in characters.
const LONGEST_NAME: usize = 40;

/// At most `most` characters, with those that are invisible or would reorder the page spelt out.
pub fn clip(text: &str, most: usize) -> String {
    let is_hidden = |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let spell = |c: char| if is_hidden(c) { c.escape_default().to_string() } else { c.to_string() };
    let mut clipped: String = text.chars().take(most).map(spell).collect();
    clipped.extend(text.chars().nth(most).map(|_| '…'));
    clipped
}

/// A name of bounded length that is visible even if it is blank.
pub fn name(text: &str) -> String {
    if text.trim_matches(' ').is_empty() { "␣".into() } else { clip(text, LONGEST_NAME) }
}

/// The columns from `first` to `last`.
pub fn span(first: &str, last: &str) -> String {
    if first == last { name(first) } else { format!("{} to {}", name(first), name(last)) }
}

/// A whole number with its thousands set apart.
pub fn grouped(count: usize) -> String {
    if count < 1000 { count.to_string() } else { format!("{},{:03}", grouped(count / 1000), count % 1000) }
}

/// As in "1 state" and "1,200 states".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(count), if count == 1 { "" } else { "s" })
}

/// `value` rounded to a multiple of 10^`place`, with an exponent if it is very large or small.
pub fn rounded(value: f64, place: f64) -> String {
    let magnitude = value.abs().log10().floor();
    if value == 0.0 {
        "0".into()
    } else if value.is_infinite() {
        value.to_string().replace("inf", "∞")
    } else if magnitude < -4.0 || magnitude >= 9.0 && place > 0.0 {
        format!("{value:.*e}", (magnitude - place) as usize)
    } else {
        format!("{value:.*}", -place as usize)
    }
}

/// Four significant digits.
pub fn figure(value: f64) -> String {
    rounded(value, value.abs().log10().floor() - 3.0)
}

/// Four decimals, or as many more as give two digits of its distance from 0 or 1.
pub fn probability(value: f64) -> String {
    let margin = value.min(1.0 - value);
    if margin < 1e-9 && value > 0.5 { "1".into() } else { rounded(value, (margin.log10().floor() - 1.0).min(-4.0)) }
}

/// Says that only `shown` of `all` of something appear, if that is so. `which` is a word such as "first".
pub fn left_out(which: &str, shown: usize, all: usize, noun: &str) -> Markup {
    html! { @if shown < all { " Only the " (which) " " (grouped(shown)) " of " (counted(all, noun)) " are shown." } }
}
