#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

struct Five { uint at[5]; };
layout(push_constant, std430) uniform Arguments { Words to; uint a; uvec2 b; Five c; uint d; };

void main() {
    to.at[0] = a;
    to.at[1] = b.x;
    to.at[2] = b.y;
    for (uint index = 0; index < 5; index++) {
        to.at[3 + index] = c.at[index];
    }
    to.at[8] = d;
}
