"""One side of the C suite: a problem's generated C, ours or CasADi's, compiled with given flags.

It checks the results against those that Cotangent's executor has saved, and then times a loop of
calls, which is itself in C, once for each line of input.
"""

import ctypes
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from serving import argument_parser, reply_channel
from solver_peer import check, median_microseconds

FLAGS = {"O2": ["-O2"], "native": ["-O3", "-march=native"]}
CALLS_IN_LOOP = 500
WORK_BYTES = 1 << 26

LOOP = """
#include "{source}"
int call_many(int count, const double** in, double** out, void* work) {{
  int status = 0;
  for (int i = 0; i < count; ++i) {{
    status |= {call};
    __asm__ volatile("" ::: "memory");
  }}
  return status;
}}
"""


def compiled(source: Path, call: str, flags: list[str]) -> Any:
    loop, library = source.with_suffix(".loop.c"), source.with_suffix(".so")
    loop.write_text(LOOP.format(source=source, call=call))
    compiler = os.environ.get("CC", "cc")
    subprocess.run([compiler, *flags, "-shared", "-fPIC", loop, "-lm", "-o", library], check=True)
    return ctypes.CDLL(str(library)).call_many


def pointers(arrays: list[Any]) -> Any:
    return (ctypes.c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("engine", choices=["cotangent", "casadi"])
    parser.add_argument("problem")
    parser.add_argument("flags", choices=FLAGS)
    parser.add_argument("path", type=Path, help="Cotangent's inputs and results, beside its C")
    args = parser.parse_args()
    reply = reply_channel()
    saved = dict(np.load(args.path))
    names = args.path.with_suffix(".inputs").read_text().split()
    results = [np.zeros_like(saved[key]) for key in sorted(saved) if key.startswith("result")]
    if args.engine == "cotangent":
        source = args.path.with_suffix(".c")
        arrays = [f"in[{i}]" for i in range(len(names))] + [
            f"out[{i}]" for i in range(len(results))
        ]
        call = f"{source.stem}({', '.join(arrays)}, work)"
    else:
        from solvers.casadi_problems import build, dense_results

        names, function = build(args.problem, saved)
        os.chdir(args.path.parent)
        source = args.path.with_name(function.generate(f"casadi_{args.problem}.c"))
        results = [np.zeros(function.nnz_out(i)) for i in range(function.n_out())]
        call = f"f(in, out, work, (double*)work + {function.sz_iw()}, 0)"

    # CasADi uses the rest of both lists of pointers as working memory.
    spare = [np.zeros(1)] * 256
    inputs = [np.array(saved[name], float).ravel() for name in names]
    memory = np.zeros(WORK_BYTES + 64, np.uint8)
    work = ctypes.c_void_p(memory.ctypes.data + -memory.ctypes.data % 64)
    arguments = pointers(inputs + spare), pointers(results + spare), work
    call_many = compiled(source, call, FLAGS[args.flags])
    if call_many(1, *arguments) != 0:
        raise SystemExit(f"{source} gives a status other than 0")
    whole = results if args.engine == "cotangent" else dense_results(function, results)
    check(f"the C of {args.problem} from {args.engine}", whole, saved)
    reply({})
    for _ in sys.stdin:
        time = median_microseconds(lambda: call_many(CALLS_IN_LOOP, *arguments), args.seconds)
        reply({"median_us": time / CALLS_IN_LOOP})


if __name__ == "__main__":
    main()
