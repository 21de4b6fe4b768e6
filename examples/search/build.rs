fn main() {
    let module = ferrule_build::Module::new("src/kernels.cl");
    module.compile().unwrap();
}
