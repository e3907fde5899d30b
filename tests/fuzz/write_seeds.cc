#include "cotangent/tests/fuzz/seeds.h"

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  cotangent::fuzz::WriteSeeds(argv[1], 1);
}
