# shellcheck shell=bash
# Shared by the scripts in tools/ and by CI: environments from conda-forge, and the build.

root=$(cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/../.." && pwd)
cache=${TRAINSOAK_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/trainsoak}
kept_majors=$root/build/cuda-majors
kept_opencl=$root/build/with-opencl
conda=$(type -P micromamba || type -P mamba || type -P conda || true)

# environment NAME [PACKAGE...] prints the folder of tools/env/NAME.yml with these added, which it creates if need be.
environment() {
  local file=$root/tools/env/$1.yml prefix
  prefix=$cache/envs/$1-$({ grep -v '^#' "$file" && printf %s "${@:2}"; } | sha256sum | cut -c1-8)
  mkdir -p "$cache/envs"
  (
    flock 9
    [[ -e $prefix/.complete ]] && exit
    if [[ -z $conda ]]; then
      echo "trainsoak: put micromamba, mamba or conda on PATH, to install tools/env/$1.yml" >&2
      exit 2
    fi
    echo "trainsoak: installing tools/env/$1.yml from conda-forge" >&2
    rm -rf "$prefix"
    mapfile -t packages < <(sed -n 's/^  - //p' "$file")
    "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" "${@:2}" >&2 &&
      touch "$prefix/.complete"
  ) 9>"$prefix.lock" && echo "$prefix"
}

# Puts the compiler and libraries on the path. With no conda, CMake looks for the system's.
use_build_environment() {
  if [[ -z $conda ]]; then
    type -P cmake ninja c++ >/dev/null && return
    echo "trainsoak: put micromamba, mamba or conda on PATH, or install GCC 16, CMake 4.4 and Ninja" >&2
    exit 2
  fi
  build_prefix=$(environment build) || exit
  onnx_prefix=$(environment onnx) || exit
  export PATH=$build_prefix/bin:$PATH CMAKE_PREFIX_PATH=$build_prefix:$onnx_prefix CXX=$build_prefix/bin/x86_64-conda-linux-gnu-g++
  export CMAKE_CXX_COMPILER_LAUNCHER=ccache CCACHE_DIR=$cache/ccache CCACHE_BASEDIR=$root
}

# Prints the toolkits to build with: those named in TRAINSOAK_CUDA ("none", or some of "12 13" from conda-forge), or
# else the system's, and one that the driver can run if there is a GPU and the system's will not do. Those from
# conda-forge that were built last time stay, until TRAINSOAK_CUDA says otherwise.
cuda_toolkits() {
  local majors=${TRAINSOAK_CUDA:-} toolkits=() nvcc system driver major
  if [[ -z $majors ]]; then
    nvcc=$(PATH=${CUDA_HOME:+$CUDA_HOME/bin:}$PATH:/usr/local/cuda/bin type -P nvcc || true)
    system=$(dirname "$(dirname "$(readlink -f "${nvcc:-/}")")")
    major=0
    if [[ -n $nvcc && -n $(find -L "$system/include" /usr/include -maxdepth 2 -name cudnn_graph.h 2>/dev/null) ]]; then
      major=$("$nvcc" --version | sed -nE 's/.*release (12\.[4-9]|13\.).*/\1/p' | cut -c1-2)
      toolkits+=("$system")
    fi
    read -r driver capability < <(nvidia-smi --query-gpu=driver_version,compute_cap --format=csv,noheader 2>/dev/null |
      sed -nE 's/^([0-9]+)[0-9.]*, ([0-9]+)\.([0-9])/\1 \2\3/p') || true
    if [[ -n ${driver:-} && -n $conda ]]; then
      local newest=$((driver >= 580 && capability >= 75 ? 13 : 12))
      ((${major:-0} >= 12 && major <= newest)) || majors=$newest
    fi
  fi
  [[ -n ${TRAINSOAK_CUDA:-} ]] || majors+=" $(cat "$kept_majors" 2>/dev/null || true)"
  for major in ${majors//none/}; do
    toolkits=("$(environment "cuda$major")" "${toolkits[@]}") || exit
  done
  (IFS=';' && echo "${toolkits[*]}")
}

# Prints what to build the OpenCL worker with, if TRAINSOAK_OPENCL is "yes". Unless that is "no", the worker is also built
# if it was last time, or if there is an OpenCL driver and a GPU that is not NVIDIA's.
opencl_root() {
  local wanted=${TRAINSOAK_OPENCL:-$(cat "$kept_opencl" 2>/dev/null || true)}
  if [[ -z $wanted ]] && compgen -G '/etc/OpenCL/vendors/*.icd' >/dev/null &&
    grep -qsvx 0x10de /sys/class/drm/renderD*/device/vendor; then wanted=yes; fi
  if [[ $wanted == yes && -n $conda ]]; then environment opencl; fi
}

# build PRESET [TARGET...]. Standard output is left to the program that runs afterwards.
build() {
  local preset=$1 toolkits opencl log cached=$root/build/${1#release}/CMakeCache.txt fresh=()
  shift
  toolkits=$(cuda_toolkits) || exit
  opencl=$(opencl_root) || exit
  mkdir -p "$root/build"
  if [[ -n ${TRAINSOAK_OPENCL:-} && $preset == release ]]; then echo "$TRAINSOAK_OPENCL" >"$kept_opencl"; fi
  if [[ -n ${TRAINSOAK_CUDA:-} && $preset == release ]]; then echo "$TRAINSOAK_CUDA" >"$kept_majors"; fi
  # CMake keeps the compiler and libraries that it found first, also after the environment has been replaced.
  if [[ -n ${build_prefix:-} ]] && ! grep -qsF "=$CXX" "$cached"; then fresh=(--fresh); fi
  log=$root/build/configure-$preset.log
  (
    flock 9
    cd "$root" || exit
    # shellcheck disable=SC2086 # a list of options
    cmake --preset "$preset" "${fresh[@]}" "-DTRAINSOAK_CUDA_TOOLKITS=$toolkits" "-DTRAINSOAK_OPENCL_ROOT=$opencl" \
      ${TRAINSOAK_CMAKE_OPTIONS:-} >"$log" || exit 2
    cmake --build --preset "$preset" --target "${@:-all}" | sed -uE '/^ninja: no work|Noting the commit/d' >&2
    exit $((PIPESTATUS[0] ? 2 : 0))
  ) 9>"$root/build/.lock" </dev/null
}
