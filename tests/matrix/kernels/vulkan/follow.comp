#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// glslang loads a reference with the alignment of what it refers to, which must be 8 for that to be valid.
layout(buffer_reference, std430, buffer_reference_align = 8) buffer Target { uint at[]; };
layout(buffer_reference, std430, buffer_reference_align = 8) buffer Table { Target at[]; };
layout(push_constant, std430) uniform Arguments { Words to; Table table; };

void main() {
    to.at[ID] = table.at[ID].at[0];
}
