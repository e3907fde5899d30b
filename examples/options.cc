#include "cotangent/examples/options.h"

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <iostream>
#include <string>
#include <string_view>

namespace examples {
namespace {

// Finds a mistaken path before the training, and not after it.
std::string CheckModelPath(const std::string& name) {
  const std::filesystem::path path = std::filesystem::current_path() / name;
  if (is_directory(path)) return name + " is a folder";
  return is_directory(path.parent_path()) ? ""
                                          : "there is no folder " + path.parent_path().string();
}

}  // namespace

Options ParseOptionsOrExit(int argc, char** argv) {
  Options options;
  CLI::App app("Trains an image classifier, saves it, loads it and tests it.", "classify");
  app.option_defaults()->take_last();
  app.add_option("--digits", options.digits, "The 8x8 digits: a CSV file, gzipped or plain")
      ->type_name("FILE");
  app.add_option("--data", options.data, "Use the four IDX files of MNIST or Fashion-MNIST instead")
      ->check(CLI::ExistingDirectory.description(""))
      ->type_name("DIR");
  app.add_option("--epochs", options.epochs,
                 "Passes over the data: by default 12, or 2 with --data")
      ->check(CLI::Range(1, 1'000'000).description(""))
      ->type_name("N");
  app.add_option("--model", options.model, "Where to save the model: by default classify.ctg")
      ->check(CheckModelPath)
      ->type_name("FILE");
  app.add_option("--device", options.device, "Where to train and test: by default cpu")
      ->check(CLI::IsMember({"cpu", "cuda"}).description(""))
      ->type_name("cpu|cuda");
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help) {
    std::exit(app.exit(help));
  } catch (const CLI::ParseError& error) {
    const std::string_view message = error.what();
    std::cerr << (message.starts_with("classify: ") ? "" : "classify: ") << message
              << ". See --help.\n";
    std::exit(2);
  }
  if (options.epochs == 0) options.epochs = options.data.empty() ? 12 : 2;
  return options;
}

}  // namespace examples
