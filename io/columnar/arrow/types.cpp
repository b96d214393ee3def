#include "io/columnar/arrow/types.hpp"

#include <arrow/compute/cast.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/api.h>
#include <arrow/util/base64.h>

#include "io/columnar/arrow/categories.hpp"

namespace stillwell::detail::columnar {
namespace {

using arrow::Type;

template <class Change>
TypePtr with_children(const TypePtr& type, const Change& change) {
  if (type->num_fields() == 0) return type;
  arrow::FieldVector fields;
  for (const auto& field : type->fields()) fields.push_back(field->WithType(change(field->type())));
  return with_fields(type, fields);
}

/// Replaces the types that Parquet does not have.
TypePtr writable_type(const TypePtr& type, bool is_nested) {
  const Type::type id = type->id();
  if (arrow::is_union(id) || arrow::is_interval(id)) return arrow::utf8();
  // Arrow's Parquet writer cannot take views that are inside a struct or a dictionary.
  if (is_nested && id == Type::STRING_VIEW) return arrow::large_utf8();
  if (is_nested && id == Type::BINARY_VIEW) return arrow::large_binary();
  if (id == Type::RUN_END_ENCODED) return writable_type(type->field(1)->type(), is_nested);
  if (arrow::is_list_view(id)) return writable_type(arrow::list(type->field(0)), is_nested);
  if (id == Type::DICTIONARY) {
    const auto& dictionary = as<arrow::DictionaryType>(*type);
    TypePtr values = writable_type(dictionary.value_type(), true);
    if (values->num_fields() > 0 || values->id() == Type::EXTENSION || values->id() == Type::NA) {
      return values;
    }
    const bool widens = is_nested && dictionary.bit_width() < 32;
    // Polars reads nested categories only with unsigned indices, as it writes them.
    const bool is_signed = arrow::is_signed_integer(dictionary.index_type()->id());
    const TypePtr wide = is_signed ? arrow::int32() : arrow::uint32();
    return arrow::dictionary(widens ? wide : dictionary.index_type(), values, dictionary.ordered());
  }
  return with_children(type, [](const TypePtr& child) { return writable_type(child, true); });
}

std::optional<OutputType> cell_type(const arrow::DataType& plain) {
  const Type::type id = plain.id();
  if (id == Type::NA) return std::nullopt;
  if (id == Type::BOOL) return OutputType::Flag;
  if (id == Type::TIMESTAMP) return OutputType::Time;
  if (arrow::is_floating(id)) return OutputType::Number;
  return arrow::is_integer(id) && id != Type::UINT64 ? OutputType::Integer : OutputType::Text;
}

TypePtr arrow_type(OutputType type) {
  switch (type) {
    case OutputType::Number:
      return arrow::float64();
    case OutputType::Flag:
      return arrow::boolean();
    case OutputType::Integer:
      return arrow::int64();
    case OutputType::Time:
      return arrow::timestamp(arrow::TimeUnit::NANO, "UTC");
    default:
      return arrow::utf8();
  }
}

BatchPtr one_column(const std::shared_ptr<arrow::Field>& field, const ArrayPtr& categories) {
  const std::shared_ptr<arrow::ArrayData> data =
      check(arrow::MakeEmptyArray(field->type()))->data();
  if (categories && data->dictionary) {
    const auto cast = arrow::compute::Cast(*categories, data->dictionary->type);
    if (cast.ok()) data->dictionary = (*cast)->data();
  }
  return arrow::RecordBatch::Make(arrow::schema({field}), 0, arrow::ArrayDataVector{data});
}

ArrayPtr categories_of(const arrow::RecordBatch& prototype) {
  const auto& dictionary = prototype.column_data(0)->dictionary;
  return dictionary ? arrow::MakeArray(dictionary) : nullptr;
}

/// `type` holds the values of both columns. It stays ordered only if one's order has the other's.
DataType united_order(const arrow::RecordBatch& a, const arrow::RecordBatch& b,
                      const arrow::DictionaryType& type) {
  const auto categories = [&](const arrow::RecordBatch& prototype) {
    const ArrayPtr own = categories_of(prototype);
    return own ? arrow::compute::Cast(*own, type.value_type()).ValueOr(nullptr) : nullptr;
  };
  const bool keeps_first = keeps_order(categories(a), categories(b));
  const bool is_kept = keeps_first || keeps_order(categories(b), categories(a));
  const arrow::RecordBatch& fuller = keeps_first || !is_kept ? a : b;
  const auto field = fuller.schema()->field(0)->WithType(
      arrow::dictionary(type.index_type(), type.value_type(), is_kept));
  return declare(is_kept ? *field : *field->RemoveMetadata(), categories(fuller));
}

bool is_zoneless_timestamp(const arrow::DataType& type) {
  return type.id() == Type::TIMESTAMP && as<arrow::TimestampType>(type).timezone().empty();
}

}  // namespace

std::string encode_prototype(const arrow::RecordBatch& prototype) {
  const auto out = check(arrow::io::BufferOutputStream::Create());
  const auto writer = check(arrow::ipc::MakeStreamWriter(out, prototype.schema()));
  check(writer->WriteRecordBatch(prototype));
  check(writer->Close());
  return arrow::util::base64_encode(std::string_view{*check(out->Finish())});
}

BatchPtr decode_prototype(std::string_view text) {
  const auto in = std::make_shared<arrow::io::BufferReader>(
      arrow::Buffer::FromString(check(arrow::util::base64_decode(text))));
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  BatchPtr prototype = check(check(arrow::ipc::RecordBatchStreamReader::Open(in, options))->Next());
  if (!prototype) throw StoreError("a stored Arrow schema is cut short");
  return prototype;
}

DataType declare(const arrow::Field& field, const ArrayPtr& categories) {
  const TypePtr type = writable_type(field.type(), false);
  // A field id belongs to the table that the file came from.
  std::shared_ptr<arrow::KeyValueMetadata> metadata;
  if (field.HasMetadata()) {
    metadata = field.metadata()->Copy();
    if (metadata->Contains("PARQUET:field_id")) check(metadata->Delete("PARQUET:field_id"));
  }
  const BatchPtr prototype = one_column(arrow::field("", type, true, metadata), categories);
  return {cell_type(*plain_type(type)), type->ToString() + '\n' + encode_prototype(*prototype)};
}

BatchPtr prototype_of(const DataType& type) {
  if (type.arrow.empty()) {
    return one_column(arrow::field("", arrow_type(type.cells.value_or(OutputType::Text))), nullptr);
  }
  return decode_prototype(std::string_view{type.arrow}.substr(type.arrow.rfind('\n') + 1));
}

DataType united_type(const DataType& a, const DataType& b) {
  const BatchPtr first = prototype_of(a);
  const std::shared_ptr<arrow::Field> one = first->schema()->field(0);
  const BatchPtr second = prototype_of(b);
  const std::shared_ptr<arrow::Field> other = second->schema()->field(0);
  if (other->type()->id() == Type::NA) return a;
  if (one->type()->id() == Type::NA) return b;
  if (is_zoneless_timestamp(*one->type()) && arrow::is_date(other->type()->id())) return a;
  if (is_zoneless_timestamp(*other->type()) && arrow::is_date(one->type()->id())) return b;
  const bool are_times = a.cells == OutputType::Time && b.cells == OutputType::Time;
  const auto options = arrow::Field::MergeOptions::Permissive();
  if (const auto merged = one->MergeWith(other, options); merged.ok()) {
    if (const arrow::DataType& type = *(*merged)->type(); is_ordered(type)) {
      return united_order(*first, *second, as<arrow::DictionaryType>(type));
    }
    const bool has_same_metadata = one->Equals(other->WithType(one->type()), true);
    return declare(has_same_metadata ? **merged : *(*merged)->RemoveMetadata(),
                   categories_of(*first));
  }
  const auto plain = arrow::field("", plain_type(one->type()))
                         ->MergeWith(arrow::field("", plain_type(other->type())), options);
  if (plain.ok()) return declare(**plain);
  return declare(arrow::Field{"", arrow_type(are_times ? OutputType::Time : OutputType::Text)});
}

TypePtr without_null_type(const TypePtr& type) {
  return type->id() == Type::NA ? arrow::utf8() : with_children(type, without_null_type);
}

TypePtr plain_type(const TypePtr& type) {
  if (type->id() == Type::DICTIONARY) {
    return plain_type(as<arrow::DictionaryType>(*type).value_type());
  }
  if (type->id() == Type::EXTENSION) {
    return plain_type(as<arrow::ExtensionType>(*type).storage_type());
  }
  return with_children(type, plain_type);
}

TypePtr with_fields(const TypePtr& type, const arrow::FieldVector& fields) {
  switch (type->id()) {
    case Type::LIST:
      return arrow::list(fields[0]);
    case Type::LARGE_LIST:
      return arrow::large_list(fields[0]);
    case Type::FIXED_SIZE_LIST:
      return arrow::fixed_size_list(fields[0], as<arrow::FixedSizeListType>(*type).list_size());
    case Type::MAP:
      return std::make_shared<arrow::MapType>(fields[0], as<arrow::MapType>(*type).keys_sorted());
    case Type::STRUCT:
      return arrow::struct_(fields);
    default:
      return type;
  }
}

}  // namespace stillwell::detail::columnar
