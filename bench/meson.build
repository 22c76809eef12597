executable(
  'bench',
  ['main.cpp', 'arrays.cpp', 'data.cpp', 'files.cpp', 'inference.cpp', 'layers.cpp', 'parts.cpp', 'training.cpp'],
  cpp_args: sample_args,
  cpp_pch: 'pch/third_party.hpp',
  dependencies: [sconce_dep, dependency('benchmark', include_type: 'system')],
  build_by_default: false,
)
