//! A checkpoint's state finds its operator by id, and is refused if its schema differs.

use recant::aggregate::{Count, Max, Sum};
use recant::{Changes, Checkpoints, Error, Event, Input, Level, Message, Options, Output, Run, Stream};

type Row = (i64, i64);

struct Query {
    inputs: [Input<Row, Changes>; 2],
    result: Stream<Row>,
}

impl Query {
    fn of(make: impl Fn(Stream<Row>, Stream<Row>) -> Stream<Row>) -> Query {
        let inputs = ["a", "b"].map(Input::changes);
        let result = make(inputs[0].stream(), inputs[1].stream());
        Query { inputs, result }
    }

    /// The two inputs have other rows and other syncs, and each retracts what it inserted four steps before.
    fn feed(&self, run: &mut Run<Row>, steps: std::ops::Range<i64>) {
        for step in steps {
            for (side, input) in (0..).zip(&self.inputs) {
                let row = (step % 3, step * (7 + side) % 10);
                run.send(input, step, Message::insert(step, Event::since(step, row))).unwrap();
                if step >= 4 {
                    run.send(input, step, Message::retract(step - 4, step + side)).unwrap();
                }
                run.sync(input, step, step - 1 - 3 * side).unwrap();
            }
        }
    }

    fn finish(&self, mut run: Run<Row>, from: i64) -> Vec<Output<Row>> {
        self.feed(&mut run, from..40);
        run.finish().unwrap();
        run.drain().collect()
    }

    fn unbroken(&self) -> Vec<Output<Row>> {
        self.finish(Run::new(&self.result, Level::MIDDLE).unwrap(), 0)
    }

    /// Runs half of this query, and the rest as `later`.
    fn resumed_as(&self, later: &Query) -> Result<Vec<Output<Row>>, Error> {
        let mut first = Run::new(&self.result, Level::MIDDLE)?;
        self.feed(&mut first, 0..20);
        let mut second = Run::new(&later.result, Options::new(Level::MIDDLE).workers(2))?;
        second.restore(first.save()?)?;
        Ok(later.finish(second, 20))
    }
}

fn sums(rows: &Stream<Row>) -> Stream<Row> {
    rows.reduce(Sum).map_values(|sum| sum as i64)
}

fn paired(left: &Stream<Row>, right: &Stream<Row>) -> Stream<Row> {
    left.join(right).map_values(|(left, right)| 1000 * left + right)
}

#[test]
fn swapped_key_columns_are_refused() {
    let counts = |schema: &'static str, key: fn(Row) -> Row| {
        Query::of(move |a, b| {
            let keyed = a.union(&b).map(move |row| (key(row), ())).with_schema(schema);
            let counts = keyed.filter(|_| true).reduce(Count).labelled("to counts");
            counts.map(|((first, _), count)| (first, count as i64))
        })
    };
    let before = counts("key (shop, item)", |row| row);
    assert_eq!(before.resumed_as(&counts("key (shop, item)", |row| row)), Ok(before.unbroken()));
    let error = before.resumed_as(&counts("key (item, shop)", |(shop, item)| (item, shop))).unwrap_err().to_string();
    for part in ["`reduce to counts`", "reads `key (item, shop)`", "state is of `key (shop, item)`"] {
        assert!(error.contains(part), "{error}");
    }
}

#[test]
fn a_schema_reaches_the_operators_that_shortcuts_put_in() {
    let hops = |schema: &'static str| {
        Query::of(move |a, b| {
            a.union(&b).hopping(8, 2).with_schema(schema).reduce(Max).map(|((key, _), max)| (key, max))
        })
    };
    assert_eq!(hops("x").resumed_as(&hops("x")), Ok(hops("x").unbroken()));
    assert!(hops("x").resumed_as(&hops("y")).unwrap_err().to_string().contains("reads `y`"));
}

#[test]
fn swapped_sides_of_a_join_are_refused() {
    let join = Query::of(|a, b| paired(&a.with_schema("of a"), &b.with_schema("of b")));
    let swapped = Query::of(|a, b| paired(&b.with_schema("of b"), &a.with_schema("of a")));
    assert!(join.resumed_as(&swapped).unwrap_err().to_string().contains("reads `of b; of a`"));
}

/// Two reductions of `a` are twins. `backwards` makes the inputs and the operators in the opposite order.
fn three_reductions(backwards: bool) -> Query {
    let inputs = if backwards {
        let [b, a] = ["b", "a"].map(Input::changes);
        [a, b]
    } else {
        ["a", "b"].map(Input::changes)
    };
    let make = |part: usize| match part {
        0 => sums(&inputs[0].stream().map_values(|value| value)),
        1 => sums(&inputs[0].stream().map_values(|value| value * value)),
        _ => sums(&inputs[1].stream()),
    };
    let mut parts = if backwards { [2, 1, 0] } else { [0, 1, 2] }.map(make);
    if backwards {
        parts.reverse();
    }
    let result = paired(&paired(&parts[0], &parts[1]), &parts[2]);
    Query { inputs, result }
}

#[test]
fn inputs_and_operators_that_were_made_in_another_order_load() {
    let before = three_reductions(false);
    let after = three_reductions(true);
    assert_eq!(before.resumed_as(&after), Ok(before.unbroken()));

    let folder = tempfile::tempdir().unwrap();
    let mut checkpoints = Checkpoints::new(&folder);
    let (mut run, _) = checkpoints.resume::<_, ()>(&before.result, Level::MIDDLE).unwrap();
    before.feed(&mut run, 0..20);
    checkpoints.save(&mut run, &()).unwrap();
    let (run, _) = checkpoints.resume::<_, ()>(&after.result, Level::MIDDLE).unwrap();
    assert_eq!(after.finish(run, 20), before.unbroken());
}

#[test]
fn maps_and_labels_change_no_id_and_schemas_tell_twins_apart() {
    let squares = |a: &Stream<Row>| sums(&a.map_values(|value| value * value).with_schema("squares"));
    let before = Query::of(|a, b| paired(&sums(&a.with_schema("values")).union(&squares(&a)), &b));
    let after = Query::of(|a, b| {
        let values = sums(&a.with_schema("values").map(|row| row)).labelled("another label");
        paired(&squares(&a).union(&values), &b.filter(|_| true))
    });
    assert_eq!(before.resumed_as(&after), Ok(before.unbroken()));
}

#[test]
fn state_that_is_missing_or_left_over_is_refused() {
    let plain = Query::of(|a, b| a.union(&b));
    let of_a = Query::of(|a, b| sums(&a).union(&b));
    let of_b = Query::of(|a, b| a.union(&sums(&b)));
    let only_a = Query::of(|a, _| a);
    for (before, after, why) in [
        (&plain, &of_a, "no state for the operator `reduce`"),
        (&of_a, &of_b, "no state for the operator `reduce`"),
        (&of_a, &plain, "which the query lacks"),
        (&plain, &only_a, "the input b/1, which the query does not read"),
    ] {
        let error = before.resumed_as(after).unwrap_err().to_string();
        assert!(error.contains(why), "{error}");
    }
}
