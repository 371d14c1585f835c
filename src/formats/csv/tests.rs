//! Property tests of the CSV reader and writer.

use proptest::prelude::*;
use serde_json::json;

use crate::formats::csv;
use crate::util::testing::create_proptest_config;
use crate::util::value;

proptest! {
    #![proptest_config(create_proptest_config(300))]

    #[test]
    fn written_csv_round_trips(cells in prop::collection::vec(["'{0,2}[-aé=@+][a5,;\t|\"\r\n ]{0,6}"; 2], 1..6)) {
        let rows: Vec<_> = cells.iter().map(|[a, b]| json!({"a": a, "b": b})).collect();
        let rows = value::parse(&json!(rows).to_string().into()).unwrap();
        let csv = String::from_utf8(csv::serialize_csv(&rows).unwrap()).unwrap();
        prop_assert_eq!(csv::parse_csv(&csv, None).unwrap(), rows);
    }

    #[test]
    fn any_text_parses_or_fails_with_line_number(text in "(sep=)?[aé1,;\t\"\r\n \u{feff}]{0,24}") {
        if let Err(error) = csv::parse_csv(&text, None) {
            prop_assert!(error.to_string().starts_with("line "), "{error}");
        }
    }
}
