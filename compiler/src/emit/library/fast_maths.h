// A GPU's own approximations, for programs that ask for fast maths. They take only floats.

//@ cuda: native_exp2_f32
FN f32 $0(f32 x) { asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x)); return x; }

//@ cuda: fast_sqrt_f32
FN f32 $0(f32 x) { asm("sqrt.approx.f32 %0, %0;" : "+f"(x)); return x; }

//@ hip: native_exp2_f32
FN f32 $0(f32 x) { return __builtin_exp2f(x); }

//@ hip: fast_sqrt_f32
FN f32 $0(f32 x) { return __builtin_amdgcn_sqrtf(x); }

//@ gpu: native_log2_f32
FN f32 $0(f32 x) { return __log2f(x); }

//@ gpu: native_sin_f32
FN f32 $0(f32 x) { return __sinf(x); }

//@ gpu: native_cos_f32
FN f32 $0(f32 x) { return __cosf(x); }

//@ gpu: native_rsqrt_f32
FN f32 $0(f32 x) { return rsqrtf(x); }

//@ gpu: native_divide_f32
FN f32 $0(f32 x, f32 y) { return __fdividef(x, y); }

//@ vulkan: native_exp2_f32 native_log2_f32 native_sin_f32 native_cos_f32 native_sqrt_f32
FN f32 $0(f32 x);

//@ vulkan: fast_sqrt_f32
FN f32 $0(f32 x) { return fr_native_sqrt_f32(x); }

//@ all: fast_$O_$T
FN f32 $0(f32 x) { return fr_native_$O_f32(x); }

//@ all: fast_divide_f32
FN f32 $0(f32 x, f32 y) { return fr_native_divide_f32(x, y); }

//@ all: fast_recip_f32
FN f32 $0(f32 x) { return fr_native_divide_f32(1, x); }

//@ all: fast_tan_f32
FN f32 $0(f32 x) { return fr_native_divide_f32(fr_native_sin_f32(x), fr_native_cos_f32(x)); }

//@ all: fast_exp_f32
FN f32 $0(f32 x) { return fr_native_exp2_f32(x * 1.44269504f); }

//@ all: fast_exp10_f32
FN f32 $0(f32 x) { return fr_native_exp2_f32(x * 3.32192809f); }

//@ all: fast_log_f32
FN f32 $0(f32 x) { return fr_native_log2_f32(x) * 0.693147181f; }

//@ all: fast_log10_f32
FN f32 $0(f32 x) { return fr_native_log2_f32(x) * 0.301029996f; }

//@ all: fast_powr_f32
FN f32 $0(f32 x, f32 y) { return fr_native_exp2_f32(y * fr_native_log2_f32(x)); }
