// The tests keep images.spv up to date.

kernel void resample(write_only image2d_t to, read_only image2d_t from, sampler_t sampler, float2 scale) {
    int2 at = (int2)(get_global_id(0), get_global_id(1));
    write_imagef(to, at, read_imagef(from, sampler, (convert_float2(at) + 0.5f) * scale));
}

#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable

kernel void stack(write_only image3d_t to, read_only image1d_array_t from) {
    int x = get_global_id(0), layer = get_global_id(1);
    write_imagef(to, (int4)(0, layer, x, 0), read_imagef(from, (int2)(x, layer)));
}
