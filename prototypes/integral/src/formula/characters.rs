//! Maps the typography of web pages and word processors to plain characters.

/// The plain look-alike of a character. One gives one, so places in the text are kept.
pub(super) fn plain(character: char) -> char {
    let from = |first: char, plain: char| {
        char::from_u32(character as u32 - first as u32 + plain as u32).unwrap_or(character)
    };
    match character {
        '−' | '–' | '—' | '‐' | '‑' => '-',
        '×' | '·' | '⋅' | '∙' | '•' | '∗' => '*',
        '÷' | '∕' | '⁄' => '/',
        'ˆ' => '^',
        '∣' => '|',
        '⩽' => '≤',
        '⩾' => '≥',
        '𝜋' => 'π',
        'ℯ' | 'ⅇ' => 'e',
        'ℎ' => 'h',
        '𝑎'..='𝑧' => from('𝑎', 'a'),
        '₀'..='₉' => from('₀', '0'),
        '！'..='～' => from('！', '!'),
        _ => character,
    }
}

/// What a superscript says.
pub(super) fn lowered(character: char) -> Option<char> {
    let mut pairs = "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁽⁾ˣ".chars().zip("0123456789+-()x".chars());
    pairs.find(|&(raised, _)| raised == character).map(|(_, lowered)| lowered)
}

/// White space, and the invisible marks that come along when rendered mathematics is copied.
pub(super) fn is_blank(character: char) -> bool {
    character.is_whitespace()
        || matches!(character, '\u{200b}' | '\u{2060}'..='\u{2062}' | '\u{feff}')
}

/// The length of `prefix`, if `text` starts with it.
pub(super) fn prefix_length(text: &[char], prefix: &str) -> Option<usize> {
    prefix.chars().try_fold(0, |at, character| (*text.get(at)? == character).then_some(at + 1))
}
