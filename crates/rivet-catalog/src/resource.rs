//! One resource of a catalog.

use std::{fmt, sync::Arc};

use crate::{
    Data, Link, Spec,
    schema::{Identity, Schema},
};

/// Something that a host must have, or must not.
#[derive(Debug, Clone, PartialEq)]
pub struct Resource {
    /// Where it is declared, such as `module.app["web"].file.conf`. Unique in its catalog.
    pub address: Arc<str>,
    /// Its type and declared attributes.
    pub attributes: Attributes,
    /// What must have succeeded before it is applied. All of it comes earlier in the catalog.
    pub after: Vec<Link>,
    /// Like `after`, and a change to any of these refreshes it. No link is in both lists.
    pub subscribes: Vec<Link>,
    /// Its own tags and those of its modules, sorted.
    pub tags: Vec<Arc<str>>,
    /// Report what would change, and change nothing.
    pub noop: bool,
}

impl Resource {
    /// The typed view of its attributes, defaults filled in.
    pub fn spec(&self) -> Spec<'_> {
        self.attributes.spec()
    }

    /// Its type's name, such as `file`.
    pub fn type_name(&self) -> &'static str {
        self.attributes.schema.name
    }

    /// What it manages, which stays the same when its declaration moves. `None` for an `exec`, which has only its
    /// address. The identity of a sensitive `line` or `ssh_key` holds sensitive text.
    pub fn identity(&self) -> Option<Identity> {
        self.attributes.identity()
    }

    /// Whether any of its attributes is sensitive.
    pub fn is_sensitive(&self) -> bool {
        self.attributes.any_sensitive()
    }

    /// Whether the attribute `name` is sensitive.
    pub fn is_sensitive_attribute(&self, name: &str) -> bool {
        self.attributes
            .schema
            .position(name)
            .is_some_and(|position| self.attributes.is_sensitive(position))
    }

    /// Everything that it waits for.
    pub fn predecessors(&self) -> impl Iterator<Item = Link> {
        self.after.iter().chain(&self.subscribes).copied()
    }
}

/// The declared attributes of a resource, each of which has passed its schema's check. They are addressed by their
/// position in [`Schema::attributes`].
#[derive(Clone, PartialEq)]
pub struct Attributes {
    schema: &'static Schema,
    /// A bit for each position that has a value; `values` holds those in order.
    present: u32,
    sensitive: u32,
    values: Vec<Data>,
}

impl Attributes {
    /// No attributes yet.
    pub fn new(schema: &'static Schema) -> Self {
        Self { schema, present: 0, sensitive: 0, values: Vec::with_capacity(4) }
    }

    /// The resource's type.
    pub fn schema(&self) -> &'static Schema {
        self.schema
    }

    /// Checks `value`, brings it to its canonical form and stores it. The error never quotes the value.
    pub fn set(&mut self, position: usize, value: Data) -> Result<(), String> {
        let attribute = &self.schema.attributes[position];
        let value = attribute.kind.admit(value)?;
        self.put(position, value);
        if attribute.always_sensitive {
            self.mark_sensitive(position);
        }
        Ok(())
    }

    /// Stores the schema's own default, which needs no check.
    pub fn set_default(&mut self, position: usize, default: &Data) {
        debug_assert_eq!(
            self.schema.attributes[position].kind.admit(default.clone()).as_ref(),
            Ok(default)
        );
        self.put(position, default.clone());
    }

    fn put(&mut self, position: usize, value: Data) {
        let slot = self.slot(position);
        if self.present & (1 << position) == 0 {
            self.values.insert(slot, value);
        } else {
            self.values[slot] = value;
        }
        self.present |= 1 << position;
    }

    /// Leaves an attribute out again.
    pub fn remove(&mut self, position: usize) -> Option<Data> {
        self.get(position)?;
        self.present &= !(1 << position);
        Some(self.values.remove(self.slot(position)))
    }

    /// The declared value at `position`.
    #[inline]
    pub fn get(&self, position: usize) -> Option<&Data> {
        (self.present & (1 << position) != 0).then(|| &self.values[self.slot(position)])
    }

    /// The declared value of the attribute `name`.
    pub fn named(&self, name: &str) -> Option<&Data> {
        self.get(self.schema.position(name)?)
    }

    /// The declared values with their positions.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Data)> {
        let mut left = self.present;
        self.values.iter().map(move |value| {
            let position = left.trailing_zeros() as usize;
            left &= left - 1;
            (position, value)
        })
    }

    /// Keeps the attribute at `position` out of all output. It need not have a value: a sensitive `file` without
    /// `content` still hides what is in the file.
    pub fn mark_sensitive(&mut self, position: usize) {
        self.sensitive |= 1 << position;
    }

    /// Whether the attribute at `position` is sensitive.
    pub fn is_sensitive(&self, position: usize) -> bool {
        self.sensitive & (1 << position) != 0
    }

    /// See [`Resource::is_sensitive`].
    pub fn any_sensitive(&self) -> bool {
        self.sensitive != 0
    }

    /// See [`Resource::spec`].
    pub fn spec(&self) -> Spec<'_> {
        (self.schema.view)(self)
    }

    /// See [`Resource::identity`].
    pub fn identity(&self) -> Option<Identity> {
        self.schema.identity.of(self)
    }

    /// Takes in another declaration of the same thing, or names the first position at which the two disagree.
    pub fn merge(&mut self, other: &Self) -> Result<(), usize> {
        if let Some((position, _)) =
            other.iter().find(|(at, theirs)| self.get(*at).is_some_and(|ours| ours != *theirs))
        {
            return Err(position);
        }
        for (position, value) in other.iter() {
            self.put(position, value.clone());
        }
        self.sensitive |= other.sensitive;
        Ok(())
    }

    #[inline]
    fn slot(&self, position: usize) -> usize {
        (self.present & ((1 << position) - 1)).count_ones() as usize
    }
}

impl fmt::Debug for Attributes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut out = f.debug_struct(self.schema.name);
        for (position, value) in self.iter() {
            let shown: &dyn fmt::Debug =
                if self.is_sensitive(position) { &crate::wire::REDACTED } else { value };
            out.field(self.schema.attributes[position].name, shown);
        }
        out.finish()
    }
}
