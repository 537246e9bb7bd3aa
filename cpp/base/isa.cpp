#include "base/isa.h"

#include <algorithm>
#include <atomic>

#include "base/error.h"

namespace hornbeam {
namespace {

bool cpu_has_avx2() noexcept {
#ifdef __x86_64__
  __builtin_cpu_init();
  return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2");
#else
  return false;
#endif
}

std::atomic<bool> avx2_in_use{cpu_has_avx2()};

}  // namespace

std::vector<std::string> instruction_sets() {
  if (cpu_has_avx2()) return {"baseline", "avx2"};
  return {"baseline"};
}

void use_instruction_set(const std::string& name) {
  const std::vector<std::string> known = instruction_sets();
  if (std::find(known.begin(), known.end(), name) == known.end()) {
    fail("This CPU has no instruction set '", name, "'; the best it has is '", known.back(), "'.");
  }
  avx2_in_use = name == "avx2";
}

bool using_avx2() { return avx2_in_use.load(std::memory_order_relaxed); }

}  // namespace hornbeam
