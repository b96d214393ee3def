#include "io/columnar/arrow/to_cells.hpp"

#include <algorithm>

#include "io/columnar/arrow/spelling.hpp"
#include "io/columnar/arrow/value_text.hpp"

namespace stillwell::detail::columnar {
namespace {

using arrow::Type;

/// What a cell holds where its kind is null.
template <class T>
T null_cell() {
  if constexpr (std::is_same_v<T, double>) return kMissing;
  if constexpr (std::is_same_v<T, Time>) return kNoTime;
  return T{};
}

}  // namespace

ArrayCells::ArrayCells(ArrayPtr array, bool is_local)
    : array_(std::move(array)), size_(static_cast<std::size_t>(array_->length())) {
  const arrow::DataType& type = *array_->type();
  if (type.id() == Type::DICTIONARY) {
    take_dictionary(is_local);
    return;
  }
  const bool stays_local =
      is_local && type.id() == Type::TIMESTAMP && as<arrow::TimestampType>(type).timezone().empty();
  if (take_numbers() || take_integers() || take_strings() || (!stays_local && take_times())) {
    mark_nulls();
  } else {
    spell_all();
  }
}

template <class T>
T* ArrayCells::make() {
  auto& cells = own_.cells().emplace<LargeVector<T>>(size_);
  view_.cells = std::span<const T>{cells};
  return cells.data();
}

bool ArrayCells::take_numbers() {
  if (array_->type_id() == Type::BOOL) {
    Flag* const flags = make<Flag>();
    const auto& bits = as<arrow::BooleanArray>(*array_);
    for (std::int64_t i = 0; i < bits.length(); ++i) flags[i] = bits.Value(i);
  } else if (array_->type_id() == Type::DOUBLE && array_->null_count() == 0) {
    view_.cells = std::span{array_->data()->GetValues<double>(1), size_};
  } else if (array_->type_id() == Type::FLOAT) {
    std::copy_n(array_->data()->GetValues<float>(1), size_, make<double>());
  } else if (arrow::is_floating(array_->type_id())) {
    auto* const numbers = make<double>();
    for (std::int64_t i = 0; i < array_->length(); ++i) numbers[i] = float_at(*array_, i);
  } else {
    return false;
  }
  return true;
}

bool ArrayCells::take_integers() {
  bool fits = false;
  visit_integer(array_->type_id(), [&]<class T>(T) {
    const std::span values{array_->data()->GetValues<T>(1), size_};
    fits = std::ranges::all_of(values, [](T value) { return std::in_range<std::int64_t>(value); });
    if constexpr (std::is_same_v<T, std::int64_t>) view_.cells = values;
    if (!std::is_same_v<T, std::int64_t> || array_->null_count() > 0) {
      std::ranges::copy(values, make<std::int64_t>());
    }
  });
  return fits;
}

bool ArrayCells::take_times() {
  if (array_->type_id() != Type::TIMESTAMP) return false;
  const std::int64_t step = step_of(*array_->type());
  const auto* const counts = array_->data()->GetValues<std::int64_t>(1);
  Time* const times = make<Time>();
  for (std::int64_t i = 0; i < array_->length(); ++i) {
    std::int64_t nanoseconds = 0;
    const bool overflows = __builtin_mul_overflow(counts[i], step, &nanoseconds);
    times[i] = Time{Duration{nanoseconds}};
    if ((overflows || times[i] == kNoTime) && array_->IsValid(i)) return false;
  }
  return true;
}

bool ArrayCells::take_strings() {
  if (!has_strings(array_->type_id())) return false;
  return visit_bytes(*array_, [&](const auto& strings) {
    auto* const texts = make<std::string_view>();
    const bool has_nulls = strings.null_count() > 0;
    for (std::int64_t i = 0; i < strings.length(); ++i) {
      if (!has_nulls || strings.IsValid(i)) texts[i] = strings.GetView(i);
    }
  });
}

void ArrayCells::take_dictionary(bool is_local) {
  const auto& encoded = as<arrow::DictionaryArray>(*array_);
  const std::int64_t count = encoded.dictionary()->length();
  // Converting a large dictionary for each batch would cost more than the batch.
  if (count == 0 ||
      (count > 8 * encoded.length() && has_strings(encoded.dictionary()->type_id()))) {
    spell_all();
    return;
  }
  dictionary_ = std::make_unique<ArrayCells>(encoded.dictionary(), is_local);
  const Column& values = dictionary_->view();
  const ArrayCells indices{encoded.indices()};
  const auto* const places = std::get_if<std::span<const std::int64_t>>(&indices.view().cells);
  const auto is_outside = [size = values.size()](std::int64_t place) {
    return place < 0 || std::cmp_greater_equal(place, size);
  };
  if (places == nullptr || std::ranges::any_of(*places, is_outside)) refuse_index();
  std::visit(
      [&]<class T>(std::span<const T> from) {
        std::ranges::transform(*places, make<T>(),
                               [&](std::int64_t place) { return from.data()[place]; });
      },
      values.cells);
  if (values.kinds != nullptr) {
    for (const std::int64_t place : *places) kinds_.push_back(values.kinds[place]);
    view_.kinds = kinds_.data();
  }
  mark_nulls();
}

void ArrayCells::spell_all() {
  auto* const texts = make<std::string_view>();
  kinds_.resize(size_);
  Buffer text;
  for (std::size_t i = 0; i < size_; ++i) {
    text.clear();
    kinds_[i] = spell(text, *array_, static_cast<std::int64_t>(i));
    texts[i] = texts_.keep(text.view());
  }
  view_.kinds = kinds_.data();
}

/// If there are nulls, the cells must be in `own_`.
void ArrayCells::mark_nulls() {
  if (array_->null_count() == 0) return;
  kinds_.resize(size_);
  std::visit(
      [&]<class T>(LargeVector<T>& cells) {
        for (std::size_t i = 0; i < size_; ++i) {
          if (array_->IsValid(static_cast<std::int64_t>(i))) continue;
          kinds_[i] = CellKind::Null;
          cells[i] = null_cell<T>();
        }
      },
      own_.cells());
  view_.kinds = kinds_.data();
}

}  // namespace stillwell::detail::columnar
