#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(buffer_reference, std430, buffer_reference_align = 4) coherent volatile buffer Flag {
    uint is_open;
    uint polls;
};
layout(push_constant, std430) uniform Arguments { Flag flag; uint most; };

void main() {
    uint polls = 1;
    while (flag.is_open == 0 && polls < most) {
        polls++;
    }
    flag.polls = polls;
}
