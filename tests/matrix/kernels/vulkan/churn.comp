#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(push_constant, std430) uniform Arguments { Words data; uint rounds; };

void main() {
    uint value = data.at[ID];
    for (uint done = 0; done < rounds; done++) {
        value = value * 1664525 + 1013904223;
    }
    data.at[ID] = value;
}
