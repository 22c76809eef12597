foreach name : ['train_mlp', 'train_mnist', 'train_cnn', 'train_lstm', 'train_resnet', 'train_autoencoder']
  examples += {
    name: executable(name, name + '.cpp', cpp_args: sample_args, dependencies: sconce_dep),
  }
endforeach
foreach name, part : {
  'classify_image': 'vision',
  'detect_objects': 'vision',
  'fine_tune': 'vision',
  'train_image_folder': 'vision',
  'train_table': 'tabular',
}
  if part in parts
    examples += {name: executable(name, name + '.cpp', cpp_args: sample_args, dependencies: part_deps[part])}
  endif
endforeach
