// The released script watches a `build.rs` beside the manifest. Without one, every build reruns it.
include!("0.1.0/examples/adapter/build.rs");
