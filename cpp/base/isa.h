// Run-time choice of instruction set.
//
// A kernel file is compiled once for the baseline (SSE2 or NEON) and, on x86-64, once more with
// HORNBEAM_AVX2 defined. Only its code between HORNBEAM_BEGIN_KERNELS and HORNBEAM_END_KERNELS
// targets AVX2, in a namespace of its own, so no shared inline function picks up AVX2 code.
// Every variant gives the same bits.
#pragma once

#include <string>
#include <vector>

namespace hornbeam {

// The instruction sets that this CPU runs, slowest first. The last is used by default.
std::vector<std::string> instruction_sets();
void use_instruction_set(const std::string& name);
bool using_avx2();

}  // namespace hornbeam

// clang-format off
#ifndef HORNBEAM_AVX2
#define HORNBEAM_BEGIN_KERNELS namespace hornbeam::baseline {
#define HORNBEAM_END_KERNELS }
#elif defined(__clang__)
#define HORNBEAM_BEGIN_KERNELS \
  _Pragma("clang attribute push(__attribute__((target(\"avx2,bmi,bmi2,popcnt\"))), apply_to = function)") \
  namespace hornbeam::avx2 {
#define HORNBEAM_END_KERNELS } _Pragma("clang attribute pop")
#else
#define HORNBEAM_BEGIN_KERNELS \
  _Pragma("GCC push_options") _Pragma("GCC target(\"avx2,bmi,bmi2,popcnt\")") \
  namespace hornbeam::avx2 {
#define HORNBEAM_END_KERNELS } _Pragma("GCC pop_options")
#endif

// Declares a function that a kernel file defines. Use it inside namespace hornbeam.
#define HORNBEAM_KERNEL(...) namespace baseline { __VA_ARGS__; } namespace avx2 { __VA_ARGS__; }

// The variant of a kernel to call.
#ifdef __x86_64__
#define HORNBEAM_DISPATCH(...) (using_avx2() ? &avx2::__VA_ARGS__ : &baseline::__VA_ARGS__)
#else
#define HORNBEAM_DISPATCH(...) (&baseline::__VA_ARGS__)
#endif
// clang-format on
