use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use super::CodeObject;

/// Any prefix is refused, and any changed byte is refused or read within bounds.
fn survives_damage(file: &[u8]) {
    for at in 0..file.len() {
        assert!(CodeObject::new(&file[..at]).is_err(), "cut at {at}");
        for byte in [0, 0x7F, 0xDD, 0xFF] {
            let mut damaged = file.to_vec();
            damaged[at] = byte;
            let _ = CodeObject::new(&damaged);
        }
    }
}

#[test]
fn a_damaged_code_object_is_refused() {
    let kernel = hip_stand_in::Kernel::new("fill", &[8, 4], |_| Ok(()));
    let file = hip_stand_in::CodeObject::new("gfx90a", vec![kernel]).build();
    assert_eq!(CodeObject::new(&file).unwrap().kernel_names(), ["fill"]);
    survives_damage(&file);
}

#[test]
fn a_fuzzed_code_object_is_refused_or_is_as_long_as_it_claims() {
    let kernel = |name| hip_stand_in::Kernel::new(name, &[8, 4], |_| Ok(()));
    let file = hip_stand_in::CodeObject::new("gfx90a", vec![kernel("a"), kernel("b")]).build();
    ferrule_fuzz::fuzz(&[file], |file| {
        let claimed = ferrule_gpu::elf_size(file);
        CodeObject::new(file).is_ok_and(|code| {
            assert!(claimed.unwrap() <= file.len() as u64);
            code.kernel(c"a").is_some()
        })
    });
}

#[test]
fn code_for_another_machine_is_refused() {
    let this_program = std::fs::read(std::env::current_exe().unwrap()).unwrap();
    let error = CodeObject::new(&this_program).err().unwrap();
    assert!(error.to_string().ends_with("not for an AMD GPU"), "{error}");
}

const SOURCE: &CStr = cr#"
struct Three { int a, b, c; };
extern "C" __global__ void __launch_bounds__(128) scale(float *x, char k, Three t, double d) {
    __shared__ float seen[64];
    seen[threadIdx.x] = x[threadIdx.x];
    __syncthreads();
    x[blockIdx.x * blockDim.x + threadIdx.x] = seen[k] * d + t.b;
}
extern "C" __global__ void nothing() {}
"#;

#[test]
#[ignore = "needs ROCm's own compiler; tests/hip-oracle/run names it"]
fn a_real_compilers_kernels_are_understood() {
    for options in [
        [c"--offload-arch=gfx90a", c"-mcode-object-version=4"],
        [c"--offload-arch=gfx1100", c"-mcode-object-version=5"],
    ] {
        let file = compile(options);
        let code = CodeObject::new(&file).unwrap();
        let processor = options[0].to_str().unwrap().rsplit('=').next().unwrap();
        assert!(code.target().unwrap().ends_with(processor));
        assert_eq!(code.kernel_names(), ["scale", "nothing"]);
        let scale = code.kernel(c"scale").unwrap();
        assert_eq!(scale.parameters.unwrap(), [8, 1, 12, 8]);
        assert_eq!((scale.largest_group, scale.local_memory), (128, 256));
        assert_eq!(code.kernel(c"nothing").unwrap().parameters, Some(vec![]));
        survives_damage(&file);
    }
}

fn compile(options: [&CStr; 2]) -> Vec<u8> {
    type Program = *mut c_void;
    type Create =
        extern "C" fn(&mut Program, *const c_char, *const c_char, i32, usize, usize) -> i32;
    type Compile = extern "C" fn(Program, i32, *const *const c_char) -> i32;
    type Get<T> = extern "C" fn(Program, *mut T) -> i32;

    let path = std::env::var_os("FERRULE_TEST_HIPRTC_LIBRARY").unwrap();
    let (options, mut program, mut size) = (options.map(CStr::as_ptr), null_mut(), 0);
    // SAFETY: the library is hipRTC, these are its functions' types, and it is never unloaded.
    unsafe {
        let rtc = Box::leak(Box::new(libloading::Library::new(path).unwrap()));
        let create = rtc.get::<Create>("hiprtcCreateProgram").unwrap();
        let compile = rtc.get::<Compile>("hiprtcCompileProgram").unwrap();
        let get_size = rtc.get::<Get<usize>>("hiprtcGetCodeSize").unwrap();
        let get_code = rtc.get::<Get<u8>>("hiprtcGetCode").unwrap();
        assert_eq!(
            create(&mut program, SOURCE.as_ptr(), c"test".as_ptr(), 0, 0, 0),
            0
        );
        assert_eq!(compile(program, 2, options.as_ptr()), 0);
        assert_eq!(get_size(program, &mut size), 0);
        let mut file = vec![0; size];
        assert_eq!(get_code(program, file.as_mut_ptr()), 0);
        file
    }
}
