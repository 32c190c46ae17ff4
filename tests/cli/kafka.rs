//! Kafka over the wire, against librdkafka's mock cluster on loopback.

use std::time::Duration;

use itertools::Itertools;
use rdkafka::ClientConfig;
use rdkafka::mocking::MockCluster;
use rdkafka::producer::{BaseProducer, BaseRecord, DefaultProducerContext, Producer};
use rdkafka::types::{RDKafkaApiKey, RDKafkaRespErr};
use serde_json::{Value, json};

use crate::sources::change;
use crate::{Case, changes};

pub const BOUNDED: &str = ", 'scan.bounded.mode' = 'latest-offset'";

pub struct Kafka(pub MockCluster<'static, DefaultProducerContext>);

impl Kafka {
    /// With the topic `t`.
    pub fn new(partitions: i32) -> Kafka {
        let cluster = MockCluster::new(2).unwrap();
        cluster.create_topic("t", partitions, 1).unwrap();
        Kafka(cluster)
    }

    pub fn options(&self) -> String {
        format!(
            "'connector' = 'kafka', 'topic' = 't', 'properties.bootstrap.servers' = '{}'",
            self.0.bootstrap_servers()
        )
    }

    /// Each with its partition and its timestamp.
    pub fn send(&self, messages: impl IntoIterator<Item = (i32, i64, String)>) {
        let producer: BaseProducer =
            ClientConfig::new().set("bootstrap.servers", self.0.bootstrap_servers()).create().unwrap();
        for (partition, millis, text) in messages {
            producer.send(BaseRecord::<(), _>::to("t").partition(partition).timestamp(millis).payload(&text)).unwrap();
        }
        producer.flush(Duration::from_secs(60)).unwrap();
    }

    fn send_times(&self, partition: i32, times: impl IntoIterator<Item = i64>) {
        self.send(times.into_iter().map(|ts| (partition, 1_000 + partition as i64, json!({"ts": ts}).to_string())));
    }

    fn counts(&self, more: &str) -> Case {
        Case::new(&format!(
            "CREATE TABLE t (ts BIGINT, WATERMARK FOR ts AS ts) WITH ({} {more});
             SELECT window_end, COUNT(*) AS n FROM TUMBLE(TABLE t, DESCRIPTOR(ts), 10) GROUP BY window_end",
            self.options()
        ))
    }

    pub fn set_up(&self, is_up: bool) {
        (1..=2).for_each(|broker| if is_up { self.0.broker_up(broker) } else { self.0.broker_down(broker) }.unwrap());
    }
}

#[test]
fn each_partition_has_its_own_watermark() {
    let kafka = Kafka::new(3);
    kafka.send_times(0, [1, 15, 35]);
    kafka.send_times(1, [2, 3, 22]);
    // By its timestamps the second partition is read after the whole first, and yet is not late.
    let case = kafka.counts(BOUNDED);
    assert_eq!(case.rows("snapshot"), ["10,3", "20,1", "30,1", "40,1"]);
    let whole = case.run("--consistency strong --record r.changes").ok();
    assert_eq!(case.run("--consistency strong --replay r.changes").ok(), whole);

    let case = kafka.counts("");
    let run = case.start("--consistency strong --record r.changes");
    run.until("six rows", |_| case.path("r.changes").exists() && case.read("r.changes").matches("insert").count() == 6);
    assert_eq!(run.stdout(), "");
    kafka.send_times(2, [4, 12]);
    run.prints(r#"{"window_end":10,"n":4}"#);
    let live = run.interrupt().ok();
    assert!(live.contains("\"time\":12}") && !live.contains("\"window_end\":20"), "{live}");
    assert_eq!(case.run("--consistency strong --replay r.changes").ok(), live);
}

#[test]
fn an_idle_partition_can_be_left_behind() {
    let kafka = Kafka::new(2);
    kafka.send_times(0, [1, 15]);
    let case = kafka.counts(", 'scan.watermark.idle-timeout' = '200ms'");
    let run = case.start("--consistency strong --record r.changes");
    run.prints(r#"{"window_end":10,"n":1}"#);
    let live = run.interrupt().ok();
    assert_eq!(case.run("--consistency strong --replay r.changes").ok(), live);
}

#[test]
fn a_start_is_chosen_and_metadata_read() {
    let kafka = Kafka::new(2);
    (0..3).for_each(|n| kafka.send([(0, 10 * n + 10, format!("a{n},0")), (1, 10 * n + 15, format!("b{n},0"))]));
    let case = |more: &str| {
        Case::new(&format!(
            "CREATE TABLE t (p INT METADATA FROM 'partition', s STRING, `offset` BIGINT METADATA VIRTUAL, z INT,
               ts TIMESTAMP METADATA FROM 'timestamp')
             WITH ({}, 'format' = 'csv', 'valid.start' = 'ts' {more}); SELECT s, p, `offset`, EXTRACT(MILLISECOND FROM ts) AS ms FROM t",
            kafka.options()
        ))
    };
    let from = |offsets: &str| case(&format!("{BOUNDED}, 'scan.startup.specific-offsets' = '{offsets}'"));
    let rows = from("partition:0,offset:2").run("--emit snapshot --format csv --consistency weak").ok();
    assert_eq!(rows, "s,p,offset,ms\na2,0,2,30\nb0,1,0,15\nb1,1,1,25\nb2,1,2,35\n");
    from("partition:0,offset:4").run("").says(1, &["the topic t", "offsets 0 to 3"]);
    from("partition:2,offset:0").run("").says(1, &["no partition 2"]);

    let latest = case(", 'scan.startup.mode' = 'latest-offset'");
    let run = latest.start("");
    run.tells("reading the topic t, of 2 partitions");
    kafka.send([(1, 50, "new,0".into())]);
    run.prints(r#""s":"new""#);
    assert_eq!(run.interrupt().ok().matches("insert").count(), 1);
}

#[test]
fn a_source_outlasts_outages_and_loses_nothing() {
    let kafka = Kafka::new(2);
    (0..2).for_each(|partition| kafka.send_times(partition, 0..=100));
    kafka.set_up(false);
    let (endless, bounded) = (kafka.counts(""), kafka.counts(BOUNDED));
    let flags = "--consistency strong --emit append --format csv";
    let (run, once) = (endless.start(flags), bounded.start(flags));
    [&run, &once].iter().for_each(|run| run.tells("retrying"));
    kafka.set_up(true);
    assert_eq!(once.end().ok().matches(",20\n").count(), 10);
    run.prints("100,20");
    kafka.set_up(false);
    run.until("a second warning", |run| run.stderr().matches("retrying").count() > 1);
    kafka.set_up(true);
    kafka.0.request_errors(RDKafkaApiKey::Fetch, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_LEADER_FOR_PARTITION; 3]);
    (0..2).for_each(|partition| kafka.send_times(partition, 101..=200));
    run.prints("200,20");
    let outcome = run.interrupt();
    outcome.says(0, &["answers again"]);
    assert_eq!(outcome.stdout.matches(",20\n").count(), 20);
}

#[test]
fn a_sink_outlasts_an_outage_and_its_changes_read_back() {
    let kafka = Kafka::new(3);
    let script = (0..500).map(|n| format!("+ {n} {n} null {{\"k\":{}}}; - {n} {}; W {n}", n % 7, n + 9)).join(";");
    let query = "SELECT k, COUNT(*) AS n FROM a GROUP BY k";
    let table = "CREATE TABLE a (k INT) WITH ('path' = 'a.changes');";
    let case = Case::new(&format!(
        "{table} CREATE TABLE t (k INT, n BIGINT) WITH ({}); INSERT INTO t {query}",
        kafka.options()
    ))
    .with("a.changes", changes(&script))
    .with("direct.sql", format!("{table} {query}"))
    .with(
        "back.sql",
        format!(
            "CREATE TABLE t (k INT, n BIGINT) WITH ({}, 'format' = 'changes' {BOUNDED}); SELECT * FROM t",
            kafka.options()
        ),
    );
    kafka.set_up(false);
    let run = case.start("");
    run.tells("retrying");
    kafka.0.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_NOT_ENOUGH_REPLICAS; 2]);
    kafka.set_up(true);
    assert_eq!(run.end().ok(), "");
    assert!(case.call("run back.sql").ok() == case.call("run direct.sql").ok());
}

#[test]
fn a_key_keeps_to_one_partition_and_a_refusal_fails_the_run() {
    let kafka = Kafka::new(4);
    let rows = (0..60).map(|n| format!("({}, 'x\n{n}')", n % 12)).join(",");
    let sink = |more: &str| {
        Case::new(&format!(
            "CREATE TABLE t (k INT, s STRING) WITH ({}, 'format' = 'csv', 'emit' = 'snapshot' {more}); INSERT INTO t VALUES {rows}",
            kafka.options()
        ))
    };
    sink(", 'key.fields' = 'k'").run("").ok();
    let back = Case::new(&format!(
        "CREATE TABLE t (k INT, s STRING, `partition` INT METADATA) WITH ({}, 'format' = 'csv' {BOUNDED});
         SELECT COUNT(DISTINCT s), COUNT(DISTINCT k * 10 + `partition`), COUNT(DISTINCT `partition`) > 1 FROM t",
        kafka.options()
    ));
    assert_eq!(back.run("--emit snapshot --format csv").ok().lines().last(), Some("60,12,true"));
    sink(", 'key.fields' = 'kk'").run("").says(2, &["`kk`", "`k`"]);
    sink(", 'properties.linger' = '1'").run("").says(2, &["'properties.linger'"]);
    kafka.0.request_errors(RDKafkaApiKey::Produce, &[RDKafkaRespErr::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED]);
    sink("").run("").says(1, &["cannot write the topic t", "uthorization"]);
}

#[test]
fn bad_messages_name_their_offset_and_debezium_is_read() {
    let kafka = Kafka::new(1);
    let row = |id: i32| json!({"id": id});
    let records = [change("c", 1, Value::Null, row(1)), change("c", 2, Value::Null, row(2)), "{".into()];
    kafka
        .send(records.into_iter().chain([change("d", 3, row(1), Value::Null), String::new()]).map(|text| (0, 1, text)));
    let case = |more: &str| {
        Case::new(&format!(
            "CREATE TABLE t (id INT PRIMARY KEY) WITH ({}, 'value.format' = 'debezium-json' {BOUNDED} {more}); SELECT * FROM t",
            kafka.options()
        ))
    };
    case("").run("").says(1, &["the topic t, partition 0, offset 2", "no JSON object"]);
    let skipping = case(", 'on-error' = 'skip'");
    assert_eq!(skipping.run("--emit snapshot --format csv").ok(), "id\n2\n");
    assert!(skipping.read("q.skipped.jsonl").contains("offset 2"));
    kafka.0.topic_error("t", RDKafkaRespErr::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART).unwrap();
    case("").run("").says(1, &["the topic t", "Unknown topic", "check 'topic'"]);
}

#[test]
#[cfg(debug_assertions)]
fn a_sink_has_each_message_once_after_crashes() {
    let kafka = Kafka::new(1);
    let rows: String = (0..40).map(|ts| format!("{ts}\n")).collect();
    let case = Case::new(&format!(
        "CREATE TABLE s (ts BIGINT, WATERMARK FOR ts AS ts) WITH ('path' = 's.csv');
         CREATE TABLE t (ts BIGINT) WITH ({}, 'emit' = 'update'); INSERT INTO t SELECT ts FROM s",
        kafka.options()
    ));
    let (case, flags) = (case.with("s.csv", format!("ts\n{rows}")), "--checkpoint saved --checkpoint-every 6");
    // Before the rename, the transaction is committed and the checkpoint is not.
    for stage in ["synced:3", "created:1", "renamed:2"] {
        case.crash(stage, flags, "");
    }
    case.run(flags).ok();
    let reader =
        Case::new(&format!("CREATE TABLE t (ts BIGINT) WITH ({} {BOUNDED}); SELECT ts FROM t", kafka.options()));
    assert_eq!(reader.run("--emit snapshot --format csv").ok(), format!("ts\n{rows}"));
}

#[test]
#[cfg(debug_assertions)]
fn a_source_goes_on_from_its_offsets() {
    let kafka = Kafka::new(2);
    kafka.send_times(0, 1..9);
    kafka.send_times(1, [2, 14]);
    let (case, flags) = (kafka.counts(BOUNDED), "--output out --checkpoint saved --checkpoint-every 3");
    let whole = case.run("").ok();
    case.crash("renamed:2", flags, "");
    // What came after the run began is no part of a bounded input.
    kafka.send_times(0, [25]);
    case.run(flags).ok();
    assert_eq!(case.read("out"), whole);

    let (case, flags) = (kafka.counts(""), format!("{flags} --record r.changes"));
    let has_rows =
        |rows: usize| case.path("r.changes").exists() && case.read("r.changes").matches("insert").count() >= rows;
    case.start(&flags).until("eleven rows", |_| has_rows(11));
    kafka.send_times(1, [27, 38]);
    let run = case.start(&flags);
    run.until("the last", |_| case.read("r.changes").contains(r#"{"ts":38}"#));
    run.interrupt().ok();
    assert!(has_rows(13) && !has_rows(14));
    assert_eq!(case.run("--replay r.changes").ok(), case.read("out"));
}
