#pragma once

#include <cereal/cereal.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/chrono.hpp>
#include <cereal/types/deque.hpp>
#include <cereal/types/list.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/queue.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/stack.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/unordered_map.hpp>
#include <cereal/types/unordered_set.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/vector.hpp>

#include "stillwell/core/ring.hpp"

// Lets any cereal archive save and load a state. The library itself does not use cereal.

namespace cereal {

template <class Archive, stillwell::HasFields T>
void serialize(Archive& archive, T& object) {
  stillwell::detail::for_each_field(
      object, [&](const char* name, auto& field) { archive(make_nvp(name, field)); });
  if constexpr (Archive::is_loading::value && requires { object.rebuild(); }) object.rebuild();
}

template <class Archive, class T>
void save(Archive& archive, const stillwell::Ring<T>& ring) {
  archive(make_size_tag(static_cast<size_type>(ring.size())));
  for (std::size_t i = 0; i < ring.size(); ++i) archive(ring[i]);
}

template <class Archive, class T>
void load(Archive& archive, stillwell::Ring<T>& ring) {
  size_type size = 0;
  archive(make_size_tag(size));
  for (T& item : ring.assign(size)) archive(item);
}

}  // namespace cereal
