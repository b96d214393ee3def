#include "io/columnar/arrow/restorer.hpp"

#include <arrow/compute/api_vector.h>
#include <arrow/compute/cast.h>

namespace stillwell::detail::columnar {

Restorer::Restorer(const arrow::RecordBatch& prototype) {
  for (int i = 0; i < prototype.num_columns(); ++i) {
    const Data& values = prototype.column_data(i)->dictionary;
    if (!values) continue;
    const arrow::Datum distinct = check(arrow::compute::DictionaryEncode(values));
    dictionaries_[{i}] = arrow::MakeArray(distinct.array()->dictionary);
  }
}

BatchPtr Restorer::restore(const arrow::RecordBatch& plain, const SchemaPtr& schema) {
  arrow::ArrayDataVector columns;
  for (int i = 0; i < plain.num_columns(); ++i) {
    columns.push_back(restore(plain.column_data(i), schema->field(i)->type(), {i}));
  }
  return arrow::RecordBatch::Make(schema, plain.num_rows(), std::move(columns));
}

std::int64_t Restorer::values(int column) const {
  const auto found = dictionaries_.find({column});
  return found == dictionaries_.end() ? 0 : found->second->length();
}

Restorer::Data Restorer::restore(const Data& plain, const TypePtr& type, const Path& path) {
  if (plain->type->Equals(type)) return plain;
  Data data;
  if (type->id() == arrow::Type::EXTENSION) {
    data = restore(plain, as<arrow::ExtensionType>(*type).storage_type(), path)->Copy();
  } else if (type->id() == arrow::Type::DICTIONARY) {
    // Values are numbered in order of appearance, so the known ones go first.
    ArrayPtr& known = dictionaries_[path];
    if (!known) known = check(arrow::MakeEmptyArray(plain->type));
    const ArrayPtr all = check(arrow::compute::DictionaryEncode(
                                   check(arrow::Concatenate({known, arrow::MakeArray(plain)}))))
                             .make_array();
    const auto& encoded = as<arrow::DictionaryArray>(*all);
    const ArrayPtr indices = encoded.indices()->Slice(known->length());
    if (encoded.dictionary()->length() > known->length()) known = encoded.dictionary();
    data = check(arrow::compute::Cast(*indices, as<arrow::DictionaryType>(*type).index_type()))
               ->data()
               ->Copy();
    data->dictionary = known->data();
  } else {
    data = plain->Copy();
    Path below = path;
    for (below.push_back(0); auto& child : data->child_data) {
      child = restore(child, type->field(below.back())->type(), below);
      ++below.back();
    }
  }
  data->type = type;
  return data;
}

SchemaPtr with_wide_indices(const arrow::Schema& schema) {
  arrow::FieldVector fields = schema.fields();
  for (auto& field : fields) {
    if (field->type()->id() != arrow::Type::DICTIONARY) continue;
    const auto& type = as<arrow::DictionaryType>(*field->type());
    field = field->WithType(arrow::dictionary(arrow::int32(), type.value_type(), type.ordered()));
  }
  return arrow::schema(fields);
}

}  // namespace stillwell::detail::columnar
