// Has a fixed group size and local memory of its own, and takes no offset.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 32) in;
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant, std430) uniform Arguments { Words data; };

shared uint tile[32];

void main() {
    tile[gl_LocalInvocationID.x] = data.at[gl_GlobalInvocationID.x];
    barrier();
    data.at[gl_GlobalInvocationID.x] = tile[31 - gl_LocalInvocationID.x];
}
