#version 450
#extension GL_GOOGLE_include_directive : require
#extension GL_EXT_shader_explicit_arithmetic_types_int64 : require
#extension GL_EXT_shader_atomic_int64 : require
#include "common.glsl"

layout(buffer_reference, std430, buffer_reference_align = 8) buffer Total { uint64_t value; };
layout(push_constant, std430) uniform Arguments { Total total; };

void main() {
    atomicAdd(total.value, 0x100000001ul);
}
