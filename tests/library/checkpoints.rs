//! Checkpoints and clusters from Rust. `ResumingChangesNothing` tries each operator's state.

use std::net::TcpListener;
use std::path::Path;
use std::time::Duration;

use recant::aggregate::{Avg, Count, Distinct, Max, Sum};
use recant::{Checkpoints, Cluster, Engine, Error, Event, Frame, Input, Level, Options, Output, Run, Stream};

use crate::plans::Row;

type Query = fn(&Input<Row>) -> Stream<Row>;
type Emitted = Vec<Output<Row>>;

fn sums(input: &Input<Row>, length: i64) -> Stream<Row> {
    input.stream().moving(length).reduce(Sum).map_values(|sum| sum as i64)
}

fn event(time: i64) -> Event<Row> {
    Event::since(time - time % 7 % 4, ((time % 3) as u8, time * time % 11))
}

fn give(run: &mut Run<Row>, input: &Input<Row>, mut times: std::ops::Range<i64>) -> Result<(), Error> {
    times.try_for_each(|time| run.insert(input, time, event(time)))
}

#[track_caller]
fn fails<T>(outcome: Result<T, Error>, says: &str) {
    let error = outcome.map(drop).unwrap_err().to_string();
    assert!(error.contains(says), "{error}");
}

#[test]
fn what_has_changed_is_refused_by_name() {
    let (folder, input) = (tempfile::tempdir().unwrap(), Input::log("t"));
    let mut first = Checkpoints::new(&folder);
    let (mut run, _) = first.resume::<_, ()>(&sums(&input, 5), Level::MIDDLE).unwrap();
    give(&mut run, &input, 0..9).and_then(|()| first.save(&mut run, &9_i64)).unwrap();
    let resume = |query: &Stream<Row>, options: Options| Checkpoints::new(&folder).resume::<_, i64>(query, options);
    fails(resume(&sums(&input, 5), Level::MIDDLE.into()), "another run is using");
    drop(first);
    fails(resume(&sums(&input, 6), Level::MIDDLE.into()), "another query");
    fails(resume(&sums(&Input::log("u"), 5), Level::MIDDLE.into()), "another query");
    fails(resume(&sums(&input, 5), Level::WEAK.into()), "another level");
    fails(resume(&sums(&input, 5), Options::new(Level::MIDDLE).engine(Engine::Reference)), "only the timely engine");
    fails(Checkpoints::new(&folder).version("2").resume::<_, i64>(&sums(&input, 5), Level::MIDDLE), "another version");
    fails(Checkpoints::new(&folder).resume::<_, (i64, String)>(&sums(&input, 5), Level::MIDDLE), "its position");
    assert_eq!(resume(&sums(&input, 5), Options::new(Level::MIDDLE).workers(2)).unwrap().1, Some(9));
}

#[test]
fn a_run_that_is_just_ending_is_waited_for() {
    let (folder, query) = (tempfile::tempdir().unwrap(), sums(&Input::log("t"), 5));
    let mut ending = Checkpoints::new(&folder);
    drop(ending.resume::<_, ()>(&query, Level::MIDDLE).unwrap());
    std::thread::spawn(move || {
        std::thread::sleep(Duration::from_millis(50));
        drop(ending);
    });
    assert!(Checkpoints::new(&folder).resume::<_, ()>(&query, Level::MIDDLE).is_ok());
}

#[test]
fn one_is_due_only_between_steps() {
    let (folder, input) = (tempfile::tempdir().unwrap(), Input::log("t"));
    let mut checkpoints = Checkpoints::new(&folder).every_messages(3);
    let (mut run, _) = checkpoints.resume::<_, ()>(&sums(&input, 5), Level::MIDDLE).unwrap();
    give(&mut run, &input, 0..2).unwrap();
    assert!(!checkpoints.is_due(&run, 2));
    give(&mut run, &input, 2..3).unwrap();
    assert!(!checkpoints.is_due(&run, 2) && checkpoints.is_due(&run, 3));
    checkpoints.save(&mut run, &()).unwrap();
    assert!(!checkpoints.is_due(&run, 3));
    assert!(Checkpoints::new(&folder).every(Duration::ZERO).is_due(&run, 3));
    fails(Checkpoints::new(&folder).save(&mut run, &()), "`resume` first");
}

fn every_operator(input: &Input<Row>) -> Stream<Row> {
    let (rows, counted) = (input.stream(), |count: u64| count as i64);
    let parts = [
        rows.moving(6).join(&rows.moving(3)).map_values(|(left, right)| left - right),
        rows.moving(9)
            .reduce(((Avg, Max), Distinct(Count)))
            .map_values(|((mean, most), kinds)| (mean.get() * 8.0) as i64 + most + kinds as i64),
        rows.tumbling(7).reduce(Max).map(|((key, _), most)| (key, most)),
        rows.hopping(12, 4).reduce(Sum).map(|((key, _), sum)| (key, sum as i64)),
        rows.sessions(3).reduce(Count).map(move |((key, _), count)| (key, counted(count))),
        rows.over(Frame::rows(-2..=0), Max).map_values(|(value, most)| value + most.unwrap_or(-1)),
        rows.scan_expiring(8, |last: &mut Option<i64>, &value, _| last.replace(value)),
        rows.moving(5).via_differential(|rows| rows.distinct()),
    ];
    let marked = (0..).zip(parts).map(|(index, part)| part.map(move |(key, value)| (key + 3 * index, value)));
    marked.reduce(|all, part| all.union(&part)).unwrap()
}

/// It was saved before `event(30)`, with its output undrained. Every later version must open it; never make it again.
#[test]
fn a_checkpoint_of_format_1_opens() {
    let (folder, input, name) = (tempfile::tempdir().unwrap(), Input::log("t").watermark(4), "checkpoint-00000001");
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1/library");
    std::fs::copy(stored.join(name), folder.path().join(name)).unwrap();
    let finished = |mut run: Run<Row>, from: i64| {
        give(&mut run, &input, from..60).and_then(|()| run.finish()).unwrap();
        run.drain().collect::<Vec<_>>()
    };
    let options = Options::new(Level::new(2, 20)).workers(2);
    let (run, position) = Checkpoints::new(&folder).resume(&every_operator(&input), options.clone()).unwrap();
    assert_eq!(position, Some(30_i64));
    assert_eq!(finished(run, 30), finished(Run::new(&every_operator(&input), options).unwrap(), 0));
}

/// Rows that are cut short, in an outer join that waits, and an aggregate of that.
fn waiting_join(input: &Input<(i64, i64), recant::Changes>) -> Stream<(i64, u64)> {
    let rows = input.stream();
    let late = rows.filter(|row| row.1 % 4 == 0);
    rows.pairing(&late).within(1..=9).left().reduce(Count)
}

fn revise(run: &mut Run<(i64, u64)>, input: &Input<(i64, i64), recant::Changes>, steps: std::ops::Range<i64>) {
    for step in steps {
        run.send(input, step, recant::Message::insert(step, Event::new(step, step + 3 + step % 11, (step % 3, step))))
            .unwrap();
        if step % 2 == 0 && step >= 2 {
            run.send(input, step, recant::Message::retract(step - 2, step + step % 13)).unwrap();
        }
        run.sync(input, step, step - 3).unwrap();
    }
}

/// `output.txt` is what release 0.1 gave. The state fits only its join, so the run ends as it would have then.
#[test]
fn a_waiting_join_of_format_1_goes_on_by_its_rules() {
    let (folder, input, name) = (tempfile::tempdir().unwrap(), Input::changes("t"), "checkpoint-00000001");
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/format-1/waiting-join");
    std::fs::copy(stored.join(name), folder.path().join(name)).unwrap();
    let mut output = Vec::new();
    for until in [45, 60] {
        let mut checkpoints = Checkpoints::new(&folder);
        let (mut run, position) = checkpoints.resume(&waiting_join(&input), Level::MIDDLE).unwrap();
        revise(&mut run, &input, position.unwrap()..until);
        checkpoints.save(&mut run, &until).unwrap();
        run.finish().unwrap();
        output = run.drain().collect();
    }
    let line = |output: &recant::Output<(i64, u64)>| match output {
        recant::Output::Change { arrival, change } => {
            format!("{arrival} {} {} {} {:?}\n", change.start, change.old_end, change.new_end, change.row)
        }
        recant::Output::Sync { arrival, time } => format!("{arrival} sync {time}\n"),
    };
    assert_eq!(String::from_iter(output.iter().map(line)), std::fs::read_to_string(stored.join("output.txt")).unwrap());
}

/// Two threads stand in for processes. Gives what the first said, and how the second ended.
fn on_two(queries: [Query; 2]) -> (Result<Emitted, Error>, Result<(), Error>) {
    let hosts =
        [(); 2].map(|()| TcpListener::bind("127.0.0.1:0").unwrap()).map(|free| free.local_addr().unwrap().to_string());
    let (join, input) =
        (|process| Cluster::join(&hosts, process, Duration::from_secs(60)), || Input::log("t").watermark(4));
    std::thread::scope(|scope| {
        let second = scope.spawn(|| join(1)?.serve(&queries[1](&input()), Level::MIDDLE));
        let first = || {
            let input = input();
            let mut run = Run::new(&queries[0](&input), Options::new(Level::MIDDLE).batch_size(9).cluster(&join(0)?))?;
            give(&mut run, &input, 0..60).and_then(|()| run.finish()).map(|()| run.drain().collect())
        };
        (first(), second.join().unwrap())
    })
}

#[test]
fn a_cluster_emits_what_one_worker_does() {
    let input = Input::log("t").watermark(4);
    let mut alone = Run::new(&every_operator(&input), Level::MIDDLE).unwrap();
    give(&mut alone, &input, 0..60).and_then(|()| alone.finish()).unwrap();
    assert_eq!(on_two([every_operator; 2]), (Ok(alone.drain().collect()), Ok(())));
}

#[test]
fn a_panic_on_either_process_ends_both_with_an_error() {
    let sound: Query = |input| input.stream().map(|(_, v)| (v as u8, v)).reduce(Max).map(|row| row);
    let faulty: Query = |input| input.stream().map(|(_, v)| (v as u8, v)).reduce(Max).map(|_| panic!("out of cheese"));
    for queries in [[sound, faulty], [faulty, sound]] {
        let (first, second) = on_two(queries);
        fails(first, "out of cheese");
        fails(second, "out of cheese");
    }
}

#[test]
fn processes_with_other_queries_refuse_each_other() {
    let (first, second) = on_two([|input| sums(input, 5), |input| sums(input, 6)]);
    fails(first, "another query");
    fails(second, "another query");
}
