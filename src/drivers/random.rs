//! The random number driver, backed by system entropy.

use crate::effects::Random;

pub struct SystemRandom;

impl Random for SystemRandom {
    fn generate_uuid(&self) -> String {
        uuid::Uuid::new_v4().to_string()
    }

    fn generate_int(&self, low: i64, high: i64) -> i64 {
        // Reseed from system entropy on each call, so that one result does not predict the next.
        let (left, right) = uuid::Uuid::new_v4().as_u64_pair();
        fastrand::Rng::with_seed(left ^ right).i64(low..=high)
    }
}
