#include "state/rejects.hpp"

#include <array>

namespace stillwell::detail {

const Layout& rejects_layout() {
  static const Layout layout{{"source", "line", "column", "value", "reason", "row"}};
  return layout;
}

void write_reject(Sink& rejects, std::string_view source, std::int64_t line, const Problem& problem,
                  std::string_view row) {
  const std::array<std::string_view, 4> texts{problem.column, problem.value, problem.reason, row};
  const std::vector<std::string>& names = rejects_layout().columns;
  Rows rows;
  rows.cells.add(names[0], std::span{&source, 1}).add(names[1], std::span{&line, 1});
  for (std::size_t i = 0; i < texts.size(); ++i) {
    rows.cells.add(names[2 + i], std::span{&texts[i], 1});
  }
  rejects.write(rows, {}, 0, 1);
}

}  // namespace stillwell::detail
