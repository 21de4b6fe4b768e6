//! How an adapter learns a loader's release from the calls of its table getters.

use ur_api::layouts::CURRENT;
use ur_api::ur::{ApiVersion, Status};

use crate::imitation::{Loader, apart, call, getters, layout};

const FIRST: &str = "urGetAdapterProcAddrTable";
const SECOND: &str = "urGetBindlessImagesExpProcAddrTable";
const DEVICE: &str = "urGetDeviceProcAddrTable";
const REFUSAL: &str = "ferrule: error: this program's oneAPI runtime is of an unknown release; \
    Ferrule's adapters work with oneAPI 2025.3, 2026.0, 2026.1 and 2026.2\n";

/// What Intel's loaders were seen to pass for two of the tables, and how many slots they have.
const SEEN: [(&str, [usize; 3]); 4] = [
    ("2025.3", [145, 203, 212]),
    ("2026.0", [152, 220, 230]),
    ("2026.1", [153, 225, 235]),
    ("2026.2", [151, 231, 241]),
];

#[test]
fn each_release_gets_its_own_layout() {
    let test = "handshake::each_release_gets_its_own_layout";
    let errors = apart(test, &SEEN.map(|(release, _)| release), |release| {
        let layout = layout(release);
        let loader = Loader::of(layout);
        let count = loader.filled().len();
        let [second, device] = [SECOND, DEVICE].map(|it| layout.slots_of(it).unwrap().start);
        assert!(SEEN.contains(&(release, [second, device, count])));
        assert!(loader.slots[count..].iter().all(|slot| *slot == 0));
        // A loader with several adapters dispatches through the handles instead.
        assert_eq!(loader.dispatched(count + 16), loader.slots[..count + 16]);
    });
    assert_eq!(errors.concat(), "");
}

#[test]
fn a_loader_that_is_given_one_library_twice_gets_both_sets_of_tables() {
    let test = "handshake::a_loader_that_is_given_one_library_twice_gets_both_sets_of_tables";
    apart(test, &["2025.3", "2026.2"], |release| {
        let mut loader = Loader::new();
        for (getter, start) in getters(layout(release)) {
            assert_eq!(loader.ask(getter, start), Status::SUCCESS);
            assert_eq!(loader.ask(getter, start + 2048), Status::SUCCESS);
        }
        assert_eq!(loader.filled().len(), layout(release).functions().count());
        assert_eq!(loader.slots[..2048], loader.slots[2048..]);
    });
}

/// They ignore the result, so a refusal would leave them a count that was never written.
#[test]
fn older_loaders_count_adapters_with_room_for_one_and_no_list() {
    let test = "handshake::older_loaders_count_adapters_with_room_for_one_and_no_list";
    apart(test, &["2025.3", "2026.1"], |release| {
        let (loader, mut count) = (Loader::of(layout(release)), 9u32);
        let status = call!(loader.slots[0], 1u32, 0usize, &raw mut count);
        assert_eq!((status, count), (Status::SUCCESS, 1));
    });
}

#[test]
fn an_unknown_layout_is_refused_at_the_second_getter() {
    let test = "handshake::an_unknown_layout_is_refused_at_the_second_getter";
    let errors = apart(test, &["138", "160"], |start| {
        let mut loader = Loader::new();
        assert_eq!(loader.ask(FIRST, 0), Status::SUCCESS);
        assert_eq!(
            loader.ask(SECOND, start.parse().unwrap()),
            Status::UNSUPPORTED_VERSION
        );
        // This one lies where every known release has it.
        assert_eq!(
            loader.ask("urGetPlatformProcAddrTable", 7),
            Status::UNSUPPORTED_VERSION
        );
        assert!(loader.slots[7..].iter().all(|slot| *slot == 0));
        assert_eq!(loader.adapter(), None);
    });
    errors.iter().for_each(|errors| assert_eq!(errors, REFUSAL));
}

/// The loader of 2025.2 begins with a getter that we do not export.
#[test]
fn a_loader_that_skips_the_first_table_gets_none() {
    let test = "handshake::a_loader_that_skips_the_first_table_gets_none";
    let errors = apart(test, &["143"], |start| {
        let mut loader = Loader::new();
        let status = loader.ask(SECOND, start.parse().unwrap());
        assert_eq!(status, Status::UNSUPPORTED_VERSION);
        assert!(loader.slots.iter().all(|slot| *slot == 0));
    });
    errors.iter().for_each(|errors| assert_eq!(errors, REFUSAL));
}

#[test]
fn a_layout_that_differs_only_in_a_later_table_is_refused_there() {
    let test = "handshake::a_layout_that_differs_only_in_a_later_table_is_refused_there";
    let errors = apart(test, &["2025.3", "2026.2"], |release| {
        let mut loader = Loader::new();
        let before = getters(layout(release)).into_iter();
        for (getter, start) in before.take_while(|(getter, _)| *getter != DEVICE) {
            assert_eq!(loader.ask(getter, start), Status::SUCCESS);
        }
        let moved = layout(release).slots_of(DEVICE).unwrap().start + 1;
        assert_eq!(loader.ask(DEVICE, moved), Status::UNSUPPORTED_VERSION);
        assert_eq!((loader.slots[moved], loader.adapter()), (0, None));
    });
    errors.iter().for_each(|errors| assert_eq!(errors, REFUSAL));
}

#[test]
fn another_api_version_is_refused() {
    let test = "handshake::another_api_version_is_refused";
    let errors = apart(test, &["11", "13"], |version| {
        let mut loader = Loader::new();
        loader.version = ApiVersion(version.parse().unwrap());
        assert_eq!(loader.ask(FIRST, 0), Status::UNSUPPORTED_VERSION);
        assert_eq!(loader.filled(), []);
    });
    errors.iter().for_each(|errors| assert_eq!(errors, REFUSAL));
}

#[test]
fn a_second_loader_is_served_only_if_it_is_of_the_same_release() {
    let test = "handshake::a_second_loader_is_served_only_if_it_is_of_the_same_release";
    let errors = apart(test, &["2025.3"], |release| {
        let first = Loader::of(layout(release));
        let mut newer = Loader::new();
        assert_eq!(newer.ask(FIRST, 0), Status::SUCCESS);
        assert_eq!(newer.ask(SECOND, 151), Status::UNSUPPORTED_VERSION);
        assert_eq!(first.dispatched(first.filled().len()), first.filled());
        assert_eq!(Loader::of(layout(release)).filled(), first.filled());
    });
    let both = "a loader of oneAPI 2026.2 in a process where it serves one of 2025.3";
    errors
        .iter()
        .for_each(|errors| assert!(errors.contains(both), "{errors}"));
}

/// Ferrule 0.1.0's loader reads each table, in the order of 2026.2's structure, into an array on
/// its stack that has zeroes for the table and all ones after it. The arrays may lie at any distance,
/// even one that a release has. Another caller may use one plain array for all, or ones far apart.
#[test]
fn tables_that_are_not_in_one_structure_are_those_of_2026_2() {
    let test = "handshake::tables_that_are_not_in_one_structure_are_those_of_2026_2";
    let cases = [
        "marked 0",
        "marked 7",
        "marked 145",
        "plain 0",
        "plain 2048",
    ];
    let errors = apart(test, &cases, |case| {
        let (kind, distance) = case.split_once(' ').unwrap();
        let mark = if kind == "marked" { usize::MAX } else { 0 };
        let (mut loader, mut tables) = (Loader::new(), Vec::new());
        for (getter, functions) in CURRENT.tables {
            let start = if *getter == FIRST {
                0
            } else {
                distance.parse().unwrap()
            };
            let table = start..start + functions.len();
            loader.slots.fill(mark);
            loader.slots[table.clone()].fill(0);
            assert_eq!(loader.ask(getter, start), Status::SUCCESS, "{getter}");
            assert!(loader.slots[table.end..].iter().all(|slot| *slot == mark));
            tables.extend_from_slice(&loader.slots[table]);
        }
        loader.slots[0] = tables[0];
        assert_eq!(loader.dispatched(tables.len()), tables);
        assert_eq!(Loader::of(CURRENT).filled(), tables);
    });
    assert_eq!(errors.concat(), "");
}

#[test]
fn a_program_with_no_loader_may_ask_in_any_order_for_tables_anywhere() {
    let test = "handshake::a_program_with_no_loader_may_ask_in_any_order_for_tables_anywhere";
    let errors = apart(test, &[""], |_| {
        let mut program = Loader::by_hand();
        for (getter, start) in [(DEVICE, 100), (FIRST, 0), (SECOND, 145)] {
            assert_eq!(program.ask(getter, start), Status::SUCCESS, "{getter}");
        }
        let (tables, device) = (program.dispatched(241), CURRENT.slots_of(DEVICE).unwrap());
        assert_eq!(program.slots[100..][..device.len()], tables[device]);
    });
    assert_eq!(errors.concat(), "");
}
