// The functions of OpenCL.std in long double, which has at least 11 bits more than a double.

#define _GNU_SOURCE
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(LDBL_MANT_DIG >= 64, "long double is no better than double");

// (high + low) * 2^exponent, as frexp would have it.
struct exact { double high, low; int exponent; };

static long double sin_pi(long double x) {
  long double whole = rintl(x), value = sinl((x - whole) * M_PIl);
  return value == 0 ? copysignl(0, x) : fmodl(whole, 2) == 0 ? value : -value;
}

static long double cos_pi(long double x) { return sin_pi(0.5L - fabsl(remainderl(x, 2))); }

static long double powr(long double x, long double y) { return isnan(y * logl(x)) ? NAN : powl(fabsl(x), y); }

static long double rootn(long double x, long double n) {
  int odd = fmodl(n, 2) != 0;
  if (n == 0 || (x < 0 && !odd)) return NAN;
  // Only the mantissa and the exponent's remainder meet the inexact 1 / n.
  int exponent = 0;
  long double size = frexpl(fabsl(x), &exponent), whole = truncl(exponent / n);
  long double root = ldexpl(powl(size, 1 / n) * exp2l((exponent - whole * n) / n), whole);
  return odd ? copysignl(root, x) : root;
}

static long double evaluate(const char *name, long double x, long double y) {
#define CASE(function, value) if (!strcmp(name, #function)) return value;
#define PLAIN(function) CASE(function, function##l(x))
  PLAIN(acos) PLAIN(acosh) PLAIN(asin) PLAIN(asinh) PLAIN(atan) PLAIN(atanh) PLAIN(cbrt) PLAIN(cos) PLAIN(cosh)
  PLAIN(erf) PLAIN(erfc) PLAIN(exp) PLAIN(exp10) PLAIN(exp2) PLAIN(expm1) PLAIN(lgamma) PLAIN(log) PLAIN(log10)
  PLAIN(log1p) PLAIN(log2) PLAIN(sin) PLAIN(sinh) PLAIN(tan) PLAIN(tanh) PLAIN(tgamma)
  CASE(acospi, acosl(x) / M_PIl)
  CASE(asinpi, asinl(x) / M_PIl)
  CASE(atan2, atan2l(x, y))
  CASE(atan2pi, atan2l(x, y) / M_PIl)
  CASE(atanpi, atanl(x) / M_PIl)
  CASE(cospi, cos_pi(x))
  CASE(hypot, hypotl(x, y))
  CASE(pow, powl(x, y))
  CASE(pown, powl(x, y))
  CASE(powr, powr(x, y))
  CASE(rootn, rootn(x, y))
  CASE(rsqrt, 1 / sqrtl(x))
  CASE(sinpi, sin_pi(x))
  CASE(tanpi, sin_pi(x) / cos_pi(x))
  abort();
}

struct exact kernel_cases_reference(const char *name, double x, double y) {
  struct exact exact = {0};
  long double mantissa = frexpl(evaluate(name, x, y), &exact.exponent);
  exact.high = mantissa;
  exact.low = mantissa - exact.high;
  return exact;
}
