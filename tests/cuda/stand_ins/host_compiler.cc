#include "cotangent/tests/cuda/stand_ins/host_compiler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <condition_variable>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <fstream>
#include <set>
#include <span>
#include <stdexcept>

#include "cotangent/tests/cuda/stand_ins/calls.h"
#include "cotangent/tests/cuda/stand_ins/shim_files.h"

namespace cotangent::stand_in {
namespace {

using Batch = std::span<Program* const>;

constexpr int kMaxCompilers = 2;

constexpr const char* kFlags[] = {
    "-std=c++20", "-nostdinc", "-w", "-fmax-errors=5", "-pipe",
    // The arithmetic of --fmad=false.
    "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing",
    // Without this each inline function has a section, which slows the assembler and the linker.
    "-fwhole-program", "-fno-exceptions", "-fno-rtti", "-fno-asynchronous-unwind-tables",
    "-fno-threadsafe-statics",
    // The process already has the C and maths libraries.
    "-fPIC", "-shared", "-nostdlib", "-fno-use-linker-plugin", "-s",
    // Few mappings, since a process may load thousands of these libraries.
    "-Wl,-z,noseparate-code,-z,norelro"};

struct Queue {
  std::deque<Program> programs;
  std::map<std::string, const std::string> header_texts;
  std::vector<Program*> waiting;
  int compilers = 0;
  std::condition_variable changed;
};

class TemporaryFolder {
 public:
  TemporaryFolder() {
    // The loader knows libraries by name, so a name must not come back after its folder has gone.
    static std::atomic<int> count;
    const char* root = std::getenv("TEST_TMPDIR");
    std::string name =
        Concat(root != nullptr ? root : std::filesystem::temp_directory_path().c_str(),
               "/cuda-stand-in-", ++count, "-XXXXXX");
    if (mkdtemp(name.data()) == nullptr) throw std::runtime_error("cannot make the folder " + name);
    path_ = name;
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::string operator/(std::string_view name) const { return path_ / name; }

  void Write(std::string_view name, std::string_view text) const {
    std::ofstream(path_ / name) << text;
  }

 private:
  std::filesystem::path path_;
};

std::string TranslationUnit(Batch batch) {
  std::string includes = "#include \"builtins.cuh\"\n#include \"entry.cuh\"\n";
  std::string sources;
  std::string table;
  std::set<std::string> included;
  int kernels = 0;
  for (size_t i = 0; i < batch.size(); ++i) {
    for (const std::string& name : batch[i]->source.includes) {
      if (included.insert(name).second) includes += Concat("#include \"", name, "\"\n");
    }
    sources +=
        Concat("namespace program_", i, " {\n#line 1 \"source\"\n", batch[i]->source.rest, "}\n");
    for (const std::string& expression : batch[i]->name_expressions) {
      table += Concat("{ using namespace program_", i,
                      "; ::cotangent::stand_in::DescribeKernel(stand_in_kernels + ", kernels++,
                      ", ", expression, "); }\n");
    }
  }
  return Concat(includes, sources, "#line 1 \"name expression\"\n",
                "extern \"C\" [[gnu::externally_visible]] void DescribeKernels(",
                "::cotangent::stand_in::Kernel* stand_in_kernels) {\n", table, "}\n");
}

// Turns kernels.cc into kernels.so, or throws the compiler's output.
void RunCompiler(const TemporaryFolder& folder) {
  const std::string source = folder / "kernels.cc";
  const std::string library = folder / "kernels.so";
  const std::string log = folder / "log";
  const std::string temporaries = "TMPDIR=" + folder / "";
  const char* level = EnvironmentNumber("COTANGENT_STAND_IN_OPTIMIZE", 0) != 0 ? "-O1" : "-O0";
  std::vector<const char*> arguments = {COTANGENT_HOST_COMPILER, level};
  arguments.insert(arguments.end(), std::begin(kFlags), std::end(kFlags));
  arguments.insert(arguments.end(), {source.c_str(), "-lgcc", "-o", library.c_str(), nullptr});
  const char* environment[] = {"PATH=/usr/bin:/bin", temporaries.c_str(), nullptr};

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child;
  const int error =
      posix_spawn(&child, arguments[0], &actions, nullptr, const_cast<char**>(arguments.data()),
                  const_cast<char**>(environment));
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::runtime_error(Concat("cannot start ", arguments[0]));
  int status = -1;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) {
  }
  ++TheControls().host_compilations;
  if (status != 0) throw std::runtime_error(Concat("\n", std::ifstream(log).rdbuf()));
}

void Load(const std::string& file, Batch batch) {
  void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(dlerror());
  size_t count = 0;
  for (const Program* program : batch) count += program->name_expressions.size();
  std::vector<Kernel> kernels(count);
  reinterpret_cast<void (*)(Kernel*)>(dlsym(library, "DescribeKernels"))(kernels.data());

  const Kernel* kernel = kernels.data();
  for (Program* program : batch) {
    for (size_t i = 0; i < program->name_expressions.size(); ++i, ++kernel) {
      // Room for the largest parameters that compile, with padding between them.
      std::vector<char> mask(64 * 1024);
      const size_t size = kernel->mark_parameters(mask.data());
      program->kernels.push_back({*kernel, {mask.begin(), mask.begin() + size}});
    }
  }
}

// A batch that fails is halved, so that only the programs at fault get the errors.
void Compile(Batch batch) {
  try {
    const TemporaryFolder folder;
    std::map<std::string, const std::string*> headers;
    for (const Program* program : batch) {
      headers.insert(program->headers.begin(), program->headers.end());
    }
    for (const auto& [name, text] : headers) folder.Write(name, *text);
    for (const auto& [name, text] : kShimFiles) folder.Write(name, text);
    folder.Write("kernels.cc", TranslationUnit(batch));
    RunCompiler(folder);
    Load(folder / "kernels.so", batch);
  } catch (const std::runtime_error& error) {
    if (batch.size() == 1) {
      batch[0]->errors = Concat(error.what(), "\nThe source:\n", batch[0]->source.rest);
    } else {
      Compile(batch.first(batch.size() / 2));
      Compile(batch.subspan(batch.size() / 2));
    }
  }
}

// Takes `needed`, and each waiting program whose headers agree with those taken so far.
std::vector<Program*> TakeBatch(Queue& queue, const Program& needed) {
  std::map<std::string, const std::string*> headers = needed.headers;
  const auto agrees = [&](const auto& header) {
    const auto known = headers.find(header.first);
    return known == headers.end() || known->second == header.second;
  };
  std::vector<Program*> batch;
  for (Program* program : queue.waiting) {
    if (!std::ranges::all_of(program->headers, agrees)) continue;
    headers.insert(program->headers.begin(), program->headers.end());
    program->taken = true;
    batch.push_back(program);
  }
  std::erase_if(queue.waiting, [](const Program* program) { return program->taken; });
  return batch;
}

}  // namespace

Program& AddProgram(const Cubin& cubin) {
  Queue& queue = Immortal<Queue>();
  Program& program = queue.programs.emplace_back(
      Program{.source = SplitIncludes(cubin.source), .name_expressions = cubin.name_expressions});
  for (const auto& [name, compressed] : cubin.headers) {
    auto text = queue.header_texts.find(compressed);
    if (text == queue.header_texts.end()) {
      text = queue.header_texts.emplace(compressed, Decompress(compressed)).first;
    }
    program.headers[name] = &text->second;
  }
  queue.waiting.push_back(&program);
  return program;
}

void AwaitCompilation(Program& program) {
  Queue& queue = Immortal<Queue>();
  std::unique_lock lock(TheMutex(), std::adopt_lock);
  queue.changed.wait(
      lock, [&] { return program.done || (!program.taken && queue.compilers < kMaxCompilers); });
  if (!program.done) {
    const std::vector<Program*> batch = TakeBatch(queue, program);
    ++queue.compilers;
    lock.unlock();
    Compile(batch);
    lock.lock();
    --queue.compilers;
    for (Program* compiled : batch) compiled->done = true;
    queue.changed.notify_all();
  }
  lock.release();  // NOLINT(bugprone-unused-return-value): the caller owns the lock again.
}

}  // namespace cotangent::stand_in
