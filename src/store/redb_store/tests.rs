//! Tests the redb store.

use redb::Database;

use super::database::{Header, ROWS};
use super::*;
use crate::journal::FORMAT_VERSION;

#[test]
fn format_0_is_corrupt_and_only_a_later_format_is_newer() {
    let directory = tempfile::tempdir().unwrap();
    let store = RedbStore::new(directory.path(), &Environment::new("/"));
    let read_with_format = |format| {
        let run = generate_run_info();
        let id = run.id.clone();
        let database = Database::create(store.get_run_file(&id).path).unwrap();
        let transaction = database.begin_write().unwrap();
        let header = serde_json::to_vec(&Header { format, run }).unwrap();
        transaction.open_table(ROWS).unwrap().insert(0, header.as_slice()).unwrap();
        transaction.commit().unwrap();
        drop(database);
        store.read_summary(&id).unwrap_err()
    };
    let error = read_with_format(0);
    assert!(matches!(error, StoreError::Corrupt { .. }), "{error}");
    assert!(error.to_string().contains("got 0"), "{error}");
    assert!(matches!(read_with_format(FORMAT_VERSION + 1), StoreError::NewerFormat { .. }));
}
