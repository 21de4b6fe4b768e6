//! Paths as users type them. No shell has expanded a `~` that is in quotes or in a file.
//!
//! Every crate that reads a path can reach this one.

use std::env;
use std::path::{Path, PathBuf};

/// The path that a variable holds, unless it is unset or empty.
pub fn of_variable(name: &str) -> Option<PathBuf> {
    let value = env::var_os(name).filter(|value| !value.is_empty())?;
    Some(expand(value.as_ref()))
}

/// Puts the home folder for a first component that is `~`.
pub fn expand(path: &Path) -> PathBuf {
    match path.strip_prefix("~").ok().zip(env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => path.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_first_component_is_the_home_folder() {
        let home = env::home_dir().unwrap();
        assert_eq!(expand("~".as_ref()), home);
        assert_eq!(expand("~/a/b".as_ref()), home.join("a/b"));
        for path in ["~a/b", "a/~/b", "./~", "/~"].map(Path::new) {
            assert_eq!(expand(path), path);
        }
    }
}
