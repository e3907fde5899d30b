// Keeps the fuzz targets working between runs of `./dev fuzz`.

#include "cotangent/tests/fuzz/targets.h"

#include "cotangent/tests/fuzz/seeds.h"
#include "cotangent/tests/serialization/file_fixture.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;
using FuzzTargetsTest = FileFixture;

TEST_F(FuzzTargetsTest, EverySeedIsReadAndCutOffCopiesDoNoHarm) {
  fuzz::WriteSeeds(Path("seeds"), 40);
  EXPECT_EQ(std::distance(fs::directory_iterator(Path("seeds")), {}), 9);
  for (const fs::path& seed : fs::recursive_directory_iterator(Path("seeds"))) {
    if (is_directory(seed)) continue;
    const std::string target = seed.parent_path().filename();
    const std::string bytes = Read(seed);
    EXPECT_EQ(fuzz::Feed(target, bytes, folder()), "") << seed;
    for (size_t size = 0; size < bytes.size(); size += 1 + bytes.size() / 16) {
      EXPECT_NO_THROW(fuzz::Feed(target, bytes.substr(0, size), folder())) << seed << size;
    }
  }
}

}  // namespace
}  // namespace cotangent
