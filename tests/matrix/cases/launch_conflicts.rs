//! Which commands of an out-of-order queue a launch waits for, and which wait for it.

use super::out_of_order::Stalled;
use super::portable::portable_kernel;
use crate::client::command::*;
use crate::client::program::*;
use crate::client::*;
use crate::kernels::spirv::KERNELS;

tests![
    through_usm_arguments,
    through_buffer_arguments,
    through_stored_pointers,
    through_pointers_in_values,
    through_device_globals,
    between_launches,
    portable_kernels_pass_what_they_do_not_name,
    portable_kernels_pass_the_neighbours_of_what_they_name,
    portable_kernels_that_only_read_pass_each_other,
    on_the_cpu_commands_pass_a_running_kernel,
];

/// Where [`hidden_copy`] has its two pointers.
pub const POINTER_OFFSETS: [[usize; 2]; 2] = [[8, 16], [3, 13]];

/// `main(value: [u8; 24])`, which copies a word. Its two pointers are integers at these offsets of
/// the value, and each points just past its word.
pub fn hidden_copy(f: &Fixture, offsets: [usize; 2]) -> Kernel {
    let [to, from] = offsets.map(|offset| {
        let field = format!("(Bitcast private*u64 (AccessChain private*u8 %value {offset}:u32))");
        format!("(ConvertUToPtr global*u32 (ISub u64 (Load u64 {field} 2 1) 4:u64))")
    });
    let il = kernel_cases::assemble(&format!(
        r#"EntryPoint 6 %main "main"; Decorate %value FuncParamAttr 2
        Define %main void %value=private*u8[24]
        %start: Store {to} (Load u32 {from}); Return; FunctionEnd"#
    ));
    portable_kernel(f, &il, "main")
}

/// The argument with which [`hidden_copy`] copies to the first word from the second.
pub fn hide(offsets: [usize; 2], words: [Ptr; 2]) -> Vec<Argument> {
    let mut value = vec![0; 24];
    for (offset, word) in offsets.into_iter().zip(words) {
        value[offset..][..8].copy_from_slice(&(word + 4).0.to_ne_bytes());
    }
    vec![Argument::Value(value)]
}

/// One word that a kernel may use.
enum Word<'f> {
    Usm(Memory<'f>),
    Buffer(Buffer),
}

impl Word<'_> {
    fn set(&self, byte: &'static [u8; 1]) -> Command<'static> {
        match self {
            Self::Usm(memory) => fill(memory.start, byte, 4),
            Self::Buffer(buffer) => fill_buffer(**buffer, 0, byte, 4),
        }
    }

    fn get(&self, to: &mut [u8; 4]) -> Command<'static> {
        match self {
            Self::Usm(memory) => copy(Ptr::of_mut(to), memory.start, 4),
            Self::Buffer(buffer) => read(**buffer, 0, 4, Ptr::of_mut(to)),
        }
    }
}

/// Tries a transfer before and after a launch that copies `source` to `target`, in each way that conflicts.
fn try_each_conflict(
    f: &Fixture,
    [target, source]: [Word; 2],
    launch: impl Fn() -> Command<'static>,
) {
    for holder in f.holders() {
        let expect = |conflict: &str, first: Command, second: Command, byte: u8| {
            case!("{conflict}, {holder}");
            f.queue.push(target.set(&[1]));
            f.queue.run(source.set(&[2]));
            Stalled::behind(f, &holder, first).assert_holds(second);
            let mut left = [0; 4];
            f.queue.run(target.get(&mut left));
            assert_eq!(left, [byte; 4]);
        };
        let (mut before, mut after) = ([0; 4], [0; 4]);
        expect("it reads after a write", source.set(&[3]), launch(), 3);
        expect(
            "it writes after a read",
            target.get(&mut before),
            launch(),
            2,
        );
        expect("it writes after a write", target.set(&[3]), launch(), 2);
        expect(
            "a read after its write",
            launch(),
            target.get(&mut after),
            2,
        );
        expect("a write after its read", launch(), source.set(&[3]), 2);
        expect("a write after its write", launch(), target.set(&[3]), 3);
        assert_eq!([before, after], [[1; 4], [2; 4]]);
    }
}

fn two_words(f: &Fixture) -> [Memory<'_>; 2] {
    [(); 2].map(|()| f.memory(Kind::Device, &[0; 4]))
}

fn one_item(kernel: &Kernel, arguments: Vec<Argument>) -> Command<'static> {
    launch(**kernel, Grid::line(1), arguments)
}

fn through_usm_arguments(f: &Fixture) {
    let (kernel, words) = (f.kernel("axpb"), two_words(f));
    let arguments = arguments![&words[0], &words[1], 1, 0];
    try_each_conflict(f, words.map(Word::Usm), || {
        one_item(&kernel, arguments.clone())
    });
}

fn through_buffer_arguments(f: &Fixture) {
    let (kernel, words) = (f.kernel("axpb"), [(); 2].map(|()| f.buffer(&[0; 4])));
    let arguments = arguments![&words[0], &words[1], 1, 0];
    try_each_conflict(f, words.map(Word::Buffer), || {
        one_item(&kernel, arguments.clone())
    });
}

fn through_stored_pointers(f: &Fixture) {
    let (kernel, words) = (f.kernel("follow"), two_words(f));
    let table = f.memory(Kind::Device, &words[1].start.0.to_ne_bytes());
    let arguments = arguments![&words[0], &table];
    try_each_conflict(f, words.map(Word::Usm), || {
        one_item(&kernel, arguments.clone())
    });
}

fn through_pointers_in_values(f: &Fixture) {
    for offsets in POINTER_OFFSETS {
        case!("at {offsets:?}");
        let (kernel, words) = (hidden_copy(f, offsets), two_words(f));
        let arguments = hide(offsets, [words[0].start, words[1].start]);
        try_each_conflict(f, words.map(Word::Usm), || {
            one_item(&kernel, arguments.clone())
        });
    }
}

fn through_device_globals(f: &Fixture) {
    let (program, mut counter) = (f.program("count"), [0u32]);
    let kernel = program.kernel("count");
    let count = || one_item(&kernel, Vec::new());
    let reset = write_global(*program, c"counters", 0, 4, Ptr::of(&[7u32]));
    Stalled::new(f, reset).assert_holds(count());
    Stalled::new(f, count()).assert_holds(count());
    let fetch = read_global(*program, c"counters", 0, 4, Ptr::of_mut(&mut counter));
    Stalled::new(f, count()).assert_holds(fetch);
    assert_eq!(counter, [11]);
}

/// No launch has a wait list.
fn between_launches(f: &Fixture) {
    let (kernel, queue) = (f.kernel("axpb"), f.new_queue(OUT_OF_ORDER));
    let mut expected = [64 * KIB; 4].map(noise);
    let arrays = (expected.each_ref()).map(|bytes| f.memory(Kind::Device, bytes));
    let mut rng = fastrand::Rng::with_seed(1);
    for step in 0..200 {
        let (to, from) = (rng.usize(..4), rng.usize(..4));
        let arguments = arguments![&arrays[to], &arrays[from], 3, step];
        queue.push(launch(*kernel, Grid::line(16 * KIB), arguments));
        expected[to] = axpb(&expected[from], 3, step);
    }
    queue.finish();
    for (array, bytes) in arrays.iter().zip(&expected) {
        assert_bytes(&array.bytes(), bytes);
    }
}

fn portable_kernels_pass_what_they_do_not_name(f: &Fixture) {
    let (plain, offsets) = (portable_kernel(f, KERNELS, "axpb"), POINTER_OFFSETS[0]);
    let (hidden, [target, source]) = (hidden_copy(f, offsets), two_words(f));
    let unrelated = f.allocate(Kind::Device, 4);
    for (kernel, arguments) in [
        (plain, arguments![&target, &source, 1, 0]),
        (hidden, hide(offsets, [target.start, source.start])),
    ] {
        let (launch, fill) = (
            || one_item(&kernel, arguments.clone()),
            || fill(unrelated.start, &[1], 4),
        );
        Stalled::new(f, fill()).assert_passes(launch());
        Stalled::new(f, launch()).assert_passes(fill());
    }
}

/// Were there no gap between them, the start of one would also be the end of the other.
fn portable_kernels_pass_the_neighbours_of_what_they_name(f: &Fixture) {
    let kernel = portable_kernel(f, KERNELS, "axpb");
    for size in [PAGE, 34 * MIB] {
        let pair = [(); 2].map(|()| f.allocate(Kind::Device, size));
        for [named, other] in [[&pair[0], &pair[1]], [&pair[1], &pair[0]]] {
            let launch = one_item(&kernel, arguments![named, named, 1, 0]);
            Stalled::new(f, fill(other.start, &[1], 4)).assert_passes(launch);
        }
    }
}

fn portable_kernels_that_only_read_pass_each_other(f: &Fixture) {
    let (kernel, [late, early]) = (portable_kernel(f, KERNELS, "axpb"), two_words(f));
    let source = f.memory(Kind::Device, &5u32.to_ne_bytes());
    let stalled = Stalled::new(f, one_item(&kernel, arguments![&late, &source, 2, 0]));
    stalled.assert_passes(one_item(&kernel, arguments![&early, &source, 3, 0]));
    drop(stalled);
    assert_eq!(
        [&late, &early].map(|word| words(&word.bytes())),
        [[10], [15]]
    );
}

fn on_the_cpu_commands_pass_a_running_kernel(f: &Fixture) {
    if column_adapter() != "cpu" {
        skip!("a driver may have one hardware queue");
    }
    let (kernel, [target, source]) = (f.kernel("axpb"), two_words(f));
    let (spinner, queue) = (
        Spinner::new(f).expect("a kernel"),
        f.new_queue(OUT_OF_ORDER),
    );
    let gate = spinner.gate(&queue);
    gate.linger();
    queue.push(fill(source.start, &[1], 4));
    (queue.submit(one_item(&kernel, arguments![&target, &source, 2, 0]), &[])).wait();
    assert_repeats(&target.bytes(), &[2]);
    gate.assert_shut();
}
