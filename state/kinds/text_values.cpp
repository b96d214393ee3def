#include "state/kinds/text_values.hpp"

#include <array>
#include <atomic>
#include <cctype>

#include "core/data/convert.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

class TextStates final : public StateArray {
 public:
  explicit TextStates(const AnyOperator& op)
      : TextStates(op.make_states(), op.signature().text_use, std::make_shared<Texts>()) {
    texts_->initial = op.initial_state();
  }

  [[nodiscard]] std::unique_ptr<StateArray> share() override {
    return std::unique_ptr<TextStates>{new TextStates{inner_->share(), use_, texts_}};
  }

  void compute(const BatchInput& input, std::span<OwnedColumn> outputs) override {
    const Column& column = input.columns.front();
    const auto* const plain = std::get_if<std::span<const double>>(&column.cells);
    const bool is_numeric = plain != nullptr && !texts_->any.load(std::memory_order_relaxed);
    const bool has_texts = !is_numeric && read_texts(column, input.slots);
    const double* const numbers = is_numeric ? plain->data() : numbers_.data();
    BatchInput own = input;
    own.columns = {};
    own.numbers = {&numbers, 1};
    OwnedColumn& output = outputs.front();
    if (!has_texts) {
      if (output.type() != OutputType::Number) output = OwnedColumn{};
      inner_->compute(own, outputs);
      return;
    }
    results_.resize(input.rows);
    inner_->update(own, std::array<void*, 1>{results_.data()});
    output = OwnedColumn{column.type() == OutputType::Text ? OutputType::Text : OutputType::Number};
    for (std::size_t i = 0; i < input.rows; ++i) {
      if (is_missing(results_[i])) {
        output.add({});
      } else {
        output.add(kept_[i].empty() ? Cell{results_[i]} : Cell{kept_[i]});
      }
    }
  }

  void resize(std::size_t slots) override {
    inner_->resize(slots);
    if (use_ != TextUse::Counts) texts_->by_slot.resize(slots);
  }
  void reset(Slot slot) override {
    inner_->reset(slot);
    if (use_ != TextUse::Counts) texts_->by_slot[slot].reset();
  }
  void save(Slot slot, OutputArchive& archive) const override {
    inner_->save(slot, archive);
    if (use_ != TextUse::Counts) append_text_with_length(archive.bytes, text(slot));
  }
  void load(Slot slot, InputArchive& archive) override {
    reset(slot);
    inner_->load(slot, archive);
    if (use_ == TextUse::Counts) return;
    if (const std::string_view stored = archive.bytes.take_text(); !stored.empty()) {
      set_text(slot, stored);
    }
  }
  [[nodiscard]] std::size_t memory(Slot slot) override {
    constexpr std::size_t kPerText = 64;
    const std::size_t length = use_ == TextUse::Counts ? 0 : text(slot).size();
    return inner_->memory(slot) + sizeof(void*) + (length > 0 ? kPerText + length : 0);
  }
  [[nodiscard]] Time clock(Slot slot) const override { return inner_->clock(slot); }
  [[nodiscard]] Value show(Slot slot) const override {
    Value shown = inner_->show(slot);
    if (use_ != TextUse::Counts) shown.set("text", text(slot));
    return shown;
  }

 private:
  struct Texts {
    std::vector<std::unique_ptr<std::string>> by_slot;
    /// Until a key has had a text, numbers need no look at `by_slot`.
    std::atomic<bool> any = false;
    std::string initial;
  };

  TextStates(std::unique_ptr<StateArray> inner, TextUse use, std::shared_ptr<Texts> texts)
      : inner_(std::move(inner)), use_(use), texts_(std::move(texts)) {}

  [[nodiscard]] std::string_view text(Slot slot) const {
    const auto& stored = texts_->by_slot[slot];
    return stored ? *stored : std::string_view{};
  }

  void set_text(Slot slot, std::string_view text) {
    auto& stored = texts_->by_slot[slot];
    if (!stored) stored = std::make_unique<std::string>();
    *stored = text;
    texts_->any.store(true, std::memory_order_relaxed);
  }

  [[nodiscard]] bool has_seen_no_value(Slot slot) {
    archive_.bytes.clear();
    inner_->save(slot, archive_);
    return archive_.bytes.view() == texts_->initial;
  }

  /// Fills `numbers_`, and `kept_` with each key's text as of each row. False if there is no text.
  bool read_texts(const Column& column, const Slot* slots) {
    (void)read_scalars(column, scalars_, digits_);
    const std::span<const Scalar> values{scalars_};
    for (std::size_t i = 0; column.kinds != nullptr && i < values.size(); ++i) {
      if (column.kinds[i] != CellKind::Literal) continue;
      const Cell inferred = infer_value(column.cell(i), false);
      if (text_in(inferred) == nullptr) scalars_[i] = number_of(inferred).value_or(kMissing);
    }
    numbers_.clear();
    bool has_texts =
        column.type() == OutputType::Text || texts_->any.load(std::memory_order_relaxed);
    for (const Scalar& value : values) {
      numbers_.push_back(value.text.empty() ? value.number : 0);
      has_texts |= !value.text.empty();
    }
    if (!has_texts || use_ == TextUse::Counts) return false;
    kept_.clear();
    arena_.clear();
    for (std::size_t i = 0; i < values.size(); ++i) {
      const Slot slot = slots != nullptr ? slots[i] : 0;
      if (!is_missing(numbers_[i]) && use_ == TextUse::KeepsLast) {
        set_text(slot, values[i].text);
      } else if (!is_missing(numbers_[i]) && !texts_->by_slot[slot]) {
        set_text(slot, has_seen_no_value(slot) ? values[i].text : "");
      }
      kept_.push_back(arena_.keep(text(slot)));
    }
    return true;
  }

  std::unique_ptr<StateArray> inner_;
  TextUse use_;
  std::shared_ptr<Texts> texts_;

  std::vector<Scalar> scalars_;
  Buffer digits_;
  std::vector<double> numbers_;
  std::vector<double> results_;
  std::vector<std::string_view> kept_;
  Arena arena_;
  OutputArchive archive_;
};

bool has_leading_zero(std::string_view number) {
  return number.size() > 1 && number[0] == '0' &&
         std::isdigit(static_cast<unsigned char>(number[1])) != 0;
}

/// The usual case of `infer_values`, for an untyped column. False if some cell may be a text.
bool read_plain_numbers(std::span<const std::string_view> texts, OwnedColumn& out) {
  if (out.type() != OutputType::Number) out = OwnedColumn{};
  out.resize(texts.size());
  auto* numbers = static_cast<double*>(out.at(0));
  for (const std::string_view text : texts) {
    const std::optional<double> number = parse_number(text);
    if (!number || std::abs(*number) >= 0x1p53 || has_leading_zero(trim(text))) return false;
    *numbers++ = *number;
  }
  return true;
}

Column infer_each(Cell (&infer)(const Cell&, bool), const Column& column,
                  std::span<const Origin* const> origins, OwnedColumn& scratch) {
  scratch.clear();
  for (std::size_t row = 0, rows = column.size(); row < rows; ++row) {
    const bool untyped = !origins.empty() && origins[origins.size() == 1 ? 0 : row]->untyped;
    scratch.add(infer(column.cell(row), untyped));
  }
  return scratch.view();
}

}  // namespace

Cell infer_value(const Cell& cell, bool untyped) {
  const std::string_view* const text = text_in(cell);
  if (text == nullptr) return cell;
  if (text->empty()) return {};
  if (!untyped && !std::holds_alternative<Literal>(cell)) return cell;
  const std::optional<double> number = number_of(cell);
  if (!number || has_leading_zero(trim(*text))) return cell;
  if (is_missing(*number)) return {};
  const bool is_long_integer =
      std::abs(*number) >= 0x1p53 &&
      trim(*text).find_first_not_of("-0123456789") == std::string_view::npos;
  return is_long_integer ? Cell{*text} : Cell{*number};
}

Column infer_values(const Column& column, std::span<const Origin* const> origins,
                    OwnedColumn& scratch) {
  if (column.type() != OutputType::Text || (origins.empty() && column.kinds == nullptr)) {
    return column;
  }
  if (origins.size() == 1 && origins.front()->untyped &&
      read_plain_numbers(std::get<std::span<const std::string_view>>(column.cells), scratch)) {
    return scratch.view();
  }
  return infer_each(infer_value, column, origins, scratch);
}

Cell infer_label(const Cell& cell, bool untyped) {
  const auto* const text = std::get_if<std::string_view>(&cell);
  if (text == nullptr) return infer_value(cell, false);
  return untyped && is_missing_marker(*text) ? Cell{} : cell;
}

Column infer_labels(const Column& column, std::span<const Origin* const> origins,
                    OwnedColumn& scratch) {
  if (column.type() != OutputType::Text || (origins.empty() && column.kinds == nullptr)) {
    return column;
  }
  return infer_each(infer_label, column, origins, scratch);
}

AnyOperator with_texts(const AnyOperator& op, ColumnRole role) {
  Signature signature = op.signature();
  signature.input_kinds = {InputKind::Value};
  if (signature.text_use != TextUse::Counts) {
    signature.schema.set("text", "text");
    signature.outputs.front().passes_values = role != ColumnRole::Number;
    if (role == ColumnRole::Text || role == ColumnRole::Time) {
      signature.outputs.front().type = OutputType::Text;
    }
  }
  return {std::move(signature), [op] { return std::make_unique<TextStates>(op); }};
}

}  // namespace stillwell::detail
