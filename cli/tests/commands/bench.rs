//! `ferrule bench`.

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::{assert_says, each, ferrule, named};

#[test]
fn bench_gives_each_figure_beside_its_baseline() {
    let report = ferrule("bench --size 1 --repeats 2").json(0);
    let figures = &report["devices"][0]["figures"];
    assert_eq!(
        each(figures, "name"),
        json!([
            "copy",
            "fill-3",
            "fill-8",
            "fill-12",
            "fill-16",
            "fill-127",
            "fill-128",
            "copy-with-event",
            "overlap-pinned",
            "overlap-pageable",
            "overlap-kernel",
            "overlap-kernel-gain",
            "chained-commands"
        ])
    );
    for figure in figures.as_array().unwrap() {
        let numbers = [
            &figure["value"],
            &figure["baseline"]["value"],
            &figure["ratio"],
        ];
        let [ours, other, ratio] = numbers.map(|number| number.as_f64().unwrap());
        let faster_by = if figure["unit"] == "us" {
            other / ours
        } else {
            ours / other
        };
        assert!((ratio / faster_by - 1.0).abs() < 1e-9, "{figure}");
        let met = figure["target"]["min_ratio"]
            .as_f64()
            .map(|least| ratio >= least);
        assert_eq!(figure["met"], json!(met));
    }
    let copy = named(figures, "copy");
    assert_eq!(
        json!([
            copy["bytes"],
            copy["unit"],
            copy["baseline"]["name"],
            copy["target"]
        ]),
        json!([1 << 20, "GB/s", "memcpy", { "min_ratio": 0.95 }])
    );
}

#[test]
fn a_figure_with_a_kernel_is_skipped_without_a_compiler() {
    let mut bench = ferrule("bench --size 1 --repeats 1 overlap-pinned overlap-kernel")
        .with("FERRULE_CC", "/absent/cc");
    assert!(bench.text(0)[0].contains("skipped: "));
    let device = &bench.json(0)["devices"][0];
    assert_eq!(each(&device["figures"], "bytes"), json!([2 << 20]));
    assert_says(
        &named(&device["skipped"], "overlap-kernel")["reason"],
        "/absent/cc",
    );
}

#[test]
#[cfg(feature = "vulkan")]
#[ignore = "needs a Vulkan device"]
fn the_out_of_order_figures_leave_the_right_bytes_on_vulkan() {
    let report = ferrule("bench -a vulkan --size 1 --repeats 1 overlap-* chained-*").json(0);
    let device = &report["devices"][0];
    assert_eq!(device["figures"].as_array().unwrap().len(), 5);
    assert_eq!(device["skipped"], json!([]));
}

#[test]
fn bench_measures_only_what_matches() {
    let mut bench = ferrule("bench --size 1 --repeats 1 copy fill-12?");
    assert!(bench.text(0)[0].contains("memcpy"));
    assert_eq!(
        each(&bench.json(0)["devices"][0]["figures"], "name"),
        json!(["copy", "fill-127", "fill-128"])
    );
}

#[test]
fn a_plot_is_drawn_from_a_run_or_from_its_json() {
    let mut bench = ferrule("bench --size 1 --repeats 1 copy --plot");
    let [picture, again, saved] =
        ["a.svg", "b.svg", "saved.json"].map(|name| bench.folder.path().join(name));
    bench.command.arg(&picture);
    let mut report = bench.json(0);
    assert_eq!(
        each(&report["sweeps"], "direction"),
        json!(["upload", "download"])
    );
    let curves = &report["sweeps"][0]["curves"];
    assert_eq!(each(curves, "name"), json!(["Ferrule, pageable", "memcpy"]));
    assert_eq!(
        each(&curves[1]["points"], "bytes"),
        json!([4 << 10, 16 << 10, 64 << 10, 256 << 10, 1 << 20])
    );
    let svg = fs::read_to_string(picture).unwrap();
    assert!(
        ["cpu download", "memcpy", "256 KiB"]
            .iter()
            .all(|label| svg.contains(label))
    );

    let redraw = |report: &Value, to: &Path| {
        fs::write(&saved, report.to_string()).unwrap();
        let mut redraw = ferrule("bench --from");
        redraw.command.arg(&saved).arg("--plot").arg(to);
        redraw
    };
    report["sweeps"][0]["device"] = "</text> & co".into();
    assert_eq!(redraw(&report, &again).json(0), json!({ "plot": again }));
    let [_, refusal] = redraw(&report, &again.with_extension("png")).text(2);
    assert!(refusal.contains("the plot is SVG"), "{refusal}");
    let alias = saved.with_file_name("alias.svg");
    std::os::unix::fs::symlink(&saved, &alias).unwrap();
    assert!(redraw(&report, &alias).refusal(1).contains("would be lost"));
    report["sweeps"][0]["curves"] = json!([]);
    assert!(redraw(&report, &again).refusal(1).contains("no curve"));
    assert!(
        fs::read_to_string(again)
            .unwrap()
            .contains("&lt;/text&gt; &amp; co")
    );
}

#[test]
fn a_plot_that_cannot_be_written_is_refused_before_measuring() {
    let refusal = ferrule("bench --plot /absent/plot.svg").refusal(1);
    assert!(
        refusal.contains("cannot write \"/absent/plot.svg\""),
        "{refusal}"
    );
}
