//! From a property's value to the text that a reader sees.

use std::borrow::Cow;
use std::convert::Infallible;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;
use html5gum::emitters::callback::{CallbackEmitter, CallbackEvent};
use html5gum::{Span, Tokenizer};
use unicode_normalization::UnicodeNormalization;

use crate::event::{PackedProperties, texts_of};

/// A text with none of these is not HTML, so `x<y` or `<Untitled>` loses no words.
static MARKUP: LazyLock<AhoCorasick> = LazyLock::new(|| {
    let signs = ["</", "/>", "<!--", "<br", "<hr", "<img", "<li>", "<p>", "<p "];
    AhoCorasick::builder().ascii_case_insensitive(true).build(signs).expect("the list is short")
});

/// Elements that can stand inside a word. All others part the text around them.
const INLINE: [&str; 20] = [
    "a", "abbr", "b", "big", "code", "del", "em", "font", "i", "ins", "mark", "q", "s", "small",
    "span", "strike", "strong", "tt", "u", "wbr",
];
/// Elements whose content is not shown as it is written.
const HIDDEN: [&str; 4] = ["iframe", "noscript", "script", "style"];

/// One property as a reader sees it: without markup, and in Unicode's compatibility form.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Text {
    pub plain: String,
    /// The number of `<img>` elements.
    pub images: usize,
}

impl Text {
    /// Reads plain text or HTML.
    pub fn read(source: &str) -> Self {
        let text = if MARKUP.is_match(source) {
            Self::of_html(source)
        } else {
            Self { plain: html_escape::decode_html_entities(source).into_owned(), images: 0 }
        };
        Self { plain: normalised(text.plain), ..text }
    }

    /// Reads a property, if the item has it. Each element of a list is a line.
    pub fn of(properties: &PackedProperties, name: &str) -> Option<Self> {
        let value = properties.get(name)?;
        Some(Self::read(&texts_of(&value).collect::<Vec<Cow<'_, str>>>().join("\n")))
    }

    /// Reads those of the properties that the item has.
    pub fn all(properties: &PackedProperties, names: &[String]) -> impl Iterator<Item = Self> {
        names.iter().filter_map(|name| Self::of(properties, name))
    }

    /// The number of characters, where a run of white space counts as one.
    pub fn length(&self) -> usize {
        let with_spaces = self.plain.split_whitespace().map(|word| word.chars().count() + 1);
        with_spaces.sum::<usize>().saturating_sub(1)
    }

    fn of_html(source: &str) -> Self {
        let (mut plain, mut images, mut is_hidden) = (Vec::with_capacity(source.len()), 0, false);
        let is_among = |names: &[&str], name: &[u8]| names.iter().any(|n| n.as_bytes() == name);
        let mut emitter = CallbackEmitter::new(|event: CallbackEvent<'_>, _: Span<()>| {
            match event {
                CallbackEvent::String { value } if !is_hidden => plain.extend_from_slice(value),
                CallbackEvent::OpenStartTag { name } | CallbackEvent::EndTag { name } => {
                    let opens = matches!(event, CallbackEvent::OpenStartTag { .. });
                    is_hidden = opens && is_among(&HIDDEN, name);
                    images += usize::from(opens && name == b"img");
                    if !is_among(&INLINE, name) {
                        plain.push(b'\n');
                    }
                }
                _ => {}
            }
            None::<Infallible>
        });
        emitter.naively_switch_states(true);
        let Ok(()) = Tokenizer::new_with_emitter(source, emitter).finish();
        Self { plain: String::from_utf8_lossy(&plain).into_owned(), images }
    }
}

/// Makes texts that look alike equal: `ＡＢ` and `AB`, both apostrophes, and words with and without
/// invisible characters in them.
pub(super) fn normalised(text: String) -> String {
    if text.is_ascii() {
        return text;
    }
    let visible = |character| match character {
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{2060}' | '\u{fe0f}' | '\u{feff}' => None,
        '’' => Some('\''),
        // It would become two letters at the end of its word.
        '™' => Some(' '),
        _ => Some(character),
    };
    let (mut normal, mut rest) = (String::with_capacity(text.len()), text.as_str());
    // Normalising is slow, and ASCII needs none, but for a last letter that an accent may join.
    while let Some(start) = rest.bytes().position(|byte| !byte.is_ascii()) {
        let end = rest.bytes().skip(start).position(|byte| byte.is_ascii());
        let (start, end) = (start.saturating_sub(1), end.map_or(rest.len(), |end| start + end));
        normal.push_str(&rest[..start]);
        normal.extend(rest[start..end].chars().filter_map(visible).nfkc());
        rest = &rest[end..];
    }
    normal + rest
}
