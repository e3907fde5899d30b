// A graph as a web page that needs no other file.

#ifndef COTANGENT_CLI_PAGE_PAGE_H_
#define COTANGENT_CLI_PAGE_PAGE_H_

#include <string>
#include <string_view>

#include "cotangent/graph/graph.h"

namespace cotangent::cli {

std::string RenderPage(const Graph& graph, std::string_view title);

// page.html, page.css, and the scripts of this folder in one. The build defines these.
extern const std::string_view kPageHtml;
extern const std::string_view kPageStyle;
extern const std::string_view kPageScript;

}  // namespace cotangent::cli

#endif  // COTANGENT_CLI_PAGE_PAGE_H_
