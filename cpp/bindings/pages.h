// The bindings of data that comes in batches and is kept in pages.
#pragma once

#include "bindings/bindings.h"

namespace hornbeam {

void bind_pages(py::module_& module);

}  // namespace hornbeam
