// Follows a list whose links are USM pointers, and adds to each node.
#version 450
#extension GL_EXT_buffer_reference : require

layout(local_size_x = 1) in;
layout(buffer_reference) buffer Node;
layout(buffer_reference, std430, buffer_reference_align = 8) buffer Node {
    Node next;
    uint value;
};

layout(push_constant, std430) uniform Arguments {
    Node head;
    uint count;
};

void main() {
    Node node = head;
    for (uint index = 1; index <= count; index++) {
        node.value += index;
        node = node.next;
    }
}
