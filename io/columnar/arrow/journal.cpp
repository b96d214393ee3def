#include "io/columnar/arrow/journal.hpp"

#include <cstring>

#include <arrow/io/memory.h>
#include <arrow/ipc/api.h>
#include <arrow/util/byte_size.h>

namespace stillwell::detail::columnar {

std::uint64_t BatchBuffer::add(BatchPtr batch) {
  constexpr std::int64_t kBytesPerArray = 256;
  const auto bytes = static_cast<std::uint64_t>(arrow::util::TotalBufferSize(*batch));
  bytes_ += bytes + static_cast<std::uint64_t>(kBytesPerArray * batch->num_columns());
  batches_.push_back(std::move(batch));
  return bytes;
}

Batches BatchBuffer::take() {
  bytes_ = 0;
  return std::exchange(batches_, {});
}

BatchPtr BatchBuffer::take_joined() {
  const Batches all = take();
  return all.size() == 1 ? all.front() : check(arrow::ConcatenateRecordBatches(all));
}

Journal::Journal(const File& file) : file_(&file), size_(file.status().size) {
  for_records(0, [&](Header header, std::uint64_t content) {
    if (header.is_footer != 0) waiting_from_ = content + header.length;
  });
}

void Journal::add(const arrow::RecordBatch& batch) {
  const auto options = arrow::ipc::IpcWriteOptions::Defaults();
  append(false, std::string_view{*check(arrow::ipc::SerializeRecordBatch(batch, options))});
}

void Journal::add_footer(std::string_view footer) {
  append(true, footer);
  waiting_from_ = size_;
}

void Journal::append(bool is_footer, std::string_view content) {
  const Header header{is_footer ? 1U : 0U, content.size()};
  file_->write({reinterpret_cast<const char*>(&header), sizeof header});
  file_->write(content);
  size_ += sizeof header + content.size();
}

void Journal::for_records(std::uint64_t from,
                          const std::function<void(Header, std::uint64_t)>& visit) const {
  for (const std::uint64_t end = size_; from < end;) {
    Header header;
    const std::string bytes = file_->read_at(from, sizeof header);
    std::memcpy(static_cast<void*>(&header), bytes.data(), bytes.size());
    from += sizeof header;
    if (from > end || header.is_footer > 1 || header.length == 0 || header.length > end - from) {
      throw IoError("the journal of an output's open part is damaged", EIO);
    }
    visit(header, from);
    from += header.length;
  }
}

void Journal::for_waiting(const SchemaPtr& schema,
                          const std::function<void(const BatchPtr&)>& visit) const {
  constexpr std::uint64_t kBatchBytes = std::uint64_t{4} << 20;
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  const arrow::ipc::DictionaryMemo no_dictionaries;
  BatchBuffer buffer;
  for_records(waiting_from_, [&](Header header, std::uint64_t content) {
    arrow::io::BufferReader in{arrow::Buffer::FromString(file_->read_at(content, header.length))};
    BatchPtr batch = check(arrow::ipc::ReadRecordBatch(schema, &no_dictionaries, options, &in));
    check(batch->ValidateFull());
    buffer.add(std::move(batch));
    if (buffer.bytes() >= kBatchBytes) visit(buffer.take_joined());
  });
  if (buffer.bytes() > 0) visit(buffer.take_joined());
}

void Journal::for_footers(const std::function<void(const std::string&)>& visit) const {
  for_records(0, [&](Header header, std::uint64_t content) {
    if (header.is_footer != 0) visit(file_->read_at(content, header.length));
  });
}

}  // namespace stillwell::detail::columnar
