// The `cotangent` command, which loads the plug-in, in processes with other environments.

#include <filesystem>

#include "cotangent/tests/cli/program_fixture.h"
#include "cotangent/tests/cuda/fixture.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using testing::Not;

class CommandTest : public ProgramFixture {
 protected:
  void SetUp() override {
    if (!stand_in::FindControls()) GTEST_SKIP() << "It needs the stand-ins.";
    Save(Classifier().graph, Path("model.ctg"));
    SaveNpz(Classifier::Batch(4), Path("batch.npz"));
  }

  Outcome Run(const std::string& environment, const std::string& arguments = "") const {
    return Command(
        environment,
        "grad model.ctg -i batch.npz --loss loss --out out.npz --device cuda " + arguments);
  }

  Outcome Command(const std::string& environment, const std::string& arguments) const {
    return Execute("/usr/bin/env", "XDG_CACHE_HOME=$PWD " + environment + ' ' +
                                       fs::absolute("cli/cotangent").string() + ' ' + arguments);
  }

  void ExpectUnusable(const Outcome& outcome, const char* cause) const {
    EXPECT_EQ(outcome.status, 2);
    EXPECT_THAT(outcome.err, HasSubstr(cause));
    EXPECT_FALSE(exists(Path("out.npz")));
  }
};

TEST_F(CommandTest, GivesWhatTheCpuGives) {
  ASSERT_EQ(Run("").status, 0);
  ASSERT_EQ(Command("", "grad model.ctg -i batch.npz --loss loss --out cpu.npz").status, 0);
  EXPECT_EQ(Command("", "compare out.npz cpu.npz --atol 1e-6").status, 0);
  EXPECT_EQ(Command("", "check model.ctg -i batch.npz --loss loss --device cuda").status, 0);
  const Outcome validated = Command("", "validate --op neg --device cuda --cuda-verbose");
  EXPECT_EQ(validated.status, 0);
  EXPECT_THAT(validated.err, HasSubstr("compiling Map"));
}

TEST_F(CommandTest, AnUnusableDeviceIsStatus2) {
  ExpectUnusable(Run("COTANGENT_STAND_IN_DEVICES=0"), "finds no GPU");
  ExpectUnusable(Run("", "--gpu 1"), "there is no GPU 1");
  ExpectUnusable(Run("COTANGENT_STAND_IN_MEMORY=4096"), "the GPU has no room");
  ExpectUnusable(Command("COTANGENT_STAND_IN_DEVICES=0", "validate --device cuda"), "finds no GPU");
  ExpectUnusable(
      Command("COTANGENT_STAND_IN_DEVICES=0", "check model.ctg --loss loss --device cuda"),
      "finds no GPU");
}

// A damaged file at the front of the search path hides whatever the machine has installed.
TEST_F(CommandTest, ALibraryThatCannotBeLoadedIsNamed) {
  for (const char* library : {"libcuda.so.1", "libnvrtc.so.13", "libcublas.so.13"}) {
    Write(library, "not a library");
    ExpectUnusable(Run("CUDA_HOME=$PWD LD_LIBRARY_PATH=$PWD:$LD_LIBRARY_PATH"), library);
    fs::remove(Path(library));
  }
}

TEST_F(CommandTest, CodeIsCachedOnDiskAndADamagedFileIsCompiledAgain) {
  const fs::path cache = Path("cotangent/kernels");
  EXPECT_THAT(Run("", "--cuda-verbose").err, HasSubstr("compiling"));
  EXPECT_EQ(fs::status(cache).permissions(), fs::perms::owner_all);
  EXPECT_THAT(Run("", "--cuda-verbose").err, Not(HasSubstr("compiling")));

  for (const fs::path& file : fs::directory_iterator(cache))
    fs::resize_file(file, file_size(file) - 1);
  const Outcome repaired = Run("", "--cuda-verbose");
  EXPECT_EQ(repaired.status, 0);
  EXPECT_THAT(repaired.err, HasSubstr("compiling"));
  EXPECT_THAT(Run("", "--cuda-verbose").err, Not(HasSubstr("compiling")));

  fs::permissions(cache, fs::perms::all);  // Others could now plant code there.
  EXPECT_THAT(Run("", "--cuda-verbose").err, HasSubstr("compiling"));
  EXPECT_EQ(Run("XDG_CACHE_HOME=$PWD/model.ctg").status, 0);
}

}  // namespace
}  // namespace cotangent
