"""Installs tagkd. The tools' settings are in pyproject.toml."""

import pathlib

import setuptools

setuptools.setup(
    name="tagkd",
    version="0.1.0",
    description="Learning from the tags that people put on photos, in JAX and Flax.",
    long_description=pathlib.Path(__file__).with_name("README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=[*setuptools.find_packages(include=["tagkd", "tagkd.*"]), "tagkd.configs"],
    package_dir={"tagkd.configs": "configs"},
    package_data={
        "tagkd": ["py.typed"],
        "tagkd.data": ["*.csv"],
        "tagkd.reports": ["*.html"],
        "tagkd.inference": ["compact/*"],
        "tagkd.labeling": ["static/*"],
    },
    entry_points={"console_scripts": ["tagkd = tagkd.__main__:main"]},
    install_requires=[
        "absl-py>=2.1",
        "defusedxml>=0.7",
        "etils[epath]>=1.12",
        "filelock>=3.13",
        "flask>=3.0",
        "flax>=0.11.2",
        "huggingface_hub>=1.0",
        "jax>=0.7.2",
        "jinja2>=3.1",
        "matplotlib>=3.9",
        "ml_collections>=1.1",
        "ml_dtypes>=0.5",
        "numpy>=2.0",
        "openpyxl>=3.1",
        "optax>=0.2.8",
        "orbax-checkpoint>=0.12.4,<1",
        "pillow>=11",
        "platformdirs>=4",
        "pooch>=1.8",
        "pyarrow>=18",
        "safetensors>=0.5",
        "scikit-learn>=1.6",
        "scipy>=1.14",
        "tokenizers>=0.22",
        "tqdm>=4.66",
        "transformers>=5.0",
        "waitress>=3.0.1",
    ],
    extras_require={
        "dev": [
            "hypothesis>=6.100",
            "mypy>=1.15",
            "pytest>=8",
            "pytest-xdist>=3.6",
            "ruff>=0.12",
            "selenium>=4.20",
        ],
        "bench": ["scikit-activeml>=1.0", "torch>=2.6"],
    },
)
