fn main() {
    let module = ferrule_build::Module::new("src/saxpy.cl");
    module.compile().unwrap();
}
