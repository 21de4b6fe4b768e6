// A valid shader that the adapter must refuse, since nothing binds its descriptor.
#version 450

layout(local_size_x = 1) in;
layout(binding = 0) buffer Bound { uint value; };

void main() {
    value = 1;
}
