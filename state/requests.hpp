#pragma once

#include "state/machinery.hpp"

namespace stillwell::detail {

/// What a pipeline's control socket answers.
Value answer_request(const Value& request, const Line& line, Machinery& parts);

}  // namespace stillwell::detail
