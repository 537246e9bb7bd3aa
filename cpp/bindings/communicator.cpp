#include "base/communicator.h"

#include "base/packed_sums.h"
#include "bindings/bindings.h"

namespace hornbeam {
namespace {

using namespace py::literals;
using Words = py::array_t<int32_t, py::array::c_style>;

// Calls reduce(array, operation), which must change the array in place and not keep it.
template <class T>
std::function<void(Span<T>)> reducer(const py::function& reduce, const char* operation) {
  return [reduce, operation](Span<T> values) {
    if (values.empty()) return;
    const py::gil_scoped_acquire acquire;
    reduce(py::array_t<T>(static_cast<py::ssize_t>(values.size()), values.data(), py::none()),
           operation);
  };
}

// The steps, and then two words for each other number.
Words pack(const Doubles& numbers) {
  const py::ssize_t count = numbers.size();
  // Room that is never written to takes no memory.
  Words words(3 * count);
  const std::vector<double> others = pack_sums(span_of(numbers), words.mutable_data());
  std::copy_n(reinterpret_cast<const char*>(others.data()), others.size() * sizeof(double),
              reinterpret_cast<char*>(words.mutable_data() + count));
  return words[py::slice(0, count + 2 * static_cast<py::ssize_t>(others.size()), 1)].cast<Words>();
}

void add_packed(const Words& words, Doubles sums) {
  const auto count = static_cast<size_t>(sums.size());
  if (words.size() < sums.size()) fail("A worker's message is too short.");
  std::vector<double> others((words.size() - count) / 2);
  std::copy_n(reinterpret_cast<const char*>(words.data() + count), others.size() * sizeof(double),
              reinterpret_cast<char*>(others.data()));
  add_packed_sums(words.data(), others, {sums.mutable_data(), count});
}

}  // namespace

void bind_communicator(py::module_& module) {
  py::class_<Communicator, std::shared_ptr<Communicator>>(module, "Communicator")
      .def(py::init([](const py::function& reduce, const std::vector<size_t>& part_rows,
                       const std::vector<size_t>& own_parts) {
        return Communicator({reducer<int64_t>(reduce, "add"), reducer<double>(reduce, "add"),
                             reducer<double>(reduce, "maximum")},
                            part_rows, own_parts);
      }));
  module.def("pack_sums", &pack);
  module.def("add_packed_sums", &add_packed, "words"_a, "sums"_a.noconvert());
}

}  // namespace hornbeam
