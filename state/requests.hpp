#pragma once

#include "state/router.hpp"

namespace stillwell::detail {

/// Answers what comes in through the control socket, on that socket's thread.
Value answer_request(const Value& request, Router& router);

}  // namespace stillwell::detail
