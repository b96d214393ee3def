#pragma once

#include <memory>
#include <optional>
#include <string>

#include "stillwell/core/chain.hpp"

namespace stillwell {

namespace detail {
class Areas;
}  // namespace detail

struct GeofenceParams {
  Document polygons{};
  Array circles{};
  std::string label{};
};

/// Whether a fix, as latitude and longitude, is in any of some areas, and when that changes.
class Geofence : public detail::BuiltIn<Geofence, GeofenceParams> {
 public:
  using Input = Numbers;
  static constexpr bool kGivesTexts = true;

  struct Output {
    Flag inside{};
    Flag entered{};
    Flag left{};
    OptionalText zone{};
    STILLWELL_FIELDS(inside, entered, left, zone)
  };

  /// Where the previous fix was. `inside` is empty until the first.
  struct State {
    std::optional<bool> inside;
    std::string zone;
    STILLWELL_FIELDS(inside, zone)
  };

  static const Declaration<Params>& declaration();
  explicit Geofence(Params given);

  Output update(State& state, Numbers fix) const;

  [[nodiscard]] Output missing() const {
    return {.zone = params().label.empty() ? OptionalText{} : OptionalText{""}};
  }
  [[nodiscard]] Arity arity() const { return {2, 2}; }

 private:
  std::shared_ptr<const detail::Areas> areas_;
};

}  // namespace stillwell
