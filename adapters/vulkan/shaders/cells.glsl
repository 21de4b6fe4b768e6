// What the fill and the copy share. Each row of the destination is cut into cells of 16 aligned
// bytes, so that all but its first and last take one wide store. The invocations form a grid of
// `across` by `down`, which steps over the cells of a row and over the rows.
//
// Memory is reached by address, so no binding limits a size. Each run spans less than 4 GiB, so
// offsets fit 32 bits and the device needs no 64-bit integers.

#extension GL_EXT_buffer_reference : require
#extension GL_EXT_buffer_reference_uvec2 : require
#extension GL_EXT_shader_8bit_storage : require

layout(local_size_x = 128) in;

layout(buffer_reference, std430, buffer_reference_align = 16) buffer Cell { uvec4 value; };
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Word { uint value; };
layout(buffer_reference, std430, buffer_reference_align = 1) buffer Byte { uint8_t value; };

struct Operand {
    uvec2 address;
    uint row_pitch;
    uint slice_pitch;
};

uvec2 advance(uvec2 address, uint bytes) {
    uint carry;
    uint low = uaddCarry(address.x, bytes, carry);
    return uvec2(low, address.y + carry);
}

uvec2 retreat(uvec2 address, uint bytes) {
    uint borrow;
    uint low = usubBorrow(address.x, bytes, borrow);
    return uvec2(low, address.y - borrow);
}

uvec2 row_start(Operand operand, uint height, uint row) {
    return advance(operand.address, row / height * operand.slice_pitch + row % height * operand.row_pitch);
}

// Stores the bytes from `first` up to `end` of a cell, and leaves its others alone.
void store(uvec2 cell, uvec4 value, uint first, uint end) {
    if (first == 0 && end >= 16) {
        Cell(cell).value = value;
        return;
    }
    for (uint at = first; at < min(end, 16);) {
        uint word = value[at / 4];
        if (at % 4 == 0 && at + 4 <= end) {
            Word(advance(cell, at)).value = word;
            at += 4;
        } else {
            Byte(advance(cell, at)).value = uint8_t(word >> at % 4 * 8);
            at += 1;
        }
    }
}
