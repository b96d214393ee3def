#include "io/columnar/arrow/output_schema.hpp"

#include <algorithm>
#include <deque>
#include <map>
#include <numeric>

#include <fmt/format.h>

#include "io/columnar/arrow/categories.hpp"
#include "io/columnar/arrow/to_cells.hpp"
#include "io/columnar/arrow/types.hpp"
#include "io/formats/columns.hpp"
#include "io/formats/typed_cells.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::columnar {
namespace {

constexpr unsigned bit(OutputType type) { return 1U << static_cast<unsigned>(type); }
/// In order of preference. Text holds anything.
constexpr std::array kInferable{OutputType::Flag, OutputType::Number, OutputType::Integer,
                                OutputType::Time};
constexpr unsigned kAnyType = bit(OutputType::Text) - 1;

/// The types other than text that hold a cell without changing what it means.
unsigned types_holding(const Cell& cell, bool is_untyped) {
  const bool is_string = !is_untyped && std::holds_alternative<std::string_view>(cell);
  if (is_string) return 0;
  const std::optional<Cell> number = convert_cell(cell, OutputType::Number);
  if (number == Cell{}) return kAnyType;
  const OutputType type = type_of_cell(cell, true);
  if (type == OutputType::Flag || type == OutputType::Time) return bit(type);
  if (type != OutputType::Text) {
    return (number ? bit(OutputType::Number) : 0) |
           (convert_cell(cell, OutputType::Integer) ? bit(OutputType::Integer) : 0);
  }
  // Such as `1e-05` and `inf`, but not an id such as `1e5`.
  const std::string text = text_of(cell);
  const bool is_float = text.find_first_of("+-", 1) != std::string::npos || text.ends_with("inf");
  return number && is_float ? bit(OutputType::Number) : 0;
}

/// Whether a cell is a float or is spelt as one, as `1.0` is.
bool looks_like_float(const Cell& cell) {
  const std::string_view* const text = text_in(cell);
  const bool has_form = text != nullptr ? text->find_first_of(".eE") != std::string_view::npos
                                        : std::holds_alternative<double>(cell);
  return has_form && convert_cell(cell, OutputType::Number) != Cell{};
}

}  // namespace

OutputSchema::OutputSchema(const EncoderOptions& options, const Layout& layout,
                           const Value& committed)
    : layout_(layout) {
  const std::vector<std::string> names = column_names(layout);
  layout_.types.resize(names.size());
  if (committed.is_null()) {
    declare_columns(options, names);
  } else {
    prototype_ = decode_prototype(committed["arrow"].as_string());
    is_local_ = committed["local_time"].as_bool();
    for (const Value& column : committed["inference"].as_list()) {
      Slot& slot = slots_.emplace_back();
      if (column.is<std::int64_t>()) slot.candidates = static_cast<unsigned>(column.as_integer());
      for (const OutputType type : kInferable) {
        if (column == Value{type_name(type)}) slot.inferred = type;
      }
    }
  }
  std::vector<std::string> own = prototype_->schema()->field_names();
  for (std::size_t i = 0; const std::size_t slot : union_columns(own, names))
    slots_.at(slot).place = i++;
  update();
}

void OutputSchema::declare_columns(const EncoderOptions& options,
                                   const std::vector<std::string>& names) {
  arrow::FieldVector fields;
  arrow::ArrayVector columns;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const DataType& declared = layout_.types[i];
    const BatchPtr one = prototype_of(declared);
    const TypePtr own = one->column(0)->type();
    // The null type would refuse every value that a later run brings.
    const TypePtr type = layout_.durable ? without_null_type(own) : own;
    fields.push_back(one->schema()->field(0)->WithName(names[i])->WithType(type));
    columns.push_back(type->Equals(own) ? one->column(0) : check(arrow::MakeEmptyArray(type)));
    is_local_ |= declared.arrow.find(std::string{kLocalTime} + '\n') != std::string::npos;
    Slot& slot = slots_.emplace_back();
    if (!declared.cells && type->id() == arrow::Type::STRING) slot.candidates = kAnyType;
    slot.prefers_integer = options.is_final;
  }
  prototype_ = arrow::RecordBatch::Make(arrow::schema(fields), 0, columns);
  // Readers give all parts the first one's types, so indices cannot widen later.
  for (int i = 0; options.is_folder && i < prototype_->num_columns(); ++i) {
    const arrow::DataType& type = *prototype_->column(i)->type();
    const bool is_narrow = type.id() == arrow::Type::DICTIONARY && type.bit_width() < 32;
    if (is_narrow && !fixed_categories(static_cast<std::size_t>(i))) widen_indices(i);
  }
}

// A further value would have no place in the order.
ArrayPtr OutputSchema::fixed_categories(std::size_t i) const {
  const auto data = prototype_->column_data(static_cast<int>(i));
  const bool is_fixed = is_ordered(*data->type) && data->dictionary->length > 0;
  return is_fixed ? arrow::MakeArray(data->dictionary) : nullptr;
}

std::optional<std::string> OutputSchema::error(const Layout& layout, const Value& committed) {
  if (committed.is_null()) return std::nullopt;
  std::vector<std::string> own =
      decode_prototype(committed["arrow"].as_string())->schema()->field_names();
  const std::size_t count = own.size();
  union_columns(own, column_names(layout));
  if (own.size() == count) return std::nullopt;
  return fmt::format("has no column {}, which these rows have unless `columns` leaves it out",
                     quote(own[count]));
}

const Value& OutputSchema::encode() const {
  if (!encoded_.is_null()) return encoded_;
  Value::List inference;
  for (const Slot& slot : slots_) {
    Value& column = inference.emplace_back();
    if (slot.candidates) column = *slot.candidates;
    if (slot.inferred) column = type_name(*slot.inferred);
  }
  return encoded_ = Value::object({{"arrow", encode_prototype(*prototype_)},
                                   {"inference", inference},
                                   {"local_time", is_local_}});
}

bool OutputSchema::is_open() const {
  return std::ranges::any_of(slots_, [](const Slot& slot) { return slot.candidates.has_value(); });
}

void OutputSchema::update() {
  arrow::FieldVector fields;
  for (const auto& field : prototype_->schema()->fields()) {
    fields.push_back(arrow::field(field->name(), plain_type(field->type())));
  }
  plain_ = arrow::schema(fields);
  encoded_ = {};
}

BatchPtr OutputSchema::convert(const Output& output, std::size_t first, std::size_t count) {
  std::vector<std::uint32_t> rows(count);
  std::iota(rows.begin(), rows.end(), static_cast<std::uint32_t>(first));
  // If any rows do not fit, a second pass converts the others.
  while (true) {
    std::deque<OwnedColumn> copies;
    const auto chosen = [&](const Column& column) {
      if (rows.size() == count) return column.slice(first, count);
      copies.emplace_back(column.type()).append(column, rows);
      return copies.back().view();
    };
    arrow::ArrayVector arrays;
    std::map<std::uint32_t, std::size_t> refused;
    const auto length = static_cast<std::int64_t>(rows.size());
    for (std::size_t i = 0; i < slots_.size(); ++i) {
      const std::optional<std::size_t> place = slots_[i].place;
      if (!place) {
        arrays.push_back(check(arrow::MakeArrayOfNull(plain_->fields()[i]->type(), length)));
        continue;
      }
      const bool is_time = place == layout_.time_column && !output.times.empty();
      const Time* const times =
          is_time ? std::get<std::span<const Time>>(chosen({output.times}).cells).data() : nullptr;
      const Column cells = chosen(column_at(output, *place));
      std::vector<std::uint32_t> misfits;
      arrays.push_back(convert_column(i, cells, times, misfits));
      narrow(i, cells);
      for (const std::uint32_t row : misfits) refused.emplace(rows[row], i);
    }
    if (refused.empty()) return arrow::RecordBatch::Make(plain_, length, std::move(arrays));
    for (const auto& [row, i] : refused) {
      refuse_cell(layout_, output, slots_[i].place.value_or(0), row,
                  fixed_categories(i) ? "is not one of the output's ordered categories"
                                      : "does not fit the output's type " +
                                            plain_->fields()[i]->type()->ToString());
    }
    std::erase_if(rows, [&](std::uint32_t row) { return refused.contains(row); });
  }
}

ArrayPtr OutputSchema::convert_column(std::size_t i, const Column& cells, const Time* times,
                                      std::vector<std::uint32_t>& misfits) const {
  const Slot& slot = slots_[i];
  for (std::uint32_t row = 0; slot.inferred && row < cells.size(); ++row) {
    // A later `007` would convert, but would show that the column is not one of numbers.
    const bool is_later_text =
        cells.type() == OutputType::Text && cells.kind(row) == CellKind::Plain;
    if (is_later_text && *slot.inferred != OutputType::Time &&
        (types_holding(cells.cell(row), true) & bit(*slot.inferred)) == 0) {
      misfits.push_back(row);
    }
  }
  const bool is_typed = !layout_.types[slot.place.value_or(0)].arrow.empty();
  ArrayPtr array =
      build_array(cells, *prototype_->schema()->fields()[i]->type(), plain_->fields()[i]->type(),
                  {is_typed, layout_.untyped && !is_typed, times, is_local_}, misfits);
  if (const ArrayPtr categories = array ? fixed_categories(i) : nullptr) {
    misfits = rows_outside(categories, array);
  }
  return array;
}

void OutputSchema::narrow(std::size_t i, const Column& cells) {
  std::optional<unsigned>& candidates = slots_[i].candidates;
  if (!candidates) return;
  unsigned left = *candidates;
  for (std::size_t row = 0; left != 0 && row < cells.size(); ++row) {
    const Cell cell = cells.cell(row);
    left &= types_holding(cell, layout_.untyped);
    if (slots_[i].prefers_integer && looks_like_float(cell)) slots_[i].prefers_integer = false;
  }
  if (std::exchange(*candidates, left) != left) encoded_ = {};
}

void OutputSchema::set_column(int column, const std::shared_ptr<arrow::Field>& field,
                              const ArrayPtr& empty) {
  prototype_ = check(prototype_->SetColumn(column, field, empty));
  update();
}

void OutputSchema::settle() {
  for (int i = 0; i < prototype_->num_columns(); ++i) {
    Slot& slot = slots_[static_cast<std::size_t>(i)];
    const unsigned candidates = std::exchange(slot.candidates, std::nullopt).value_or(0);
    const auto* const type = std::ranges::find_if(
        kInferable, [&](OutputType each) { return (candidates & bit(each)) != 0; });
    // A column that has had no value stays text, which holds whatever comes.
    if (candidates == kAnyType || type == kInferable.end()) continue;
    const bool is_integer = slot.prefers_integer && (candidates & bit(OutputType::Integer)) != 0;
    slot.inferred = is_integer ? OutputType::Integer : *type;
    const BatchPtr one = prototype_of({slot.inferred});
    set_column(i, one->schema()->field(0)->WithName(prototype_->column_name(i)), one->column(0));
  }
  encoded_ = {};
}

BatchPtr OutputSchema::settled(const BatchPtr& batch) const {
  arrow::ArrayVector arrays = batch->columns();
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const TypePtr& type = plain_->fields()[i]->type();
    if (arrays[i]->type()->Equals(type)) continue;
    std::vector<std::uint32_t> misfits;
    arrays[i] =
        build_array(ArrayCells{arrays[i]}.view(), *prototype_->schema()->fields()[i]->type(), type,
                    {.keeps_nan = !slots_[i].inferred}, misfits);
    if (!arrays[i]) throw StoreError("a kept cell does not fit the type that was inferred from it");
  }
  return arrow::RecordBatch::Make(plain_, batch->num_rows(), std::move(arrays));
}

void OutputSchema::make_room(int column, std::int64_t values) {
  const std::shared_ptr<arrow::Field> field = prototype_->schema()->field(column);
  if (field->type()->id() != arrow::Type::DICTIONARY) return;
  const auto& type = as<arrow::DictionaryType>(*field->type());
  bool fits = true;
  visit_integer(type.index_type()->id(),
                [&]<class T>(T) { fits = values == 0 || std::in_range<T>(values - 1); });
  if (!fits) widen_indices(column);
}

void OutputSchema::widen_indices(int column) {
  const std::shared_ptr<arrow::Field> field = prototype_->schema()->field(column);
  const auto& type = as<arrow::DictionaryType>(*field->type());
  const auto data = prototype_->column_data(column)->Copy();
  data->type = arrow::dictionary(arrow::int32(), type.value_type(), type.ordered());
  set_column(column, field->WithType(data->type), arrow::MakeArray(data));
}

}  // namespace stillwell::detail::columnar
