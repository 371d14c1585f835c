//! Builtins for dates and times. Always in UTC: time zone databases differ between machines.

use jiff::Timestamp;
use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{BrokenDownTime, Config, PosixCustom};
use jiff::tz::TimeZone;

use super::{Builtin, functions};
use crate::expr::budget;
use crate::expr::error::{EvalError, raise_error};
use crate::expr::json::{JqError, JqResult, JqValue};
use crate::util::value::Value;

pub const FUNCTIONS: &[Builtin] = functions! {
    "gmtime" => |input| Ok(to_fields(from_seconds(input.require_float()?)?)),
    "mktime" => |input| Ok((from_fields(&input)?.as_second() as isize).into()),
    "fromdateiso8601" => |input| match input.require_string()?.parse::<Timestamp>() {
        Ok(time) => Ok((time.as_second() as f64 + f64::from(time.subsec_nanosecond()) / 1e9).into()),
        Err(_) => raise_error(EvalError::InvalidTime { input: input.to_string() }),
    },
    "strftime" => |input, format| {
        let time = match input.value {
            Value::Arr(_) => from_fields(&input)?,
            _ => from_seconds(input.require_float()?)?,
        };
        // One directive can be padded to a few hundred bytes.
        budget::charge_byte_write(0, 64 * format.require_string()?.len())?;
        let config = Config::new().custom(PosixCustom::new());
        let time = BrokenDownTime::from(&time.to_zoned_datetime(TimeZone::UTC));
        Ok(time.to_string_with_config(&config, format.require_string()?).map_err(JqError::str)?.into())
    },
    "strptime" => |input, format| match parse_timestamp(input.require_string()?, format.require_string()?) {
        Ok(time) => Ok(to_fields(time)),
        Err(error) => raise_error(EvalError::TimeFormatMismatch { input: input.to_string(), format: format.to_string(), reason: error.to_string() }),
    },
};

fn from_seconds(seconds: f64) -> JqResult<Timestamp> {
    let time = Timestamp::from_microsecond((seconds * 1e6).round() as i64).ok();
    time.filter(|_| !seconds.is_nan())
        .map_or_else(|| raise_error(EvalError::TimeOutOfRange { seconds: seconds.to_string() }), Ok)
}

/// Year, month from 0, day, hour, minute, second, weekday from Sunday, and day of the year from 0.
fn to_fields(time: Timestamp) -> JqValue {
    let time = TimeZone::UTC.to_datetime(time);
    let fields = [
        f64::from(time.year()),
        f64::from(time.month() - 1),
        f64::from(time.day()),
        f64::from(time.hour()),
        f64::from(time.minute()),
        f64::from(time.second()) + f64::from(time.subsec_nanosecond()) / 1e9,
        f64::from(time.weekday().to_sunday_zero_offset()),
        f64::from(time.day_of_year() - 1),
    ];
    fields.into_iter().map(JqValue::from).collect()
}

/// An out-of-range field carries over, so adding 40 to the day advances the month.
fn from_fields(input: &JqValue) -> JqResult<Timestamp> {
    let fields = input
        .require_array()?
        .iter()
        .take(6)
        .map(|field| input.wrap_child(field.clone()).require_float());
    let [year, month, day, hour, minute, second] = fields.collect::<JqResult<Vec<_>>>()?[..] else {
        return input.raise_type_error("[year, month, day, hour, minute, second]");
    };
    let (year, month) = (year + month.div_euclid(12.0), month.rem_euclid(12.0) + 1.0);
    let first_of_month = Date::new(year as i16, month as i8, 1).map_err(JqError::str)?;
    let start =
        TimeZone::UTC.to_timestamp(first_of_month.into()).map_err(JqError::str)?.as_second() as f64;
    from_seconds(start + (((day - 1.0) * 24.0 + hour) * 60.0 + minute) * 60.0 + second)
}

fn parse_timestamp(text: &str, format: &str) -> Result<Timestamp, jiff::Error> {
    // jiff does not parse zone abbreviations, because most are ambiguous. These three are not.
    let utc_name = ["GMT", "UTC", "Z"].into_iter().find(|name| text.contains(name));
    let parsed = parse_with_any_offset(text, &format.replace("%Z", utc_name.unwrap_or("UTC")))?;
    if let Some(zone) =
        parsed.iana_time_zone().filter(|zone| parsed.offset().is_none() && *zone != "UTC")
    {
        return Err(jiff::Error::from_args(format_args!("the zone {zone} has no fixed offset")));
    }
    if let Some(time) = parsed.timestamp() {
        return Ok(time);
    }
    let date = match parsed.to_date() {
        Err(_) if parsed.year().is_none() || parsed.day().is_none() => {
            let year = parsed.year().unwrap_or(1900);
            Date::new(year, parsed.month().unwrap_or(1), parsed.day().unwrap_or(1))?
        }
        date => date?,
    };
    let time = if parsed.hour().is_some() { parsed.to_time()? } else { Time::midnight() };
    let zone = parsed.offset().map_or(TimeZone::UTC, TimeZone::fixed);
    zone.to_timestamp(DateTime::from_parts(date, time))
}

/// As in C, `%z` accepts `+0600`, `+06:00`, `+06` and `Z`. jiff has a directive for each.
fn parse_with_any_offset(text: &str, format: &str) -> Result<BrokenDownTime, jiff::Error> {
    BrokenDownTime::parse(format, text).or_else(|error| {
        let parse_with = |offset: &str| {
            let parts: Vec<_> = format
                .split("%%")
                .map(|part| part.replace("%:z", "%z").replace("%z", offset))
                .collect();
            BrokenDownTime::parse(parts.join("%%"), text).ok()
        };
        ["%:z", "%z", "%:::z", "Z"].into_iter().find_map(parse_with).ok_or(error)
    })
}
