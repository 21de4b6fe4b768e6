// The kernels of the tests and the benchmark. The tests keep kernels.spv up to date.

kernel void saxpy(float a, global const float *x, global float *y) {
    y[get_global_id(0)] += a * x[get_global_id(0)];
}

kernel void spin(global uint *states, uint steps) {
    uint x = get_global_id(0);
    while (steps--) x = (x ^ x >> 7) * 5 ^ 1;
    states[get_global_id(0)] = x;
}

kernel void fetch(global const void *bytes) {}

kernel void ids(global uint2 *out) {
    out[get_global_linear_id()] = (uint2)(get_global_id(0), get_global_id(1));
}

typedef struct {
    char tag;
    long count;
    short parts[3];
} Record;

kernel void mixed(global long *out, constant Record *records, Record record, int3 vector, local int *shared) {
    size_t i = get_local_id(0);
    shared[i] = records[i].count;
    barrier(CLK_LOCAL_MEM_FENCE);
    out[i] = shared[1 - i] + record.parts[2] + vector.z;
}

kernel void widen(global float *out, global const half *halves) {
    out[get_global_id(0)] = vload_half(get_global_id(0), halves);
}

int __attribute__((overloadable)) __spirv_SpecConstant(int id, int otherwise);
float __attribute__((overloadable)) __spirv_SpecConstant(int id, float otherwise);
bool __attribute__((overloadable)) __spirv_SpecConstant(int id, bool otherwise);

kernel void constants(global float *out) {
    out[0] = __spirv_SpecConstant(3, 10);
    out[1] = __spirv_SpecConstant(4, 0.5f);
    out[2] = __spirv_SpecConstant(5, (bool)false);
}
