// An uninitialised array on cache-line boundaries, and on huge pages when it is large.
#pragma once

#include <memory>

#include "base/span.h"

namespace hornbeam {

struct Release {
  size_t bytes = 0;
  void operator()(void* memory) const;
};
using Memory = std::unique_ptr<void, Release>;

// Leaves a cache line of slack at the end, so that a vector load may overrun the last element.
Memory allocate(size_t bytes);

template <class T>
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t size) : memory_(allocate(size * sizeof(T))), size_(size) {}

  T* data() const { return static_cast<T*>(memory_.get()); }
  size_t size() const { return memory_ ? size_ : 0; }
  T& operator[](size_t i) const { return data()[i]; }

 private:
  Memory memory_;
  size_t size_ = 0;
};

}  // namespace hornbeam
