/* Multiplies a matrix by its transpose on the default device, with a kernel that Ferrule has built in.
 *
 *   cc product.c $(pkg-config --cflags --libs ferrule) -o product
 */
#include <ferrule_ext.h>
#include <ferrule_routines.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call)                                                                                \
  if ((call) != UR_RESULT_SUCCESS) {                                                               \
    fprintf(stderr, "%s failed\n", #call);                                                         \
    exit(EXIT_FAILURE);                                                                            \
  }

static ur_device_handle_t first_device(void) {
  ur_adapter_handle_t adapters[16];
  ur_platform_handle_t platform;
  ur_device_handle_t device;
  uint32_t count, platforms = 0;
  CHECK(urLoaderInit(0, NULL));
  CHECK(urAdapterGet(16, adapters, &count));
  for (uint32_t i = 0; i < count && i < 16 && platforms == 0; i++)
    CHECK(urPlatformGet(adapters[i], 1, &platform, &platforms));
  CHECK(platforms ? urDeviceGet(platform, UR_DEVICE_TYPE_ALL, 1, &device, NULL) : UR_RESULT_ERROR_DEVICE_NOT_FOUND);
  return device;
}

int main(void) {
  ur_device_handle_t device = first_device();
  ur_context_handle_t context;
  ur_queue_handle_t queue;
  ur_program_handle_t program;
  ur_kernel_handle_t kernel;
  CHECK(urContextCreate(1, &device, NULL, &context));
  CHECK(urQueueCreate(context, device, NULL, &queue));
  CHECK(urProgramCreateWithIL(context, ferrule_routines_il, sizeof ferrule_routines_il, NULL, &program));
  CHECK(urProgramBuild(context, program, NULL));
  CHECK(urKernelCreate(program, FERRULE_KERNEL_PRODUCT, &kernel));

  float matrix[2][3] = {{1, 2, 3}, {4, 5, 6}}, result[2][2];
  void *a, *c;
  CHECK(urUSMDeviceAlloc(context, device, NULL, NULL, sizeof matrix, &a));
  CHECK(urUSMDeviceAlloc(context, device, NULL, NULL, sizeof result, &c));
  CHECK(urEnqueueUSMMemcpy(queue, false, a, matrix, sizeof matrix, 0, NULL, NULL));

  /* The transpose is the same memory, with its strides exchanged. */
  ferrule_product_t product = {
      .input_type = FERRULE_ELEMENT_TYPE_FLOAT32,
      .output_type = FERRULE_ELEMENT_TYPE_FLOAT32,
      .batch = 1, .m = 2, .n = 2, .k = 3,
      .a = {.row_stride = 3, .column_stride = 1},
      .b = {.row_stride = 1, .column_stride = 3},
      .c = {.row_stride = 2, .column_stride = 1},
      .alpha = {1, 0},
  };
  const ur_structure_type_t tag = UR_STRUCTURE_TYPE_EXP_KERNEL_ARG_PROPERTIES;
  ur_exp_kernel_arg_properties_t arguments[] = {
      {tag, NULL, UR_EXP_KERNEL_ARG_TYPE_VALUE, 0, sizeof product, {.value = &product}},
      {tag, NULL, UR_EXP_KERNEL_ARG_TYPE_POINTER, 1, sizeof a, {.pointer = a}},
      {tag, NULL, UR_EXP_KERNEL_ARG_TYPE_POINTER, 2, sizeof a, {.pointer = a}},
      {tag, NULL, UR_EXP_KERNEL_ARG_TYPE_POINTER, 3, sizeof c, {.pointer = c}},
  };
  const size_t one = 1;
  CHECK(urEnqueueKernelLaunchWithArgsExp(queue, kernel, 1, NULL, &one, NULL, 4, arguments, NULL, 0, NULL, NULL));
  CHECK(urEnqueueUSMMemcpy(queue, true, result, c, sizeof result, 0, NULL, NULL));
  printf("%g %g\n%g %g\n", result[0][0], result[0][1], result[1][0], result[1][1]);
}
