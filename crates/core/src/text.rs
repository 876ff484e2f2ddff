//! Text from chains and callers, made safe to show.

/// At most `max_chars` characters, with whatever could move a cursor, reorder a line or hide in it replaced by U+FFFD.
pub fn inert(text: &str, max_chars: usize) -> String {
    let mut chars =
        text.chars().map(|c| if is_deceptive(c) { char::REPLACEMENT_CHARACTER } else { c });
    let mut shown: String = chars.by_ref().take(max_chars).collect();
    if chars.next().is_some() {
        shown.pop();
        shown.push('…');
    }
    shown
}

/// A token's name or symbol. No honest one needs angle brackets, and a careless client might render them.
pub fn label(text: &str, max_chars: usize) -> Option<String> {
    Some(inert(text.trim(), max_chars).replace(['<', '>'], "\u{fffd}"))
        .filter(|label| !label.is_empty())
}

/// A caller's value, quoted in an error.
pub fn quoted(text: &str) -> String {
    format!("\"{}\"", inert(text, 96))
}

/// A file's text: UTF-8, or the UTF-16 that its byte-order mark announces.
pub fn decode(bytes: &[u8]) -> Result<String, &'static str> {
    match encoding_rs::UTF_8.decode(bytes) {
        (text, _, false) if !text.contains('\0') => Ok(text.into_owned()),
        _ => Err("is not UTF-8; save it as UTF-8"),
    }
}

fn is_deceptive(c: char) -> bool {
    c.is_control()
        || matches!(c,
            '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{2028}'..='\u{202e}'
            | '\u{2060}'..='\u{206f}' | '\u{feff}' | '\u{fff9}'..='\u{fffb}' | '\u{e0000}'..='\u{e007f}')
}

/// Gives a type that has `Display` and `FromStr` a string form on the wire and in the OpenAPI document.
macro_rules! string_on_the_wire {
    ($name:ident, $description:literal) => {
        $crate::text::string_on_the_wire!(@out $name, $description);

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    };
    (@out $name:ident, $description:literal) => {
        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl utoipa::PartialSchema for $name {
            fn schema() -> utoipa::openapi::RefOr<utoipa::openapi::Schema> {
                utoipa::openapi::ObjectBuilder::new()
                    .schema_type(utoipa::openapi::Type::String)
                    .description(Some($description))
                    .into()
            }
        }

        impl utoipa::ToSchema for $name {}
    };
}
pub(crate) use string_on_the_wire;

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn escapes_and_bidi_marks_are_replaced() {
        assert_eq!(inert("a\u{1b}[2J\u{202e}b\n", 20), "a\u{fffd}[2J\u{fffd}b\u{fffd}");
    }

    proptest! {
        #![proptest_config(crate::fixtures::seeded())]
        #[test]
        fn any_text_comes_out_bounded_and_inert(chars in prop::collection::vec(any::<char>(), 0..80)) {
            let shown = inert(&String::from_iter(chars), 32);
            prop_assert!(shown.chars().count() <= 32);
            prop_assert!(!shown.chars().any(char::is_control));
        }
    }
}
