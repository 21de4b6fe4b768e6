#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(buffer_reference, std430, buffer_reference_align = 8) buffer Table { Words at[]; };
layout(push_constant, std430) uniform Arguments { Words to; Table table; };

void main() {
    to.at[ID] = table.at[ID].at[0];
}
