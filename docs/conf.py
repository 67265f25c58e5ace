"""Sphinx settings. Build with: sphinx-build -W docs docs/_build/html"""

from importlib.metadata import version as installed_version

project = "sklearn-vibgan"
copyright = "The sklearn-vibgan developers"
release = installed_version(project)

extensions = [
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.viewcode",
    "numpydoc",
    "sphinx_gallery.gen_gallery",
]
templates_path = ["_templates"]
exclude_patterns = ["_build", "_templates"]
default_role = "literal"
html_theme = "furo"
html_title = f"{project} {release}"

autodoc_typehints = "none"  # the docstrings give the types in words
numpydoc_show_class_members = False

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "auto_examples",
    "within_subsection_order": "FileNameSortKey",
    "abort_on_example_error": True,
    "download_all_examples": False,
}
