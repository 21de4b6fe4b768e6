// Gives each word the sum of itself and its mirror in the group, by way of two local arguments.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 32) in;
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };

layout(constant_id = 1000) const uint LOCAL_BYTES = 32;
shared uint local[LOCAL_BYTES / 4];

layout(push_constant, std430) uniform Arguments {
    Words words;
    uint straight;
    uint mirrored;
};

void main() {
    uint item = gl_LocalInvocationID.x;
    local[straight / 4 + item] = words.at[gl_GlobalInvocationID.x];
    local[mirrored / 4 + 31 - item] = words.at[gl_GlobalInvocationID.x];
    barrier();
    words.at[gl_GlobalInvocationID.x] = local[straight / 4 + item] + local[mirrored / 4 + item];
}
