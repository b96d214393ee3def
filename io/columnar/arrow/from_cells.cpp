#include "io/columnar/arrow/from_cells.hpp"

#include <cmath>

#include <arrow/util/bitmap_generate.h>

#include "io/columnar/arrow/append_cell.hpp"
#include "io/columnar/arrow/spelling.hpp"
#include "state/format/escapes.hpp"

namespace stillwell::detail::columnar {
namespace {

using arrow::Type;

template <class T>
std::shared_ptr<arrow::Buffer> allocate(std::size_t count) {
  return check(arrow::AllocateBuffer(static_cast<std::int64_t>(count * sizeof(T)),
                                     arrow::system_memory_pool()));
}

template <class IsNull>
ArrayPtr assemble(const TypePtr& type, std::size_t size, arrow::BufferVector buffers,
                  const IsNull& is_null) {
  const auto length = static_cast<std::int64_t>(size);
  std::int64_t nulls = 0;
  for (std::size_t i = 0; i < size; ++i) nulls += is_null(i) ? 1 : 0;
  std::shared_ptr<arrow::Buffer> valid;
  if (nulls > 0) {
    valid = check(arrow::AllocateBitmap(length));
    arrow::internal::GenerateBitsUnrolled(
        valid->mutable_data(), 0, length,
        [&, i = std::size_t{0}]() mutable { return !is_null(i++); });
  }
  buffers.insert(buffers.begin(), valid);
  return arrow::MakeArray(arrow::ArrayData::Make(type, length, std::move(buffers), nulls));
}

/// `convert` stores a value, and returns whether it fits. Returns null unless all do.
template <class To, class From, class Convert, class IsMissing>
ArrayPtr copy_values(const Column& column, const TypePtr& type, const Convert& convert,
                     const IsMissing& is_missing_value) {
  const auto* const cells = std::get_if<std::span<const From>>(&column.cells);
  if (cells == nullptr) return nullptr;
  const From* const from = cells->data();
  const auto is_null = [&, kinds = column.kinds](std::size_t i) {
    return (kinds != nullptr && kinds[i] == CellKind::Null) || is_missing_value(from[i]);
  };
  const auto values = allocate<To>(cells->size());
  To* const to = values->template mutable_data_as<To>();
  if constexpr (std::is_same_v<To, From>) {
    std::ranges::copy(*cells, to);
  } else {
    for (std::size_t i = 0, size = cells->size(); i < size; ++i) {
      if (!convert(from[i], to[i]) && !is_null(i)) return nullptr;
    }
  }
  if (column.kinds != nullptr) return assemble(type, cells->size(), {values}, is_null);
  return assemble(type, cells->size(), {values},
                  [&](std::size_t i) { return is_missing_value(from[i]); });
}

template <class Offset>
ArrayPtr copy_strings(const Column& column, const TypePtr& type, bool is_untyped) {
  const auto* const texts = std::get_if<std::span<const std::string_view>>(&column.cells);
  if (texts == nullptr) return nullptr;
  const auto offsets = allocate<Offset>(texts->size() + 1);
  auto* offset = offsets->template mutable_data_as<Offset>();
  std::size_t total = 0;
  *offset = 0;
  for (const std::string_view text : *texts) *++offset = static_cast<Offset>(total += text.size());
  if (!std::in_range<Offset>(total)) return nullptr;
  const auto bytes = allocate<char>(total);
  char* to = bytes->mutable_data_as<char>();
  for (const std::string_view text : *texts) {
    copy_bytes(to, text.data(), text.size());
    to += text.size();
  }
  // The whole is valid, and no text starts inside a character.
  const auto starts_inside = [](std::string_view text) {
    return !text.empty() && (text.front() & 0xC0) == 0x80;
  };
  if (!json::is_utf8(std::string_view{*bytes}) || std::ranges::any_of(*texts, starts_inside)) {
    return nullptr;
  }
  return assemble(type, texts->size(), {offsets, bytes}, [&](std::size_t i) {
    return column.kind(i) == CellKind::Null || (is_untyped && (*texts)[i].empty());
  });
}

template <std::int64_t Step>
ArrayPtr copy_times(const Column& column, const TypePtr& type) {
  const auto convert = [](Time time, std::int64_t& count) {
    count = time.time_since_epoch().count() / Step;
    return count * Step == time.time_since_epoch().count();
  };
  return copy_values<std::int64_t, Time>(column, type, convert,
                                         [](Time time) { return time == kNoTime; });
}

/// Copies a column whose cells have the usual type for `type`. Returns null for any other.
ArrayPtr copy_column(const Column& column, const TypePtr& type, const CellRules& rules) {
  ArrayPtr array;
  visit_integer(type->id(), [&]<class T>(T) {
    const auto convert = [](std::int64_t integer, T& value) {
      value = static_cast<T>(integer);
      return std::in_range<T>(integer);
    };
    array = copy_values<T, std::int64_t>(column, type, convert, [](std::int64_t) { return false; });
  });
  const auto convert_float = []<class T>(double number, T& value) {
    value = static_cast<T>(number);
    return std::isinf(value) == std::isinf(number);
  };
  const auto is_missing_number = [keeps_nan = rules.keeps_nan](double number) {
    return !keeps_nan && std::isnan(number);
  };
  switch (type->id()) {
    case Type::DOUBLE:
      return copy_values<double, double>(column, type, convert_float, is_missing_number);
    case Type::FLOAT:
      return copy_values<float, double>(column, type, convert_float, is_missing_number);
    case Type::STRING:
      return copy_strings<std::int32_t>(column, type, rules.is_untyped);
    case Type::LARGE_STRING:
      return copy_strings<std::int64_t>(column, type, rules.is_untyped);
    case Type::TIMESTAMP:
      if (step_of(*type) == 1) return copy_times<1>(column, type);
      if (step_of(*type) == 1'000) return copy_times<1'000>(column, type);
      return step_of(*type) == 1'000'000 ? copy_times<1'000'000>(column, type) : nullptr;
    default:
      return array;
  }
}

/// An ISO 8601 time without its offset from UTC. Any other text gives an empty one.
std::string_view wall_time(std::string_view text) {
  constexpr std::size_t kDate = 10;
  if (text.ends_with('Z') || !parse_time(text)) return {};
  return text.substr(0, text.find_first_of("+-", kDate));
}

/// The cell to write for a row. In the time column, local times and dates are kept as they were
/// written, and any other spelling gives way to the time that the job has read.
Cell cell_to_write(const Column& column, std::size_t row, const arrow::DataType& plain,
                   const CellRules& rules) {
  const Cell cell = column.cell(row);
  const auto* const text = std::get_if<std::string_view>(&cell);
  const bool is_date = arrow::is_date(plain.id());
  if (rules.times != nullptr && rules.times[row] != kNoTime &&
      (is_date || plain.id() == Type::TIMESTAMP)) {
    const bool is_wall = text != nullptr && (is_date || rules.is_local);
    const std::string_view wall = is_wall ? wall_time(*text) : "";
    return wall.empty() ? Cell{rules.times[row]} : Cell{wall};
  }
  if (rules.is_untyped && text != nullptr && text->empty()) return {};
  const bool is_float = arrow::is_floating(plain.id());
  const bool is_nan_value = (is_float || text == nullptr) && is_nan(cell);
  return is_nan_value && !(rules.keeps_nan && is_float) ? Cell{} : cell;
}

}  // namespace

ArrayPtr build_array(const Column& column, const arrow::DataType& type, const TypePtr& plain,
                     const CellRules& rules, std::vector<std::uint32_t>& misfits) {
  if (ArrayPtr array = copy_column(column, plain, rules)) return array;
  std::unique_ptr<arrow::ArrayBuilder> builder = check(arrow::MakeBuilder(plain));
  check(builder->Reserve(static_cast<std::int64_t>(column.size())));
  bool fits = true;
  for (std::uint32_t row = 0, rows = static_cast<std::uint32_t>(column.size()); row < rows; ++row) {
    if (append_cell(*builder, type, cell_to_write(column, row, *plain, rules))) continue;
    misfits.push_back(row);
    fits = false;
    builder = check(arrow::MakeBuilder(plain));
  }
  if (!fits) return nullptr;
  // Builders do not keep all the names of nested fields.
  return check(check(builder->Finish())->View(plain));
}

}  // namespace stillwell::detail::columnar
