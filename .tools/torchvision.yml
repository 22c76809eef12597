# What ./dev test peers and ./dev bench compare images, tables and models with. It is apart from
# pytorch.yml because torchvision trails PyTorch by a release.
channels:
  - conda-forge
dependencies:
  - torchvision=0.28=cpu*
  - pillow
  - pandas
  - pyarrow
  - safetensors
  - timm
  - transformers
  - ultralytics
