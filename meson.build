project(
  'sconce',
  'cpp',
  version: '0.1.0',
  license: 'MIT',
  meson_version: '>=1.3',
  default_options: ['warning_level=3'],
)

cpp = meson.get_compiler('cpp')
fs = import('fs')

# Not a default option: a consumer that chose no standard needs this flag too, and one that chose
# a newer standard must keep it.
standard_args = get_option('cpp_std') == 'none' ? ['-std=c++20'] : []

# LibTorch has no pkg-config file, and Meson's CMake reader loses the flag that keeps CUDA linked.
if get_option('libtorch') != ''
  torch_candidates = [get_option('libtorch')]
else
  conda_prefix = run_command('printenv', 'CONDA_PREFIX', check: false).stdout().strip()
  torch_candidates = (conda_prefix == '' ? [] : [conda_prefix]) + ['/usr/local', '/usr']
endif
torch_root = ''
foreach candidate : torch_candidates
  if torch_root == '' and fs.is_absolute(candidate) and fs.is_file(candidate / 'include/ATen/ATen.h')
    torch_root = candidate
  endif
endforeach
if torch_root == ''
  error(
    'expected LibTorch (include/ATen/ATen.h) in ' + ' or '.join(torch_candidates) + ';',
    'give its absolute path with -Dlibtorch=DIR, or -Dsconce:libtorch=DIR from another project',
  )
endif

torch_lib = torch_root / 'lib'
torch_link_args = ['-Wl,-rpath,' + torch_lib]
foreach gpu_library : ['libtorch_cuda.so', 'libtorch_hip.so']
  if fs.is_file(torch_lib / gpu_library)
    # No symbol of it is ever named, so the linker would drop it and the GPU would look absent.
    torch_link_args += '-Wl,--push-state,--no-as-needed,@0@,--pop-state'.format(torch_lib / gpu_library)
  endif
endforeach
torch_dep = declare_dependency(
  compile_args: standard_args + [
    '-isystem' + torch_root / 'include',
    '-isystem' + torch_root / 'include/torch/csrc/api/include',
  ],
  link_args: torch_link_args,
  dependencies: [
    cpp.find_library('torch_cpu', dirs: torch_lib),
    cpp.find_library('c10', dirs: torch_lib),
    # at::parallel_for is inline, and runs on one thread without this.
    dependency('openmp'),
    dependency('threads'),
    dependency('dl'),
  ],
)
if not cpp.links(
  '''#include <c10/core/Device.h>
  int main() { return c10::Device{"cpu"}.str().empty(); }''',
  dependencies: torch_dep,
  name: 'A program that uses LibTorch',
)
  error('cannot link against the LibTorch in', torch_root + '; meson-log.txt has the cause')
endif

# Most installations of range-v3 have no pkg-config file.
if cpp.has_header('range/v3/version.hpp', dependencies: torch_dep) and 'range-v3' not in get_option('force_fallback_for')
  range_dep = declare_dependency()
else
  range_dep = dependency('range-v3', include_type: 'system')
endif

# The libraries of each optional part, with their oldest versions.
part_libraries = {
  'downloads': {'libcurl': '7.85', 'libarchive': '3.4', 'libcrypto': '1.1'},
  'vision': {'libjpeg': '2.0', 'libpng': '1.6.32', 'libwebp': '1.0', 'libwebpdemux': '1.0'},
  'tabular': {'arrow-csv': '24', 'parquet': '24'},
}
parts = {}
foreach part, libraries : part_libraries
  found = []
  foreach name, oldest : libraries
    library_dep = dependency(name, version: '>=' + oldest, required: get_option(part), include_type: 'system')
    found += library_dep.found() ? [library_dep] : []
  endforeach
  if found.length() == libraries.keys().length()
    parts += {part: declare_dependency(dependencies: found)}
  endif
  summary(part, part in parts, bool_yn: true)
endforeach

offline_dep = declare_dependency(
  include_directories: include_directories('include'),
  dependencies: [
    torch_dep,
    range_dep,
    dependency('nlohmann_json', version: '>=3.11', include_type: 'system'),
    dependency('zlib', version: '>=1.2.11'),
  ],
)
sconce_dep = offline_dep
if 'downloads' in parts
  sconce_dep = declare_dependency(compile_args: '-DSCONCE_DOWNLOADS', dependencies: [offline_dep, parts['downloads']])
endif
meson.override_dependency('sconce', sconce_dep)

# A disabler leaves out the examples, tests and benchmarks that need a missing part.
part_deps = {}
foreach part : ['vision', 'tabular']
  part_deps += {part: part in parts ? declare_dependency(dependencies: [sconce_dep, parts[part]]) : disabler()}
  if part in parts
    meson.override_dependency('sconce-' + part, part_deps[part])
  endif
endforeach

sample_data = meson.current_source_dir() / 'examples/data/fashion-mnist'
sample_args = ['-DSAMPLE_DATA="@0@"'.format(sample_data)]
examples = {}
foreach part : ['examples', 'tests', 'bench']
  if get_option(part).disable_auto_if(meson.is_subproject()).allowed()
    subdir(part)
  endif
endforeach

summary('LibTorch', torch_root)
