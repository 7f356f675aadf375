//! A command line in which `{column}` stands for a row's value.

/// Each argument's pieces.
pub struct Template<'a>(Vec<Vec<Piece<'a>>>);

enum Piece<'a> {
    Text(&'a str),
    /// What stands between braces. A plain word must be a column, and anything else may be one.
    Braced {
        name: &'a str,
        is_word: bool,
    },
}

impl<'a> Template<'a> {
    pub fn new(arguments: &'a [String]) -> Self {
        Self(arguments.iter().map(|argument| pieces(argument)).collect())
    }

    /// The columns that it cannot do without.
    pub fn columns(&self) -> impl Iterator<Item = &'a str> {
        self.0.iter().flatten().filter_map(|piece| match piece {
            Piece::Braced { name, is_word: true } => Some(*name),
            _ => None,
        })
    }

    /// A value is never read again, so it stays within its argument whatever it holds.
    pub fn fill(&self, record: &[(&str, String)]) -> Vec<String> {
        let fill = |piece: &Piece| match *piece {
            Piece::Text(text) => text.to_owned(),
            Piece::Braced { name, .. } => match record.iter().find(|(column, _)| *column == name) {
                Some((_, value)) => value.clone(),
                None => format!("{{{name}}}"),
            },
        };
        self.0.iter().map(|pieces| pieces.iter().map(fill).collect()).collect()
    }
}

/// Programs of awk, JSON and the shell's `${NAME}` have braces too, and are left alone.
fn pieces(mut rest: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some(close) = rest.find('}') {
        let (head, tail) = rest.split_at(close + 1);
        rest = tail;
        let Some((before, name)) = head[..close].rsplit_once('{') else {
            pieces.push(Piece::Text(head));
            continue;
        };
        let is_word = name.starts_with(char::is_alphabetic)
            && name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c));
        match tail.strip_prefix('}').filter(|_| is_word && before.ends_with('{')) {
            // `{{word}}` stands for the text `{word}`.
            Some(after) => {
                pieces.extend([before, name, "}"].map(Piece::Text));
                rest = after;
            }
            None if before.ends_with('$') => pieces.push(Piece::Text(head)),
            None => pieces.extend([Piece::Text(before), Piece::Braced { name, is_word }]),
        }
    }
    pieces.push(Piece::Text(rest));
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_columns_are_replaced() {
        let record = [("n", "{m} x".to_owned()), ("m", "2".to_owned()), ("a b", "3".to_owned())];
        for (argument, filled, columns) in [
            ("{n}", "{m} x", "n"),
            ("--m={m}.{m}", "--m=2.2", "m m"),
            ("{a b}", "3", ""),
            ("m={m}; echo ${m}", "m=2; echo ${m}", "m"),
            ("{a-b} {{a-b}} {a..z}", "{a-b} {a-b} {a..z}", "a-b"),
            ("{{n}} {{print}}", "{n} {print}", ""),
            (r#"{"k":{m}}"#, r#"{"k":2}"#, "m"),
            ("BEGIN{print $1} ${HOME} {} }{", "BEGIN{print $1} ${HOME} {} }{", ""),
        ] {
            let arguments = [argument.to_owned()];
            let template = Template::new(&arguments);
            assert_eq!(template.fill(&record), [filled]);
            assert_eq!(template.columns().collect::<Vec<_>>().join(" "), columns);
        }
    }
}
