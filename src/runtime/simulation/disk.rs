//! A simulated disk that can fail an operation, or lose power and drop some unsynced writes.

use std::io;
use std::ops::Bound;
use std::sync::{Arc, Mutex, MutexGuard};

use redb::{BackendError, StorageBackend};

#[derive(Clone, Copy, Debug)]
pub enum DiskFault {
    /// The operation returns an error and the process continues.
    Error,
    /// The operation and all later effects of the process are discarded.
    PowerLoss,
}

impl DiskFault {
    pub const ALL: [Self; 2] = [Self::Error, Self::PowerLoss];
}

#[derive(Clone, Debug)]
pub struct SimulatedDisk(Arc<Mutex<DiskState>>);

#[derive(Debug, Default)]
struct DiskState {
    bytes: Vec<u8>,
    /// The offset, old bytes and new bytes of each write since the last sync.
    unsynced_writes: Vec<(usize, Vec<u8>, Vec<u8>)>,
    operation_count: usize,
    fault: Option<(usize, DiskFault)>,
    has_faulted: bool,
    is_powered_off: bool,
}

impl SimulatedDisk {
    pub fn new(bytes: Vec<u8>, fault: Option<(usize, DiskFault)>) -> Self {
        Self(Arc::new(Mutex::new(DiskState { bytes, fault, ..DiskState::default() })))
    }

    fn lock_state(&self) -> MutexGuard<'_, DiskState> {
        self.0.lock().unwrap()
    }

    pub fn operation_count(&self) -> usize {
        self.lock_state().operation_count
    }

    pub fn has_faulted(&self) -> bool {
        self.lock_state().has_faulted
    }

    pub fn is_powered_off(&self) -> bool {
        self.lock_state().is_powered_off
    }

    pub fn power_off(&self) {
        let mut state = self.lock_state();
        (state.has_faulted, state.is_powered_off) = (true, true);
    }

    /// Returns the contents that the next process reads: all synced writes and a random subset of
    /// the unsynced ones.
    pub fn take_image(&self, rng: &mut fastrand::Rng) -> Vec<u8> {
        let DiskState { mut bytes, unsynced_writes: unsynced, .. } =
            std::mem::take(&mut *self.lock_state());
        let mut write_at = |offset: usize, data: &[u8]| {
            if let Some(destination) = bytes.get_mut(offset..offset + data.len()) {
                destination.copy_from_slice(data);
            }
        };
        unsynced.iter().rev().for_each(|(offset, before, _)| write_at(*offset, before));
        unsynced
            .iter()
            .filter(|_| rng.bool())
            .for_each(|(offset, _, after)| write_at(*offset, after));
        bytes
    }

    fn run_operation(&self, operation: impl FnOnce(&mut DiskState)) -> Result<(), BackendError> {
        let mut state = self.lock_state();
        let fault = state.fault.filter(|(index, _)| *index == state.operation_count);
        state.operation_count += 1;
        state.has_faulted |= fault.is_some();
        state.is_powered_off |= matches!(fault, Some((_, DiskFault::PowerLoss)));
        if fault.is_some() || state.is_powered_off {
            return Err(io::Error::from(io::ErrorKind::StorageFull).into());
        }
        operation(&mut state);
        Ok(())
    }
}

type RangeBound = Bound<u64>;

impl StorageBackend for SimulatedDisk {
    fn len(&self) -> Result<u64, BackendError> {
        Ok(self.lock_state().bytes.len() as u64)
    }

    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        let state = self.lock_state();
        let stored = state.bytes.get(offset as usize..offset as usize + out.len());
        out.copy_from_slice(stored.ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))?);
        Ok(())
    }

    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.run_operation(|state| match (length as usize).checked_sub(state.bytes.len()) {
            Some(extra_length) => state.bytes.extend_from_slice(&vec![0; extra_length]),
            None => state.bytes.truncate(length as usize),
        })
    }

    fn sync_data(&self) -> Result<(), BackendError> {
        self.run_operation(|state| state.unsynced_writes.clear())
    }

    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        self.run_operation(|state| {
            let destination = &mut state.bytes[offset as usize..][..data.len()];
            state.unsynced_writes.push((offset as usize, destination.to_vec(), data.to_vec()));
            destination.copy_from_slice(data);
        })
    }

    // Only one process uses the disk at a time, so locking always succeeds.

    fn try_lock_range(&self, _: RangeBound, _: RangeBound) -> Result<bool, BackendError> {
        Ok(true)
    }

    fn try_lock_shared_range(&self, _: RangeBound, _: RangeBound) -> Result<bool, BackendError> {
        Ok(true)
    }

    fn lock_range(&self, _: RangeBound, _: RangeBound) -> Result<(), BackendError> {
        Ok(())
    }

    fn lock_shared_range(&self, _: RangeBound, _: RangeBound) -> Result<(), BackendError> {
        Ok(())
    }

    fn unlock_range(&self, _: RangeBound, _: RangeBound) -> Result<(), BackendError> {
        Ok(())
    }

    fn query_lock_range(&self, _: RangeBound, _: RangeBound) -> Result<bool, BackendError> {
        Ok(false)
    }
}
