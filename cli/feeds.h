// From `-i` flags to feeds.

#ifndef COTANGENT_CLI_FEEDS_H_
#define COTANGENT_CLI_FEEDS_H_

#include <optional>
#include <string>
#include <vector>

#include "cotangent/cli/tables/table_feeds.h"
#include "cotangent/executors/session.h"

namespace cotangent::cli {

struct FeedOptions {
  // A large .npy then comes as a read-only view of the file, in the file's own type.
  bool map_large_files = false;
  // What --header or --no-header says.
  std::optional<bool> header;
  // The inputs that the request needs, by default all. Only these are fed from a table for which no
  // input is named, and `table_use` applies only to these.
  std::optional<std::vector<SDVariable>> needed;
  TableUse table_use;
};

// Each of `inputs` is NAME=FILE, NAME=FILE:KEY, or a FILE with names, whose other arrays or columns
// are ignored. A later feed replaces an earlier one. Arrays are converted to their placeholders'
// types as by `LoadArray`, and a CSV table is given its placeholder's rank.
Feeds ReadFeeds(const Graph& graph, const std::vector<std::string>& inputs,
                const FeedOptions& options = {});

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_FEEDS_H_
