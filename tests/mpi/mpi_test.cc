// `cotangent train` under Open MPI's `mpirun`, with ranks that talk through shared memory.

#include "cotangent/tests/cli/background.h"
#include "cotangent/tests/cli/command_fixture.h"
#include "cotangent/tests/training/fixture.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

class MpiTest : public CommandFixture {
 protected:
  MpiTest() {
    Save(Classifier(), Path("m.ctg"));
    SaveNpz(Examples(97), Path("data.npz"));
    Write("rank.sh", "echo $$ >pid.$OMPI_COMM_WORLD_RANK\nexec " +
                         fs::absolute("cli/cotangent").string() + " train --threads 1 \"$@\"\n");
  }

  // Each rank notes its process. The test's own TMPDIR is too long for MPI's sockets.
  std::string OnTwoRanks(const std::string& arguments) const {
    return "cd " + folder().string() + " && HOME=$PWD TMPDIR=/tmp exec " +
           fs::canonical("external/mpi/mpirun").string() +
           " --allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca btl self,sm -n "
           "2 sh rank.sh " +
           arguments + " >log 2>&1";
  }

  std::string Log() const { return Read(Path("log")); }
};

TEST_F(MpiTest, TwoRanksMatchOneAtTwiceTheBatch) {
  ASSERT_EQ(Background(OnTwoRanks("m.ctg -i data.npz --epochs 3 --batch 8 --lr 0.01 --out two.ctg"))
                .Wait(),
            0)
      << Log();
  EXPECT_THAT(Log(), testing::MatchesRegex("(epoch ./3[^\n]*\n){3}wrote two.ctg\n"));
  Printed("train m.ctg -i data.npz --epochs 3 --batch 16 --lr 0.01 --out one.ctg");
  EXPECT_EQ(
      DescribeDifference(Flat(Load(Path("two.ctg"))), Flat(Load(Path("one.ctg"))), {1e-5, 1e-6}),
      std::nullopt);
}

TEST_F(MpiTest, AKilledRankEndsTheJobWhichResumesFromItsLastCheckpoint) {
  Save(Classifier({.noisy = true}), Path("m.ctg"));
  for (const char* victim : {"pid.0", "pid.1"}) {
    remove(Path("a.ctg"));
    Background job(OnTwoRanks(
        "m.ctg -i data.npz --batch 4 --epochs 1000000 --checkpoint-steps 5 --quiet --out a.ctg"));
    ASSERT_TRUE(Eventually([&] { return exists(Path("a.ctg")); })) << Log();
    ASSERT_EQ(kill(std::stoi(Read(Path(victim))), SIGKILL), 0);
    EXPECT_NE(job.Wait(), 0);

    Graph saved = Load(Path("a.ctg"));
    const std::string epochs = std::to_string(Trainer(saved).epochs_done() + 2);
    ASSERT_EQ(Background(OnTwoRanks("a.ctg -i data.npz --epochs 2 --out a.ctg")).Wait(), 0)
        << Log();
    ASSERT_EQ(
        Background(OnTwoRanks("m.ctg -i data.npz --batch 4 --out b.ctg --epochs " + epochs)).Wait(),
        0)
        << Log();
    EXPECT_TRUE(Read(Path("a.ctg")) == Read(Path("b.ctg")));
  }
}

TEST_F(MpiTest, ASignalToOneRankSavesACheckpoint) {
  Background job(OnTwoRanks("m.ctg -i data.npz --epochs 1000000 --out a.ctg"));
  ASSERT_TRUE(Eventually([&] { return Log().find("epoch") != std::string::npos; })) << Log();
  ASSERT_EQ(kill(std::stoi(Read(Path("pid.1"))), SIGTERM), 0);
  EXPECT_NE(job.Wait(), 0);
  Graph saved = Load(Path("a.ctg"));
  EXPECT_GT(Trainer(saved).steps_taken(), 0);
}

TEST_F(MpiTest, AnErrorOnOneRankEndsTheJob) {
  EXPECT_EQ(Background(OnTwoRanks("m.ctg -i data.npz --out absent/a.ctg")).Wait(), 2);
  EXPECT_THAT(Log(), HasSubstr("absent/a.ctg"));
}

}  // namespace
}  // namespace cotangent
