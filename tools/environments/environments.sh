# shellcheck shell=bash
# Makes pinned environments in the user's cache folder. Each is named by a hash of its
# specification, so checkouts share it and a changed pin gets a fresh one.

# Prints a specification without its comments and blank lines.
read_spec() {
  sed -E 's/[[:space:]]*#.*//; /^$/d' "$1"
}

# ensure_environment NAME SPEC CREATE
# Prints the environment's prefix, after running `CREATE PREFIX SPEC` if it is not there yet.
ensure_environment() {
  local name=$1 spec=$2 create=$3 hash prefix
  hash=$(read_spec "$spec" | sha256sum)
  prefix=$COTANGENT_CACHE/environments/$name-${hash:0:12}
  if [[ ! -e $prefix/.complete ]]; then
    mkdir -p "$COTANGENT_CACHE/environments"
    # An environment cannot be moved, so it is made in place and marked once it is whole.
    (
      flock 9
      if [[ ! -e $prefix/.complete ]]; then
        echo "Setting up the $name environment in $prefix"
        rm -rf "$prefix"
        "$create" "$prefix" "$spec"
        touch "$prefix/.complete"
      fi
    ) 9>"$prefix.lock" >&2
  fi
  echo "$prefix"
}

create_with_conda() {
  local installer packages
  if ! installer=$(type -P micromamba || type -P mamba || type -P conda); then
    echo "Cotangent takes its compiler and libraries from conda-forge, which needs micromamba,"
    echo "mamba or conda on PATH. micromamba is one file and needs no root:"
    echo "https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html"
    return 2
  fi
  mapfile -t packages < <(read_spec "$2")
  # The unpacked packages stay beside the environments: ./dev package takes licences from them.
  CONDA_PKGS_DIRS=$COTANGENT_CACHE/packages "$installer" create --yes --quiet --prefix "$1" \
    --override-channels --channel conda-forge "${packages[@]}"
}

create_with_pip() {
  "$COTANGENT_TOOLS/bin/python" -m venv "$1"
  "$1/bin/python" -m pip install --disable-pip-version-check --requirement "$2"
}

# Prints the prefix of the environment that tools/environments/NAME.txt specifies.
conda_environment() {
  ensure_environment "$1" "$COTANGENT_ROOT/tools/environments/$1.txt" create_with_conda
}

# Prints the prefix of a virtual environment NAME that holds the requirements file's packages.
pip_environment() {
  ensure_environment "$1" "$2" create_with_pip
}

# Prints the prefix of the benchmarks' virtual environment. It also sees the packages of the models
# environment, so that PyTorch is installed only once.
peers_environment() {
  local models
  models=$(pip_environment models "$COTANGENT_ROOT/tools/conformance/requirements-models.txt")
  # shellcheck disable=SC2329 # ensure_environment calls it.
  create_beside_models() {
    local site='import sysconfig; print(sysconfig.get_path("purelib"))'
    "$COTANGENT_TOOLS/bin/python" -m venv "$1"
    "$1/bin/python" -m pip install --disable-pip-version-check --no-deps --requirement "$2"
    "$models/bin/python" -c "$site" >"$("$1/bin/python" -c "$site")/models.pth"
  }
  ensure_environment "peers-${models##*-}" "$COTANGENT_ROOT/benchmarks/requirements.txt" \
    create_beside_models
}
