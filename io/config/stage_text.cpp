#include "io/config/stage_text.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "stillwell/core/text.hpp"

namespace stillwell::detail {
namespace {

/// stage := name "=" chain
/// chain := step ("|" step)*
/// step  := word "(" [(argument | formula) ("," argument)*] ")"
/// argument := word | word "=" value | word "=" chain
/// value := word | "[" [value ("," value)*] "]" | "{" [member ("," member)*] "}"
/// member := word "=" value | word "=" chain
/// A word is quoted, or runs to the next punctuation. A formula is for an operator whose only
/// parameter is a string. A nested chain is an aggregate, so only a window has them.
class StageParser {
 public:
  StageParser(std::string_view text, const Catalogue& catalogue)
      : text_(text), rest_(text), catalogue_(&catalogue) {}

  Value parse_named() {
    is_named_ = true;
    Value stage = Value::object({{"name", word("the stage's name").text}});
    expect('=');
    return to_end(chain(std::move(stage), 0));
  }

  Value parse_aggregate() { return to_end(chain(Value::object({}), 1)); }

 private:
  static constexpr int kMaxDepth = 4;

  struct Word {
    std::string text;
    bool quoted;
  };

  Value to_end(Value stage) {
    if (!trim(rest_).empty()) fail("the end");
    return stage;
  }

  /// `depth` is 0 for a stage, and higher for an aggregate.
  Value chain(Value stage, int depth) {
    Value::List steps{step(stage, true, depth)};
    while (skip('|')) steps.push_back(step(stage, false, depth));
    if (steps.size() == 1 && is_whole_stage(steps.front()["op"])) {
      for (const auto& [name, given] : steps.front().as_object()) put(stage, name, given);
      return stage;
    }
    stage.set("op", "chain");
    stage.set("steps", steps);
    return stage;
  }

  Value step(Value& stage, bool first, int depth) {
    const std::string op = word("an operator").text;
    Value description = Value::object({{"op", op}});
    std::vector<std::string> inputs;
    Value aggregates;
    const bool has_aggregates = depth == 0 && op == "window";
    expect('(');
    if (formula(description) && !skip(',')) {
      expect(')');
      return description;
    }
    items(')', [&] {
      const std::string name = word("a column or a parameter").text;
      if (!skip('=')) {
        if (!first) fail("=, since only the first step names columns,");
        const char* const bare = bare_parameter(op);
        bare != nullptr ? put(description, bare, name) : inputs.push_back(name);
      } else if (has_aggregates && is_at_call()) {
        put(aggregates, name, chain(Value::object({}), 1));
      } else if (has_aggregates && name == "aggregate") {
        aggregate_list(aggregates);
      } else {
        argument(name, stage, description);
      }
    });
    if (!aggregates.is_null()) description.set("aggregate", aggregates);
    if (!inputs.empty()) stage.set("input", Value::strings(inputs));
    return description;
  }

  /// The parameter that a stage with no inputs takes without its name, or null.
  static const char* bare_parameter(std::string_view op) {
    if (op == "silence") return "after";
    return op == "lookup" ? "table" : nullptr;
  }

  /// Parses the value of an argument, which belongs either to the stage or to its operator.
  void argument(const std::string& name, Value& stage, Value& description) {
    if (name == "target") {
      put(stage, name, word("a column").text);
    } else if (name == "when") {
      put(stage, name, word("a condition").text);
    } else if (name == "by") {
      put(stage, name, columns());
    } else if (name == "table") {
      put(description, name, is_at('{') ? value(0) : Value{word("a file").text});
    } else {
      put(description, name, value(0));
    }
  }

  Value columns() {
    Value::List names;
    const auto add = [&] { names.emplace_back(word("a column").text); };
    skip('[') ? items(']', add) : add();
    return names;
  }

  void aggregate_list(Value& aggregates) {
    expect('{');
    members(aggregates, [&] { return is_at_call() ? chain(Value::object({}), 1) : value(1); });
  }

  /// Parses the text parameter, unless it is given by name. It runs to the closing bracket, or to
  /// an argument of the stage.
  bool formula(Value& description) {
    const auto entry = std::ranges::find(catalogue_->entries(), description["op"].as_string(),
                                         [](const Catalogue::Entry& it) { return it.info->name; });
    if (entry == catalogue_->entries().end()) return false;
    const std::vector<ParamInfo>& params = entry->info->params;
    if (params.size() != 1 || params[0].type != ParamType::Text) return false;

    std::size_t end = 0;
    for (int depth = 0; end < rest_.size() && (depth > 0 || !ends_formula(end)); ++end) {
      const char c = rest_[end];
      if (c == '=' && trim(rest_.substr(0, end)).ends_with(params[0].name) &&
          !rest_.substr(end).starts_with("==")) {
        return false;
      }
      if (c == '(' || c == ')') depth += c == '(' ? 1 : -1;
      if (c == '"' || c == '\'' || c == '`') {
        end = std::min(rest_.find(c, end + 1), rest_.size() - 1);
      }
    }
    std::string_view text = trim(rest_.substr(0, end));
    const bool quoted = (text.starts_with('"') || text.starts_with('\'')) &&
                        text.find(text.front(), 1) == text.size() - 1;
    if (quoted) text = text.substr(1, text.size() - 2);
    description.set(params[0].name, text);
    rest_.remove_prefix(end);
    return true;
  }

  [[nodiscard]] bool ends_formula(std::size_t at) const {
    if (rest_[at] != ',') return rest_[at] == ')';
    const std::string_view after = rest_.substr(at + 1);
    const std::string_view name = trim(after.substr(0, after.find_first_of("=,")));
    return name == "by" || name == "when";
  }

  Value value(int depth) {
    if (depth < kMaxDepth && skip('[')) {
      Value::List list;
      items(']', [&] { list.push_back(value(depth + 1)); });
      return list;
    }
    if (depth < kMaxDepth && skip('{')) {
      Value object = Value::object({});
      members(object, [&] { return value(depth + 1); });
      return object;
    }
    const auto [text, quoted] = word("a value");
    if (quoted) return text;
    if (text == "true" || text == "True") return true;
    if (text == "false" || text == "False") return false;
    const auto number = is_missing_marker(text) ? std::nullopt : parse_number(text);
    return number ? Value{*number} : Value{text};
  }

  template <class Item>
  void items(char close, const Item& item) {
    if (skip(close)) return;
    item();
    while (skip(',')) item();
    expect(close);
  }

  /// Parses up to a closing brace. Elsewhere, a brace is an ordinary character of a word.
  template <class Read>
  void members(Value& object, const Read& read) {
    const std::string_view outer = std::exchange(punctuation_, "=(),[]|}");
    items('}', [&] {
      const std::string name = word("a name").text;
      expect('=');
      put(object, name, read());
    });
    punctuation_ = outer;
  }

  void put(Value& object, const std::string& name, const Value& given) const {
    if (!object[name].is_null()) {
      throw UsageError(fmt::format("stage {}: {} is given twice", quote(text_), name));
    }
    object.set(name, given);
  }

  Word word(const char* wanted) {
    const bool quoted = is_at('"') || is_at('\'');
    const std::size_t end = quoted ? rest_.find(rest_.front(), 1)
                                   : std::min(rest_.find_first_of(punctuation_), rest_.size());
    if (end == std::string_view::npos) fail("a closing quote for the text that starts");
    if (end == 0) fail(wanted);
    Word found{std::string{quoted ? rest_.substr(1, end - 1) : trim(rest_.substr(0, end))}, quoted};
    rest_.remove_prefix(quoted ? end + 1 : end);
    return found;
  }

  bool is_at(char c) {
    rest_ = trim(rest_);
    return rest_.starts_with(c);
  }

  bool is_at_call() {
    if (is_at('"') || is_at('\'')) return false;
    const std::size_t end = rest_.find_first_of(punctuation_);
    return end != std::string_view::npos && rest_[end] == '(';
  }

  bool skip(char c) {
    if (!is_at(c)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  void expect(char c) {
    if (!skip(c)) fail(std::string{c});
  }

  [[noreturn]] void fail(const std::string& wanted) const {
    throw UsageError(fmt::format("{} {}: expected {} at character {}. {}",
                                 is_named_ ? "stage" : "aggregate", quote(text_), wanted,
                                 rest_.data() - text_.data() + 1,
                                 is_named_ ? "A stage looks like smooth=ema(temp, alpha=0.1)"
                                           : "An aggregate looks like max(price)"));
  }

  std::string_view text_;
  std::string_view rest_;
  std::string_view punctuation_ = "=(),[]|";
  bool is_named_ = false;
  const Catalogue* catalogue_;
};

}  // namespace

Value parse_stage_text(std::string_view text, const Catalogue& catalogue) {
  return StageParser{text, catalogue}.parse_named();
}

Value parse_aggregate_text(std::string_view text, const Catalogue& catalogue) {
  return StageParser{text, catalogue}.parse_aggregate();
}

}  // namespace stillwell::detail
