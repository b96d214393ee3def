#include "io/columnar/arrow/encoders.hpp"

#include <algorithm>

#include "stillwell/core/text.hpp"

namespace stillwell::detail::columnar {

void BatchEncoder::begin(const PartFiles& files) {
  data_ = &files.data;
  data_path_ = files.data_path;
  journal_ = std::make_unique<Journal>(files.journal);
  if (!journal_->is_empty() || data_->status().size == 0) return;
  // A schema stays open only after a part without rows.
  if (schema_.is_open()) {
    data_->truncate(0);
  } else {
    extend();
  }
}

std::size_t BatchEncoder::write(const Output& output, std::size_t first, std::uint64_t room) {
  constexpr std::uint64_t kDrainBytes = std::uint64_t{1} << 20;
  if (bytes_per_row_ == 0) bytes_per_row_ = sizeof(double) * (schema_.plain()->fields().size() + 1);
  const std::size_t count = std::min(output.rows - first, 1 + (room / (bytes_per_row_ + 1)));
  BatchPtr batch = schema_.convert(output, first, count);
  if (batch->num_rows() > 0) bytes_per_row_ = buffer_.add(std::move(batch)) / count;
  if (buffer_.bytes() >= kDrainBytes) drain();
  return count;
}

void BatchEncoder::spill() {
  if (buffer_.bytes() > 0) journal_->add(*buffer_.take_joined());
}

void BatchEncoder::finish() {
  const SchemaPtr kept = schema_.plain();
  if (schema_.is_open() && waiting_bytes() > 0) {
    spill();
    schema_.settle();
  }
  complete(kept);
  journal_.reset();
}

arrow::Compression::type codec_named(const std::string& name,
                                     const std::vector<std::string>& allowed) {
  const std::string& chosen = name.empty() ? allowed.front() : name;
  if (std::ranges::count(allowed, chosen) == 0) {
    throw UsageError(unknown_name("compression", chosen, allowed));
  }
  return check(arrow::util::Codec::GetCompressionType(chosen == "none" ? "uncompressed" : chosen));
}

}  // namespace stillwell::detail::columnar
