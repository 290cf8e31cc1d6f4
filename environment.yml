# Afterwards, in the activated environment: pip install --no-deps --editable .
name: holdout-studies
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - catboost>=1.2.10
  - click>=8.2
  - filelock>=3.16
  - ipykernel>=7
  - ipython>=9
  - joblib>=1.5
  - jupyterlab>=4.5
  - jupytext>=1.19
  - lightgbm>=4.7
  - matplotlib-base>=3.10
  - nbclient>=0.10
  - nbconvert>=7.16
  - nbformat>=5.10
  - nbval>=0.11
  - numpy>=2.3
  - pandas>=3.0
  - papermill>=2.7
  - pooch>=1.9
  - pyarrow>=22
  - pydantic>=2.12
  - pyyaml>=6
  - rich>=14
  - scikit-learn>=1.9
  - scipy>=1.16
  - seaborn>=0.13.2
  - shap>=0.51
  - threadpoolctl>=3.5
  - xgboost>=3.2
  - pip
  # lifetimes is not on conda-forge, and its builds of the others can lag behind the versions needed.
  - pip:
      - chardet>=7.8
      - clevercsv>=0.8
      - duckdb>=2.0
      - imbalanced-learn>=0.14.2
      - optuna>=5.0
      - lifetimes>=0.11.3
      - python-calamine>=0.12
      - skops>=0.16
