//! The values that users cache on a communicator, a datatype or a window.

/// Values by key, in the order in which they were first set. Objects carry few, so this is a list.
#[derive(Clone, Debug, Default)]
pub struct Attributes(Vec<Attribute>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Attribute {
    /// The bits of the keyval's id.
    pub key: u32,
    pub value: usize,
}

impl Attributes {
    pub fn get(&self, key: u32) -> Option<usize> {
        self.0.iter().find(|attribute| attribute.key == key).map(|attribute| attribute.value)
    }

    /// Returns the value that this one replaces.
    pub fn set(&mut self, key: u32, value: usize) -> Option<usize> {
        if let Some(attribute) = self.0.iter_mut().find(|attribute| attribute.key == key) {
            return Some(std::mem::replace(&mut attribute.value, value));
        }
        self.0.push(Attribute { key, value });
        None
    }

    pub fn remove(&mut self, key: u32) -> Option<usize> {
        let position = self.0.iter().position(|attribute| attribute.key == key)?;
        Some(self.0.remove(position).value)
    }

    /// Oldest first.
    pub fn as_slice(&self) -> &[Attribute] {
        &self.0
    }
}
