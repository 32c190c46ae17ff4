//! A delivery as text in the `changes` format, and back.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Content, Delivery, Sent};
use crate::model::{Data, Event, Time};
use crate::{Error, Id, Message};

/// More than any subject has; a script that names a higher one is refused.
const MAX_INPUTS: usize = 1_000;

/// A row that is no JSON object of itself.
#[derive(Deserialize)]
struct Wrapped<R> {
    value: R,
}

fn time_text(time: Time) -> String {
    match time {
        Time::INFINITY => "null".to_owned(),
        Time::NEG_INFINITY => r#""-inf""#.to_owned(),
        finite => finite.to_string(),
    }
}

fn id_text(id: &Id) -> String {
    match id {
        Id::Number(number) => number.to_string(),
        Id::Text(text) => serde_json::Value::from(&**text).to_string(),
    }
}

fn row_text<R: Data>(row: &R) -> String {
    match serde_json::to_string(row) {
        Ok(object) if object.starts_with('{') => object,
        Ok(value) => format!(r#"{{"value":{value}}}"#),
        Err(_) => serde_json::json!({ "has_no_json_form": format!("{row:?}") }).to_string(),
    }
}

impl<R: Data> Delivery<R> {
    /// The messages in the `changes` format, for [`from_script`](Self::from_script) or the command line.
    ///
    /// A row that is no JSON object is written `{"value":…}`. Where there are several inputs, each
    /// message has an `input` index. The closing sync of a log has `"log":true`.
    pub fn script(&self) -> String {
        let line = |op: &str, arrival: i64, input: usize, members: String| {
            let input = if self.logs.len() > 1 { format!(r#","input":{input}"#) } else { String::new() };
            format!("{{\"op\":\"{op}\",\"arrival\":{arrival}{input},{members}}}\n")
        };
        let messages = self.messages.iter().map(|&Sent { arrival, input, ref content }| match content {
            Content::Sync(time) => line("sync", arrival, input, format!(r#""time":{}"#, time_text(*time))),
            Content::Message(Message::Insert { id, event }) => {
                let id = id_text(id);
                let start = time_text(event.start);
                let end = time_text(event.end);
                let row = row_text(&event.row);
                line("insert", arrival, input, format!(r#""id":{id},"start":{start},"end":{end},"row":{row}"#))
            }
            Content::Message(Message::Retract { id, end, new_end }) => {
                let end = end.map(|end| format!(r#","end":{}"#, time_text(end))).unwrap_or_default();
                line(
                    "retract",
                    arrival,
                    input,
                    format!(r#""id":{}{end},"new_end":{}"#, id_text(id), time_text(*new_end)),
                )
            }
        });
        let ends = self.logs.iter().enumerate().map(|(input, &is_log)| {
            line("sync", self.end(), input, format!(r#""time":null{}"#, if is_log { r#","log":true"# } else { "" }))
        });
        messages.chain(ends).collect()
    }

    /// Reads a [`script`](Self::script), or any inserts, retractions and syncs in the `changes` format
    /// whose times are integers.
    ///
    /// # Errors
    /// [`Error::Invalid`], with the line at fault.
    pub fn from_script(script: &str) -> Result<Self, Error> {
        let mut delivery = Delivery { messages: Vec::new(), logs: Vec::new() };
        let lines = script.trim_start_matches('\u{feff}').lines().zip(1..).filter(|(line, _)| !line.trim().is_empty());
        for (line, number) in lines {
            delivery.read_line(line).map_err(|why| {
                Error::Invalid(format!("line {number} of the script: {why}; write it as `Delivery::script` does"))
            })?;
        }
        // The inputs end by themselves, one tick after the last message.
        let is_closing = |sent: &Sent<R>| sent.content == Content::Sync(Time::INFINITY);
        let closing = delivery.steps().last().filter(|step| step.iter().all(is_closing)).map_or(0, <[_]>::len);
        delivery.messages.truncate(delivery.messages.len() - closing);
        Ok(delivery)
    }

    fn read_line(&mut self, line: &str) -> Result<(), String> {
        let members = Members(serde_json::from_str(line).map_err(|error| format!("this is no JSON object: {error}"))?);
        let content = match members.get::<String>("op")?.as_str() {
            "sync" => Content::Sync(members.time("time")?),
            "insert" => {
                let row = members
                    .get("row")
                    .or_else(|why| members.get("row").map(|row: Wrapped<R>| row.value).or(Err(why)))?;
                Content::Message(Message::insert(
                    members.id()?,
                    Event::new(members.time("start")?, members.time("end")?, row),
                ))
            }
            "retract" => {
                let end = members.0.contains_key("end").then(|| members.time("end")).transpose()?;
                Content::Message(Message::Retract { id: members.id()?, end, new_end: members.time("new_end")? })
            }
            other => return Err(format!("the op {other:?} is not insert, retract or sync")),
        };
        let arrival = members.get("arrival")?;
        let input = members.get_or("input", 0_usize)?;
        if input >= MAX_INPUTS {
            return Err(format!("`input` must be below {MAX_INPUTS}"));
        }
        if self.messages.last().is_some_and(|last| arrival < last.arrival) {
            return Err(format!("the arrival {arrival} is before that of the line above"));
        }
        self.logs.resize(self.logs.len().max(input + 1), false);
        self.logs[input] |= members.get_or("log", false)?;
        self.messages.push(Sent { arrival, input, content });
        Ok(())
    }
}

struct Members<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Members<'a> {
    fn get<T: Deserialize<'a>>(&self, name: &str) -> Result<T, String> {
        let value = self.0.get(name).ok_or_else(|| format!("the message has no `{name}`"))?;
        serde_json::from_str(value.get()).map_err(|error| format!("`{name}`: {error}"))
    }

    fn get_or<T: Deserialize<'a>>(&self, name: &str, default: T) -> Result<T, String> {
        if self.0.contains_key(name) { self.get(name) } else { Ok(default) }
    }

    fn time(&self, name: &str) -> Result<Time, String> {
        if self.get::<&str>(name) == Ok("-inf") {
            return Ok(Time::NEG_INFINITY);
        }
        Ok(self.get::<Option<i64>>(name)?.map_or(Time::INFINITY, Time::new))
    }

    fn id(&self) -> Result<Id, String> {
        self.get::<String>("id").map(|text| Id::from(&*text)).or_else(|_| self.get("id").map(Id::Number))
    }
}
