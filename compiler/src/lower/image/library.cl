// Images, over pitched memory. The translator inlines these functions, for every target alike.
// They follow "Image Addressing and Filtering" in OpenCL's specification.
//
// A colour is the bits of four floats if `as_floats`, and else four integers.

#pragma OPENCL EXTENSION cl_khr_fp16 : enable

// image.rs lays this out too.
typedef struct {
  global uchar *pixels;
  ulong row_pitch, slice_pitch;
  uint width, height, slices;
  // A byte for each of red, green, blue and alpha: its first bit in a pixel, and its bits, if any.
  uint places, widths;
  // The bytes of a pixel, and of the words that hold its channels.
  uint pixel_size, word_size;
  uint type, order, sampler;
} Image;

// SPIR-V's enumerators.
enum { R = 0, RG = 2, RGB = 4, LUMINANCE = 9, SRGBA = 17 };
enum { SNORM_INT16 = 1, UNORM_INT8, UNORM_565 = 4, UNORM_101010 = 6, SIGNED_INT32 = 9, UNSIGNED_INT32 = 12, HALF_FLOAT };
enum { CLAMP = 2, REPEAT, MIRROR };
// A sampler also has three bits of addressing for each axis, above these.
enum { NORMALISED = 1, LINEAR = 2 };

#define ALPHA 3
#define EACH_CHANNEL _Pragma("unroll") for (uint channel = 0; channel < 4; channel++)

static uint byte_of(uint word, uint channel) { return word >> 8 * channel & 255; }
static uint mask_of(uint bits) { return ~0u >> (32 - bits); }
static bool is_normalised(uint type) { return type <= UNORM_101010; }
static bool is_signed(uint type) { return type <= SNORM_INT16 || (type > UNORM_101010 && type <= SIGNED_INT32); }
static uint largest(uint type, uint bits) { return mask_of(bits) >> is_signed(type); }

static bool holds(const Image *image, uint x, uint y, uint z) {
  return x < image->width & y < image->height & z < image->slices;
}

static global uchar *pixel_at(const Image *image, uint x, uint y, uint z) {
  return image->pixels + z * image->slice_pitch + y * image->row_pitch + x * image->pixel_size;
}

static uint load_channel(const Image *image, global const uchar *pixel, uint place, uint bits) {
  uint size = image->word_size;
  global const uchar *at = pixel + (place / 8 & -size);
  uint word = size == 4 ? *(global const uint *)at : size == 2 ? *(global const ushort *)at : *at;
  uint topmost = word << (32 - bits - (place & (8 * size - 1)));
  return is_signed(image->type) ? (int)topmost >> (32 - bits) : topmost >> (32 - bits);
}

static void store_word(const Image *image, global uchar *at, uint word) {
  if (image->word_size == 4)
    *(global uint *)at = word;
  else if (image->word_size == 2)
    *(global ushort *)at = word;
  else
    *at = word;
}

static float to_float(uint type, uint raw, uint bits) {
  if (type > HALF_FLOAT) return as_float(raw);
  if (type == HALF_FLOAT) return as_half((ushort)raw);
  float whole = is_signed(type) ? (float)(int)raw : (float)raw;
  return is_normalised(type) ? fmax(whole / largest(type, bits), -1.0f) : whole;
}

static uint from_float(uint type, float value, uint bits) {
  if (type > HALF_FLOAT) return as_uint(value);
  if (type == HALF_FLOAT) return as_ushort((half)value);
  value = rint(is_normalised(type) ? value * largest(type, bits) : value);
  return is_signed(type) ? convert_int_sat(value) : convert_uint_sat(value);
}

static uint saturate(uint type, uint value, uint bits) {
  uint most = largest(type, bits);
  return is_signed(type) ? clamp((int)value, (int)~most, (int)most) : min(value, most);
}

static float from_srgb(float c) { return c <= 0.04045f ? c / 12.92f : powr((c + 0.055f) / 1.055f, 2.4f); }
static float to_srgb(float c) { return c >= 0.0031308f ? 1.055f * powr(c, 1 / 2.4f) - 0.055f : 12.92f * c; }

// Outside the image, it gives the colour of the border.
uint4 __ferrule_read_image(const Image *image, uint as_floats, int x, int y, int z) {
  uint order = image->order, one = as_floats ? as_uint(1.0f) : 1;
  uint4 colour = (uint4)(0, 0, 0, one);
  if (!holds(image, x, y, z)) return order == R || order == RG || order == RGB || order == LUMINANCE ? colour : 0;

  global const uchar *pixel = pixel_at(image, x, y, z);
  // The commonest pixel takes one load and no division.
  if (as_floats && image->type == UNORM_INT8 && image->pixel_size == 4 && image->widths == 0x08080808 && (ulong)pixel % 4 == 0) {
    uint word = *(global const uint *)pixel;
    EACH_CHANNEL colour[channel] = as_uint((word >> byte_of(image->places, channel) & 255) * (1 / 255.0f));
  } else {
    EACH_CHANNEL {
      uint bits = byte_of(image->widths, channel);
      if (bits == 0) continue;
      uint raw = load_channel(image, pixel, byte_of(image->places, channel), bits);
      colour[channel] = as_floats ? as_uint(to_float(image->type, raw, bits)) : raw;
    }
  }
  // A loop keeps the code of `powr` to one copy.
  if (as_floats && order == SRGBA)
    _Pragma("nounroll") for (uint turn = 0; turn < ALPHA; turn++)
      colour.xyz = (uint3)(colour.yz, as_uint(from_srgb(as_float(colour.x))));
  return colour;
}

// Outside the image, it does nothing.
void __ferrule_write_image(const Image *image, uint as_floats, int x, int y, int z, uint4 colour) {
  if (!holds(image, x, y, z)) return;
  if (as_floats && image->order == SRGBA)
    _Pragma("nounroll") for (uint turn = 0; turn < ALPHA; turn++)
      colour.xyz = (uint3)(colour.yz, as_uint(to_srgb(as_float(colour.x))));

  global uchar *pixel = pixel_at(image, x, y, z);
  uint type = image->type, packed = 0;
  bool is_packed = type >= UNORM_565 && type <= UNORM_101010;
  EACH_CHANNEL {
    uint bits = byte_of(image->widths, channel), place = byte_of(image->places, channel);
    // Intensity and luminance are read as several channels, and written from red.
    if (bits == 0 || (channel != 0 && byte_of(image->widths, 0) != 0 && place == byte_of(image->places, 0))) continue;
    uint raw = as_floats ? from_float(type, as_float(colour[channel]), bits) : colour[channel];
    if (type < HALF_FLOAT) raw = saturate(type, raw, bits);
    if (is_packed)
      packed |= raw << place;
    else
      store_word(image, pixel + place / 8, raw);
  }
  if (is_packed) store_word(image, pixel, packed);
}

// The two pixels around a coordinate, and the weight of the second.
typedef struct {
  int first, second;
  float weight;
} Taps;

static int address(int index, int size, uint mode) {
  if (mode == REPEAT) index += index < 0 ? size : index >= size ? -size : 0;
  return mode == CLAMP ? index : clamp(index, 0, size - 1);
}

static Taps taps_of(float s, int size, uint sampler, uint axis, bool is_linear) {
  uint mode = sampler >> (2 + 3 * axis) & 7;
  float u = sampler & NORMALISED ? s * size : s;
  if (mode >= REPEAT) {
    s = sampler & NORMALISED ? s : s / size;
    u = (mode == REPEAT ? s - floor(s) : fabs(s - 2 * rint(0.5f * s))) * size;
  }
  // Every coordinate past these has the same colour, and a NaN gets one too.
  u = fmin(fmax(is_linear ? u - 0.5f : u, -2.0f), size + 1.0f);
  int index = floor(u);
  return (Taps){address(index, size, mode), address(index + 1, size, mode), u - index};
}

// With fewer than three `axes`, z is the layer.
uint4 __ferrule_sample_image(const Image *image, uint as_floats, float x, float y, float z, uint sampler, uint axes) {
  bool is_linear = as_floats && sampler & LINEAR;
  Taps along_x = taps_of(x, image->width, sampler, 0, is_linear), along_y = {0}, along_z = {0};
  if (axes > 1) along_y = taps_of(y, image->height, sampler, 1, is_linear);
  if (axes > 2)
    along_z = taps_of(z, image->slices, sampler, 2, is_linear);
  else
    along_z.first = fmin(fmax(rint(z), 0.0f), image->slices - 1.0f);

  float4 sum = 0;
  _Pragma("nounroll") for (uint tap = 0; tap < 1 << axes; tap++) {
    uint4 colour = __ferrule_read_image(image, as_floats, tap & 1 ? along_x.second : along_x.first,
                                        tap & 2 ? along_y.second : along_y.first, tap & 4 ? along_z.second : along_z.first);
    if (!is_linear) return colour;
    sum += as_float4(colour) * ((tap & 1 ? along_x.weight : 1 - along_x.weight) * (tap & 2 ? along_y.weight : 1 - along_y.weight) *
                                (tap & 4 ? along_z.weight : 1 - along_z.weight));
  }
  return as_uint4(sum);
}
