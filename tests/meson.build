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
unit_sources = {
  'unit': [
    'core/core_test.cpp',
    'data/dataset_test.cpp',
    'data/loader_test.cpp',
    'inference/batching_test.cpp',
    'inference/plan_test.cpp',
    'inference/predictor_test.cpp',
    'io/foreign_files_test.cpp',
    'io/safetensors_test.cpp',
    'model/foreign_weights_test.cpp',
    'model/model_test.cpp',
    'ndarray/ndarray_test.cpp',
    'ndarray/indexing_test.cpp',
    'ndarray/operations_test.cpp',
    'nn/blocks_test.cpp',
    'nn/composition_test.cpp',
    'nn/layers_test.cpp',
    'nn/sequence_test.cpp',
    'plan/fused_test.cpp',
    'plan/sequences_test.cpp',
    'plan/windows_test.cpp',
    'training/checkpoint_test.cpp',
    'training/listener_test.cpp',
    'training/optimizer_test.cpp',
    'training/scoring_test.cpp',
    'training/trainer_test.cpp',
    'zoo/criteria_test.cpp',
  ],
  'vision_unit': ['vision/dataset_test.cpp', 'vision/image_test.cpp', 'vision/task_test.cpp', 'vision/transform_test.cpp'],
  'tabular_unit': ['tabular/features_test.cpp', 'tabular/table_test.cpp'],
}
unit_deps = {'unit': sconce_dep, 'vision_unit': part_deps['vision'], 'tabular_unit': part_deps['tabular']}

lesser_sets = ['default']
if host_machine.cpu_family() == 'x86_64' and cpp.run('int main() { return !__builtin_cpu_supports("avx2"); }').returncode() == 0
  lesser_sets += 'avx2'
endif

# Each test keeps every core busy by itself.
alone = {'is_parallel': false, 'timeout': 1800}
foreach name, sources : unit_sources
  unit = executable(
    name,
    sources,
    cpp_args: sample_args + ['-DFIXTURES="@0@"'.format(meson.current_source_dir() / 'fixtures')]
      + cpp.get_supported_arguments('-fpch-preprocess'),
    cpp_pch: 'pch/third_party.hpp',
    link_with: test_main,
    dependencies: [unit_deps[name], doctest_dep],
    override_options: quick,
  )
  test(name, unit, kwargs: alone)
  foreach set : name == 'tabular_unit' ? [] : lesser_sets
    test(
      name.replace('unit', 'kernels_' + set),
      unit,
      args: '--test-suite=kernels',
      # Holding oneDNN to AVX2 tests int8 without VNNI.
      env: {'ATEN_CPU_CAPABILITY': set, 'ONEDNN_MAX_CPU_ISA': 'AVX2'},
      kwargs: alone,
    )
  endforeach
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
  test('model_sources', python, args: [files('io/check_model_sources.py'), fetch], kwargs: alone)
endif
foreach check : ['includes_point_down', 'mistakes_do_not_compile', 'headers_compile_alone']
  test(check, python, args: [files('build/check_sources.py'), check, meson.global_build_root()], kwargs: alone)
endforeach
test('consumer', python, args: files('build/check_consumer.py'), kwargs: alone)

add_test_setup('usual', exclude_suites: 'peers', is_default: true)
add_test_setup('peers')
peer_python = meson.project_source_root() / '.dev/@0@/bin/python'
foreach peer, part : {'pillow': 'vision', 'pandas': 'tabular'}
  reader = executable('read_for_' + peer, 'peers/read_for_@0@.cpp'.format(peer), dependencies: part_deps[part], build_by_default: false)
  test(
    peer,
    find_program('env'),
    args: [peer_python.format('torchvision'), files('peers/check_with_@0@.py'.format(peer)), reader],
    suite: 'peers',
    kwargs: alone,
  )
endforeach
if examples != {}
  programs = []
  foreach name, program : examples
    programs += program
  endforeach
  folder = meson.project_build_root() / 'examples'
  test('examples', python, args: [files('build/check_examples.py'), folder], depends: programs, kwargs: alone)
  driver = executable('run_for_peers', 'peers/run_for_peers.cpp', dependencies: part_deps['vision'], override_options: quick, build_by_default: false)
  foreach check, environment : {'programs': 'pytorch', 'published_models': 'torchvision', 'with_ultralytics': 'torchvision'}
    test(
      check,
      find_program('env'),
      args: [peer_python.format(environment), '-B', files('peers/check_@0@.py'.format(check)), meson.project_build_root()],
      depends: [driver, programs],
      suite: 'peers',
      kwargs: alone,
    )
  endforeach
  foreach peer : ['pytorch', 'tensorboard']
    test(
      peer,
      find_program('env'),
      args: [peer_python.format(peer), files('peers/check_with_@0@.py'.format(peer)), folder],
      depends: programs,
      suite: 'peers',
      kwargs: alone,
    )
  endforeach
endif
