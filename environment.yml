# From the checkout: conda env create -f environment.yml && conda activate truco-lab
name: truco-lab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - jupyterlab
  - numba<0.69
  - pip
  - pip:
      - --editable .[dask,pettingzoo]
      - hypothesis
      - nbmake
      - openpyxl
      - playwright
      - pytest
      - pytest-xdist
