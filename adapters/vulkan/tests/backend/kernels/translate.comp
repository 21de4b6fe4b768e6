#version 450
#extension GL_EXT_buffer_reference : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require

// Translates a pointer into the host window as portable kernels do, and stores there what it got.

layout(local_size_x = 1) in;
layout(buffer_reference, std430, buffer_reference_align = 8) buffer Words { uint64_t at[]; };

// One structure, so that the adapter takes none of it for a pointer argument.
struct Job { uint64_t start, table, pointer; };
layout(push_constant, std430) uniform Arguments { Job job; };

void main() {
    uint64_t address = job.pointer + Words(job.table).at[uint((job.pointer - job.start) >> 21)];
    Words(address).at[0] = address;
}
