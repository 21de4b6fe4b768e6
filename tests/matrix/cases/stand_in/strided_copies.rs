//! The fault of ROCm 5.6 to 6.0 in 2D copies, which the stand-in has when it plays ROCm 5.

use super::stand_in;
use crate::client::command::copy_2d;
use crate::client::*;

tests![rows_inside_pinned_or_managed_memory_are_found];

/// <https://github.com/ROCm/clr/issues/40>
fn rows_inside_pinned_or_managed_memory_are_found(f: &Fixture) {
    stand_in();
    let (target, source, [width, height]) = (Rect::rows(300, 64), Rect::rows(100, 48), [16, 8]);
    let extent = [width, height, 1];
    for to_kind in f.usm_kinds() {
        for from_kind in f.usm_kinds() {
            case!("from {from_kind:?} to {to_kind:?}");
            let (mut expected, bytes) = (noise(PAGE), noise(PAGE));
            let (to, from) = (f.memory(to_kind, &expected), f.memory(from_kind, &bytes));
            f.queue.run(copy_2d(
                to.start + target.origin[0],
                target.row,
                from.start + source.origin[0],
                source.row,
                [width, height],
            ));
            target.scatter(extent, &mut expected, &source.gather(extent, &bytes));
            assert_bytes(&to.bytes(), &expected);
        }
    }
}
