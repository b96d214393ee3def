#include "simulator/extender.hpp"

#include <fmt/format.h>

#include "stillwell/core/erase.hpp"
#include "stillwell/models/linear_regression.hpp"
#include "stillwell/operators/count.hpp"
#include "stillwell/operators/ema.hpp"
#include "stillwell/operators/expr.hpp"
#include "stillwell/operators/integral.hpp"
#include "stillwell/operators/last.hpp"
#include "stillwell/operators/sum.hpp"
#include "stillwell/state/lookup.hpp"
#include "stillwell/state/window.hpp"

namespace stillwell::simulator {
namespace {

class Extender {
  using Names = std::vector<std::string>;
  using Seconds = std::chrono::seconds;

 public:
  Extender(Scenario& scenario, Dice& dice)
      : scenario_(&scenario), stages_(&scenario.job.stages), dice_(&dice) {}

  void run() {
    std::vector<Stage> lookups;
    if (one_in(3)) lookups.push_back(make_lookup());
    stages_->front().when = condition();
    if (one_in(8)) stages_->back().by = Names{"site"};
    if (one_in(3)) add_second_key();
    if (has_intervals_and_labels() && one_in(2)) add_late_labels();
    if (one_in(2)) add_silence();
    if (one_in(2)) add_window();
    stages_->insert(stages_->begin(), lookups.begin(), lookups.end());

    if (scenario_->ends <= Scenario::Ends::Publisher && one_in(2)) {
      scenario_->job.destinations = {Destination{}, selection_};
      if (one_in(3)) std::swap(scenario_->job.destinations[0], scenario_->job.destinations[1]);
    }
    for (auto& [row, statement] : scenario_->edits) {
      if (!statements_.empty() && one_in(2)) statement = dice_->pick(statements_);
    }
    disturb_rows();
  }

 private:
  bool one_in(std::int64_t count) { return dice_->below(count) == 0; }

  /// It takes no roll of the dice, which would change the seeds that the tests name.
  [[nodiscard]] bool has_intervals_and_labels() const { return scenario_->seed % 10 >= 5; }

  /// A stage's `when`. Most stages have none.
  std::string condition() { return one_in(4) ? dice_->pick(conditions_) : ""; }

  /// The `by` of a stage that has the job's key, or one time in `count` the site.
  std::optional<Names> by_site_one_in(std::int64_t count) {
    return one_in(count) ? std::optional{Names{"site"}} : std::nullopt;
  }

  /// Makes `start` into a possible edit of one of the stage's keys.
  void offer_edit(const Stage& stage, std::string_view start) {
    statements_.push_back(
        stage.by ? fmt::format("{} WHERE site = '{}'", start, dice_->pick(Scenario::kSites))
                 : fmt::format("{} WHERE key = '{}'", start, dice_->pick(scenario_->keys)));
  }

  void insert_anywhere(Stage stage) {
    stages_->insert(stages_->begin() + dice_->below(std::ssize(*stages_) + 1), std::move(stage));
  }

  /// The table lacks some keys and sites.
  Stage make_lookup() {
    using namespace std::string_view_literals;
    const std::optional<Names> by = by_site_one_in(2);
    Table table{{by ? "site" : "key", "top"}, {}};
    table.columns.emplace_back(std::vector<Cell>{by ? "s0"sv : "k0"sv, by ? "s1"sv : "k1"sv});
    table.columns.emplace_back(std::vector<Cell>{60.0, 80.0});
    Stage stage{.name = "limits", .op = lookup(std::move(table)), .by = by};
    conditions_.emplace_back("x < limits_top");
    offer_edit(stage, "UPDATE limits SET top = 40");
    offer_edit(stage, "DELETE FROM limits");
    return stage;
  }

  /// With a half-life in seconds, the stage rejects the rows that are late for their site.
  void add_second_key() {
    const Ema ema = one_in(2) ? Ema{{.alpha = 0.5}} : Ema{{.halflife = Seconds{5}}};
    Stage stage{.name = "load", .op = ema, .inputs = {"x"}, .by = Names{}, .when = condition()};
    if (!one_in(5)) {
      stage.by = Names{"site"};
      offer_edit(stage, "UPDATE load SET value = 1000");
      offer_edit(stage, "DELETE FROM load");
    }
    insert_anywhere(std::move(stage));
  }

  /// A site stands for an id, so that many labels find a row and many do not.
  void add_late_labels() {
    const LinearRegression model{
        {.categorical = {"key"}, .label_by = col("site"), .wait = Seconds{2 + dice_->below(14)}}};
    const Stage stage{"model", model, {"x"}, "label", by_site_one_in(4)};
    stages_->push_back({"label", Expr{{"if(x > 40, x, null)"}}});
    stages_->push_back(stage);
    offer_edit(stage, "DELETE FROM model");
  }

  void add_silence() {
    Stage stage{.name = "quiet",
                .op = silence(Seconds{2 + dice_->below(14)}),
                .by = by_site_one_in(4),
                .when = condition()};
    offer_edit(stage, "UPDATE quiet SET last = '1970-01-01T00:02:00Z'");
    offer_edit(stage, "DELETE FROM quiet");
    selection_ = {.where = "quiet_alarm or quiet_resumed", .columns = {"key", "t", "quiet_gap"}};
    insert_anywhere(std::move(stage));
  }

  /// Tumbling, hopping, a session, a run of a condition, or such a run that a gap also ends.
  Window window_shape() {
    const std::int64_t length = 2 + dice_->below(10);
    const std::string every = fmt::format("{}s", length);
    switch (dice_->below(5)) {
      case 0:
        return {.every = every};
      case 1:
        return {.every = every, .size = fmt::format("{}s", length + 1 + dice_->below(2 * length))};
      case 2:
        return {.gap = Seconds{length}};
      case 3:
        return {.during = "x > 30"};
      default:
        return {.gap = Seconds{length}, .during = "x > 30"};
    }
  }

  void add_window() {
    Window shape = window_shape();
    shape.aggregate.push_back({"rows", Count{}});
    shape.aggregate.push_back({.name = "total", .op = Sum{}, .inputs = {"x"}, .when = condition()});
    if (one_in(2)) shape.aggregate.push_back({"place", Last{}, {"site"}});
    if (one_in(3)) shape.aggregate.push_back({"level", Ema{{.halflife = Seconds{3}}}, {"mean"}});
    if (has_intervals_and_labels()) {
      const Integral area{{.max_gap = Seconds{3 + dice_->below(30)}}};
      const AnyOperator op = one_in(2) ? AnyOperator{area} : AnyOperator::chain({Sum{}, area});
      shape.aggregate.push_back({.name = "area", .op = op, .inputs = {"x"}, .when = condition()});
    }
    const Stage stage{.name = "bar",
                      .op = window(std::move(shape)),
                      .by = by_site_one_in(3),
                      .when = condition()};
    stages_->push_back(stage);
    offer_edit(stage, "DELETE FROM bar");
    selection_ = {.where = "bar_rows > 1 or bar_late",
                  .columns = {stage.by ? "site" : "key", "t", "bar_total"}};
    if (one_in(2)) stages_->push_back({"trend", Ema{{.alpha = 0.5}}, {"bar_total"}});
    if (one_in(6)) stages_->push_back({"lull", silence(Seconds{12})});
  }

  /// Some rows come from another site than their key's own, and a few have a wrong date.
  void disturb_rows() {
    const bool has_wild_times = one_in(3);
    for (auto& [id, key, site, time, x] : scenario_->rows) {
      if (one_in(8)) site = dice_->pick(Scenario::kSites);
      if (has_wild_times && one_in(25)) {
        time = std::to_string(std::stoll(time) + (one_in(4) ? -90 : 1'000'000));
      }
    }
  }

  Scenario* scenario_;
  std::vector<Stage>* stages_;
  Dice* dice_;
  Names conditions_{"x > 20", "site != 's0'"};
  /// The edits that the added stages allow.
  Names statements_;
  /// An output that takes some of the job's rows and columns.
  Destination selection_{.where = "smooth > 50", .columns = {"id", "site", "smooth"}};
};

}  // namespace

void extend(Scenario& scenario, Dice& dice) { Extender{scenario, dice}.run(); }

}  // namespace stillwell::simulator
