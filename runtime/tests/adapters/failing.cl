// The tests keep failing.spv up to date.

void __devicelib_assert_fail(constant char *condition, constant char *file, int line, constant char *function,
                             ulong x, ulong y, ulong z, ulong local_x, ulong local_y, ulong local_z);

kernel void fail(global float *out) {
    __devicelib_assert_fail("this failure is expected", "failing.cl", 7, "fail", 0, 0, 0, 0, 0, 0);
}
