//! CSV files as spreadsheets and editors save them.

use serde_json::{Value, json};

use crate::shop::{column, events_without};
use crate::support::{APP, Finished, Urec, assert_contains};

const CLEAN: &str =
    "user,event,item,time\n007,buy,café,2026-03-14T10:20:00Z\n7,buy,b,2026-03-15T00:00:00Z\n";

fn import(urec: &Urec, text: impl AsRef<[u8]>, flags: &[&str]) -> Finished {
    urec.run_with_input(&[&["import", "--app", APP, "--input", "-"], flags].concat(), text)
}

#[track_caller]
fn events_of(text: impl AsRef<[u8]>, flags: &[&str]) -> Vec<Value> {
    let urec = Urec::new();
    import(&urec, text, flags).success();
    events_without(&urec, &["eventId", "creationTime"])
}

fn with_times(first: &str, second: &str) -> String {
    CLEAN.replace("2026-03-14T10:20:00Z", first).replace("2026-03-15T00:00:00Z", second)
}

#[test]
fn saved_forms_give_the_same_events_as_the_clean_file() {
    let clean = events_of(CLEAN, &[]);
    assert_eq!(column(&clean, "entityId"), ["007", "7"]);
    assert_eq!(
        column(&clean, "eventTime"),
        ["2026-03-14T10:20:00.000Z", "2026-03-15T00:00:00.000Z"]
    );
    for text in [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', ";"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', " , "),
        CLEAN.replace('\n', "\n\n,,,\n"),
        CLEAN.replace('\n', ",,\n"),
        CLEAN.trim_end().into(),
        CLEAN.replace("7,buy,b", "user,event,item,time\n\"7\",\"buy\",\"b\""),
        format!("Orders, March\n\n{CLEAN}"),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        CLEAN.replace("user,event,item,time", "User ID,EVENT_TYPE,product_id,Timestamp"),
        "time,item,user,event\n2026-03-14 10:20,café,007,buy\n2026-03-15,b,7,buy\n".into(),
        with_times("1773483600", "1773532800.0"),
        with_times("1773483600000", "1773532800000000"),
        with_times("2026/03/14 10:20:00", "15.03.2026"),
        with_times("14 Mar 2026 10:20 AM", "2026-03-15 00:00:00 UTC"),
    ] {
        assert_eq!(events_of(&text, &[]), clean, "{text:?}");
    }
    let utf16: Vec<u8> =
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(events_of(utf16, &[]), clean);
}

#[test]
fn an_ambiguous_file_names_the_flag_that_settles_it() {
    let clean = events_of(CLEAN, &[]);
    for (text, cause, flags) in [
        (
            with_times("14/03/2026 10:20", "15/03/2026 0:00"),
            "day or the month",
            ["--time-format", "%d/%m/%Y %H:%M"],
        ),
        (
            with_times("202603141020", "202603150000"),
            "no plain unit",
            ["--time-format", "%Y%m%d%H%M"],
        ),
        (CLEAN.replace("event,", "").replace("buy,", ""), "no event column", ["--event", "buy"]),
        (CLEAN.replace("user", "who"), "no user column", ["--column", "user=who"]),
        (
            CLEAN.replace("item,time", "sku,time,product").replace("Z\n", "Z,\n"),
            "could be any of",
            ["--column", "item=sku"],
        ),
    ] {
        assert_contains(&import(&Urec::new(), &text, &[]).failure(), &[cause, flags[0]]);
        assert_eq!(events_of(&text, &flags), clean, "{text:?}");
    }
}

#[test]
fn a_year_of_two_digits_is_not_taken_for_the_first_century() {
    let text = with_times("3/14/26 10:20", "3/15/26 0:00");
    let refusal = import(&Urec::new(), &text, &["--time-format", "%m/%d/%Y %R"]).failure();
    assert_contains(&refusal, &["line 2", "%y"]);
    assert_eq!(events_of(text, &["--time-format", "%m/%d/%y %R"]), events_of(CLEAN, &[]));
}

#[test]
fn a_file_that_cannot_be_read_says_why() {
    let urec = Urec::new();
    for (bytes, cause) in [
        (&b"user,event,item\nu,buy,caf\xe9\n"[..], "line 2: it is not UTF-8"),
        (b"user,event,item\nu,buy,1.23457E+11\n", "spreadsheet has rounded"),
        (b"user,event,item\nu,buy,red, large\n", "needs quotes"),
        (b"u,buy,a\n", "start the file with a header"),
        (b"[{\"event\":\"buy\"}]", "one event per line"),
        (b"PK\x03\x04", "save the sheet as CSV"),
    ] {
        assert_contains(&import(&urec, bytes, &[]).failure(), &[cause, "Nothing was imported"]);
    }
}

#[test]
fn an_open_quote_fails_even_an_import_that_skips_bad_lines() {
    let (urec, text) = (Urec::new(), "user,event,item\nu,buy,a\nu,buy,\"b\nu,buy,c\n");
    assert_contains(
        &import(&urec, text, &["--skip-bad-lines"]).failure(),
        &["line 3 opens a quote"],
    );
    assert_eq!(urec.export().len(), 0);
}

#[test]
fn a_log_without_times_keeps_its_row_order() {
    let urec = Urec::new();
    urec.import("user,event,item\nu,buy,c\nu,view,a\nu,buy,b\n");
    assert_eq!(column(&urec.export(), "targetEntityId"), ["c", "a", "b"]);
}

fn import_items(urec: &Urec, text: &str, flags: &[&str]) -> String {
    urec.run_with_input(&[&["import", "--app", APP, "--items", "-"], flags].concat(), text)
        .success()
}

#[test]
fn a_catalogue_keeps_lists_numbers_and_text_apart() {
    let urec = Urec::new();
    import_items(
        &urec,
        "SKU;tags;price;code;note;empty\n007;a | b;14,5;007;\"x;\"\"y\"\"\";\n",
        &[],
    );
    let event = urec.export().remove(0);
    assert_eq!((&event["event"], &event["entityId"]), (&json!("$set"), &json!("007")));
    assert_eq!(
        event["properties"],
        json!({"tags": ["a", "b"], "price": 14.5, "code": "007", "note": "x;\"y\""})
    );
}

#[test]
fn a_catalogues_local_dates_are_pointed_out_and_read_by_time_format() {
    let (urec, text) = (Urec::new(), "item,expires\na,05/03/2026\n");
    assert_contains(&import_items(&urec, text, &[]), &["dates in \"expires\"", "--time-format"]);
    import_items(&urec, text, &["--time-format", "%d/%m/%Y"]);
    let dates: Vec<_> =
        urec.export().iter().map(|event| event["properties"]["expires"].clone()).collect();
    assert_eq!(dates, ["05/03/2026", "2026-03-05T00:00:00.000Z"]);
}

#[test]
fn a_catalogues_formatted_amounts_are_pointed_out() {
    let is_pointed_out = |price: &str| {
        let report = import_items(&Urec::new(), &format!("item;price\na;{price}\n"), &[]);
        report.contains("amounts in \"price\"")
    };
    assert_eq!(["$22", "14,50 €", "1,299.00", "1,299"].map(is_pointed_out), [true; 4]);
    assert_eq!(["22", "14,50", "14.50", "$", "2, maybe 3"].map(is_pointed_out), [false; 5]);
}

#[test]
fn a_log_and_a_catalogue_are_not_taken_for_each_other() {
    let urec = Urec::new();
    let as_items = urec.run_with_input(&["import", "--app", APP, "--items", "-"], CLEAN);
    assert_contains(&as_items.failure(), &["--input", "--column item="]);
    assert_contains(&import(&urec, "item,title\na,Tent\n", &[]).failure(), &["--items"]);
    assert_eq!(urec.export().len(), 0);
    assert_contains(&import_items(&urec, "item,user_id,date\na,u,2026-03-14\n", &[]), &["1 item"]);
}

#[test]
fn a_catalogue_is_imported_again_only_after_an_item_changed() {
    let urec = Urec::new();
    let [red, blue] = ["red", "blue"].map(|colour| format!("item,colour\na,{colour}\n"));
    for (text, outcome) in
        [(&red, "Imported 1 item"), (&red, "Skipped"), (&blue, "Imported"), (&red, "Imported")]
    {
        assert_contains(&import_items(&urec, text, &[]), &[outcome]);
    }
}

#[test]
fn a_file_that_was_read_the_wrong_way_can_be_imported_the_right_way() {
    let (urec, text) = (Urec::new(), with_times("14/03/2026", "15/03/2026"));
    assert_contains(&import(&urec, &text, &["--skip-bad-lines"]).success(), &["Imported 0 events"]);
    import_items(&urec, &text, &["--column", "item=item"]);
    assert_contains(
        &import(&urec, &text, &["--time-format", "%d/%m/%Y"]).success(),
        &["Imported 2 events"],
    );
}
