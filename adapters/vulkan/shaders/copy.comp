#version 450
#extension GL_GOOGLE_include_directive : require
#include "cells.glsl"

layout(push_constant, std430) uniform Arguments {
    Operand to;
    Operand from;
    uint width, height, rows, across, down;
};

// The aligned word at `at`, if it holds any of the bytes from `first` up to `end`.
uint load_word(uvec2 words, uint at, uint first, uint end) {
    return at + 4 > first && at < end ? Word(advance(words, at)).value : 0;
}

// The 16 bytes at any address, of which only those from `first` up to `end` need exist.
uvec4 load(uvec2 address, uint first, uint end) {
    if (address.x % 16 == 0) {
        return Cell(address).value;
    }
    uint skew = address.x % 4;
    uvec2 words = retreat(address, skew);
    first += skew;
    end = min(end, 16) + skew;
    uvec4 low = uvec4(
        load_word(words, 0, first, end), load_word(words, 4, first, end),
        load_word(words, 8, first, end), load_word(words, 12, first, end));
    uvec4 high = uvec4(low.yzw, load_word(words, 16, first, end));
    return skew == 0 ? low : low >> skew * 8 | high << 32 - skew * 8;
}

void main() {
    uint column = gl_GlobalInvocationID.x % across;
    uint row = gl_GlobalInvocationID.x / across;
    if (row >= down) {
        return;
    }
    for (; row < rows; row += down) {
        uvec2 start = row_start(to, height, row);
        uint lead = start.x % 16;
        uvec2 cells = retreat(start, lead);
        uvec2 source = retreat(row_start(from, height, row), lead);
        uint end = lead + width;
        for (uint cell = column; cell < (end + 15) / 16; cell += across) {
            uint first = cell == 0 ? lead : 0;
            uvec4 value = load(advance(source, cell * 16), first, end - cell * 16);
            store(advance(cells, cell * 16), value, first, end - cell * 16);
        }
    }
}
