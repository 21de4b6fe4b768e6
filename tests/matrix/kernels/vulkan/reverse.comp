#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(constant_id = 1000) const uint LOCAL_BYTES = 32;
shared uint local[LOCAL_BYTES / 4];

layout(push_constant, std430) uniform Arguments { Words data; uint first, second; };

void main() {
    uint item = gl_LocalInvocationID.x, mirror = gl_WorkGroupSize.x - 1 - item;
    local[first / 4 + item] = data.at[ID];
    local[second / 4 + item] = 3 * data.at[ID];
    barrier();
    data.at[ID] = local[first / 4 + mirror] + local[second / 4 + item];
}
