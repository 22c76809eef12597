executable(
  'bench',
  ['main.cpp', 'arrays.cpp', 'data.cpp', 'detection.cpp', 'files.cpp', 'inference.cpp', 'layers.cpp', 'loading.cpp', 'parts.cpp', 'serve.cpp', 'serving.cpp', 'sweep.cpp', 'training.cpp'],
  cpp_args: sample_args,
  cpp_pch: 'pch/third_party.hpp',
  dependencies: [part_deps['vision'], dependency('benchmark', include_type: 'system')],
  build_by_default: false,
)
executable(
  'beside_python',
  'beside_python.cpp',
  dependencies: [part_deps['vision'], part_deps['tabular']],
  build_by_default: false,
)
