// A gradient-descent model with categorical columns or late labels. It reads cells that may be
// texts, so it has a batch loop of its own.

#include "extended_descent.hpp"

#include <map>
#include <set>
#include <unordered_map>

#include "core/data/checksum.hpp"
#include "features.hpp"
#include "stillwell/core/erase.hpp"
#include "stillwell/models/linear_regression.hpp"
#include "stillwell/models/logistic_regression.hpp"

namespace stillwell::detail {
namespace {

/// A predicted row that waits for its label.
struct Unlabelled {
  Time time = kNoTime;
  /// The linear part of the prediction that the row was given.
  double predicted = 0;
  std::vector<double> features;
  std::vector<std::uint32_t> buckets;
  STILLWELL_FIELDS(time, predicted, features, buckets)
};

struct ExtendedState : GradientDescentState {
  /// Only the buckets that have been trained, in the order of their first rows.
  std::vector<CategoryWeight> categories;
  std::map<std::string, Unlabelled> waiting;
  std::int64_t unmatched = 0;
  Time last = kNoTime;
  STILLWELL_FIELDS(count, intercept, weights, scales, momentum, squares, l1_due, l1_applied,
                   categories, waiting, unmatched, last)

  /// Each bucket's index in `categories`, and the ids of `waiting` from oldest to newest.
  std::unordered_map<std::uint32_t, std::size_t> places;
  std::set<std::pair<Time, std::string>> by_age;

  void rebuild() {
    places.clear();
    by_age.clear();
    for (std::size_t i = 0; i < categories.size(); ++i) places.emplace(categories[i].bucket, i);
    for (const auto& [id, row] : waiting) by_age.emplace(row.time, id);
  }
};

/// The text by which a category or an id is compared, or an empty one for a missing cell. 17, 17.0
/// and "17" are the same, since files and frames give a column of integers in each of those forms.
std::string_view identifier_of(const Cell& cell, Buffer& scratch) {
  if (const std::string_view* const text = text_in(cell)) {
    const bool is_whole = text->size() > 2 && text->ends_with(".0") &&
                          text->find_first_not_of("-0123456789") == text->size() - 2;
    return is_whole ? text->substr(0, text->size() - 2) : *text;
  }
  const auto* const number = std::get_if<double>(&cell);
  if (number != nullptr && is_missing(*number)) return {};
  const bool is_whole =
      number != nullptr && std::abs(*number) < 0x1p63 && *number == std::trunc(*number);
  scratch.clear();
  append_text(scratch, is_whole ? Cell{static_cast<std::int64_t>(*number)} : cell);
  return scratch.view();
}

/// A batch's columns are the numeric features, the categories, the id if any, and the target.
template <class Op>
class ExtendedStates final : public StateArray {
 public:
  explicit ExtendedStates(const Op& op)
      : op_(op),
        bucket_count_(static_cast<std::uint64_t>(op.params().buckets.value_or(1))),
        has_ids_(!op.params().label_by.empty()) {
    seeds_.reserve(op.params().categorical.size());
    for (const std::string& column : op.params().categorical) seeds_.push_back(hash_bytes(column));
  }

  [[nodiscard]] std::unique_ptr<StateArray> share() override {
    auto other = std::make_unique<ExtendedStates>(op_);
    other->states_ = states_;
    return other;
  }
  void resize(std::size_t slots) override { states_->resize(slots); }
  void reset(Slot slot) override { (*states_)[slot] = {}; }
  void save(Slot slot, OutputArchive& archive) const override { archive((*states_)[slot]); }
  [[nodiscard]] Time clock(Slot slot) const override { return (*states_)[slot].last; }

  void load(Slot slot, InputArchive& archive) override {
    ExtendedState state;
    archive(state);
    op_.check(state);
    require(state.places.size() == state.categories.size(), "a bucket may have only one weight");
    require(std::ranges::all_of(state.categories, is_sound),
            "a category's numbers must be finite, and its squares not negative");
    require(is_count(state.unmatched), "unmatched must be from 0 to 2^62");
    for (const auto& [id, row] : state.waiting) {
      require(row.time != kNoTime && row.features.size() <= Op::kMostFeatures,
              "a waiting row must have a time, and at most 4096 features");
    }
    (*states_)[slot] = std::move(state);
  }

  [[nodiscard]] Value show(Slot slot) const override {
    static const Value schema = schema_of<ExtendedState>();
    OutputArchive archive;
    save(slot, archive);
    Value shown = decode_fields(schema, archive.bytes.view());
    const Value derived = op_.derived((*states_)[slot]);
    for (const auto& [name, value] : derived.as_object()) shown.set(name, value);
    return shown;
  }

  Time forget_until(Slot slot, Time time) override { return forget((*states_)[slot], time); }

  void update(const BatchInput& input, BatchOutput output) override {
    const std::span<const Column> columns = input.columns;
    const std::size_t numeric = columns.size() - 1 - seeds_.size() - (has_ids_ ? 1 : 0);
    row_.features.resize(numeric);
    for (std::size_t i = 0; i < input.rows; ++i) {
      read_features(columns, i);
      ExtendedState& state = (*states_)[input.slots != nullptr ? input.slots[i] : 0];
      const double target = input.learns ? Op::target_of(number_at(columns.back(), i)) : kMissing;
      const double predicted = has_ids_ && input.learns ? take_identified(state, input, i, target)
                                                        : train(state, row_, target);
      std::size_t column = 0;
      for_each_column(Op::output_of(predicted, target), [&]<class T>(const char*, int, T value) {
        if (void* const cells = output[column++]) static_cast<T*>(cells)[i] = value;
      });
    }
  }

 private:
  static double number_at(const Column& column, std::size_t row) {
    return std::get<std::span<const double>>(column.cells)[row];
  }

  static bool is_sound(const CategoryWeight& it) {
    return all_finite(std::array{it.weight, it.momentum, it.l1_applied}) && it.squares >= 0;
  }

  void read_features(std::span<const Column> columns, std::size_t row) {
    const std::size_t numeric = row_.features.size();
    for (std::size_t c = 0; c < numeric; ++c) row_.features[c] = number_at(columns[c], row);
    row_.buckets.clear();
    for (std::size_t c = 0; c < seeds_.size(); ++c) {
      const std::string_view category = identifier_of(columns[numeric + c].cell(row), text_);
      if (category.empty()) continue;
      row_.buckets.push_back(
          static_cast<std::uint32_t>(hash_bytes(category, seeds_[c]) % bucket_count_));
    }
  }

  /// Returns the linear part of the prediction, and then learns unless `target` is missing.
  double train(ExtendedState& state, const Unlabelled& row, double target) {
    expect_features<Op>(row.features.size(), state.weights.size());
    if (!std::ranges::all_of(row.features, is_usable)) return kMissing;
    const bool learns = !is_missing(target);
    if (const std::size_t most = state.categories.size() + row.buckets.size();
        learns && most > state.categories.capacity()) {
      state.categories.reserve(2 * most);  // So that `active_` stays valid.
    }
    active_.clear();
    for (const std::uint32_t bucket : row.buckets) {
      if (const auto found = state.places.find(bucket); found != state.places.end()) {
        active_.push_back(&state.categories[found->second]);
      } else if (learns) {
        state.places.emplace(bucket, state.categories.size());
        active_.push_back(&state.categories.emplace_back(CategoryWeight{.bucket = bucket}));
      }
    }
    const double predicted = op_.predict_and_learn(state, row.features, target, active_);
    const auto is_finite_at = [](const CategoryWeight* it) { return is_sound(*it); };
    if (learns && (state.count == 0 || !std::ranges::all_of(active_, is_finite_at))) {
      static_cast<GradientDescentState&>(state) = {};  // It has overflowed, and starts afresh.
      state.categories.clear();
      state.places.clear();
    }
    return predicted;
  }

  /// Takes a row that may be a label, or may have to wait for one.
  double take_identified(ExtendedState& state, const BatchInput& input, std::size_t i,
                         double target) {
    row_.time = state.last = std::max(state.last, input.times[i]);
    forget(state, state.last);
    id_ = identifier_of(input.columns[input.columns.size() - 2].cell(i), text_);
    if (is_missing(target)) {
      row_.predicted = train(state, row_, kMissing);
      if (!id_.empty() && has_features()) keep(state);
      return row_.predicted;
    }
    if (const auto found = state.waiting.find(id_); found != state.waiting.end()) {
      const double predicted = found->second.predicted;
      train(state, found->second, target);
      state.by_age.erase({found->second.time, id_});
      state.waiting.erase(found);
      return predicted;
    }
    if (has_features()) return train(state, row_, target);
    ++state.unmatched;
    if (input.unmatched != nullptr) ++*input.unmatched;
    return kMissing;
  }

  [[nodiscard]] bool has_features() const {
    return row_.features.empty() ? !row_.buckets.empty()
                                 : std::ranges::all_of(row_.features, is_usable);
  }

  void keep(ExtendedState& state) {
    const std::int64_t most = op_.params().max_rows.value_or(0);
    if (const auto found = state.waiting.find(id_); found != state.waiting.end()) {
      state.by_age.erase({found->second.time, id_});
    } else if (std::cmp_greater_equal(state.waiting.size(), most)) {
      throw InputError(fmt::format(
          "more than max_rows, {}, rows wait for their labels. Shorten wait, or raise max_rows",
          most));
    }
    state.waiting.insert_or_assign(id_, row_);
    state.by_age.emplace_hint(state.by_age.end(), row_.time, id_);
  }

  /// A label that comes exactly `wait` after its row is still in time.
  Time forget(ExtendedState& state, Time now) const {
    while (!state.by_age.empty()) {
      const auto& [time, id] = *state.by_age.begin();
      const Duration wait = op_.params().wait.duration();
      if (time >= Time::max() - wait) break;  // No time is that late.
      if (time + wait >= now) return time + wait + Duration{1};
      state.waiting.erase(id);
      state.by_age.erase(state.by_age.begin());
    }
    return kNoTime;
  }

  Op op_;
  std::uint64_t bucket_count_;
  bool has_ids_;
  /// One for each categorical column, so that equal texts in two columns are different categories.
  std::vector<std::uint64_t> seeds_;
  std::shared_ptr<std::vector<ExtendedState>> states_ =
      std::make_shared<std::vector<ExtendedState>>();

  // Scratch for one row.
  Unlabelled row_;
  std::string id_;
  std::vector<CategoryWeight*> active_;
  Buffer text_;
};

}  // namespace

template <class Op>
AnyOperator extended_descent(const Op& op) {
  Signature signature = signature_of(op);
  signature.schema = schema_of<ExtendedState>();
  signature.identifier_inputs = signature.parameter_inputs.size();
  signature.has_timers = op.needs_time();
  const AnyOperator::Factory make = [op] { return std::make_unique<ExtendedStates<Op>>(op); };
  signature.specialise = [signature, make](std::span<const ColumnRole> inputs) {
    Signature own = signature;
    own.input_kinds.assign(inputs.size() - own.identifier_inputs, InputKind::Number);
    own.input_kinds.resize(inputs.size(), InputKind::Scalar);
    own.input_kinds.push_back(InputKind::Number);
    return AnyOperator{std::move(own), make};
  };
  return {std::move(signature), make};
}

template AnyOperator extended_descent(const LinearRegression& op);
template AnyOperator extended_descent(const LogisticRegression& op);

}  // namespace stillwell::detail
