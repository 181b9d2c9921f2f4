//! Info objects: hints as pairs of strings.

/// Keys keep the order in which they were first set, which is how users number them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Info(Vec<(String, String)>);

impl Info {
    pub const EMPTY: Info = Info(Vec::new());

    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|&(known, _)| known == key).map(|(_, value)| value)
    }

    pub fn set(&mut self, key: &str, value: impl Into<String>) {
        match self.0.iter_mut().find(|(known, _)| known == key) {
            Some((_, old)) => *old = value.into(),
            None => self.0.push((key.to_owned(), value.into())),
        }
    }

    pub fn remove(&mut self, key: &str) -> Option<String> {
        let position = self.0.iter().position(|(known, _)| known == key)?;
        Some(self.0.remove(position).1)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, &str)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }
}

impl<'a, Value: Into<String>> FromIterator<(&'a str, Value)> for Info {
    fn from_iter<Pairs: IntoIterator<Item = (&'a str, Value)>>(pairs: Pairs) -> Info {
        let mut info = Info::EMPTY;
        pairs.into_iter().for_each(|(key, value)| info.set(key, value));
        info
    }
}
