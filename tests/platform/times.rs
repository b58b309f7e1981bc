//! The quick reader of common times, against chrono's.

use urec::base::time::Time;

#[test]
fn times_are_read_as_chrono_reads_them() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut valid = 0;
    for _ in 0..20_000 {
        let [month, day, hour, minute, second] = [14, 33, 25, 61, 60].map(|end| random.u32(..end));
        let fraction = random.choice(["", ".000", ".987", ".5", ".123456789", ".12x"]).unwrap();
        let zone = random.choice(["Z", "+00:00", "-07:00", "Zulu"]).unwrap();
        let text = format!(
            "{:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}{fraction}{zone}",
            random.u32(..10_000)
        );
        let expected =
            chrono::DateTime::parse_from_rfc3339(&text).ok().map(|time| time.timestamp_millis());
        assert_eq!(Time::parse_field("", &text).ok().map(|time| time.millis), expected, "{text}");
        assert_eq!(Time::parse_iso(&text).map(|time| time.millis), expected, "{text}");
        valid += usize::from(expected.is_some());
    }
    assert!(valid > 5000);
}
