/* Matrix products, Fourier transforms and dense factorisations, as kernels that Ferrule has built in.
 *
 * Create a program from ferrule_routines_il, build it, and create one of the three kernels below.
 * Launch it over one work-item. Its first argument is a description, by value, and each other one is
 * an array: a USM pointer or a buffer. docs/reference/routines.md says which devices have which kernel. */
#ifndef FERRULE_ROUTINES_H
#define FERRULE_ROUTINES_H

#include <stdint.h>

/* A SPIR-V module with nothing in it but Ferrule's name. Other adapters find no kernel there. */
static const uint32_t ferrule_routines_il[] = {
    0x07230203, 0x10000, 0, 1, 0, 0x20011, 4, 0x20011, 5, 0x20011, 6, 0x3000e, 2, 2, 0x30004, 0x72726566, 0x656c75};

typedef enum ferrule_element_type_t {
  FERRULE_ELEMENT_TYPE_INT8 = 0,
  FERRULE_ELEMENT_TYPE_INT32 = 1,
  FERRULE_ELEMENT_TYPE_INT64 = 2,
  FERRULE_ELEMENT_TYPE_FLOAT16 = 3,
  FERRULE_ELEMENT_TYPE_FLOAT32 = 4,
  FERRULE_ELEMENT_TYPE_FLOAT64 = 5,
  FERRULE_ELEMENT_TYPE_COMPLEX64 = 6,
  FERRULE_ELEMENT_TYPE_COMPLEX128 = 7,
  FERRULE_ELEMENT_TYPE_FORCE_UINT32 = 0x7fffffff
} ferrule_element_type_t;

/* Where the elements of a batch of matrices lie, in elements from the start of an array. A vector
 * is a matrix of one column. No element may lie before the start. An array that is written may not
 * hold an element twice, and no other array may lie between its first and last elements. */
typedef struct ferrule_layout_t {
  int64_t offset;
  int64_t batch_stride;
  int64_t row_stride;
  int64_t column_stride;
} ferrule_layout_t;

/* ferrule_product(ferrule_product_t, a, b, c) sets c to alpha a b + beta c, where a is m by k and
 * b is k by n. If beta is 0, c is not read. */
#define FERRULE_KERNEL_PRODUCT "ferrule_product"

typedef enum ferrule_product_flag_t {
  FERRULE_PRODUCT_FLAG_CONJUGATE_A = 1,
  FERRULE_PRODUCT_FLAG_CONJUGATE_B = 2,
  /* Lets a device round floats to TF32's 11 bits before it multiplies them. */
  FERRULE_PRODUCT_FLAG_ALLOW_TF32 = 4
} ferrule_product_flag_t;

typedef struct ferrule_product_t {
  /* Both are the same floating type, or the input is INT8 and the output INT32 or FLOAT32. */
  ferrule_element_type_t input_type, output_type;
  uint32_t flags;
  uint64_t batch, m, n, k;
  ferrule_layout_t a, b, c;
  /* The real and imaginary parts, which are converted to the output's type. */
  double alpha[2], beta[2];
} ferrule_product_t;

/* ferrule_transform(ferrule_transform_t, input, output) is the unscaled discrete Fourier transform.
 * Each side is a batch of vectors, which list the points with the last axis varying fastest.
 *
 * Between complex types, the two sides may be the same. A forward transform may instead have real
 * input, and an inverse one real output. The last axis of the complex side then has n / 2 + 1 points,
 * the real side starts where a complex number could, and an inverse transform overwrites its input. */
#define FERRULE_KERNEL_TRANSFORM "ferrule_transform"

typedef enum ferrule_transform_flag_t { FERRULE_TRANSFORM_FLAG_INVERSE = 1 } ferrule_transform_flag_t;

typedef struct ferrule_transform_t {
  ferrule_element_type_t input_type, output_type;
  uint32_t flags;
  uint64_t batch;
  /* With fewer than three axes, the first lengths are 1. */
  uint64_t lengths[3];
  ferrule_layout_t input, output;
} ferrule_transform_t;

/* ferrule_factorisation(ferrule_factorisation_t, a, vector, b, c, info) does what the LAPACK routine
 * does to the m by n matrix a. Row strides are 1. Arrays that an operation does not use are null.
 * Unless it is null, info gets LAPACK's int32_t for each matrix, which is 0 if all went well. */
#define FERRULE_KERNEL_FACTORISATION "ferrule_factorisation"

typedef enum ferrule_operation_t {
  /* getrf. The vector gets min(m, n) pivots of type INT64, which count from 1. */
  FERRULE_OPERATION_LU = 0,
  /* getrs. With a and the vector from LU, it replaces b, which is n by k, by the solutions. */
  FERRULE_OPERATION_LU_SOLVE = 1,
  /* potrf. */
  FERRULE_OPERATION_CHOLESKY = 2,
  /* geqrf. The vector gets the factors of min(m, n) reflectors. */
  FERRULE_OPERATION_QR = 3,
  /* orgqr or ungqr, from k reflectors, where k <= n <= m. */
  FERRULE_OPERATION_FORM_Q = 4,
  /* syevd or heevd. The vector gets the real eigenvalues, in rising order. */
  FERRULE_OPERATION_EIGEN = 5,
  /* gesvd, where n <= m. The vector gets the real singular values, b gets U and c gets V's adjoint. */
  FERRULE_OPERATION_SVD = 6,
  FERRULE_OPERATION_FORCE_UINT32 = 0x7fffffff
} ferrule_operation_t;

typedef enum ferrule_factorisation_flag_t {
  /* CHOLESKY and EIGEN use the lower triangle, not the upper one. */
  FERRULE_FACTORISATION_FLAG_LOWER = 1,
  /* EIGEN and SVD give vectors too. */
  FERRULE_FACTORISATION_FLAG_VECTORS = 2,
  /* U is m by m, not m by n. */
  FERRULE_FACTORISATION_FLAG_FULL = 4,
  /* LU_SOLVE solves for the transpose of a, or for its adjoint. */
  FERRULE_FACTORISATION_FLAG_TRANSPOSE = 8,
  FERRULE_FACTORISATION_FLAG_ADJOINT = 16
} ferrule_factorisation_flag_t;

typedef struct ferrule_factorisation_t {
  ferrule_operation_t operation;
  /* FLOAT32, FLOAT64, COMPLEX64 or COMPLEX128. */
  ferrule_element_type_t element_type;
  uint32_t flags;
  uint64_t batch, m, n, k;
  ferrule_layout_t a, vector, b, c;
} ferrule_factorisation_t;

#endif
