//! A memory's row id, which is all that the index returns for a term.
//!
//! From the top: the collection (23 bits), the order of storing (35), whether it is a turn (1), its length class (4).
//! So a collection is one range of the index, newest last, and a first ranking needs no row to be read.

use std::ops::RangeInclusive;

const LENGTH_MASK: i64 = 0b1111;
const TURN_BIT: i64 = 1 << 4;
const ORDER_SHIFT: u32 = 5;
const COLLECTION_SHIFT: u32 = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Key(pub i64);

impl Key {
    pub(super) fn new(collection: i64, order: i64, is_turn: bool, terms: usize) -> Self {
        // Each class is half as long again as the one before.
        let class = ((terms.max(1) as f32).log(1.5).round() as i64).min(LENGTH_MASK);
        Self(collection << COLLECTION_SHIFT | order << ORDER_SHIFT | if is_turn { TURN_BIT } else { 0 } | class)
    }

    pub(super) fn range(collection: i64) -> RangeInclusive<i64> {
        collection << COLLECTION_SHIFT..=((collection + 1) << COLLECTION_SHIFT) - 1
    }

    pub(super) fn order(self) -> i64 {
        (self.0 & ((1 << COLLECTION_SHIFT) - 1)) >> ORDER_SHIFT
    }

    pub(super) fn is_turn(self) -> bool {
        self.0 & TURN_BIT != 0
    }

    /// Roughly how many terms it has.
    pub(super) fn length(self) -> f32 {
        1.5f32.powi((self.0 & LENGTH_MASK) as i32)
    }
}
