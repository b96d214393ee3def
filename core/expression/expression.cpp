#include "stillwell/core/expression.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "cell_functions.hpp"
#include "compiler.hpp"

namespace stillwell::detail {
namespace formula {
namespace {

using NumberStack = std::array<double, kStackDepth * kStackRows>;

/// Runs the code on one block, whose pointers are to the bottom of the stack. The result is there.
template <class Load>
void execute(const Code& code, const Block& bottom, const Load& load_numbers) {
  std::size_t top = 0;
  for (const Instruction& instruction : code.instructions) {
    top -= instruction.arguments * kStackRows;
    double* const numbers = bottom.numbers + top;
    if (instruction.on_numbers != nullptr) {
      instruction.on_numbers(numbers, bottom.rows);
    } else if (instruction.on_cells != nullptr) {
      Block block = bottom;
      block.numbers = numbers;
      block.cells += top;
      instruction.on_cells(block, instruction);
    } else if (instruction.input) {
      load_numbers(*instruction.input, numbers);
    } else {
      std::fill_n(numbers, bottom.rows, instruction.number);
    }
    top += kStackRows;
  }
}

bool is_small(std::int64_t integer) {
  constexpr std::int64_t kLimit = std::int64_t{1} << 53;
  return integer > -kLimit && integer < kLimit;
}

void copy_numbers(const Column& column, const Block& block, double* to) {
  if (const auto* numbers = std::get_if<std::span<const double>>(&column.cells)) {
    const double* const from = numbers->data() + block.first;
    // Columns are read a block at a time in turn, which the hardware prefetcher follows poorly.
    const std::size_t end = std::min(numbers->size(), block.first + (3 * kStackRows));
    for (std::size_t row = block.first + (2 * kStackRows); row < end; row += 8) {
      __builtin_prefetch(numbers->data() + row);
    }
    run_vectorised(block.rows, [from, to, rows = block.rows] {
      for (std::size_t i = 0; i < rows; ++i) to[i] = finite_or_missing(from[i]);
    });
    return;
  }
  const auto* const integers = std::get_if<std::span<const std::int64_t>>(&column.cells);
  const auto* const flags = std::get_if<std::span<const Flag>>(&column.cells);
  for (std::size_t i = 0; i < block.rows; ++i) {
    const std::size_t row = block.first + i;
    if (column.kind(row) == CellKind::Null) {
      to[i] = kMissing;
    } else if (integers != nullptr && is_small((*integers)[row])) {
      to[i] = static_cast<double>((*integers)[row]);
    } else {
      to[i] = flags != nullptr ? as_number((*flags)[row]) : exact_number(column.cell(row));
    }
  }
}

bool fits_doubles(const Column& column) {
  const auto* const integers = std::get_if<std::span<const std::int64_t>>(&column.cells);
  return integers != nullptr ? std::ranges::all_of(*integers, is_small)
                             : column.type() <= OutputType::Flag;
}

const Code& code_for(const Program& program, std::span<const Column> columns) {
  if (program.arithmetic && std::ranges::all_of(columns, fits_doubles)) return *program.arithmetic;
  return program.general;
}

/// Runs the code on all rows, and calls `take(block)` with each block's results.
template <class Take>
void execute_all(const Code& code, std::span<const Column> columns, std::size_t rows,
                 const Zone* zone, const Take& take) {
  thread_local std::vector<Cell> cells(kStackDepth * kStackRows);
  NumberStack numbers;
  Arena texts;
  Block block{numbers.data(), cells.data(), 0, 0, columns, zone, &texts};
  for (; block.first < rows; block.first += kStackRows) {
    block.rows = std::min(kStackRows, rows - block.first);
    execute(code, block,
            [&](std::size_t input, double* to) { copy_numbers(columns[input], block, to); });
    take(block);
    if (texts.size() > 0) texts.clear();
  }
}

}  // namespace
}  // namespace formula

Expression::Expression(std::string_view text) {
  std::shared_ptr<const formula::Syntax> syntax = formula::parse_syntax(text);
  const std::vector<ColumnRole> roles(syntax->inputs.size(), ColumnRole::Unknown);
  program_ = std::make_shared<const formula::Program>(formula::compile(std::move(syntax), roles));
}

Expression Expression::specialised(std::span<const ColumnRole> roles) const {
  Arity{inputs().size(), inputs().size()}.check(roles.size(), "the expression");
  Expression other = *this;
  other.program_ =
      std::make_shared<const formula::Program>(formula::compile(program_->syntax, roles));
  return other;
}

const std::vector<NamedInput>& Expression::inputs() const { return program_->syntax->inputs; }
std::vector<InputKind> Expression::kinds() const { return program_->kinds; }
OutputColumn Expression::output() const { return program_->output; }
bool Expression::is_arithmetic() const { return program_->arithmetic.has_value(); }

void Expression::evaluate(std::span<const Column> columns, std::size_t rows, const Zone* zone,
                          OwnedColumn& out) const {
  const OutputType type = program_->output.type;
  if (out.type() != type) out = OwnedColumn{type};
  out.clear();
  const formula::Code& code = formula::code_for(*program_, columns);
  if (!code.gives_cells) out.resize(rows);
  formula::execute_all(code, columns, rows, zone, [&](const formula::Block& block) {
    if (code.gives_cells) {
      for (const Cell& cell : std::span{block.cells, block.rows}) out.add(cell);
    } else if (type == OutputType::Flag) {
      std::transform(block.numbers, block.numbers + block.rows,
                     static_cast<Flag*>(out.at(block.first)),
                     [](double x) { return is_missing(x) ? Flag{} : Flag{x != 0}; });
    } else {
      std::copy_n(block.numbers, block.rows, static_cast<double*>(out.at(block.first)));
    }
  });
}

void Expression::evaluate(std::span<const Column> columns, std::size_t rows, const Zone* zone,
                          double* results) const {
  const formula::Code& code = formula::code_for(*program_, columns);
  formula::execute_all(code, columns, rows, zone, [&](const formula::Block& block) {
    double* const to = results + block.first;
    if (code.gives_cells) {
      std::transform(block.cells, block.cells + block.rows, to, formula::exact_number);
    } else {
      std::copy_n(block.numbers, block.rows, to);
    }
  });
}

double Expression::evaluate(std::span<const double> inputs) const {
  if (const std::optional<formula::Code>& code = program_->arithmetic; code) {
    formula::NumberStack stack;
    stack[0] = kMissing;
    formula::execute(
        *code, {.numbers = stack.data(), .rows = 1},
        [&](std::size_t input, double* to) { *to = formula::finite_or_missing(inputs[input]); });
    return stack[0];
  }
  thread_local std::vector<Column> columns;
  columns.clear();
  for (const double& number : inputs) columns.push_back({std::span<const double>{&number, 1}});
  double result = kMissing;
  evaluate(columns, 1, nullptr, &result);
  return result;
}

}  // namespace stillwell::detail
