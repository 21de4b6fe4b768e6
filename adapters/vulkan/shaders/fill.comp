#version 450
#extension GL_GOOGLE_include_directive : require
#include "cells.glsl"

// As many as the device's push constants have room for.
layout(constant_id = 0) const uint PATTERN_WORDS = 22;

layout(push_constant, std430) uniform Arguments {
    Operand to;
    uint width, height, rows, across, down;
    uint pattern_size;
    uint pattern[PATTERN_WORDS];
};

// Push constants may be indexed only uniformly.
shared uint words[PATTERN_WORDS];

// The 16 bytes of the endless pattern that start at `phase`.
uvec4 window(uint phase) {
    uvec4 value;
    for (uint word = 0; word < 4; word++) {
        uint bits = 0;
        for (uint shift = 0; shift < 32; shift += 8) {
            bits |= (words[phase / 4] >> phase % 4 * 8 & 0xff) << shift;
            phase = phase + 1 == pattern_size ? 0 : phase + 1;
        }
        value[word] = bits;
    }
    return value;
}

void main() {
    if (gl_LocalInvocationIndex == 0) {
        for (uint word = 0; word * 4 < pattern_size; word++) {
            words[word] = pattern[word];
        }
    }
    barrier();

    uint column = gl_GlobalInvocationID.x % across;
    uint row = gl_GlobalInvocationID.x / across;
    if (row >= down) {
        return;
    }
    for (; row < rows; row += down) {
        uvec2 start = row_start(to, height, row);
        uint lead = start.x % 16;
        uvec2 cells = retreat(start, lead);
        uint end = lead + width;
        // `across` cells hold a whole number of patterns, so one value serves the row.
        uint phase = row * width % pattern_size + column * 16 + pattern_size * 16 - lead;
        uvec4 value = window(phase % pattern_size);
        for (uint cell = column; cell < (end + 15) / 16; cell += across) {
            store(advance(cells, cell * 16), value, cell == 0 ? lead : 0, end - cell * 16);
        }
    }
}
