# Turns the ```cpp blocks of Markdown pages into one C++ source. Each becomes a method of a struct
# that derives from its page's context, and an error in it names the page and the line.
BEGIN { print "#include \"cotangent/tests/docs/contexts.h\"" }

FNR == 1 {
  context = ""
  words = split(tolower(FILENAME), word, "[-./]")
  for (i = 1; i < words; i++) {
    if (word[i] != "docs") context = context toupper(substr(word[i], 1, 1)) substr(word[i], 2)
  }
}

/^ *```$/ && inside {
  inside = 0
  print "}};"
}

inside { print }

/^ *```cpp$/ {
  inside = 1
  print "struct Example" ++examples " : cotangent::docs::" context "Page { void Compile() {"
  # The README spells out the namespace, and the manual does not.
  if (context != "Readme") print "using namespace cotangent;"
  print "#line " FNR + 1 " \"" FILENAME "\""
}

END { exit examples == 0 }
