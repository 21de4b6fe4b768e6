#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

// Inside a struct, glslang gives the load of a reference its own alignment, and not its target's.
struct Entry { Words target; };
layout(buffer_reference, std430, buffer_reference_align = 8) buffer Table { Entry at[]; };
layout(push_constant, std430) uniform Arguments { Words to; Table table; };

void main() {
    Entry entry = table.at[ID];
    to.at[ID] = entry.target.at[0];
}
