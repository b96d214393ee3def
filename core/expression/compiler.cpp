#include "compiler.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

#include "cell_functions.hpp"
#include "stillwell/core/text.hpp"

namespace stillwell::detail::formula {
namespace {

/// What a part's context needs from it.
enum class Use : std::uint8_t {
  Number,
  Text,
  Time,
  /// A value of any type, to compare with another or to test for missing.
  Compared,
  /// A value of any type, which may become the formula's result.
  Passed,
  /// The cell as it is, to compare with a quoted text.
  Matched,
  /// That quoted text. It is part of the comparison's instruction, and is not pushed.
  Pattern,
};

/// A node, and what the compiler has found out about it.
struct Part {
  const Node* node = nullptr;
  std::array<Part*, 3> arguments{};
  Type type = Type::Number;
  bool is_condition = false;
  Use use = Use::Number;
  /// Null for a call on numbers.
  CellFunction on_cells = nullptr;
  std::string_view pattern{};

  [[nodiscard]] bool is_flexible() const { return type <= Type::EventTime; }
  [[nodiscard]] bool is_choice() const {
    return node->function != nullptr && node->function->form == Form::Choice;
  }
  [[nodiscard]] std::span<Part* const> operands() const {
    return std::span{arguments}.first(node->arguments());
  }
  [[nodiscard]] bool has_operand(Type wanted) const {
    return std::ranges::count(operands(), wanted, &Part::type) > 0;
  }
  void take_operands(Use wanted, CellFunction function) {
    for (Part* const operand : operands()) operand->use = wanted;
    on_cells = wanted == Use::Number ? nullptr : function;
  }
};

Type type_for(ColumnRole role) {
  constexpr std::array kTypes{Type::Unknown, Type::EventTime, Type::Number, Type::Time, Type::Text};
  return kTypes.at(static_cast<std::size_t>(role));
}

/// The use that needs no conversion, or `otherwise` for a type that has none.
Use natural_use(Type type, Use otherwise) {
  if (type == Type::Number) return Use::Number;
  if (type == Type::Time) return Use::Time;
  return type >= Type::TimeText ? Use::Text : otherwise;
}

/// Types `a - b`, `a < b` and the like. Input columns are numbers, unless the other side is a time.
/// The event time and an input column are compared as whatever their cells hold.
void infer_difference(Part& part) {
  Use use = Use::Number;
  if (!part.has_operand(Type::Number)) {
    if (part.has_operand(Type::Time) || part.has_operand(Type::TimeText)) {
      use = Use::Time;
    } else if (part.has_operand(Type::EventTime)) {
      use = part.has_operand(Type::Text) ? Use::Time : Use::Compared;
    }
  }
  part.take_operands(use, difference);
}

void infer_equality(Part& part) {
  Part* subject = part.arguments[0];
  Part* other = part.arguments[1];
  if (!other->node->text) std::swap(subject, other);
  const std::optional<std::string_view> pattern = other->node->text;
  const bool spells_time = part.has_operand(Type::TimeText);
  const bool has_time =
      part.has_operand(Type::Time) || (spells_time && part.has_operand(Type::EventTime));
  if (pattern && (!has_time || other->type != Type::TimeText)) {
    part.on_cells = mismatch;
    part.pattern = *pattern;
    subject->use = Use::Matched;
    other->use = Use::Pattern;
  } else if (part.has_operand(Type::Number)) {
    part.take_operands(Use::Number, nullptr);
  } else if (has_time) {
    part.take_operands(Use::Time, inequality);
  } else {
    part.take_operands(part.has_operand(Type::Text) ? Use::Text : Use::Compared, inequality);
  }
}

void infer_choice(Part& part) {
  const Part& a = *part.operands()[part.operands().size() - 2];
  const Part& b = *part.operands().back();
  part.type = std::max(a.type, b.type);
  if (part.type == Type::TimeText && std::min(a.type, b.type) == Type::EventTime) {
    part.type = Type::Time;
  }
  // `coalesce` of conditions is a condition, while `if` gives them as 1 and 0.
  part.is_condition = part.node->function->folds && a.is_condition && b.is_condition;
}

/// Sets a call's type, and the use of its operands unless that depends on the call's own use.
void infer_call(Part& part, const Function& function) {
  part.type = function.result;
  switch (function.form) {
    case Form::OfNumbers:
      break;
    case Form::OfText:
      part.take_operands(Use::Text, function.on_cells);
      break;
    case Form::OfTime:
      part.take_operands(Use::Time, function.on_cells);
      break;
    case Form::Subtraction:
    case Form::Order:
      infer_difference(part);
      break;
    case Form::Equality:
      infer_equality(part);
      break;
    case Form::Missing:
      part.take_operands(natural_use(part.arguments[0]->type, Use::Compared), function.on_cells);
      break;
    case Form::Choice:
      infer_choice(part);
      break;
  }
}

/// Compiles in passes over the postfix nodes, so a long formula needs no recursion: types flow up
/// from the columns, and uses flow down from the result.
class Compiler {
 public:
  Compiler(const Syntax& syntax, std::span<const ColumnRole> roles, Program& program)
      : syntax_(&syntax), roles_(roles), program_(&program), parts_(syntax.nodes.size()) {}

  void run() {
    infer_types();
    infer_uses();
    choose_kinds();
    for (const Part& part : parts_) {
      check(part);
      emit(part);
    }
    const Part& root = parts_.back();
    program_->general.gives_cells = root.use != Use::Number;
    program_->output.name = "value";
    if (root.is_condition) program_->output.type = OutputType::Flag;
    if (root.use == Use::Text) program_->output.type = OutputType::Text;
    if (root.use == Use::Time) program_->output.type = OutputType::Time;
    translate_arithmetic();
  }

 private:
  void infer_types() {
    std::vector<Part*> stack;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      const Node& node = syntax_->nodes[i];
      Part& part = parts_[i];
      part.node = &node;
      part.is_condition = node.is_condition;
      for (std::size_t k = node.arguments(); k-- > 0; stack.pop_back()) {
        part.arguments.at(k) = stack.back();
      }
      stack.push_back(&part);
      if (node.function != nullptr) {
        infer_call(part, *node.function);
      } else if (node.input) {
        part.type = type_for(roles_[*node.input]);
      } else if (node.text) {
        part.type = parse_time(*node.text) ? Type::TimeText : Type::Text;
      } else if (node.is_null()) {
        part.type = Type::Null;
      }
    }
  }

  void infer_uses() {
    Part& root = parts_.back();
    root.use = natural_use(root.type, root.is_choice() ? Use::Passed : Use::Number);
    for (std::size_t i = parts_.size(); i-- > 0;) {
      Part& part = parts_[i];
      if (!part.is_choice()) continue;
      part.take_operands(natural_use(part.type, part.use), part.node->function->on_cells);
      if (part.operands().size() == 3) part.arguments[0]->use = Use::Number;
    }
  }

  static unsigned bit(Use use) { return 1U << static_cast<unsigned>(use); }

  /// The one kind from which all of a column's uses can be served.
  static InputKind kind_for(unsigned uses, ColumnRole role) {
    const auto has = [&](Use use) { return (uses & bit(use)) != 0; };
    if (has(Use::Time) && role == ColumnRole::EventTime) return InputKind::Time;
    if (has(Use::Text) || has(Use::Matched)) return InputKind::Scalar;
    if (has(Use::Time)) return InputKind::Time;
    return has(Use::Number) ? InputKind::Number : InputKind::Value;
  }

  void choose_kinds() {
    std::vector<unsigned> uses(roles_.size());
    for (const Part& part : parts_) {
      if (const auto input = part.node->input) uses[*input] |= bit(part.use);
    }
    const auto is_passed = [&](std::size_t i) { return (uses[i] & bit(Use::Passed)) != 0; };
    std::vector<InputKind>& kinds = program_->kinds;
    bool& passes = program_->output.passes_values;
    for (std::size_t i = 0; i < uses.size(); ++i) {
      kinds.push_back(kind_for(uses[i], roles_[i]));
      passes = passes || (is_passed(i) && kinds[i] != InputKind::Number);
    }
    // A job that needs the result as a number demands numbers of all `Value` inputs. That must not
    // apply to the columns that are only compared.
    for (std::size_t i = 0; passes && i < uses.size(); ++i) {
      if (kinds[i] == InputKind::Value && !is_passed(i)) kinds[i] = InputKind::Scalar;
    }
  }

  /// Throws unless the part can serve its use.
  void check(const Part& part) const {
    const Node& node = *part.node;
    const bool is_number = part.type == Type::Number;
    if (part.use == Use::Number && !is_number && !part.is_flexible()) refuse(part, "number");
    if (part.use == Use::Time && (is_number || (node.text && part.type == Type::Text))) {
      refuse(part, "time");
    }
    if (is_number && (part.use == Use::Text || (part.use == Use::Matched && !node.input))) {
      refuse(part, "text");
    }
    if (node.input && part.type == Type::EventTime && part.use == Use::Number &&
        program_->kinds[*node.input] == InputKind::Time) {
      syntax_->fail(fmt::format("column {} is used both as a time and as a number; compute one of "
                                "the two in a stage of its own",
                                quote(syntax_->inputs[*node.input].name)),
                    node.at);
    }
  }

  [[noreturn]] void refuse(const Part& part, std::string_view wanted) const {
    const Node& node = *part.node;
    std::string_view found = part.type == Type::Time ? "times" : "text";
    if (part.type == Type::Number) found = "numbers";
    std::string reason;
    if (node.text && part.use == Use::Time) {
      reason = quote(*node.text) + " is not a time in ISO 8601, such as 2026-03-01T08:30";
    } else if (node.text) {
      reason = "this is a text, not a number; a column's name goes in `backticks`";
    } else if (node.input) {
      reason = fmt::format("column {} holds {}, not {}s", quote(syntax_->inputs[*node.input].name),
                           found, wanted);
    } else {
      reason = fmt::format("this gives {}, not {}s", found, wanted);
    }
    syntax_->fail(reason, node.at);
  }

  void add(const Instruction& instruction) {
    program_->general.instructions.push_back(instruction);
  }
  void convert(CellFunction function) { add({.on_cells = function, .arguments = 1}); }

  static Instruction on_numbers(const Node& node) {
    return {.on_numbers = node.function != nullptr ? node.function->on_numbers : nullptr,
            .arguments = node.arguments(),
            .input = node.input,
            .number = node.number};
  }

  void emit(const Part& part) {
    const Node& node = *part.node;
    if (part.use == Use::Pattern) return;
    if (node.function != nullptr) {
      emit_call(part, *node.function);
    } else if (part.use == Use::Number) {
      add(on_numbers(node));
    } else if (node.input) {
      emit_load(part.use, *node.input);
    } else {
      add({.on_cells = part.use == Use::Time ? push_time : push_text,
           .text = node.text.value_or("")});
    }
  }

  void emit_load(Use use, std::size_t input) {
    add({.on_cells = load_cells, .input = input});
    if (use == Use::Text) convert(as_texts);
    if (use == Use::Time) convert(as_times);
    if (use == Use::Compared) convert(as_comparable);
    if (use != Use::Passed) return;
    if (program_->kinds[input] != InputKind::Value) convert(as_typed);
    convert(as_results);
  }

  void emit_call(const Part& part, const Function& function) {
    if (part.on_cells == nullptr) {
      add(on_numbers(*part.node));
      return;
    }
    const bool has_pattern = std::ranges::count(part.operands(), Use::Pattern, &Part::use) > 0;
    add({.on_cells = part.on_cells,
         .arguments = has_pattern ? std::size_t{1} : function.arguments,
         .text = part.pattern,
         .meaning = meaning_of(part.pattern)});
    if (function.form == Form::Order || function.form == Form::Equality) {
      // The cells have given a difference, which is now compared with 0.
      add({.number = 0});
      add(on_numbers(*part.node));
    }
    // A choice of flexible type has already passed its use on to its operands.
    if (part.is_flexible()) return;
    if (part.use == Use::Time && part.type != Type::Time) convert(as_times);
    if (part.use == Use::Text && part.type == Type::Time) convert(as_texts);
    if (part.use == Use::Compared) convert(as_comparable);
  }

  void translate_arithmetic() {
    const auto is_arithmetic = [](const Part& part) {
      return (part.is_flexible() || part.type == Type::Number) && part.use != Use::Text &&
             part.use != Use::Time;
    };
    if (!std::ranges::all_of(parts_, is_arithmetic)) return;
    Code& code = program_->arithmetic.emplace();
    for (const Node& node : syntax_->nodes) code.instructions.push_back(on_numbers(node));
  }

  const Syntax* syntax_;
  std::span<const ColumnRole> roles_;
  Program* program_;
  std::vector<Part> parts_;
};

}  // namespace

Program compile(std::shared_ptr<const Syntax> syntax, std::span<const ColumnRole> roles) {
  Program program;
  Compiler{*syntax, roles, program}.run();
  program.syntax = std::move(syntax);
  return program;
}

}  // namespace stillwell::detail::formula
