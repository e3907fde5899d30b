// How every writer replaces a file.

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <iterator>

#include "cotangent/serialization/arrays/array_file.h"
#include "cotangent/serialization/model_file.h"
#include "cotangent/tests/serialization/file_fixture.h"
#include "gmock/gmock.h"

namespace cotangent {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using Writer = void (*)(const fs::path&);

NDArray Large() { return NDArray::Zeros({10'000}); }

void WriteCtg(const fs::path& path) {
  Graph graph;
  graph.Variable("w", Large());
  Save(graph, path);
}
void WriteNpy(const fs::path& path) { SaveNpy(Large(), path); }
void WriteNpz(const fs::path& path) { SaveNpz({{"w", Large()}}, path); }

class AtomicFileTest : public FileFixture, public testing::WithParamInterface<Writer> {
 protected:
  int64_t FileCount() const { return std::distance(fs::directory_iterator(folder()), {}); }
  static std::string TryWriting(const fs::path& path) {
    return Refusal([&] { GetParam()(path); });
  }
};

INSTANTIATE_TEST_SUITE_P(Formats, AtomicFileTest, testing::Values(WriteCtg, WriteNpy, WriteNpz));

TEST_P(AtomicFileTest, AFailedWriteLeavesOnlyTheOldFile) {
  const fs::path path = Write("file", "old");
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small = {1000, usual.rlim_max};
  const auto handler = std::signal(SIGXFSZ, SIG_IGN);
  setrlimit(RLIMIT_FSIZE, &small);
  const std::string refusal = TryWriting(path);
  setrlimit(RLIMIT_FSIZE, &usual);
  std::signal(SIGXFSZ, handler);

  EXPECT_THAT(refusal, HasSubstr(path.string() + ": cannot write it"));
  EXPECT_EQ(Read(path), "old");
  EXPECT_EQ(FileCount(), 1);
}

TEST_P(AtomicFileTest, ANewFileFollowsTheUmaskAndAnOldOneKeepsItsMode) {
  const mode_t usual = umask(027);
  GetParam()(Path("file"));
  umask(usual);
  EXPECT_EQ(fs::status(Path("file")).permissions(), fs::perms{0640});

  fs::permissions(Path("file"), fs::perms{0604});
  GetParam()(Path("file"));
  EXPECT_EQ(fs::status(Path("file")).permissions(), fs::perms{0604});
  EXPECT_EQ(FileCount(), 1);
}

TEST_P(AtomicFileTest, AReadOnlyFileIsReplacedOnlyByWhoeverMayWriteIt) {
  const fs::path path = Write("file", "old");
  fs::permissions(path, fs::perms::owner_read);
  const bool is_root = access(path.c_str(), W_OK) == 0;
  EXPECT_EQ(TryWriting(path).empty(), is_root);
  EXPECT_EQ(Read(path) != "old", is_root);
}

TEST_P(AtomicFileTest, WritesThroughLinksEvenToAFileThatIsNotThereYet) {
  fs::create_directory(Path("runs"));
  fs::create_symlink("runs/best", Path("latest"));
  fs::create_symlink("7", Path("runs/best"));
  for (int time = 0; time < 2; ++time) {
    GetParam()(Path("latest"));
    EXPECT_TRUE(fs::is_symlink(Path("latest")) && fs::is_symlink(Path("runs/best")));
    EXPECT_GT(fs::file_size(Path("runs/7")), Large().bytes());
  }
}

TEST_P(AtomicFileTest, RefusesWhatCannotBeAFile) {
  ASSERT_EQ(mkfifo(Path("pipe").c_str(), 0600), 0);
  fs::create_symlink("loop", Path("loop"));
  EXPECT_THAT(TryWriting(folder()), HasSubstr("a folder"));
  EXPECT_THAT(TryWriting(Path("pipe")), HasSubstr("a pipe"));
  EXPECT_THAT(TryWriting(Path("loop")), HasSubstr("symbolic links"));
  EXPECT_THAT(TryWriting(Path("absent/file")), HasSubstr("No such file or directory"));
  EXPECT_EQ(FileCount(), 2);
}

}  // namespace
}  // namespace cotangent
