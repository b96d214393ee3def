#include <fstream>

#include "stillwell/io/connector.hpp"
#include "stillwell/operators/mean.hpp"
#include "support.hpp"
#include "temp_folder.hpp"

namespace stillwell {
namespace {

/// Reads `alias://NAME` from NAME.csv in a folder, and has no sink.
class AliasConnector final : public Connector {
 public:
  explicit AliasConnector(std::string folder) : folder_(std::move(folder)) {}

  [[nodiscard]] std::unique_ptr<Source> source(const Endpoint& input, const SourceOptions& options,
                                               const RunEndpoints& /*run*/) const override {
    return file_source(folder_ + input.location.substr(input.location.rfind('/')) + ".csv",
                       options);
  }

 private:
  std::string folder_;
};

TEST(Connectors, ARegisteredSchemeIsOpenedByItsConnector) {
  const TempFolder folder;
  std::ofstream{folder.path() + "/in.csv"} << "x\n1\n3\n";
  const auto connector = std::make_shared<AliasConnector>(folder.path());
  Pipeline pipeline{{.stages = {{"m", Mean{}, {"x"}}}}};
  const std::string out = folder.path() + "/out.csv";
  EXPECT_THAT([&] { run_files(pipeline, "alias://in", out); },
              throws<UsageError>("there is no input or output for alias://"));

  register_connector("alias", connector);
  run_files(pipeline, "alias://in", out);
  std::string text;
  std::getline(std::ifstream{out}, text, '\0');
  EXPECT_EQ(text, "x,m\n1,1.0\n3,2.0\n");

  EXPECT_THAT([&] { run_files(pipeline, "alias://in", "alias://out"); },
              throws<UsageError>("alias:// URL cannot be the output"));
  EXPECT_THAT([&] { run_files(pipeline, "alias://u:secret@in", "alias://u:secret@in"); },
              throws<UsageError>("the input and the output are the same alias:// URL"));
  EXPECT_THAT([&] { register_connector("kafka", connector); },
              throws<UsageError>("already a connector for kafka://"));
}

}  // namespace
}  // namespace stillwell
