#include "io/postgres/connector.hpp"

#include <algorithm>

#include <sys/socket.h>

#include <fmt/format.h>

#include "core/os/file.hpp"
#include "io/formats/typed_cells.hpp"
#include "io/messages/publishing_sink.hpp"
#include "io/postgres/table.hpp"
#include "state/format/layout.hpp"
#include "state/store/relation.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::postgres {
namespace {

std::string identity_of(const TableAddress& address) {
  return address.url.database + '/' + address.qualified();
}

/// A batch has its columns' names and types, since the job may have changed before it is published,
/// and then its rows as COPY takes them.
class TableSink final : public PublishingSink {
 public:
  TableSink(TableAddress address, const std::string& role, bool overwrite)
      : PublishingSink(address.url.name, {address.patience}),
        address_(std::move(address)),
        outbox_kind_(fmt::format("{}postgresql/{}/", kOutboxPrefix, role)),
        overwrite_(overwrite) {}
  TableSink(const TableSink&) = delete;
  TableSink& operator=(const TableSink&) = delete;
  ~TableSink() override { close(); }

  [[nodiscard]] std::string outbox() const override { return outbox_kind_ + identity_of(address_); }
  /// Rows that a table refuses can be set aside in another.
  [[nodiscard]] bool takes_over(std::string_view other) const override {
    return other.starts_with(outbox_kind_);
  }

  void start() override {
    use_table([&](OutputTable& table) {
      table.create({});
      if (is_mismatched_) table.set_last_batch(published());
    });
    PublishingSink::start();
    std::vector<OutputType> types;
    for (std::size_t i = 0; i < names_.size(); ++i) {
      if (const auto type = declared_type(layout(), i)) types.push_back(*type);
    }
    use_table([&](OutputTable& table) {
      if (types.size() == names_.size()) table.create(new_columns(types));
      match_columns(table.columns());
    });
  }

  void write(const Output& output) override {
    if (columns_.empty()) columns_ = new_columns(infer_types(layout(), output));
    for (std::size_t row = 0; row < output.rows; ++row) {
      if (!format_row(output, row)) continue;
      Buffer& batch = add_row();
      if (batch.size() == 0) append_columns(batch);
      batch.append(line_.view());
    }
  }

 private:
  [[nodiscard]] std::int64_t published() const {
    return stored().batch - (stored().unsent ? 1 : 0);
  }

  void prepare(const Value& /*position*/) override {
    names_ = column_names(layout());
    for (const std::string& column : names_) {
      if (SqlNames::fit(column) == column && std::ranges::count(names_, column) == 1) continue;
      throw UsageError(
          fmt::format("{}: the column {} needs a name of its own, of 1 to 63 bytes of text. Rename "
                      "it, or leave "
                      "it out with `columns`",
                      name(), quote(column)));
    }
    refusals_ = 0;
    format_ = std::make_unique<CopyFormat>(layout());
    use_table([&](OutputTable& table) {
      table.check_writable(names_);
      match_columns(table.columns());
      const std::int64_t last = table.last_batch();
      is_mismatched_ = last != published() && last != stored().batch;
      if (!is_mismatched_ || overwrite_) return;
      throw UsageError(fmt::format(
          "{} has batches up to {}, and the store has published {}. Was either restored from a "
          "backup, or is this another database? Nothing was written. To continue anyway, and "
          "perhaps repeat or lack rows, add --overwrite (overwrite=True)",
          name(), last, published()));
    });
  }

  void publish(const std::stop_token& stop) override {
    ByteReader in{unsent()};
    std::vector<TableColumn> columns;
    for (std::uint64_t count = in.take_length(); count > 0; --count) {
      columns.push_back({std::string{in.take_text()}, std::string{in.take_text()}});
    }
    const std::string_view rows = in.take_rest();
    with_connection(stop, [&](OutputTable& table) {
      table.create(columns);
      table.append(stored().batch, columns, rows);
    });
  }

  void disconnect() noexcept override { table_.reset(); }

  void use_table(const std::function<void(OutputTable&)>& use) {
    call_server([&](const std::stop_token& stop) { with_connection(stop, use); });
  }

  void with_connection(const std::stop_token& stop,
                       const std::function<void(OutputTable&)>& use) try {
    if (!table_) table_ = std::make_unique<OutputTable>(address_, stored().store);
    refusals_.reset();
    // Ending the connection ends a call that waits. libpq may close its own descriptor at any time.
    const File socket{table_->socket(), name()};
    const std::stop_callback interrupt{stop, [&] { ::shutdown(socket.descriptor(), SHUT_RDWR); }};
    use(*table_);
  } catch (const Disconnected& error) {
    disconnect();
    if (stop.stop_requested()) throw Unavailable(name() + ": it has not answered");
    // libpq does not say why it cannot connect. A server that is up, and refuses the first
    // connection twice, has been given a wrong password or database, unless it is full.
    const std::string_view reason = error.what();
    const bool is_full = reason.find("too many") != std::string_view::npos ||
                         reason.find("connection slots") != std::string_view::npos;
    if (refusals_ && !is_full && Connection::is_accepting(address_.url) && ++*refusals_ == 2) {
      throw IoError(error.what(), EACCES);
    }
    throw Unavailable(error.what());
  } catch (const StoreError& error) {
    disconnect();
    const bool has_rows = stored().unsent && layout().durable;
    throw IoError(
        fmt::format("{}{}", error.what(),
                    has_rows ? ". The rows are kept. Change the table so that it takes "
                               "them, or name another table for them, and run the job again"
                             : ""),
        EPROTO);
  }

  [[nodiscard]] std::vector<TableColumn> new_columns(std::span<const OutputType> types) const {
    std::vector<TableColumn> columns;
    columns.reserve(types.size());
    for (const OutputType type : types) columns.push_back({names_[columns.size()], type_for(type)});
    return columns;
  }

  /// `existing` is empty if there is no table.
  void match_columns(const std::vector<TableColumn>& existing) {
    columns_.clear();
    if (existing.empty()) return;
    for (const std::string& wanted : names_) {
      auto found = std::ranges::find(existing, wanted, &TableColumn::name);
      if (found == existing.end()) {
        throw UsageError(
            fmt::format("{} has no column {}. Add it to the table, or leave it out with `columns`",
                        name(), quote(wanted)));
      }
      columns_.push_back(*found);
    }
  }

  void append_columns(Buffer& batch) const {
    append_length(batch, columns_.size());
    for (const TableColumn& column : columns_) {
      append_text_with_length(batch, column.name);
      append_text_with_length(batch, column.type);
    }
  }

  /// Fills `line_`, or refuses the row.
  bool format_row(const Output& output, std::size_t row) {
    line_.clear();
    for (std::size_t i = 0; i < columns_.size(); ++i) {
      const std::string objection = format_->append(line_, columns_[i], output, i, row);
      if (!objection.empty()) {
        refuse_cell(layout(), output, i, row, objection);
        return false;
      }
      line_.append(i + 1 < columns_.size() ? '\t' : '\n');
    }
    return true;
  }

  TableAddress address_;
  std::string outbox_kind_;
  bool overwrite_;
  bool is_mismatched_ = false;
  std::vector<std::string> names_;
  /// One for each of `names_`. Empty until there is a table or a row.
  std::vector<TableColumn> columns_;
  std::unique_ptr<CopyFormat> format_;
  Buffer line_;

  // Owned by the publishing thread while it runs.
  std::unique_ptr<OutputTable> table_;
  /// How often a server that is up has refused the first connection. Empty once it has accepted.
  std::optional<int> refusals_;
};

class TableConnector final : public Connector {
 public:
  [[nodiscard]] std::unique_ptr<Sink> sink(const Endpoint& output, const SinkOptions& options,
                                           const RunEndpoints& /*run*/) const override {
    return std::make_unique<TableSink>(TableAddress::parse(output.location), output.role,
                                       options.overwrite);
  }

  void check_distinct(const Endpoint& a, const Endpoint& b) const override {
    if (a.role == "input") return;
    const TableAddress first = TableAddress::parse(a.location);
    if (identity_of(first) != identity_of(TableAddress::parse(b.location))) return;
    throw UsageError(fmt::format("the {} and the {} are both the table {}", a.role, b.role,
                                 quote(first.qualified())));
  }
};

}  // namespace

std::shared_ptr<const Connector> connector() { return std::make_shared<TableConnector>(); }

}  // namespace stillwell::detail::postgres
