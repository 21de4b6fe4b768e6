#version 450
#extension GL_GOOGLE_include_directive : require
#include "common.glsl"

layout(buffer_reference, std430, buffer_reference_align = 4) volatile buffer Flag {
    uint words[];
};
layout(push_constant, std430) uniform Arguments { Flag flag; uint most; };

// NVIDIA's GPUs keep a line of host memory in their cache until the shader ends. So each time that
// the polls have doubled, it moves on to a line that it has never read.
void main() {
    uint polls = 1;
    while (flag.words[32 * findMSB(polls)] == 0 && polls < most) {
        polls++;
    }
    flag.words[1] = polls;
}
