// A stub that replaces the registry's client in a build without Avro.

#include "io/avro/registry.hpp"
#include "stillwell/core/error.hpp"

namespace stillwell::detail::avro {

std::unique_ptr<Registry> Registry::open(RegistryAddress /*address*/,
                                         std::function<bool()> /*keep_waiting*/) {
  throw UsageError("this build has no Avro: it was made with STILLWELL_AVRO off");
}

}  // namespace stillwell::detail::avro
