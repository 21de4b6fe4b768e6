#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(push_constant, std430) uniform Arguments { Words to, from; uint a, b; };

void main() {
    to.at[ID] = from.at[ID] ^ a ^ b;
}
