use hip_stand_in::{CodeObject, Kernel};

use super::*;

const RELAXED: u32 = 2;

/// A module for device 0, and its kernel, which adds one to the byte at its argument.
fn increment() -> (usize, usize) {
    let kernel = Kernel::new("increment", &[8], |group| {
        let [byte] = group.load(group.number(0))?;
        group.store(group.number(0), &[byte + 1])
    });
    let file = CodeObject::new("gfx90a", vec![kernel]).build();
    // SAFETY: the file is whole, and the name is a C string.
    unsafe {
        let module = made(|out| hipModuleLoadData(out, file.as_ptr()));
        (
            module,
            made(|out| hipModuleGetFunction(out, module, c"increment".as_ptr())),
        )
    }
}

fn launch(function: usize, [groups, size]: [u32; 2], address: usize, stream: usize) -> Code {
    let argument = (&raw const address).cast();
    // SAFETY: the kernel takes one address.
    unsafe { hipModuleLaunchKernel(function, groups, 1, 1, size, 1, 1, 0, stream, &argument, 0) }
}

#[test]
fn a_kernel_reaches_only_what_the_device_does() {
    let (_turn, _, stream) = turn();
    let ((_, function), memory) = (increment(), device_memory(1));
    ok(launch(function, [3, 1], memory, stream));
    assert_eq!(download(memory, stream), [0xCD + 3]);
    for beyond in [memory + 1, &raw const stream as usize] {
        let stream = new_stream();
        ok(launch(function, [1, 1], beyond, stream));
        assert_eq!(hipStreamSynchronize(stream), Code::ILLEGAL_ADDRESS);
    }
}

#[test]
fn bad_launches_and_early_unloads_are_refused() {
    let (_turn, stand_in, stream) = turn();
    let ((module, function), memory) = (increment(), device_memory(1));
    refused("too many", || {
        launch(function, [1 << 22, 1024], memory, stream)
    });
    refused("not built for", || {
        launch(function, [1, 1025], memory, stream)
    });
    let hold = stand_in.hold();
    ok(launch(function, [1, 1], memory, stream));
    refused("unfinished command", || hipModuleUnload(module));
    drop(hold);
    ok(hipStreamSynchronize(stream));
    ok(hipModuleUnload(module));
    refused("not a live module", || {
        launch(function, [1, 1], memory, stream)
    });
}

#[test]
fn a_graph_runs_only_when_launched_and_while_its_memory_lives() {
    let (_turn, stand_in, stream) = turn();
    let ((_, function), memory, recorder) = (increment(), device_memory(1), new_stream());
    ok(hipStreamBeginCapture(recorder, RELAXED));
    ok(launch(function, [1, 1], memory, recorder));
    ok(copy(pinned_memory(1), memory, 1, ANY_DIRECTION, recorder));
    refused("capturing", || hipStreamSynchronize(recorder));
    refused("capturing", || {
        copy(memory, c"".as_ptr() as _, 1, 1, recorder)
    });
    let template = made(|out| hipStreamEndCapture(recorder, out));
    let graph = made(|out| hipGraphInstantiate(out, template, 0, 0, 0));
    ok(hipGraphDestroy(template));

    let hold = stand_in.hold();
    ok(hipGraphLaunch(graph, stream));
    ok(hipGraphLaunch(graph, stream));
    refused("unfinished command", || hipGraphExecDestroy(graph));
    drop(hold);
    assert_eq!(download(memory, stream), [0xCD + 2]);
    ok(hipFree(memory));
    refused("has been freed", || hipGraphLaunch(graph, stream));
    ok(hipGraphExecDestroy(graph));
}
