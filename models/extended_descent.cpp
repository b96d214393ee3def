// A gradient-descent model with categorical columns or late labels. It reads cells that may be
// texts, so it has a batch loop of its own.

#include "extended_descent.hpp"

#include <boost/unordered/unordered_flat_map.hpp>

#include "categories.hpp"
#include "core/data/checksum.hpp"
#include "features.hpp"
#include "stillwell/core/erase.hpp"
#include "stillwell/models/linear_regression.hpp"
#include "stillwell/models/logistic_regression.hpp"
#include "waiting_rows.hpp"

namespace stillwell::detail {
namespace {

struct ExtendedState : GradientDescentState {
  /// Only the buckets that have been trained, in the order of their first rows.
  std::vector<CategoryWeight> categories;
  /// One for each categorical column if the categories are random effects, and otherwise none. The
  /// first training row settles that, so a later change of the parameters keeps the weights'
  /// meaning.
  std::vector<CategoryPrior> priors;
  /// With random effects in a linear model, the recent mean of the squared errors.
  double noise = 0;
  WaitingRows waiting;
  std::int64_t unmatched = 0;
  Time last = kNoTime;
  STILLWELL_FIELDS(count, intercept, weights, scales, momentum, squares, l1_due, l1_applied,
                   categories, priors, noise, waiting, unmatched, last)

  /// Each bucket's index in `categories`.
  boost::unordered_flat_map<std::uint32_t, std::uint32_t> places;

  void rebuild() {
    places.clear();
    for (const CategoryWeight& it : categories) places.emplace(it.bucket, next_place());
  }
  [[nodiscard]] std::uint32_t next_place() const {
    return static_cast<std::uint32_t>(places.size());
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
    require(state.noise >= 0, "noise must not be negative");
    require(is_count(state.unmatched), "unmatched must be from 0 to 2^62");
    require(state.priors.size() == seeds_.size() || state.priors.empty(),
            "there must be a prior for each categorical column, or none");
    for (const CategoryPrior& it : state.priors) {
      require(it.variance > 0 && it.information >= 0 && !is_missing(it.variance + it.information),
              "a prior needs a positive variance, and information that is not negative");
    }
    for (Time previous = kNoTime; const WaitingRow& row : state.waiting) {
      require(row.time != kNoTime && row.time >= std::exchange(previous, row.time),
              "the waiting rows must have times, in order");
      require(row.features.size() <= Op::kMostFeatures && row.buckets.size() == seeds_.size(),
              "a waiting row must have at most 4096 features, and a bucket for each category");
    }
    (*states_)[slot] = std::move(state);
  }

  [[nodiscard]] Value show(Slot slot) const override { return show_state(op_, (*states_)[slot]); }

  [[nodiscard]] std::size_t memory(Slot slot) override {
    constexpr std::size_t kIndexEntry = 48;
    const ExtendedState& state = (*states_)[slot];
    const std::size_t per_feature = sizeof(double) * (state.waiting.size() + 8);
    return sizeof state + (state.categories.size() * (sizeof(CategoryWeight) + kIndexEntry)) +
           (state.waiting.size() * (sizeof(WaitingRow) + kIndexEntry)) +
           (state.weights.size() * per_feature);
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
    row_.buckets.resize(seeds_.size());
    for (std::size_t c = 0; c < seeds_.size(); ++c) {
      const std::string_view category = identifier_of(columns[numeric + c].cell(row), text_);
      row_.buckets[c] =
          category.empty()
              ? WaitingRow::kNoBucket
              : static_cast<std::uint32_t>(hash_bytes(category, seeds_[c]) % bucket_count_);
    }
  }

  /// Returns the linear part of the prediction, and then learns unless `target` is missing.
  double train(ExtendedState& state, const WaitingRow& row, double target) {
    expect_features<Op>(row.features.size(), state.weights.size());
    if (!std::ranges::all_of(row.features, is_usable)) return kMissing;
    const bool learns = !is_missing(target);
    find_categories(state, row, learns);
    const std::span<const double> features{row.features.data(), row.features.size()};
    if (std::same_as<Op, LinearRegression> && learns && !state.priors.empty()) {
      target = winsorised(state, op_.predict_and_learn(state, features, kMissing, active_), target);
    }
    const double predicted = op_.predict_and_learn(state, features, target, active_);
    const auto is_finite_at = [](const Category& it) {
      return is_sound(*it.own) && (it.prior == nullptr || !is_missing(it.prior->information));
    };
    if (learns && (state.count == 0 || !std::ranges::all_of(active_, is_finite_at))) {
      static_cast<GradientDescentState&>(state) = {};  // It has overflowed, and starts afresh.
      state.categories.clear();
      state.priors.clear();
      state.noise = 0;
      state.places.clear();
    }
    return predicted;
  }

  /// Limits a target's error. A wild one would throw the intercept off, and every category would
  /// then learn to cancel that, and take far longer than the intercept to recover.
  static double winsorised(ExtendedState& state, double predicted, double target) {
    const double limit = 100 * std::sqrt(state.noise);
    if (is_missing(predicted)) return target;
    if (limit > 0 && state.count >= 10) {
      target = std::clamp(target, predicted - limit, predicted + limit);
    }
    const double rows = std::min(static_cast<double>(state.count + 1), 1000.0);
    const double error = std::min(std::abs(target - predicted), kLargest);
    state.noise += ((error * error) - state.noise) / rows;
    return target;
  }

  /// Fills `active_` with the row's categories. With `adds`, each that is new gets a weight.
  void find_categories(ExtendedState& state, const WaitingRow& row, bool adds) {
    const std::size_t columns = row.buckets.size();
    if (adds && state.count == 0 && columns > 0 && has_random_effects(op_.params())) {
      state.priors.assign(columns, {.variance = 1 / static_cast<double>(columns)});
    }
    if (const std::size_t most = state.categories.size() + columns;
        adds && most > state.categories.capacity()) {
      state.categories.reserve(2 * most);  // So that `active_` stays valid.
    }
    const bool are_random = !state.priors.empty();
    active_.clear();
    for (std::size_t c = 0; c < columns; ++c) {
      const std::uint32_t bucket = row.buckets[c];
      auto found = state.places.find(bucket);
      if (found == state.places.end()) {
        if (!adds || bucket == WaitingRow::kNoBucket) continue;
        found = state.places.emplace(bucket, state.next_place()).first;
        state.categories.push_back({.bucket = bucket});
      }
      active_.push_back(
          {&state.categories[found->second], are_random ? &state.priors[c] : nullptr});
    }
  }

  /// Takes a row that may be a label, or may have to wait for one.
  double take_identified(ExtendedState& state, const BatchInput& input, std::size_t i,
                         double target) {
    row_.time = state.last = std::max(state.last, input.times[i]);
    forget(state, state.last);
    row_.id = identifier_of(input.columns[input.columns.size() - 2].cell(i), text_);
    if (row_.id.empty() && has_features()) return train(state, row_, target);
    const WaitingRows::Place found = state.waiting.find(row_.id);
    if (is_missing(target)) {
      row_.predicted = train(state, row_, kMissing);
      if (has_features()) keep(state, found);
      return row_.predicted;
    }
    if (found == state.waiting.end()) {
      ++state.unmatched;
      if (input.unmatched != nullptr) ++*input.unmatched;
      return kMissing;
    }
    const double predicted = found->predicted;
    train(state, *found, target);
    state.waiting.erase(found);
    return predicted;
  }

  [[nodiscard]] bool has_features() const {
    if (!row_.features.empty()) return std::ranges::all_of(row_.features, is_usable);
    return std::ranges::any_of(row_.buckets, [](auto it) { return it != WaitingRow::kNoBucket; });
  }

  /// `same_id` is the row that this one replaces, or the end.
  void keep(ExtendedState& state, WaitingRows::Place same_id) {
    const std::int64_t most = op_.params().max_rows.value_or(0);
    if (same_id != state.waiting.end()) {
      state.waiting.erase(same_id);
    } else if (std::cmp_greater_equal(state.waiting.size(), most)) {
      throw InputError(fmt::format(
          "more than max_rows, {}, rows wait for their labels. Shorten wait, or raise max_rows",
          most));
    }
    state.waiting.insert(state.waiting.end(), row_);
  }

  /// A label that comes exactly `wait` after its row is still in time.
  Time forget(ExtendedState& state, Time now) const {
    while (state.waiting.size() > 0) {
      const Time time = state.waiting.begin()->time;
      const Duration wait = op_.params().wait.duration();
      if (time >= Time::max() - wait) break;  // No time is that late.
      if (time + wait >= now) return time + wait + Duration{1};
      state.waiting.erase(state.waiting.begin());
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
  WaitingRow row_;
  std::vector<Category> active_;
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
