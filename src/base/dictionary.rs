//! Dense numbers for ids.

use compact_str::CompactString;
use indexmap::IndexSet;
use rayon::slice::ParallelSliceMut;
use serde::{Deserialize, Serialize};

/// An id's number in a [`Dictionary`].
pub type Code = u32;

/// Numbers ids from zero, in the order they are added.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dictionary(IndexSet<CompactString, foldhash::fast::RandomState>);

impl Dictionary {
    /// A dictionary whose codes order as the ids' bytes do, whatever order the ids come in.
    pub fn sorted<'a>(ids: impl IntoIterator<Item = &'a str>) -> Self {
        let mut ids: Vec<&str> = ids.into_iter().collect();
        ids.par_sort();
        ids.dedup();
        Self(ids.into_iter().map(CompactString::from).collect())
    }

    /// The id's code, adding it if it is new.
    #[inline]
    pub fn add(&mut self, id: &str) -> Code {
        self.code(id).unwrap_or_else(|| self.0.insert_full(id.into()).0 as Code)
    }

    /// The id's code, if it has one.
    #[inline]
    pub fn code(&self, id: &str) -> Option<Code> {
        self.0.get_index_of(id).map(|index| index as Code)
    }

    /// The id that has this code.
    #[inline]
    pub fn id(&self, code: Code) -> &str {
        &self.0[code as usize]
    }

    /// The ids, in the order of their codes.
    pub fn ids(&self) -> impl ExactSizeIterator<Item = &str> {
        self.0.iter().map(CompactString::as_str)
    }

    /// The number of ids.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no ids.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}
