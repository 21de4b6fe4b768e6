//! Offload bundles for the stand-in's two GPUs, whose kernels are the functions below.

use std::sync::LazyLock;

use hip_stand_in::{Code, CodeObject, Group, Kernel, ROCM_VARIABLE, bundle};

type Ran = Result<(), Code>;

/// Real hardware could not run these. `count` stands apart, so that there is something to link.
pub fn binary(kernel: &str) -> Option<Vec<u8>> {
    static MOST: LazyLock<Vec<u8>> = LazyLock::new(|| for_both_gpus(code_for));
    static COUNT: LazyLock<Vec<u8>> = LazyLock::new(|| for_both_gpus(counter_for));
    std::env::var_os(ROCM_VARIABLE)?;
    Some(match kernel {
        "count" => COUNT.to_vec(),
        "spin" => for_both_gpus(spinner_for),
        _ => MOST.to_vec(),
    })
}

fn for_both_gpus(code: fn(&str) -> Vec<u8>) -> Vec<u8> {
    let [first, second] = ["gfx90a:xnack-", "gfx1100"];
    bundle(&[(first, &code(first)), (second, &code(second))])
}

pub fn code_for(target: &str) -> Vec<u8> {
    let kernels = vec![
        Kernel::new("axpb", &[8, 8, 4, 4], |group| {
            map(group, |x, a, b| a.wrapping_mul(x).wrapping_add(b))
        }),
        Kernel::new("flip", &[8, 8, 4, 4], |group| {
            map(group, |x, a, b| x ^ a ^ b)
        }),
        Kernel::new("locate", &[8], |group| locate(group, [0; 3])),
        Kernel::new("locate_with_offset", &[8, 12], locate_with_offset),
        Kernel::new("echo", &[8, 4, 8, 20, 4], echo),
        Kernel::new("follow", &[8, 8], follow),
        Kernel::new("churn", &[8, 4], churn),
        Kernel::new("reverse", &[8, 4, 4], reverse),
    ];
    CodeObject::new(target, kernels).build()
}

fn counter_for(target: &str) -> Vec<u8> {
    let mut code = CodeObject::new(target, vec![Kernel::new("count", &[], count)]);
    code.globals.push((
        "counters",
        (100..116_u32).flat_map(u32::to_ne_bytes).collect(),
    ));
    code.build()
}

fn spinner_for(target: &str) -> Vec<u8> {
    CodeObject::new(target, vec![Kernel::new("spin", &[8, 4], spin)]).build()
}

fn load(group: &Group, array: usize, index: usize) -> Result<u32, Code> {
    group.load(array + 4 * index).map(u32::from_ne_bytes)
}

/// Sets `array[i]` for each work-item.
fn store_each(group: &Group, array: usize, value: impl Fn(usize) -> Result<u32, Code>) -> Ran {
    let store = |i: usize| group.store(array + 4 * i, &value(i)?.to_ne_bytes());
    group.items().map(|[x, ..]| x as usize).try_for_each(store)
}

fn map(group: &Group, function: fn(u32, u32, u32) -> u32) -> Ran {
    let [to, from, a, b] = [0, 1, 2, 3].map(|index| group.number(index));
    store_each(group, to, |i| {
        Ok(function(load(group, from, i)?, a as u32, b as u32))
    })
}

fn locate(group: &Group, offset: [u32; 3]) -> Ran {
    let [width, height] = [0, 1].map(|axis| group.count[axis] * group.size[axis]);
    group.items().try_for_each(|id @ [x, y, z]| {
        let words = [[0, 1, 2].map(|axis| id[axis] + offset[axis]), group.size];
        let bytes: Vec<_> = words
            .into_iter()
            .flatten()
            .flat_map(u32::to_ne_bytes)
            .collect();
        let linear = (z * height + y) * width + x;
        group.store(group.number(0) + 24 * linear as usize, &bytes)
    })
}

/// The twin that DPC++ emits for a kernel that reads the global offset.
fn locate_with_offset(group: &Group) -> Ran {
    let (offset, _) = group.argument(1).as_chunks();
    locate(
        group,
        [0, 1, 2].map(|axis| u32::from_ne_bytes(offset[axis])),
    )
}

fn echo(group: &Group) -> Ran {
    let values = [1, 2, 3, 4].map(|index| group.argument(index));
    group.store(group.number(0), &values.concat())
}

fn follow(group: &Group) -> Ran {
    store_each(group, group.number(0), |i| {
        let pointer = usize::from_ne_bytes(group.load(group.number(1) + 8 * i)?);
        load(group, pointer, 0)
    })
}

fn churn(group: &Group) -> Ran {
    let (data, rounds) = (group.number(0), group.number(1));
    // The rounds compose into one multiplication and one addition.
    let round = |(a, b): (u32, u32), _| {
        (
            a.wrapping_mul(1664525),
            b.wrapping_mul(1664525).wrapping_add(1013904223),
        )
    };
    let (a, b) = (0..rounds).fold((1, 0), round);
    store_each(group, data, |i| {
        Ok(load(group, data, i)?.wrapping_mul(a).wrapping_add(b))
    })
}

/// The local arguments are offsets into one block, so an overlap or an overrun shows.
fn reverse(group: &Group) -> Ran {
    let [data, first, second] = [0, 1, 2].map(|index| group.number(index));
    let (size, mut local) = (group.size[0] as usize, vec![0; group.local_memory / 4]);
    for [x, ..] in group.items() {
        let (value, lane) = (load(group, data, x as usize)?, x as usize % size);
        for (start, value) in [(first, value), (second, value.wrapping_mul(3))] {
            *local
                .get_mut(start / 4 + lane)
                .ok_or(Code::ILLEGAL_ADDRESS)? = value;
        }
    }
    store_each(group, data, |i| {
        let mirrored: u32 = local[first / 4 + size - 1 - i % size];
        Ok(mirrored.wrapping_add(local[second / 4 + i % size]))
    })
}

fn count(group: &Group) -> Ran {
    let counters = group.global("counters");
    store_each(group, counters, |i| Ok(load(group, counters, i)? + 1))
}

/// It naps, so that its polls last about as long as those across a bus.
fn spin(group: &Group) -> Ran {
    let (flag, most, mut polls) = (group.number(0), group.number(1) as u32, 1);
    while load(group, flag, 0)? == 0 && polls < most {
        polls += 1;
        if polls.is_multiple_of(256) {
            std::thread::sleep(std::time::Duration::from_micros(100));
        }
    }
    group.store(flag + 4, &polls.to_ne_bytes())
}
