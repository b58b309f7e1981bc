//! Words that keep an item out of every list.

use aho_corasick::{AhoCorasick, BuildError};
use unicode_normalization::char::is_combining_mark;

use super::Text;
use super::text::normalised;
use super::words::is_chinese;

/// Words and phrases to look for, whatever their case.
#[derive(Clone, Debug)]
pub struct Blocklist(AhoCorasick);

impl Blocklist {
    /// Reads one entry a line. A line that starts with `#` is a comment.
    pub fn parse(lines: &str) -> Result<Self, BuildError> {
        let entries = lines.split(['\n', '\r']).map(|line| folded(&normalised(line.into())));
        AhoCorasick::new(entries.filter(|entry| !entry.is_empty() && !entry.starts_with('#')))
            .map(Self)
    }

    /// The number of entries.
    pub fn entries(&self) -> usize {
        self.0.patterns_len()
    }

    /// Whether the text has an entry that is not just part of a longer word.
    pub fn matches(&self, text: &Text) -> bool {
        let text = folded(&text.plain);
        let splits_a_word = |place: usize| {
            let (before, after) = text.split_at(place);
            before.ends_with(is_in_spaced_word) && after.starts_with(is_in_spaced_word)
        };
        self.0
            .find_overlapping_iter(&text)
            .any(|found| !splits_a_word(found.start()) && !splits_a_word(found.end()))
    }
}

/// With single spaces, and in upper case, in which `ß` equals `ss`.
fn folded(text: &str) -> String {
    let mut folded = String::with_capacity(text.len() + 1);
    for word in text.split_whitespace() {
        if word.is_ascii() {
            folded.push_str(word)
        } else {
            folded.push_str(&word.to_uppercase())
        }
        folded.push(' ');
    }
    folded.pop();
    // The ASCII words are quicker to change all at once.
    folded.make_ascii_uppercase();
    folded
}

fn is_in_spaced_word(character: char) -> bool {
    // Thai and Lao, Burmese, Khmer, and Japanese kana.
    let is_unspaced = matches!(
        character,
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{3040}'..='\u{30ff}'
    );
    (character.is_alphanumeric() || is_combining_mark(character))
        && !(is_unspaced || is_chinese(character))
}
