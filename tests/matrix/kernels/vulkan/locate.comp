#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(push_constant, std430) uniform Arguments { Words to; uvec3 global_offset; };

void main() {
    uvec3 id = gl_GlobalInvocationID, size = gl_NumWorkGroups * gl_WorkGroupSize;
    uint first = 6 * (id.x + size.x * (id.y + size.y * id.z));
    for (uint axis = 0; axis < 3; axis++) {
        to.at[first + axis] = global_offset[axis] + id[axis];
        to.at[first + 3 + axis] = gl_WorkGroupSize[axis];
    }
}
