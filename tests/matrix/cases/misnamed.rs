//! An adapter that a section of another name has loaded.

use std::env;

use crate::client::*;

tests![Alone: it_says_that_the_sections_settings_do_not_apply];

fn it_says_that_the_sections_settings_do_not_apply() {
    let folder = tempfile::tempdir().unwrap();
    let (config, program) = (
        folder.path().join("adapters.toml"),
        env::current_exe().unwrap(),
    );
    let library = program.with_file_name("libur_adapter_example.so");
    let section = format!("adapters.foo = {{ library = {library:?}, tuning.threads = 2 }}");
    std::fs::write(&config, section).unwrap();
    // SAFETY: the process has no other thread yet.
    unsafe {
        env::set_var("FERRULE_CONFIG", config);
        env::set_var("FERRULE_ADAPTERS", "foo");
        env::remove_var("UR_ADAPTERS_FORCE_LOAD");
    }
    let lines = logged(|| {
        ok!(urLoaderInit(
            DeviceInitFlags::empty(),
            LoaderConfigHandle::NULL
        ))
    });
    let explains = |line: &str| line.contains("[adapters.foo] calls itself example");
    assert!(matches!(&lines[..], [line] if explains(line)), "{lines:?}");
    let loaded = &ferrule_loader::report().unwrap().candidates[0];
    assert_eq!(
        (&*loaded.name, loaded.section.as_deref()),
        ("example", Some("foo"))
    );
}
