//! What a kernel tells the host by itself: its prints, and that it trapped.

use kernel_cases::{assemble, string};

use super::{output, portable_kernel};
use crate::client::program::*;
use crate::client::*;
use crate::kernels::spirv::LIBRARY;

tests![
    prints_come_out_whole_and_in_order,
    a_print_in_a_command_buffer_comes_at_each_replay,
    a_shader_that_prints_too_much_loses_only_the_rest,
    a_trap_on_the_cpu_fails_only_its_launch,
    a_trap_in_a_shader_stops_only_its_queue,
];

fn printer(f: &Fixture, format: &str, arguments: &str) -> Kernel {
    let strings = string("%format", format) + &string("%word", "a word of 100% text");
    let il = assemble(&format!(
        r#"EntryPoint 6 %main "main"; {strings} Define %main void %n=u32
        %start: %printed = printf u32 %format {arguments}; Return; FunctionEnd"#
    ));
    portable_kernel(f, &il, "main")
}

fn prints_come_out_whole_and_in_order(f: &Fixture) {
    let kernel = printer(
        f,
        "%d|%#6hhx|%s|%.3s|%5.2f|%g|%c|%v2u|100%%\n",
        "%n %n %word %word (ConvertSToF f32 %n) 1e100:f64 65:u8 (CompositeConstruct u32x2 %n 9:u32)",
    );
    let text = captured(libc::STDOUT_FILENO, || {
        for n in [-2i32, 300] {
            f.queue
                .push(launch(*kernel, Grid::line(2), arguments![n as u32]));
        }
        f.queue.finish();
    });
    let expected = [
        "-2|  0xfe|a word of 100% text|a w|-2.00|1e+100|A|4294967294,9|100%\n",
        "300|  0x2c|a word of 100% text|a w|300.00|1e+100|A|300,9|100%\n",
    ];
    assert_eq!(text, expected.map(|line| line.repeat(2)).concat());
}

fn a_print_in_a_command_buffer_comes_at_each_replay(f: &Fixture) {
    let kernel = printer(f, "<%u>", "%n");
    let recorded = f.record([launch(*kernel, Grid::line(1), arguments![7])]);
    let text = captured(libc::STDOUT_FILENO, || {
        (0..3).for_each(|_| f.queue.run(recorded.replay()))
    });
    assert_eq!(text, "<7><7><7>");
}

fn a_shader_that_prints_too_much_loses_only_the_rest(f: &Fixture) {
    const ITEMS: usize = 100_000;
    if !f.is_on("vulkan") {
        skip!("only a shader prints through Ferrule's log");
    }
    let kernel = printer(f, "%u\n", "%n");
    let text = captured(libc::STDOUT_FILENO, || {
        f.queue
            .push(launch(*kernel, Grid::line(ITEMS), arguments![1]));
        f.queue.run(launch(*kernel, Grid::line(1), arguments![2]));
    });
    // A record has a heading and a value, of eight bytes each, and the log's header is as long.
    let fitting = f.device.info::<usize>(DeviceInfo::PRINTF_BUFFER_SIZE) / 16 - 1;
    let lines = text.lines().count() - 1;
    assert!((fitting..=ITEMS).contains(&lines), "{lines}");
    assert!(text == "1\n".repeat(lines) + "2\n");
}

/// Launches the kernel that traps, and gives another of its program.
fn trap(f: &Fixture, adapter: &str, reason: &str) -> Kernel {
    if !f.is_on(adapter) {
        skip!("{reason}");
    }
    let kernel = portable_kernel(f, LIBRARY, "trap");
    f.queue.push(launch(*kernel, Grid::line(1 << 20), vec![]));
    gives!(INVALID_OPERATION, urQueueFinish(*f.queue));
    portable_kernel(f, LIBRARY, "ask")
}

fn a_trap_on_the_cpu_fails_only_its_launch(f: &Fixture) {
    let other = trap(f, "cpu", "only the CPU adapter goes on after a trap");
    assert_eq!(output(f, &other)[0], 20);
}

fn a_trap_in_a_shader_stops_only_its_queue(f: &Fixture) {
    let f = &Fixture::over(&[f.device]);
    let other = trap(f, "vulkan", "only a shader tells of a trap and returns");
    let memory = f.allocate(Kind::Device, 4);
    f.queue.refuses(
        Status::INVALID_OPERATION,
        launch(*other, Grid::line(64), arguments![&memory]),
    );
    let f = &Fixture::over(&[f.device]);
    assert_eq!(output(f, &portable_kernel(f, LIBRARY, "ask"))[0], 20);
}
