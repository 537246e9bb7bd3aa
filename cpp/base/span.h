// Views of memory that someone else owns.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>

namespace hornbeam {

using std::size_t;

constexpr size_t divide_up(size_t n, size_t step) { return (n + step - 1) / step; }
constexpr size_t round_up(size_t n, size_t step) { return divide_up(n, step) * step; }

template <class T>
class Span {
 public:
  Span() = default;
  Span(T* data, size_t size) : data_(data), size_(size) {}
  template <class Container, class = decltype(std::declval<Container&>().data())>
  Span(Container& container) : Span(container.data(), container.size()) {}
  template <class Mutable>
  Span(const Span<Mutable>& other) : Span(other.data(), other.size()) {}

  T* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() const { return data_; }
  T* end() const { return data_ + size_; }
  T& operator[](size_t i) const { return data_[i]; }
  Span slice(size_t first, size_t count) const { return {data_ + first, count}; }

 private:
  T* data_ = nullptr;
  size_t size_ = 0;
};

// One value per row for each of the model's outputs. An output's values are contiguous.
template <class T>
struct Planes {
  T* data = nullptr;
  size_t outputs = 0;
  size_t rows = 0;
  size_t stride = 0;

  Span<T> operator[](size_t output) const { return {data + output * stride, rows}; }
  Planes slice(size_t first, size_t count) const { return {data + first, outputs, count, stride}; }
  operator Planes<const T>() const { return {data, outputs, rows, stride}; }
};

}  // namespace hornbeam
