//! Things that all who want the same key share, such as a lock or a semaphore. None outlives its last user.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, PoisonError, Weak},
};

pub struct InUse<K, V>(Mutex<Entries<K, V>>);

struct Entries<K, V> {
    by_key: BTreeMap<K, Weak<V>>,
    /// How many were in use at the last sweep. The next comes at twice that, so sweeping costs each use little.
    swept_to: usize,
}

impl<K, V> Default for InUse<K, V> {
    fn default() -> Self {
        Self(Mutex::new(Entries { by_key: BTreeMap::new(), swept_to: 0 }))
    }
}

impl<K: Ord, V> InUse<K, V> {
    /// The one that others hold under this key, or else a new one.
    pub fn get(&self, key: K, new: impl FnOnce() -> V) -> Arc<V> {
        let Entries { by_key, swept_to } =
            &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        by_key.get(&key).and_then(Weak::upgrade).unwrap_or_else(|| {
            if by_key.len() > 2 * *swept_to {
                by_key.retain(|_, value| value.strong_count() > 0);
                *swept_to = by_key.len();
            }
            let value = Arc::new(new());
            by_key.insert(key, Arc::downgrade(&value));
            value
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_shared_while_it_is_held_and_then_forgotten() {
        let values = InUse::default();
        let held = values.get(0, || "first");
        (1..1000).for_each(|key| drop(values.get(key, || "passing")));
        assert_eq!(*values.get(0, || "second"), "first");
        assert!(values.0.lock().unwrap().by_key.len() <= 3);
        drop(held);
        assert_eq!(*values.get(0, || "second"), "second");
    }
}
