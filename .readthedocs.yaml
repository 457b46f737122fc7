version: 2

build:
  os: ubuntu-24.04
  tools:
    python: "3.12"
  jobs:
    # The API pages import the package. The CPU build of torch is enough, and far smaller.
    pre_install:
      - pip install torch torchvision --index-url https://download.pytorch.org/whl/cpu

python:
  install:
    - method: pip
      path: .
      extra_requirements: [docs]

sphinx:
  configuration: docs/conf.py
  fail_on_warning: true
