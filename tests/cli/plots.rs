//! The report and `recant plot` are well-formed, stand alone, and keep users' text as text.

use crate::{Case, WINDOWED_COUNT, changes};

const HOSTILE: &str = "</svg><script>alert(1)</script>";

/// Each SVG picture in `page`, which must parse as XML and have only finite coordinates.
fn pictures(page: &str) -> Vec<roxmltree::Document<'_>> {
    assert!(!["<script", "NaN", "\"inf", "src=", "href=", "url("].iter().any(|text| page.contains(text)), "{page}");
    let ends = page.match_indices("</svg>").map(|(at, tag)| at + tag.len());
    page.match_indices("<svg ")
        .zip(ends)
        .map(|((start, _), end)| roxmltree::Document::parse(&page[start..end]).unwrap())
        .collect()
}

fn texts(picture: &roxmltree::Document<'_>) -> Vec<String> {
    picture.descendants().filter(|node| node.is_text()).filter_map(|node| node.text()).map(str::to_owned).collect()
}

#[test]
fn a_report_has_every_figure_in_human_units() {
    let case = Case::new(&format!("-- {HOSTILE}\n{WINDOWED_COUNT}"));
    case.call("generate --events 1500 --delay pareto:10,1.5 --output <b>.csv").ok();
    case.call("sweep q.sql --input t=<b>.csv --unit s --block 0,30,600 --remember 0,30,600 --report r.html").ok();
    let page = case.read("r.html");
    assert!(page.contains("&lt;/svg&gt;&lt;script&gt;") && page.contains("&lt;b&gt;.csv"));
    let pictures = pictures(&page);
    assert_eq!(pictures.len(), 6 + 3 + 1 + 1);
    assert!(["30 s", "10 min"].iter().all(|label| texts(&pictures[0]).contains(&(*label).to_owned())));
    for scatter in &pictures[6..9] {
        assert!(
            ["strong", "middle", "weak"].iter().all(|name| texts(scatter).contains(&(*name).to_owned())),
            "{:?}",
            texts(scatter)
        );
    }
}

#[test]
fn the_front_leaves_out_a_level_that_another_beats() {
    let case = Case::new(WINDOWED_COUNT).with("t.csv", "ts,arrival\n1,1\n11,11\n5,13\n21,21\n31,32\n41,41\n51,51\n");
    case.call("sweep q.sql --block 0 --remember 0,6,25 --report r.html").ok();
    let page = case.read("r.html");
    assert!(
        page.contains("<tr><td>1</td><td>0</td><td>0</td>") && page.contains("<tr><td>2</td><td>0</td><td>6</td>"),
        "{page}"
    );
    assert!(!page.contains("<tr><td>3</td>"));
}

#[test]
fn a_plot_draws_each_change_and_the_seal() {
    let script =
        changes(&format!(r#"+ 1 "-inf" null {{"{HOSTILE}":"\u0007"}}; + 2 4 6 {{}}; W 5; - 2 9; - 1 7; + 3 1 2 {{}}"#));
    let svg = Case::new("").with("a", script).call("plot a").ok();
    let [picture] = &pictures(&svg)[..] else { panic!() };
    let (texts, dots) = (texts(picture), picture.descendants().filter(|node| node.has_tag_name("circle")));
    assert!(
        ["inserted", "extended", "taken back", "sealed by a sync"].iter().all(|key| texts.contains(&(*key).to_owned()))
    );
    assert!(texts.iter().any(|text| text.contains(HOSTILE)));
    // Each change has a dot at its sync time: −∞, 4, 6, 7, and the late one at 1.
    let across: Vec<f64> = dots.map(|dot| dot.attribute("cx").unwrap().parse().unwrap()).collect();
    let tick = (across[1] - across[4]) / 3.0;
    assert!(across.len() == 5 && across[0] < across[4] && (across[3] - across[2] - tick).abs() < 0.2, "{across:?}");
}

#[test]
fn too_much_to_draw_names_a_stretch_that_fits() {
    let case = Case::new("");
    case.call("generate --events 20005 --output t.csv").ok();
    case.call("plot t.csv --time ts --arrival arrival").says(1, &["over 20000", "--until 20000 fits"]);
    let svg = case.call("plot t.csv --time ts --arrival arrival --since 100 --until 400").ok();
    assert_eq!(pictures(&svg)[0].descendants().filter(|node| node.has_tag_name("circle")).count(), 300);
    case.call("plot t.csv --time ts --until 0").says(1, &["no changes to draw"]);
    case.call("plot t.csv --time ts --since 2024-01-01").says(2, &["is no time here"]);
}

#[test]
fn a_stretch_shows_the_seal_that_was_in_force() {
    let case = Case::new("").with("a", changes("W 2; W 3; + 1 4 6 {}"));
    assert!(case.call("plot a --since 2").ok().contains("sealed by a sync"));
}
