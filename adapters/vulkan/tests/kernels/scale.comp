// Runs with any group size, and at any offset.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x_id = 0) in;
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };

layout(push_constant, std430) uniform Arguments {
    Words to;
    Words from;
    uint factor;
    uvec3 global_offset;
};

void main() {
    uint index = global_offset.x + gl_GlobalInvocationID.x;
    to.at[index] = from.at[index] * factor + 1;
}
