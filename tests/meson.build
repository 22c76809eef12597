doctest_dep = dependency('doctest', include_type: 'system')
python = find_program('python3')

# Unoptimized, they compile twice as fast and cover a consumer's default build. The examples
# cover an optimized one.
quick = ['optimization=0']

test_main = static_library(
  'test_main',
  'main.cpp',
  dependencies: [sconce_dep, doctest_dep],
  override_options: quick,
)
unit = executable(
  'unit',
  [
    'core/core_test.cpp',
    'data/dataset_test.cpp',
    'data/loader_test.cpp',
    'inference/predictor_test.cpp',
    'io/safetensors_test.cpp',
    'model/model_test.cpp',
    'ndarray/ndarray_test.cpp',
    'ndarray/indexing_test.cpp',
    'ndarray/operations_test.cpp',
    'nn/blocks_test.cpp',
    'nn/composition_test.cpp',
    'nn/layers_test.cpp',
    'nn/sequence_test.cpp',
    'plan/fused_test.cpp',
    'training/checkpoint_test.cpp',
    'training/listener_test.cpp',
    'training/optimizer_test.cpp',
    'training/scoring_test.cpp',
    'training/trainer_test.cpp',
  ],
  cpp_args: sample_args + ['-DFIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures')]
    + cpp.get_supported_arguments('-fpch-preprocess'),
  cpp_pch: 'pch/third_party.hpp',
  link_with: test_main,
  dependencies: [sconce_dep, doctest_dep],
  override_options: quick,
)

# Each test keeps every core busy by itself.
alone = {'is_parallel': false, 'timeout': 1800}
test('unit', unit, kwargs: alone)

lesser_sets = ['default']
if host_machine.cpu_family() == 'x86_64' and cpp.run('int main() { return !__builtin_cpu_supports("avx2"); }').returncode() == 0
  lesser_sets += 'avx2'
endif
foreach set : lesser_sets
  test('kernels_' + set, unit, args: '--test-suite=kernels', env: {'ATEN_CPU_CAPABILITY': set}, kwargs: alone)
endforeach

test(
  'two_files_link',
  executable(
    'two_files',
    ['build/link_first.cpp', 'build/link_second.cpp', 'build/must_not_compile.cpp'],
    dependencies: offline_dep,
    override_options: quick,
  ),
)
if 'downloads' in parts
  fetch = executable('fetch', 'io/fetch.cpp', dependencies: sconce_dep, override_options: quick)
  test('downloads', python, args: [files('io/check_downloads.py'), fetch], kwargs: alone)
endif
foreach check : ['includes_point_down', 'mistakes_do_not_compile', 'headers_compile_alone']
  test(check, python, args: [files('build/check_sources.py'), check, meson.global_build_root()], kwargs: alone)
endforeach
test('consumer', python, args: files('build/check_consumer.py'), kwargs: alone)

add_test_setup('usual', exclude_suites: 'peers', is_default: true)
add_test_setup('peers')
if examples != {}
  programs = []
  foreach name, program : examples
    programs += program
  endforeach
  folder = meson.project_build_root() / 'examples'
  test('examples', python, args: [files('build/check_examples.py'), folder], depends: programs, kwargs: alone)
  foreach peer : ['pytorch', 'tensorboard']
    test(
      peer,
      find_program('env'),
      args: [meson.project_source_root() / '.dev' / peer / 'bin/python', files('peers/check_with_@0@.py'.format(peer)), folder],
      depends: programs,
      suite: 'peers',
      kwargs: alone,
    )
  endforeach
endif
