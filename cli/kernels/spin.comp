// The benchmark's kernel for Vulkan. Each work-item steps a random number generator `rounds` times.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x_id = 0) in;
layout(buffer_reference, std430, buffer_reference_align = 4) buffer Words { uint at[]; };
layout(push_constant, std430) uniform Arguments { Words results, seeds; uint rounds; };

void main() {
    uint value = seeds.at[gl_GlobalInvocationID.x];
    for (uint left = rounds; left != 0; left--) {
        value = value * 69069 + 12346;
    }
    results.at[gl_GlobalInvocationID.x] = value;
}
